//go:build integration

package horizon_test

import (
	"strings"
	"testing"

	"portcullis/integration/lab"
	"portcullis/integration/lab/docpage"
)

// The how-to's commands work on Debian's Horizon, without root unless they say sudo,
// and print what the page shows.
func TestHorizonHowToHolds(t *testing.T) {
	t.Parallel()
	host := lab.NewHost(t, lab.Options{})
	host.Run("install", "-d", "-o", "nobody", "/srv/work")
	docpage.Follow(t, "how-to/overrides.md", func(script string) string {
		user := "nobody"
		if strings.HasPrefix(script, "sudo ") {
			user = "root"
		}
		return host.Run("runuser", "-u", user, "--", "env", "-C", "/srv/work", "sh", "-ec", script)
	}, nil)
	host.Run("ls", "/etc/nova/policy.d/builders.yaml")
	host.Sh("cd /srv/work; python3 -m zipfile -c policy.zip policy; " + docpage.Block(t, "reference/rendering.md", "overrides apply"))
}
