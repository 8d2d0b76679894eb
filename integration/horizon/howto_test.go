//go:build integration

package horizon_test

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"portcullis/integration/lab"
	"portcullis/integration/lab/docpage"
)

// The how-to's commands work on Debian's Horizon, without root unless they say sudo,
// and print what the page shows.
func TestHorizonHowToHolds(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile(lab.Checkout(t, "docs/how-to/overrides.md"))
	if err != nil {
		t.Fatal(err)
	}
	host := lab.NewHost(t, lab.Options{})
	host.Run("install", "-d", "-o", "nobody", "/srv/work")
	run := func(script string) string {
		return host.Run("runuser", "-u", "nobody", "--", "env", "-C", "/srv/work", "sh", "-ec", script)
	}
	shown := 0
	for _, block := range regexp.MustCompile("(?s)```(sh|console)\n(.*?)```").FindAllStringSubmatch(string(page), -1) {
		if block[1] == "console" {
			command, want, _ := strings.Cut(strings.TrimPrefix(block[2], "$ "), "\n")
			if got := run(command); got != want {
				t.Errorf("%s printed:\n%s\nand the page shows:\n%s", command, got, want)
			}
			shown++
		} else if !strings.HasPrefix(block[2], "sudo ") {
			run(block[2])
		}
	}
	if shown == 0 {
		t.Error("the page shows no output")
	}

	host.Sh("cd /srv/work; " + docpage.Block(t, "how-to/overrides.md", "sudo ") + "ls /etc/nova/policy.d/builders.yaml")
	host.Sh("cd /srv/work; python3 -m zipfile -c policy.zip policy; " + docpage.Block(t, "reference/rendering.md", "overrides apply"))
}
