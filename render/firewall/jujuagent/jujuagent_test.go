package jujuagent

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"portcullis/unitstate/diag"
	"portcullis/unitstate/disk"
)

func needsOf(t *testing.T, agents map[string]string) (string, error) {
	t.Helper()
	root, err := disk.NewRoot(t.TempDir())
	for name, text := range agents {
		dir := filepath.Join(root.Dir(), agentsDir, name)
		err = errors.Join(err, os.MkdirAll(dir, 0o755), os.WriteFile(filepath.Join(dir, "agent.conf"), []byte("# format 2.0\n"+text), 0o600))
	}
	if err != nil {
		t.Fatal(err)
	}
	needs, err := Needs(root)
	var texts []string
	for _, need := range needs {
		texts = append(texts, strings.Replace(fmt.Sprint(need.Direction, " ", need.Remote, " ", need.Port), "invalid IP", "any", 1))
	}
	return strings.Join(texts, ", "), err
}

func TestNeeds(t *testing.T) {
	const agent = "tag: machine-3\ncacert: |\n  -----BEGIN CERTIFICATE-----\napiaddresses:\n- 10.0.0.2:17070\n- '[fd00::2]:17070'\nvalues:\n  NAMESPACE: \"\"\n"
	for name, tc := range map[string]struct {
		agents map[string]string
		want   string
	}{
		"no Juju":               {},
		"a machine and a unit":  {map[string]string{"machine-3": agent, "unit-u-0": agent}, "out 10.0.0.2 17070, out fd00::2 17070"},
		"a controller, by name": {map[string]string{"machine-3": "apiaddresses: [juju.example:443]"}, "out any 443"},
		"a lone controller":     {map[string]string{"machine-0": "apiaddresses: [localhost:17070, 127.0.0.1:17070]\napiport: 17070\nstateport: 37017"}, "in any 17070"},
		"a controller of 3.6": {
			map[string]string{"machine-0": "apiaddresses: [10.0.0.2:17070]\napiport: 17070\ncontrollerapiport: 17071\nstateport: 37017"},
			"in any 17070, in 10.0.0.2 17071, in 10.0.0.2 17666, in 10.0.0.2 37017, out 10.0.0.2 17070, out 10.0.0.2 17071, out 10.0.0.2 17666, out 10.0.0.2 37017",
		},
		"a controller of 4.0": {
			map[string]string{"controller-0": "apiaddresses: [10.0.0.2:443]\napiport: 443\ndqlite-port: 900"},
			"in any 443, in 10.0.0.2 900, out 10.0.0.2 443, out 10.0.0.2 900",
		},
	} {
		if got, err := needsOf(t, tc.agents); got != tc.want || err != nil {
			t.Errorf("%s: got %q, %v; want %q", name, got, err, tc.want)
		}
	}
}

func TestDamagedFileIsNamedAndTheRestIsKept(t *testing.T) {
	got, err := needsOf(t, map[string]string{"machine-3": "apipassword: secret\napiaddresses: [nonsense, 10.0.0.2:17070]", "unit-u-0": "apiaddresses: ["})
	said := fmt.Sprint(err)
	if got != "out 10.0.0.2 17070" || !strings.Contains(said, "machine-3/agent.conf:3") || !strings.Contains(said, "unit-u-0") || strings.Contains(said, "secret") {
		t.Errorf("got %q, %v", got, err)
	}
}

// No file may open anything to all comers but the API port that it names.
func FuzzNeeds(f *testing.F) {
	f.Add("apiaddresses: [a:1, '[::2]:0', 10.0.0.2:17070]\napiport: 17070\nstateport: 37017")
	f.Fuzz(func(t *testing.T, text string) {
		c := parse("agent.conf", []byte(text), new(diag.Problems))
		for _, need := range c.needs() {
			if need.Port == 0 || need.Direction == "in" && !need.Remote.IsValid() && need.Port != c.apiPort {
				t.Errorf("%q spares %+v", text, need)
			}
		}
	})
}
