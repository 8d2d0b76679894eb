//go:build integration

// Package juju_test runs the plugin, the charm and adoption on a real Juju, which the caller
// provides: see docs/contributing.md.
package juju_test

import (
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"portcullis/integration/lab"
)

// model is a real one, whose machine 0 is at address.
type model struct {
	t       *testing.T
	address string
}

func (m model) try(args ...string) (string, error) {
	var stderr strings.Builder
	cmd := exec.Command("juju", args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("juju %s: %w\n%s%s", strings.Join(args, " "), err, out, &stderr)
	}
	return string(out), err
}

func (m model) juju(args ...string) string {
	m.t.Helper()
	out, err := m.try(args...)
	if err != nil {
		m.t.Fatal(err)
	}
	return out
}

func decode[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%v: %s", err, text)
	}
	return value
}

// after runs a juju command, and waits until SSH and those ports take connections and the others drop them.
func (m model) after(command string, open ...string) {
	m.t.Helper()
	out := m.juju(strings.Fields(command)...)
	start, all := time.Now(), []string{"22", "7070", "8080", "8443"}
	lab.Eventually(m.t, func() error {
		results := lab.All(all, func(port string) lab.Result {
			conn, err := net.DialTimeout("tcp", net.JoinHostPort(m.address, port), time.Second)
			if err == nil {
				_ = conn.Close()
				return lab.Open
			} else if os.IsTimeout(err) {
				return lab.Drop
			}
			return lab.Result(err.Error())
		})
		for i, port := range all {
			want := lab.Drop
			if port == "22" || slices.Contains(open, port) {
				want = lab.Open
			}
			if results[i] != want {
				return fmt.Errorf("after juju %s, port %s is %s, want %s", command, port, results[i], want)
			}
		}
		return nil
	})
	m.t.Logf("juju %s: %v open after %v\n%s", command, open, time.Since(start).Round(time.Second), out)
}

func TestRealJuju(t *testing.T) {
	name := os.Getenv("PORTCULLIS_TEST_MODEL")
	if name == "" {
		t.Skip("this test is opt-in: set PORTCULLIS_TEST_MODEL to a new Juju model that has one machine and nothing else")
	}
	bin := t.TempDir()
	if err := os.Symlink(lab.Binary(t), filepath.Join(bin, "juju-portcullis")); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", bin+":"+os.Getenv("PATH"))
	t.Setenv("JUJU_MODEL", name)
	m := model{t: t}
	found := decode[struct {
		Applications map[string]struct{}
		Machines     map[string]struct {
			Address string `json:"dns-name"`
			Base    struct{ Name, Channel string }
		}
	}](t, m.juju("status", "--format", "json"))
	machine := found.Machines["0"]
	if m.address = machine.Address; m.address == "" || len(found.Machines) > 1 || len(found.Applications) > 0 {
		t.Fatalf("%s must have machine 0 and nothing else", name)
	}

	m.after("deploy ./testdata/web --to 0 --base "+machine.Base.Name+"@"+machine.Base.Channel, "7070", "8080", "8443")
	m.after("portcullis enable", "7070", "8080", "8443")
	lab.HasAll(t, "a second enable", m.juju("portcullis", "enable"), "Nothing to change")
	lab.HasAll(t, "status", m.juju("portcullis", "status", "--format", "json"), `"covered":true,"mode":"audit"`, `"not-covered":[]`)
	lab.HasAll(t, "the log", m.juju("portcullis", "log"), "7070/tcp", "8080/tcp", "closed (audit)", "web/0")
	if out, err := m.try("portcullis", "enforce"); err == nil || !strings.Contains(out, "7070/tcp") {
		t.Fatalf("enforce did not stop to ask (%v):\n%s", err, out)
	}

	m.after("portcullis enforce --yes")
	m.after("expose web", "8080", "8443")
	m.after("config web site=false", "8443")
	m.after("config web site=true", "8080", "8443")
	m.after("unexpose web")
	m.after("expose web --endpoints site", "8080")
	m.after("expose web --endpoints site --to-cidrs 192.0.2.0/24")
	lab.HasAll(t, "explain", m.juju("portcullis", "explain", "web/0", "8080", "--from", "192.0.2.7"), "allow on machine 0, by web/0")
	lab.HasAll(t, "explain", m.juju("portcullis", "explain", "web/0", "8080", "--from", "2001:db8::7"), "closed on machine 0")
	m.checkStandIn()

	m.after("config portcullis policy=@testdata/policy.yaml trusted-machines=related", "7070")
	lab.HasAll(t, "status", m.juju("exec", "--unit", "web/0", "--", "portcullis status --format json"), `"trust":"related"`)
	m.after("config portcullis --reset policy")

	m.after("portcullis disable", "7070", "8080", "8443")
	left := m.juju("exec", "--unit", "web/0", "--", "nft list tables; find /etc /usr/local /var/lib -name juju -prune -o -name '*portcullis*' -print")
	if left += m.juju("users") + m.juju("secrets"); strings.Contains(left, "portcullis") {
		t.Errorf("disable left:\n%s", left)
	}
	m.checkAdoption()
	m.juju("remove-application", "web", "--no-prompt")
}

// checkAdoption protects web/0 with no charm of ours, and then takes Portcullis off its machine.
func (m model) checkAdoption() {
	const inUnit = "exec --unit web/0 -- "
	m.juju("scp", lab.Binary(m.t), "0:portcullis")
	m.after(inUnit+"install ~ubuntu/portcullis /usr/local/bin && portcullis adopt", "7070", "8080", "8443")
	m.after(inUnit+"portcullis firewall enable --backend nftables --confirm-within 5m", "7070")
	m.after(inUnit+"portcullis firewall confirm", "7070")
	m.after(inUnit+"portcullis expose web", "7070", "8080", "8443")
	m.after("config web site=false", "7070", "8443") // by the timer
	m.after(inUnit+"portcullis open-port 8080", "7070", "8080", "8443")
	lab.HasAll(m.t, "Juju's opened-ports", m.juju("exec", "--unit", "web/0", "--", "opened-ports"), "8080/tcp")
	m.after(inUnit+"portcullis unexpose web", "7070")
	m.after(inUnit+"portcullis firewall disable && rm -r ~ubuntu/portcullis /usr/local/bin/portcullis /var/lib/portcullis", "7070", "8080", "8443")
}
