//go:build integration

// Package follow_test has machines follow the model of a stand-in controller, and checks real packets.
package follow_test

import (
	"fmt"
	"slices"
	"syscall"
	"testing"

	"portcullis/integration/lab"
	"portcullis/integration/lab/jujuapi"
)

// Addresses that the tests send from.
const (
	related   = "10.5.0.1"
	related6  = "fd05::1"
	unrelated = "10.5.1.1"
	newcomer  = "10.5.0.7"
	office    = "192.0.2.7"
	office6   = "2001:db8::7"
	stranger  = "198.51.100.7"
)

// startController runs a controller on the client, and makes the host its machine 0.
func startController(t *testing.T, host *lab.Machine, version string) *jujuapi.Controller {
	t.Helper()
	listener, err := host.Client.Net().Listen(host.Client.IPv4 + ":17070")
	if err != nil {
		t.Fatal(err)
	}
	controller := jujuapi.Start(t, listener, version, jujuapi.Sample(host.IPv4, host.IPv6))
	host.WriteFile("/var/lib/juju/agents/machine-0/agent.conf", controller.AgentConf("0"), 0o600)
	return controller
}

// await waits for a probe to give a result.
func await(t *testing.T, host *lab.Machine, from, service string, want lab.Result) {
	t.Helper()
	lab.Eventually(t, func() error {
		if got := host.Inbound(from, service); got != want {
			return fmt.Errorf("%s from %s: got %s, want %s", service, from, got, want)
		}
		return nil
	})
}

// awaitPolls waits until the controller has been read that many more times.
func awaitPolls(t *testing.T, controller *jujuapi.Controller, n int) {
	t.Helper()
	polls := func() int {
		return len(slices.DeleteFunc(controller.Calls(), func(call string) bool { return call != "Spaces(6).ListSpaces" }))
	}
	want := polls() + n
	lab.Eventually(t, func() error {
		if got := polls(); got < want {
			return fmt.Errorf("%d polls, want %d", got, want)
		}
		return nil
	})
}

func TestWatchOnEachBackend(t *testing.T) {
	for i, firewall := range lab.Firewalls() {
		t.Run(string(firewall), func(t *testing.T) {
			t.Parallel()
			host := lab.NewHost(t, lab.Options{Firewall: firewall})
			host.Serve("70/tcp", "80/tcp", "8443/tcp", "5666/tcp")
			controller := startController(t, host, []string{"3.6.4", "2.9.51", "4.0.1"}[i])
			host.WriteFile("/root/password", jujuapi.Password+"\r\n", 0o600)
			host.WriteFile("/usr/bin/"+[]string{"juju-exec", "juju-run", "juju-exec"}[i],
				"#!/bin/sh\necho $1 >>/root/asked\ncase $1 in web/0) printf '80/tcp (site)\\n8443/tcp (admin)\\n' ;; *) echo '5666/tcp (*)' ;; esac\n", 0o755)
			host.Run("portcullis", "firewall", "enable", "--backend", string(firewall))
			if firewall == lab.NFTables { // the front ends let no stranger connect
				host.Client.AddAddress(stranger)
				peer := host.Client.Connect(stranger, host.IPv4, 70)
				if out := host.Try("portcullis", "follow", "--user", jujuapi.User, "--password-file", "password"); !lab.Echoes(peer) || out.Code != 1 {
					t.Errorf("a connected peer should stop the first follow: %s", out)
				}
			}
			watch := host.Start("portcullis", "follow", "--user", jujuapi.User, "--password-file", "password", "--record", "model.json", "--force", "--watch", "--poll-interval", "1s")

			controller.Change(func(m *jujuapi.Model) {
				m.Applications["web"].Exposed = jujuapi.Everyone()
				m.Applications["web"].Exposed["admin"] = jujuapi.Exposure{Spaces: []string{"office"}}
				m.Applications["monitor"].Exposed = map[string]jujuapi.Exposure{"": {CIDRs: []string{office + "/32"}}}
			})
			awaitPolls(t, controller, 3)
			host.Expect(map[string]lab.Result{
				related + " 70/tcp": lab.Open, related6 + " 8443/tcp": lab.Open, unrelated + " 5666/tcp": lab.Open,
				office + " 8443/tcp": lab.Open, office6 + " 8443/tcp": lab.Open, office + " 5666/tcp": lab.Open, office + " 70/tcp": lab.Drop,
				stranger + " 80/tcp": lab.Open, stranger + " 8443/tcp": lab.Drop, stranger + " 5666/tcp": lab.Drop, newcomer + " 70/tcp": lab.Drop,
			})

			controller.Change(func(m *jujuapi.Model) {
				m.Applications["web"].Exposed = nil
				m.Machines["2"] = []string{newcomer}
			})
			await(t, host, newcomer, "70/tcp", lab.Open)
			history := host.Run("portcullis", "history")
			awaitPolls(t, controller, 1)
			controller.SetAway(true)
			host.Expect(map[string]lab.Result{stranger + " 80/tcp": lab.Drop, office + " 8443/tcp": lab.Drop, office + " 5666/tcp": lab.Open})
			if host.Run("portcullis", "history") != history {
				t.Error("an unchanged model, or a lost controller, cost a commit")
			}
			host.Run("portcullis", "firewall", "status")
			if watch.Signal(syscall.SIGTERM); watch.Wait().Code != 0 {
				t.Error(watch.Wait())
			}
			if asked := host.ReadFile("/root/asked"); asked != "monitor/0\nweb/0\n" {
				t.Errorf("the agent was asked for:\n%s", asked)
			}
			host.Sh("! grep -F '" + jujuapi.Password + "' model.json && portcullis follow --from model.json --trust related")
			host.Expect(map[string]lab.Result{related + " 70/tcp": lab.Open, unrelated + " 70/tcp": lab.Drop})
			lab.HasAll(t, "the log", host.Run("portcullis", "firewall", "log"), "  default, for machine 1/lxd/0 (logs)\n", "web/0")
			lab.HasAll(t, "its JSON", host.Run("portcullis", "firewall", "log", "--format", "json"), `"machine":{"id":"1/lxd/0",`, `"applications":["logs"]}`)
		})
	}
}
