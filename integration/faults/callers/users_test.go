//go:build integration

package callers_test

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"portcullis/integration/lab"
	"portcullis/integration/lab/fault"
)

// asNobody runs a script as a user with no privilege.
func asNobody(h *fault.Host, script string) lab.Output {
	return h.Try("setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups", "env", "-C", "/tmp", "HOME=/nonexistent", "bash", "-c", script)
}

func TestAnotherUserChangesNothing(t *testing.T) {
	t.Parallel()
	h := fault.NewHost(t, "")
	before := h.Stage()
	for script, words := range map[string]string{
		"portcullis --root / expose shop":                                 "belongs to user 0",
		"portcullis --root / config shop":                                 "belongs to user 0",
		"JUJU_UNIT_NAME=shop/0 PORTCULLIS_ROOT=/ portcullis open-port 81": "belongs to user 0",
		"portcullis expose shop":                                          "ERROR",
		"portcullis --root ./own firewall enable --backend nftables":      "root",
		"ls " + fault.Store:                                               "Permission denied",
		"flock " + fault.Store + "/locks/commit true":                     "Permission denied",
	} {
		if out := asNobody(h, script); out.Code == 0 || !strings.Contains(out.Stderr, words) {
			t.Errorf("want a refusal with %q: %v", words, out)
		}
	}
	h.Shows(before, "after another user's commands")

	// A hook may run its charm's scripts as another user, who can open nothing else of ours.
	h.Must(asNobody(h, "cd "+fault.Store+"/units/shop-0/charm && cat $PWD/metadata.yaml $PWD/revision && test -x $PWD/hooks/config-changed").Err())
	others := strings.Fields(h.Sh("find " + fault.Store + " -path '*/units/*/charm' -prune -o ! -type l -print"))
	if out := asNobody(h, "for path in "+strings.Join(others, " ")+"; do test ! -r $path -a ! -w $path || echo $path; done"); out.Stdout != "" {
		t.Errorf("another user can read or write:\n%s", out.Stdout)
	}

	// The name of a draft's socket is no secret, so the draft checks each caller.
	h.Sh("mkfifo go")
	hook := h.Start("portcullis", "run", "--unit", "shop/0", "echo $JUJU_CONTEXT_ID $JUJU_AGENT_SOCKET_ADDRESS; read </root/go")
	var context, socket string
	lab.Eventually(t, func() error { _, err := fmt.Sscanln(hook.Stdout(), &context, &socket); return err })
	ask := fmt.Sprintf(`python3 -c 'import socket; s = socket.socket(socket.AF_UNIX); s.connect("\0%s"); s.send(b"{\"view\":\"config\"}"); print(s.makefile().read())'`, socket[1:])
	lab.HasAll(t, "the draft's answer to its owner", h.Sh(ask), fault.Secret)
	if out := asNobody(h, ask); strings.TrimSpace(out.Stdout) != "" {
		t.Errorf("the draft answered another user: %v", out)
	}
	for _, tool := range []string{"open-port 81", "config-get secret"} {
		lab.HasAll(t, tool, asNobody(h, "JUJU_CONTEXT_ID="+context+" portcullis "+tool).String(), "exit 1", "takes calls from no other")
	}
	h.Sh("echo >go")
	h.Must(hook.Wait().Err())
	h.Shows(before, "after another user's calls in a hook")

	// A folder that was left open is trusted only while all in it is root's.
	h.Sh("chmod 777 " + fault.Store + "; cp " + fault.StateFile + " /tmp/copy; chmod 644 /tmp/copy")
	h.Must(asNobody(h, "cp /tmp/copy "+fault.Store+"/new; mv -f "+fault.Store+"/new "+fault.StateFile).Err())
	lab.HasAll(t, "sync", h.Try("portcullis", "sync").String(), "exit 1", `"state.json" in it belongs to user 65534`, "chmod 700")
	h.Sh("chown root " + fault.StateFile + "; portcullis add-space new; test $(stat -c %a " + fault.Store + ") = 700")
}

func TestAnotherUserIsToldThatTheFirewallIsRoots(t *testing.T) {
	t.Parallel()
	h := fault.NewHost(t, "")
	for command, code := range map[string]int{
		"status": 0, "ports": 0, "firewall status": 0, "firewall log": 0, "firewall plan": 0, "firewall explain --from 10.1.0.1 80/tcp": 0,
		"doctor": 1, "firewall disable": 1,
	} {
		out := asNobody(h, "XDG_STATE_HOME=/tmp/own portcullis "+command)
		if out.Code != code || !strings.Contains(out.Stdout+out.Stderr, "root has turned this host's firewall on") || strings.Contains(out.Stdout, "is gone") {
			t.Errorf("want exit %d, and a word on root's firewall: %v", code, out)
		}
	}
	if h.Exists("/tmp/own") {
		t.Error("a command made a state folder")
	}
}

func TestSecretsStayPrivate(t *testing.T) {
	t.Parallel()
	h := fault.NewHost(t, "umask 0")
	h.PutFiles(map[string]string{"/root/config.yaml": "shop: {secret: " + fault.Secret + "-2}", "/root/shop/hooks/fail": "#!/bin/sh\nexit 1"})
	var said strings.Builder
	for _, script := range []string{
		"refresh shop --path ./shop", "config shop --file config.yaml --dry-run >/dev/null", "config shop --file config.yaml", "deploy ./stall --dry-run",
		`run --unit shop/0 'config-get --format yaml | state-set --file -; juju-log done'`, "hook shop/0 fail || true", "hook shop/0 fail --root / || true",
		"status --format yaml", "history --format yaml", "doctor || true",
	} {
		// At every step, not only the last, and whatever the umask.
		out := h.Intercept(func(call lab.Call) {
			if place := exposed(h, filepath.Dir(call.Path)); place != "" {
				t.Fatalf("before %v in %q, any user can read the secret in %s", call, script, place)
			}
		}, "sh", "-c", "umask 0; portcullis "+script)
		h.Must(out.Err())
		said.WriteString(out.Stdout + out.Stderr)
	}
	said.WriteString(h.Sh("journalctl --sync; journalctl -o export; cat " + fault.Store + "/log/*; nft list ruleset"))
	lab.HasAll(t, "the reports and logs", said.String(), "shop option secret", "shop/0: done", `hook "fail" failed`)
	for line := range strings.Lines(said.String()) {
		if strings.Contains(line, fault.Secret) {
			t.Errorf("a report or log has the secret: %s", line)
		}
	}
	const search = "grep -rls " + fault.Secret + " /etc /run /tmp /var/tmp /var/log " + fault.Store
	lab.HasAll(t, "root's search", h.TrySh(search).Stdout, fault.StateFile, "key.conf")
	if out := asNobody(h, search+"; find /etc/shop /etc/portcullis /etc/openstack-dashboard /etc/systemd -writable ! -type l"); out.Stdout != "" {
		t.Errorf("another user can read the secret in, or write to:\n%s", out.Stdout)
	}
}

// exposed returns where any user could read the secret now: in a process's
// arguments, or in a file in the folder being worked on or in a temporary one.
// It counts a process's environment too, which its children would pass on.
func exposed(h *fault.Host, folder string) (place string) {
	has := func(path string) bool {
		content, _ := os.ReadFile(path) // It may have gone.
		return bytes.Contains(content, []byte(fault.Secret))
	}
	processes, _ := filepath.Glob(h.Real("/proc/[0-9]*"))
	for _, process := range processes {
		if has(process+"/cmdline") || has(process+"/environ") {
			return process
		}
	}
	tops := []string{"/tmp", "/etc/shop"}
	if strings.HasPrefix(folder, fault.Store) {
		tops = append(tops, fault.Store)
	}
	for _, top := range tops {
		_ = filepath.Walk(h.Real(top), func(path string, info fs.FileInfo, _ error) error {
			switch {
			case info == nil:
			case info.IsDir() && info.Mode()&0o011 == 0:
				return filepath.SkipDir
			case info.Mode().IsRegular() && info.Mode()&0o044 != 0 && has(path):
				place = path
			}
			return nil
		})
	}
	return place
}

func TestPlantedSymlinks(t *testing.T) {
	t.Parallel()
	h := fault.NewHost(t, "")
	const decoys = "cd /root/decoy; find . -printf '%p %m %u %s %T@\n'"
	h.Sh("mkdir -p decoy/folder; echo decoy >decoy/file")
	untouched := h.Sh(decoys)

	// These go where the file would, whoever made them. Those in the way of a folder are another user's.
	files := []string{
		"/etc/shop/shop.conf", "/etc/portcullis/firewall.nft", "/etc/openstack-dashboard/policy.d/nova_policy.d/rules-0.yaml",
		fault.Store + "/locks/hook", fault.Store + "/locks/blobs", fault.Store + "/history/.new", fault.Store + "/history/files.json", fault.Store + "/log/units.log",
	}
	folders := []string{"/etc/shop/private", "/etc/portcullis", "/etc/openstack-dashboard/policy.d", "/etc/openstack-dashboard/policy.d/nova_policy.d", fault.Store}
	// The names under which files are built can be foreseen.
	h.Must(h.Intercept(func(call lab.Call) {
		if call.Verb == "create" && strings.HasPrefix(call.Path, "/etc/shop/.") {
			files = append(files, call.Path)
		}
	}, "portcullis", "config", "shop", "count=1").Err())

	n := 1
	try := func(path, target, owner string) {
		n++
		h.Sh(fmt.Sprintf("mkdir -p $(dirname %s); [ ! -e %[1]s ] || mv %[1]s kept; ln -s /root/decoy/%s %[1]s; chown -h %[3]s %[1]s", path, target, owner))
		out := h.TrySh(fmt.Sprintf(`set +e; portcullis config shop count=%d; portcullis attach-resource shop zip=policy.zip; portcullis sync
JUJU_UNIT_NAME=shop/0 portcullis juju-log --root / logged`, n))
		if now := h.Sh(decoys); now != untouched {
			t.Fatalf("%s's link at %s redirected a write:\n%s\n%v", owner, path, now, out)
		}
		h.Sh(fmt.Sprintf("if [ -L %s ]; then rm %[1]s; [ ! -e kept ] || mv kept %[1]s; fi; rm -rf kept; portcullis sync", path))
	}
	for _, path := range files {
		try(path, "file", "root")
	}
	try("/etc/nftables.conf", "file", "nobody")
	for _, path := range folders {
		try(path, "folder", "nobody")
	}
}
