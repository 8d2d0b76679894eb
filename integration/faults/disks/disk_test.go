//go:build integration

package disks_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"portcullis/integration/lab"
	"portcullis/integration/lab/fault"
)

// writesToSpoil lists all of a job's writes. The short run takes only the first
// of each kind, and leaves out what earlier jobs did alike.
func writesToSpoil(d fault.Disk, c fault.Run, seen map[string]bool) []fault.Write {
	return slices.DeleteFunc(d.Writes(c.Calls), func(w fault.Write) bool {
		again := seen[w.Kind]
		seen[w.Kind] = true
		return again && *fault.Soak == 0
	})
}

func TestDisksAtEachWrite(t *testing.T) {
	t.Parallel()
	for _, d := range fault.Disks() {
		t.Run(d.Name, func(t *testing.T) {
			t.Parallel()
			p, seen, outcomes := fault.NewPair(t, fault.SmallDisk("/etc", 12)+fault.SmallDisk(fault.Store, 8)), map[string]bool{}, map[string]int{}
			n, groups, random := 0, fault.Jobs(), fault.Random(t, 0)
			random.Shuffle(len(groups), func(i, j int) { groups[i], groups[j] = groups[j], groups[i] })
			for _, group := range groups {
				// Each round spoils the next write of each job in the group.
				todo := map[string][]fault.Write{}
				for more := true; more; {
					n, more = n+1, false
					for _, job := range group {
						c := p.RunOnModel(job, n)
						if _, listed := todo[job.Name]; !listed {
							todo[job.Name] = writesToSpoil(d, c, seen)
						}
						if len(todo[job.Name]) == 0 {
							p.Converge(c.Args...)(p.Last, job.Name)
							continue
						}
						outcomes[round(d, p, c, todo[job.Name][0])]++
						todo[job.Name] = todo[job.Name][1:]
						more = more || len(todo[job.Name]) > 0
					}
				}
			}
			t.Logf("writes on a %s disk: %s", d.Name, fault.Tally(outcomes))
			if outcomes["refused whole"] == 0 || outcomes["stored, and not in force"] == 0 {
				t.Error("the faults did not reach both the commit and the converge")
			}
		})
	}
}

// round spoils the disk of one write just before it is made, and checks all that follows.
func round(d fault.Disk, p *fault.Pair, c fault.Run, write fault.Write) (outcome string) {
	p.T.Helper()
	h := p.Victim
	out, mount := d.Spoil(h, write, c.Args...)
	story := fmt.Sprintf("%q on a disk that is %s from %s", c.Args[2], d.Name, write.Name)
	reached := p.Whole(c, story)
	stored := c.Stages[reached].State == p.Last.State
	switch {
	case mount == "":
		outcome = "not reached"
	case out.Code == 0:
		outcome = "succeeded without it"
		if !stored {
			p.T.Fatalf("%s: it succeeded, but its change is not stored: %v", story, out)
		}
	case out.Code != 1 || !strings.Contains(out.Stderr, "ERROR ") || !strings.Contains(out.Stderr, d.Advice) || !strings.Contains(out.Stderr, mount):
		p.T.Errorf("%s: want exit 1, and an error that names %s and says %q: %v", story, mount, d.Advice, out)
	case reached == 0:
		if outcome = "refused whole"; strings.Contains(out.Stderr, "the change is stored") {
			p.T.Errorf("%s: nothing is stored, and the error says otherwise: %v", story, out)
		}
	default:
		outcome = "stored, and not in force"
		// The operator must not take it that nothing has happened, or that all has.
		if !stored && !strings.HasPrefix(c.Job.Finish, "portcullis resolved") && strings.Contains(out.Stderr, "\nthe change is stored") {
			p.T.Errorf("%s: only a part is stored, and the error says otherwise: %v", story, out)
		}
		if !strings.Contains(out.Stderr, "the change is stored") && !strings.Contains(out.Stderr, "run it again") {
			p.T.Errorf("%s: a change is stored, and the error does not say so: %v", story, out)
		}
	}
	now := h.Shape()
	for path := range now {
		if d.Name == "full" && strings.HasPrefix(filepath.Base(path), ".") {
			p.T.Fatalf("%s: %s takes up room", story, path)
		}
		if out.Code == 0 && !strings.Contains(path, "/.") && now[path] != p.Last.Shape[path] {
			p.T.Fatalf("%s: it succeeded, but %s is not in line: %v", story, path, out)
		}
	}
	h.Sh(fault.RepairDisks)
	p.Fix(c, reached, story)
	return outcome
}

// A folder that was made for a unit's file, and could not go with it, is reported and goes later.
func TestFolderOutlastsAReadOnlyDisk(t *testing.T) {
	t.Parallel()
	host := lab.NewHost(t, lab.Options{})
	host.Sh(`mkdir -p /srv/app/templates /srv/disk && cd /srv/app
		echo 'name: app' >metadata.yaml && echo text >templates/a
		echo 'files: [{template: a, path: /srv/disk/made/deep/a}]' >render.yaml
		portcullis deploy /srv/app
		mount --bind /srv/disk /srv/disk && mount --bind /srv/disk/made/deep /srv/disk/made/deep
		mount -o remount,bind,ro /srv/disk`)
	lab.HasAll(t, "remove-application", host.Try("portcullis", "remove-application", "app").String(),
		"ERROR", "cannot remove /srv/disk/made/deep: read-only file system")
	host.Sh("umount -R /srv/disk && portcullis sync")
	if left := host.Run("find", "/srv/disk", "-mindepth", "1"); left != "" {
		t.Errorf("sync left:\n%s", left)
	}
}

// So is the firewall's own folder.
func TestFirewallFolderOutlastsAReadOnlyDisk(t *testing.T) {
	t.Parallel()
	host := lab.NewHost(t, lab.Options{})
	host.Sh(`portcullis firewall enable
		mount --bind /etc /etc
		for path in /etc/portcullis /etc/systemd /etc/nftables.conf; do mount --bind $path $path; done
		: >/etc/nftables.conf
		mount -o remount,bind,ro /etc`)
	lab.HasAll(t, "firewall disable", host.Try("portcullis", "firewall", "disable").String(),
		"ERROR", "cannot remove /etc/portcullis: read-only file system")
	if host.Sh("umount -R /etc && portcullis sync"); host.Exists("/etc/portcullis") {
		t.Error("sync left /etc/portcullis")
	}
}

// A removal commits several times, and the first may have nothing to write.
func TestRemovalOnAReadOnlyDiskClaimsNothing(t *testing.T) {
	t.Parallel()
	host := lab.NewHost(t, lab.Options{})
	host.Sh(`mkdir app && echo 'name: app' >app/metadata.yaml && portcullis deploy ./app
		mount --bind /var/lib/portcullis /var/lib/portcullis && mount -o remount,bind,ro /var/lib/portcullis`)
	for _, removal := range []string{"remove-application app", "remove-unit app/0"} {
		if out := host.TrySh("portcullis " + removal); out.Code != 1 || !strings.Contains(out.Stderr, "read-only") || strings.Contains(out.Stderr, "is stored") {
			t.Errorf("want it refused whole: %v", out)
		}
	}
}

// Whichever record finds the disk full, an enable that is not confirmed is undone.
func TestUnconfirmedEnableLeavesNothingOnAFullDisk(t *testing.T) {
	t.Parallel()
	host := lab.NewHost(t, lab.Options{Systemd: true})
	lab.NoPeriodicSync(host)
	host.Sh(fault.SmallDisk(fault.Store, 4) + "echo 'default: deny' | portcullis firewall load /dev/stdin")
	h, full := fault.Observe(t, host), fault.Disks()[0]
	enable := []string{"sh", "-c", "portcullis firewall enable --confirm-within 1h; " + fault.RepairDisks + "; " + fault.EndUndoTimer}
	var calls []lab.Call
	h.Must(h.Intercept(func(call lab.Call) { calls = append(calls, call) }, enable...).Err())
	off := h.Stage()
	for _, write := range full.Writes(calls) {
		if write.Kind == "records create" {
			full.Spoil(h, write, enable...)
			h.Shows(off, "enable on a disk that is full from "+write.Name+", then the undo")
		}
	}
}
