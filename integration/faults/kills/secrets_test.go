//go:build integration

package kills_test

import (
	"encoding/base64"
	"strings"
	"testing"

	"portcullis/integration/lab"
	"portcullis/integration/lab/fault"
)

// A command is killed at each of its steps in turn. Then the secret reads whole, as
// it was or as it was to be, and one port call leaves no other value on the disk.
func TestKilledChangesToASecret(t *testing.T) {
	t.Parallel()
	host := lab.NewHost(t, lab.Options{})
	host.WriteFile("/root/a/metadata.yaml", "name: a", 0o644)
	host.Sh("portcullis deploy ./a")
	const check = `set +o pipefail; JUJU_UNIT_NAME=a/0 portcullis close-port 80
		grep -rhoE '"key":"[^"]*"' /var/lib/portcullis | cut -d'"' -f4 | xargs
		JUJU_UNIT_NAME=a/0 portcullis secret-get "$(cat uri)" key --refresh 2>&1 | grep -o 'value-...\|not found'
		portcullis remove-secret s 2>/dev/null || true`
	for _, command := range []string{"update-secret s key=value-new --auto-prune", "remove-secret s"} {
		outcomes := map[string]int{}
		for step := 0; ; step++ {
			host.Sh("portcullis add-secret s key=value-old >uri; portcullis grant-secret s a")
			out, at := fault.Kill(host, step, 0, append([]string{"portcullis"}, strings.Fields(command)...)...)
			onDisk, read, _ := strings.Cut(strings.TrimSuffix(host.Sh(check), "\n"), "\n")
			want := base64.StdEncoding.EncodeToString([]byte(read))
			if outcomes[read]++; read == "not found" {
				want = ""
			}
			if onDisk != want {
				t.Errorf("%s, killed at %v: the secret reads %q, and the disk has %q", command, at, read, onDisk)
			}
			if !fault.Killed(out) {
				break
			}
		}
		if len(outcomes) != 2 || outcomes["value-old"] == 0 {
			t.Errorf("%s: want kills on both sides of the commit, got %v", command, outcomes)
		}
	}
}
