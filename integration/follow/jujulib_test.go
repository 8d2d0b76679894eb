//go:build integration

package follow_test

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"portcullis/integration/lab"
	"portcullis/integration/lab/jujuapi"
)

// The stand-in is fair only if Canonical's own client takes it for a controller.
func TestJujulibReadsTheSameModel(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS("testdata/jujulib")); err != nil {
		t.Fatal(err)
	}
	run := func(args ...string) string {
		t.Helper()
		var stderr strings.Builder
		cmd := exec.CommandContext(t.Context(), args[0], args[1:]...)
		cmd.Dir, cmd.Stderr = dir, &stderr
		out, err := cmd.Output()
		if err != nil {
			t.Fatalf("%s: %v\n%s%s", args[:2], err, out, &stderr)
		}
		return string(out)
	}
	write := func(name, text string) {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	npm := lab.Checkout(t, "scripts/tool")
	run(npm, "npm", "install", "--ignore-scripts", "--no-audit", "--no-fund", "--prefer-offline")
	write("password", jujuapi.Password)

	for _, version := range []string{"2.9.51", "3.6.4", "4.0.1"} {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		model := jujuapi.Sample("10.0.0.1")
		model.Applications["web"].Exposed = map[string]jujuapi.Exposure{"": {Spaces: []string{"office"}}}
		c := jujuapi.Start(t, listener, version, model)
		write("ca.pem", c.CACert)
		write("theirs.json", run(npm, "npm", "run", "--silent", "read", "--", c.Address, jujuapi.ModelUUID, c.CACert, jujuapi.User, jujuapi.Password, version))

		follow := []string{lab.Binary(t), "follow", "--root", dir, "--machine", "0", "--dry-run"}
		theirs := run(append(follow, "--from", "theirs.json")...)
		ours := run(append(follow, "--controller", c.Address, "--model-uuid", jujuapi.ModelUUID, "--ca-cert", "ca.pem", "--user", jujuapi.User, "--password-file", "password")...)
		if lab.HasAll(t, "the difference", ours, "trusted machine 1/lxd/0", "192.0.2.0/24"); ours != theirs {
			t.Errorf("Juju %s: we read\n%sand jujulib\n%s", version, ours, theirs)
		}
	}
}
