package main

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// Every call of a hook tool runs the initialisers of every package in the program.
func TestHeavyPackagesStayOut(t *testing.T) {
	out, err := exec.Command("go", "list", "-deps", "-f", "{{.ImportPath}} {{.Standard}}", ".").Output()
	if err != nil || !strings.Contains(string(out), "portcullis/tools/lean ") {
		t.Fatalf("go list: %v\n%s", err, out)
	}
	ours := []string{"portcullis/tools/portcullis-tool", "portcullis/tools/lean", "portcullis/hooks/toolapi/relay", "portcullis/unitstate/build"}
	banned := map[string]string{
		"net":           "it starts Go's poller, and links the resolver",
		"crypto":        "every hash and cipher registers itself and checks the processor",
		"regexp":        "it fills the tables of Unicode's scripts",
		"encoding/json": "it learns each type by reflection, in every process",
		"encoding/gob":  "it registers its types at start",
		"text/template": "it keeps the linker from dropping unused methods",
		"testing":       "test machinery is not shipped",
	}
	for line := range strings.Lines(string(out)) {
		name, standard, _ := strings.Cut(strings.TrimSpace(line), " ")
		if reason, ok := banned[name]; ok {
			t.Errorf("%s is linked, but %s", name, reason)
		} else if standard != "true" && !slices.Contains(ours, name) {
			t.Errorf("%s is linked; urfave/cli and YAML alone would add half to the time of a call, so leave the work to the runner", name)
		}
	}
}
