package main

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// Every call of a hook tool runs the initialisers of every package in the program.
func TestHeavyPackagesStayOut(t *testing.T) {
	list := exec.Command("go", "list", "-deps", "-tags", "urfave_cli_no_docs", ".")
	list.Env = append(os.Environ(), "CGO_ENABLED=0")
	out, err := list.Output()
	linked := strings.Fields(string(out))
	if err != nil || !slices.Contains(linked, "portcullis/hooks") {
		t.Fatalf("go list: %v\n%s", err, out)
	}
	for banned, reason := range map[string]string{
		"encoding/gob":  "it registers its types at start",
		"html/template": "it builds large maps at start",
		"testing":       "test machinery is not shipped",

		"github.com/russross/blackfriday/v2": "it compiles regular expressions for 0.5 ms; urfave_cli_no_docs leaves it out",
		"github.com/json-iterator/go":        "it builds its tables at start",
		"github.com/google/nftables":         "render/firewall/kernel needs only its expr and userdata packages",
		"github.com/vishvananda/netlink":     "it is large, and only the tests make links",
	} {
		if slices.Contains(linked, banned) {
			t.Errorf("%s is linked, but %s", banned, reason)
		}
	}
}
