//go:build integration

package faults_test

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"portcullis/integration/lab"
)

// faultCommands is a sound use of every command that depends on the state.
const faultCommands = `deploy ./stall more
config shop
config shop count=9
attach-resource shop zip=policy.zip
refresh shop --path ./shop
add-unit shop
remove-unit shop/0 --force
remove-application stall --force
run --unit shop/0 true
run --all true
hook shop/0 start
resolved shop/0
expose shop
unexpose shop
show-application shop
export-bundle
spaces
add-space new 10.7.0.0/16
move-to-space old 10.8.0.0/16
remove-subnet 10.6.0.0/16
remove-space old
status
ports
history
doctor
sync
sync --dry-run
rollback
firewall enable
firewall disable
firewall status
firewall load policy.yaml
firewall plan
firewall explain --from 10.1.0.1 80/tcp
firewall release 80/tcp
firewall confirm
overrides apply policy.zip --service nova
overrides clear
overrides status
open-port 80
close-port 10000
opened-ports
render-set a=b
config-get
resource-get zip
status-get
status-set active
application-version-set 1
is-leader
leader-get
leader-set a=b
state-get
state-set a=b
state-delete a
network-get web`

// faultDamages returns the ways in which a file goes bad. Nil stands for no file.
func faultDamages(t *testing.T) map[string]func([]byte) []byte {
	random := faultRandom(t, 0)
	where, bit := random.Float64(), byte(1)<<random.IntN(8)
	at := func(file []byte) int { return len(file)/2 + int(where*float64(len(file)/2-1)) }
	return map[string]func([]byte) []byte{
		"emptied":   func([]byte) []byte { return []byte{} },
		"cut short": func(file []byte) []byte { return file[:at(file)] },
		"zeroed":    func(file []byte) []byte { return make([]byte, len(file)) },
		"a bit off": func(file []byte) []byte { file[at(file)] ^= bit; return file },
		"missing":   func([]byte) []byte { return nil },
	}
}

func (h *faultHost) damage(path string, how func([]byte) []byte) {
	h.t.Helper()
	file, err := os.ReadFile(h.real(path))
	h.must(err)
	if file = how(file); file == nil {
		h.must(os.Remove(h.real(path)))
	} else {
		h.must(os.WriteFile(h.real(path), file, 0o600))
	}
}

// newDamageHost has something of every kind in its state folder.
func newDamageHost(t *testing.T) *faultHost {
	t.Helper()
	t.Parallel()
	h := newFaultHost(t, "")
	h.put(map[string]string{"/root/policy.yaml": "rules: [{action: deny, source: 10.9.0.1}]"})
	h.Sh("portcullis firewall load policy.yaml; portcullis deploy ./stall; portcullis add-space old 10.6.0.0/16; portcullis sync")
	return h
}

// allRefuse requires every command to fail with the words, and to change nothing at all.
func (h *faultHost) allRefuse(story string, words ...string) {
	h.t.Helper()
	machine, store := h.machine(), h.storeFiles()
	report := h.Feed(faultCommands+"\n", "bash", "-c", `while read -r command; do
	JUJU_UNIT_NAME=shop/0 portcullis $command </dev/null >said 2>&1
	echo "$command: exit $?: $(tr '\n' ' ' <said)"
done`)
	for line := range strings.Lines(report) {
		lab.HasAll(h.t, story, line, append(words, ": exit 1: ")...)
	}
	if diff := cmp.Diff(machine, h.machine()) + cmp.Diff(store, h.storeFiles()); diff != "" {
		h.t.Fatalf("%s: the commands changed (-before +after):\n%s", story, diff)
	}
}

func (h *faultHost) storeFiles() map[string]string {
	files := map[string]string{}
	h.walk(faultStore, func(path string, info fs.FileInfo) {
		// Locks come and go, and a blob is stored before the state that is to refer to it is read.
		if info.Mode().IsRegular() && !strings.Contains(path, "/locks/") && !strings.Contains(path, "/blobs/") {
			files[path] = fmt.Sprint(info.Size(), info.ModTime())
		}
	})
	return files
}

func TestFaultDamagedState(t *testing.T) {
	h := newDamageHost(t)
	sound := h.stage()
	for name, how := range faultDamages(t) {
		h.damage(faultState, how)
		h.allRefuse("state "+name, "state.json is damaged", "portcullis restore")
		if name == "missing" {
			h.Crash()
			if diff := cmp.Diff(sound.machine["kernel"], h.machine()["kernel"]); diff != "" {
				t.Errorf("after a reboot with no state, the ruleset differs:\n%s", diff)
			}
			h.Sh("systemctl start shopd shop-load")
			sound.machine = h.machine()
		}
		lab.HasAll(t, "restore", h.Sh("portcullis restore"), "restored commit")
		h.shows(sound, "state "+name+", then restore")
	}

	// With the newest copy gone too, the one before it serves.
	h.Sh("portcullis add-space lost; cd " + faultStore + "; : >state.json; truncate -s 20 $(ls history/*.zst | tail -1); portcullis restore")
	h.shows(sound, "state and its newest copy damaged, then restore")

	h.Sh("cd " + faultStore + "; rm -r state.json history")
	h.allRefuse("state and history missing", "state.json is damaged")
	lab.HasAll(t, "restore with no history", h.Try("portcullis", "restore").Stderr, "no sound state is left", "backup")
}

func TestFaultNewerFormat(t *testing.T) {
	h := newDamageHost(t)
	newer := func(file []byte) []byte {
		return bytes.Replace(file, []byte(`{"format":`), []byte(`{"format":9`), 1)
	}
	untouched := func(story string, commands ...string) {
		before := h.storeFiles()
		for _, command := range commands {
			lab.HasAll(t, story+", "+command, h.TrySh("portcullis "+command).Stderr, "has format 9", "upgrade portcullis")
		}
		if diff := cmp.Diff(before, h.storeFiles()); diff != "" {
			t.Errorf("%s: the store changed:\n%s", story, diff)
		}
	}
	h.Sh("cp -a " + faultStore + " kept")
	h.damage(faultState, newer)
	h.allRefuse("newer state", "has format 9", "upgrade portcullis")
	untouched("newer state", "restore")

	h.Sh("cp kept/state.json " + faultState)
	h.damage(faultStore+"/records/files.json", newer)
	untouched("newer record", "restore", "sync --dry-run")
}

func TestFaultDamagedRecordsAndBlobs(t *testing.T) {
	h := newDamageHost(t)
	sound, state := h.stage(), h.state()
	shop := state.Applications["shop"]
	const restore, refresh = "portcullis restore", "portcullis refresh shop --path ./shop"
	charm := "charms/" + string(shop.Charm.Digest)
	for file, fix := range map[string]string{
		"records/files.json":                            restore,
		"records/firewall.json":                         restore,
		"blobs/" + string(state.Firewall.Policy.Digest): "portcullis firewall load policy.yaml",
		"blobs/" + string(shop.Resources["zip"]):        "portcullis attach-resource shop zip=policy.zip",
		charm + "/render.yaml":                          refresh,
		charm + "/templates/shop":                       refresh,
	} {
		for name, how := range faultDamages(t) {
			if *faultSoak == 0 && name != "missing" && name != "emptied" {
				continue
			}
			story := file + " " + name
			h.damage(filepath.Join(faultStore, file), how)
			named := strings.Join(strings.Fields(fix)[:2], " ")
			if out := h.Try("portcullis", "doctor"); out.Code != 1 || !strings.Contains(out.Stdout, named) {
				t.Errorf("%s: doctor does not say %q: %v", story, named, out)
			}
			if fix != restore {
				lab.HasAll(t, story+": restore", h.Try("portcullis", "restore").Stderr, named)
			}
			// With a file touched, converging has to render again.
			h.TrySh("touch /etc/shop/shop.conf; portcullis sync")
			h.shows(sound, story+", then sync")
			h.Sh(fix + "; portcullis sync; portcullis doctor")
			sound.state = h.stage().state // The hooks of the fix store things.
			h.shows(sound, story+", then "+fix)
		}
	}
	// The record of files knew what /etc/issue had been.
	h.Sh("portcullis remove-application stall shop; portcullis firewall disable")
	for path := range h.machine() {
		if strings.HasPrefix(path, "/etc/") {
			t.Errorf("%s is not as it was at first", path)
		}
	}
}

func TestFaultSystemdHangsAsTheFirewallIsEnabled(t *testing.T) {
	t.Parallel()
	host := lab.NewHost(t, lab.Options{Systemd: true, Firewall: lab.NFTables})
	host.Serve("80/tcp")
	host.Sh("echo 'rules: [{action: deny, source: 10.9.0.1}]' >policy.yaml; portcullis firewall load policy.yaml")
	signal := func(s syscall.Signal) {
		if err := syscall.Kill(host.PID(), s); err != nil {
			t.Fatal(err)
		}
	}
	signal(syscall.SIGSTOP)
	out := host.Try("portcullis", "firewall", "enable")
	signal(syscall.SIGCONT)
	lab.HasAll(t, "enable", out.String(), "exit 1", "is in force, but may not be after a reboot", "did not end within 20s")
	host.Expect(map[string]lab.Result{"10.9.0.1 80/tcp": lab.Drop, "10.9.0.2 80/tcp": lab.Open})
	host.Sh("portcullis sync; portcullis doctor; systemctl is-active portcullis-sync.timer")
}
