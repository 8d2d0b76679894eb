//go:build integration

package horizon_test

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"portcullis/integration/lab"
)

// The how-to's commands that need no root work without it, on Debian's Horizon,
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
}
