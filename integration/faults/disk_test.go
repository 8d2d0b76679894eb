//go:build integration

package faults_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"portcullis/integration/lab"
)

const (
	faultFiller = "filler"
	// faultSmallDisks gives /etc and the state folder a small file system each.
	faultSmallDisks = `mkdir -p /root/etc /var/lib/portcullis
mount -t tmpfs -o size=12m,nr_inodes=9000,mode=755 small /root/etc; cp -a /etc/. /root/etc; mount --bind /root/etc /etc
mount -t tmpfs -o size=8m,nr_inodes=9000,mode=700 small /var/lib/portcullis`
)

// A faultDisk is a way for a file system to go wrong.
type faultDisk struct {
	name, advice string
	// verbs are the calls that it makes fail.
	verbs []string
	// spoil reports whether it could do so now.
	spoil func(h *faultHost, mount string, call lab.Call) bool
}

func faultDisks() []faultDisk {
	return []faultDisk{
		{"full", "no space left on device; free some space", []string{"create", "mkdir", "link"}, faultFill},
		{"read-only", "read-only file system; mount it read-write", []string{"create", "mkdir", "link", "rename", "remove"},
			func(h *faultHost, mount string, _ lab.Call) bool {
				return h.Try("mount", "-o", "remount,ro", mount).Code == 0 // It cannot while a file is open for writing.
			}},
	}
}

// faultFill takes every block, so that a file is made and then cannot be
// written. A folder or a link needs no block, so for those it takes every inode too.
func faultFill(h *faultHost, mount string, call lab.Call) bool {
	if err := os.WriteFile(h.real(mount+"/"+faultFiller), make([]byte, 12<<20), 0o600); !errors.Is(err, syscall.ENOSPC) {
		h.t.Fatalf("filling %s gave %v", mount, err)
	}
	if call.Verb != "create" {
		h.Sh(fmt.Sprintf("mount -o remount,nr_inodes=$(($(stat -fc '%%c - %%d' %s))) %[1]s", mount))
	}
	return true
}

// faultWrites names each call by what it does, with how often the same has come
// before. Names that change from run to run are made alike.
type faultWrites map[string]int

var faultVarying = regexp.MustCompile(`[0-9a-f]{9,}|[0-9]+`)

func (w faultWrites) name(call lab.Call) string {
	name := faultVarying.ReplaceAllString(call.String(), "N")
	w[name]++
	return fmt.Sprintf("%s #%d", name, w[name])
}

// writes lists the calls of a course that the fault can spoil. The short run
// takes only the first in each folder, and leaves out what earlier jobs did alike.
func (d faultDisk) writes(c modelRun, seen map[string]bool) (names []string) {
	w := faultWrites{}
	for _, call := range c.calls {
		name := w.name(call)
		if !slices.Contains(d.verbs, call.Verb) || strings.HasPrefix(call.Path, faultStore+"/locks/") {
			continue
		}
		kind := faultPlace(call) + " " + call.Verb
		if *faultSoak > 0 || !seen[kind] {
			seen[kind], names = true, append(names, name)
		}
	}
	return names
}

func TestFaultDisksAtEachWrite(t *testing.T) {
	t.Parallel()
	for _, d := range faultDisks() {
		t.Run(d.name, func(t *testing.T) {
			t.Parallel()
			p, seen, outcomes := newHostPair(t, faultSmallDisks), map[string]bool{}, map[string]int{}
			n, groups, random := 0, faultJobsForRun(), faultRandom(t, 0)
			random.Shuffle(len(groups), func(i, j int) { groups[i], groups[j] = groups[j], groups[i] })
			for _, group := range groups {
				// Each round spoils the next write of each job in the group.
				todo := map[string][]string{}
				for more := true; more; {
					n, more = n+1, false
					for _, job := range group {
						c := p.runOnModel(job, n)
						if _, listed := todo[job.name]; !listed {
							todo[job.name] = d.writes(c, seen)
						}
						if len(todo[job.name]) == 0 {
							p.converge(c.args...)(p.last, job.name)
							continue
						}
						outcomes[d.round(p, c, todo[job.name][0])]++
						todo[job.name] = todo[job.name][1:]
						more = more || len(todo[job.name]) > 0
					}
				}
			}
			t.Logf("writes on a %s disk: %s", d.name, faultTally(outcomes))
			if outcomes["refused whole"] == 0 || outcomes["stored, and not in force"] == 0 {
				t.Error("the faults did not reach both the commit and the converge")
			}
		})
	}
}

// round spoils the disk of one write just before it is made, and checks all that follows.
func (d faultDisk) round(p *hostPair, c modelRun, write string) (outcome string) {
	p.t.Helper()
	h, w, due, mount := p.victim, faultWrites{}, false, ""
	out := h.Intercept(func(call lab.Call) {
		if due = due || w.name(call) == write; !due || mount != "" || !slices.Contains(d.verbs, call.Verb) {
			return
		}
		if mount = "/etc"; strings.HasPrefix(call.Path, faultStore) {
			mount = faultStore
		}
		if !d.spoil(h, mount, call) {
			mount = ""
		}
	}, c.args...)
	fault := fmt.Sprintf("%q on a disk that is %s from %s", c.args[2], d.name, write)
	reached := p.whole(c, fault)
	stored := c.stages[reached].state == p.last.state
	switch {
	case mount == "":
		outcome = "not reached"
	case out.Code == 0:
		outcome = "succeeded without it"
		if !stored {
			p.t.Fatalf("%s: it succeeded, but its change is not stored: %v", fault, out)
		}
	case out.Code != 1 || !strings.Contains(out.Stderr, "ERROR ") || !strings.Contains(out.Stderr, d.advice) || !strings.Contains(out.Stderr, mount):
		p.t.Errorf("%s: want exit 1, and an error that names %s and says %q: %v", fault, mount, d.advice, out)
	case reached == 0:
		if outcome = "refused whole"; strings.Contains(out.Stderr, "the change is stored") {
			p.t.Errorf("%s: nothing is stored, and the error says otherwise: %v", fault, out)
		}
	default:
		outcome = "stored, and not in force"
		// The operator must not take it that nothing has happened, or that all has.
		if !stored && len(c.job.finish) == 0 && strings.Contains(out.Stderr, "\nthe change is stored") {
			p.t.Errorf("%s: only a part is stored, and the error says otherwise: %v", fault, out)
		}
		if !strings.Contains(out.Stderr, "the change is stored") && !strings.Contains(out.Stderr, "run it again") {
			p.t.Errorf("%s: a change is stored, and the error does not say so: %v", fault, out)
		}
	}
	now := h.machine()
	for path := range now {
		if d.name == "full" && strings.HasPrefix(filepath.Base(path), ".") {
			p.t.Fatalf("%s: %s takes up room", fault, path)
		}
		if out.Code == 0 && !strings.Contains(path, "/.") && now[path] != p.last.machine[path] {
			p.t.Fatalf("%s: it succeeded, but %s is not in line: %v", fault, path, out)
		}
	}
	if mount != "" {
		h.Sh(fmt.Sprintf("mount -o remount,rw,nr_inodes=9000 %s; rm -f %[1]s/%s", mount, faultFiller))
	}
	p.fix(c, reached, fault)
	return outcome
}

// A folder that was made for a unit's file, and could not go with it, is reported and goes later.
func TestFaultFolderOutlastsAReadOnlyDisk(t *testing.T) {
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
func TestFaultFirewallFolderOutlastsAReadOnlyDisk(t *testing.T) {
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
func TestFaultRemovalOnAReadOnlyDiskClaimsNothing(t *testing.T) {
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
