//go:build integration

// Package charms_test runs public charms, unchanged, on lab hosts. It is opt-in,
// since the charms are other people's code: see docs/contributing.md.
package charms_test

import (
	"os"
	"path/filepath"
	"testing"

	"portcullis/integration/lab"
)

// newHost returns a host that passes for Ubuntu, with the named charms in /root.
func newHost(t *testing.T, options lab.Options, charms ...string) *lab.Machine {
	t.Helper()
	folder := os.Getenv("PORTCULLIS_TEST_CHARMS")
	if folder == "" {
		t.Skip("this test is opt-in: set PORTCULLIS_TEST_CHARMS to a folder of charms, as docs/contributing.md describes")
	}
	host := lab.NewHost(t, options)
	for _, name := range charms {
		host.Put(filepath.Join(folder, name), "/root/"+name)
	}
	host.Put(filepath.Join(folder, "debs"), "/srv/debs")
	host.Put("testdata/ubuntu.sh", "/usr/local/sbin/ubuntu.sh")
	host.Run("ubuntu.sh")
	return host
}

// run runs a script that must succeed, and returns all that it printed. It has no
// time limit but the test's, as a charm may take minutes to install its packages.
func run(t *testing.T, host *lab.Machine, script string) string {
	t.Helper()
	out, err := host.Command(t.Context(), "bash", "-ec", script).CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return string(out)
}

// expectStatus checks units' lines in status, such as "nrpe/0 active Ready", from their start.
func expectStatus(t *testing.T, host *lab.Machine, lines ...string) {
	t.Helper()
	status := host.Sh(`portcullis status | tr -d '*' | tr -s ' '`)
	for _, line := range lines {
		lab.HasAll(t, "status", status, "\n"+line)
	}
}
