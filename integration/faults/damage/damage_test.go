//go:build integration

package damage_test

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
	"portcullis/integration/lab/fault"
)

// commands is a sound use of every command that depends on the state.
const commands = `deploy ./stall more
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

// damages returns the ways in which a file goes bad. Nil stands for no file.
func damages(t *testing.T) map[string]func([]byte) []byte {
	random := fault.Random(t, 0)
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

func damage(h *fault.Host, path string, how func([]byte) []byte) {
	h.T.Helper()
	file, err := os.ReadFile(h.Real(path))
	h.Must(err)
	if file = how(file); file == nil {
		h.Must(os.Remove(h.Real(path)))
	} else {
		h.Must(os.WriteFile(h.Real(path), file, 0o600))
	}
}

// newDamageHost has something of every kind in its state folder.
func newDamageHost(t *testing.T) *fault.Host {
	t.Helper()
	t.Parallel()
	h := fault.NewHost(t, "")
	h.PutFiles(map[string]string{"/root/policy.yaml": "rules: [{action: deny, source: 10.9.0.1}]"})
	h.Sh("portcullis firewall load policy.yaml; portcullis deploy ./stall; portcullis add-space old 10.6.0.0/16; portcullis sync")
	return h
}

// allRefuse requires every command to fail with the words, and to change nothing at all.
func allRefuse(h *fault.Host, story string, words ...string) {
	h.T.Helper()
	machine, store := h.Shape(), storeFiles(h)
	report := h.Feed(commands+"\n", "bash", "-c", `while read -r command; do
	JUJU_UNIT_NAME=shop/0 portcullis $command </dev/null >said 2>&1
	echo "$command: exit $?: $(tr '\n' ' ' <said)"
done`)
	for line := range strings.Lines(report) {
		lab.HasAll(h.T, story, line, append(words, ": exit 1: ")...)
	}
	if diff := cmp.Diff(machine, h.Shape()) + cmp.Diff(store, storeFiles(h)); diff != "" {
		h.T.Fatalf("%s: the commands changed (-before +after):\n%s", story, diff)
	}
}

func storeFiles(h *fault.Host) map[string]string {
	files := map[string]string{}
	h.Walk(fault.Store, func(path string, info fs.FileInfo) {
		// Locks come and go, and a blob is stored before the state that is to refer to it is read.
		if info.Mode().IsRegular() && !strings.Contains(path, "/locks/") && !strings.Contains(path, "/blobs/") {
			files[path] = fmt.Sprint(info.Size(), info.ModTime())
		}
	})
	return files
}

func TestDamagedState(t *testing.T) {
	h := newDamageHost(t)
	sound := h.Stage()
	for name, how := range damages(t) {
		damage(h, fault.StateFile, how)
		allRefuse(h, "state "+name, "state.json is damaged", "portcullis restore")
		if name == "missing" {
			h.Crash()
			if diff := cmp.Diff(sound.Shape["kernel"], h.Shape()["kernel"]); diff != "" {
				t.Errorf("after a reboot with no state, the ruleset differs:\n%s", diff)
			}
			h.Sh("systemctl start shopd shop-load")
			sound.Shape = h.Shape()
		}
		lab.HasAll(t, "restore", h.Sh("portcullis restore"), "restored commit")
		h.Shows(sound, "state "+name+", then restore")
	}

	// With the newest copy gone too, the one before it serves.
	h.Sh("portcullis add-space lost; cd " + fault.Store + "; : >state.json; truncate -s 20 $(ls history/*.zst | tail -1); portcullis restore")
	h.Shows(sound, "state and its newest copy damaged, then restore")

	h.Sh("cd " + fault.Store + "; rm -r state.json history")
	allRefuse(h, "state and history missing", "state.json is damaged")
	lab.HasAll(t, "restore with no history", h.Try("portcullis", "restore").Stderr, "no sound state is left", "backup")
}

func TestNewerFormat(t *testing.T) {
	h := newDamageHost(t)
	newer := func(file []byte) []byte {
		return bytes.Replace(file, []byte(`{"format":`), []byte(`{"format":9`), 1)
	}
	untouched := func(story string, commands ...string) {
		before := storeFiles(h)
		for _, command := range commands {
			lab.HasAll(t, story+", "+command, h.TrySh("portcullis "+command).Stderr, "has format 9", "upgrade portcullis")
		}
		if diff := cmp.Diff(before, storeFiles(h)); diff != "" {
			t.Errorf("%s: the store changed:\n%s", story, diff)
		}
	}
	h.Sh("cp -a " + fault.Store + " kept")
	damage(h, fault.StateFile, newer)
	allRefuse(h, "newer state", "has format 9", "upgrade portcullis")
	untouched("newer state", "restore")

	h.Sh("cp kept/state.json " + fault.StateFile)
	damage(h, fault.Store+"/records/files.json", newer)
	untouched("newer record", "restore", "sync --dry-run")
}

func TestDamagedRecordsAndBlobs(t *testing.T) {
	h := newDamageHost(t)
	sound, state := h.Stage(), h.State()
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
		for name, how := range damages(t) {
			if *fault.Soak == 0 && name != "missing" && name != "emptied" {
				continue
			}
			story := file + " " + name
			damage(h, filepath.Join(fault.Store, file), how)
			named := strings.Join(strings.Fields(fix)[:2], " ")
			if out := h.Try("portcullis", "doctor"); out.Code != 1 || !strings.Contains(out.Stdout, named) {
				t.Errorf("%s: doctor does not say %q: %v", story, named, out)
			}
			if fix != restore {
				lab.HasAll(t, story+": restore", h.Try("portcullis", "restore").Stderr, named)
			}
			// With a file touched, converging has to render again.
			h.TrySh("touch /etc/shop/shop.conf; portcullis sync")
			h.Shows(sound, story+", then sync")
			h.Sh(fix + "; portcullis sync; portcullis doctor")
			sound.State = h.Stage().State // The hooks of the fix store things.
			h.Shows(sound, story+", then "+fix)
		}
	}
	// The record of files knew what /etc/issue had been.
	h.Sh("portcullis remove-application stall shop; portcullis firewall disable")
	for path := range h.Shape() {
		if strings.HasPrefix(path, "/etc/") {
			t.Errorf("%s is not as it was at first", path)
		}
	}
}

func TestSystemdHangsAsTheFirewallIsEnabled(t *testing.T) {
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
