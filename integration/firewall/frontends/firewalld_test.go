//go:build integration

package frontends_test

import (
	"fmt"
	"strings"
	"testing"

	"portcullis/integration/lab"
	"portcullis/integration/lab/backend"
)

func TestFirewalldZones(t *testing.T) {
	t.Parallel()
	h := backend.NewHost(t, lab.Options{Firewall: lab.Firewalld})
	guest := h.Behind()
	guest.Serve("80/tcp", "81/tcp", "82/tcp")
	h.Serve("80/tcp", "81/tcp")
	h.Links()
	h.Sh("firewall-cmd --zone=drop --add-source=10.6.0.0/16; firewall-cmd --zone=trusted --add-source=10.7.0.0/16")
	h.Enable()

	h.Load(`ports: [{port: 80, protocol: tcp}]
rules:
- {action: allow, direction: forward, ingress: public, egress: dmz, port: 80}
- {action: deny, direction: forward, ingress: trusted, egress: dmz, port: 81}
- {action: deny, direction: forward, ingress: public, egress: dmz, port: 82}
`)
	h.Expect(map[string]lab.Result{"10.6.0.1 80/tcp": lab.Open, "10.6.0.1 81/tcp": lab.Drop})
	guest.Expect(map[string]lab.Result{
		"10.1.1.1 80/tcp": lab.Open, "fd01::1 80/tcp": lab.Open, "10.1.1.1 81/tcp": lab.Reject, "10.1.1.1 82/tcp": lab.Drop,
		"10.7.0.1 81/tcp": lab.Drop, "10.7.0.1 82/tcp": lab.Open,
	})
	h.Sh("firewall-cmd --zone=trusted --add-source=10.8.0.0/16; portcullis sync")
	guest.Expect(map[string]lab.Result{"10.8.0.1 81/tcp": lab.Drop, "10.8.0.1 82/tcp": lab.Open})

	// More pairs of zones and more lists than there are spares.
	text := []byte("rules:\n")
	for i, zone := range []string{"block", "external", "home", "internal", "work", "public"} {
		h.WriteFile(fmt.Sprint("/root/list", i), backend.List(20+i), 0o644)
		text = fmt.Appendf(text, "- {action: allow, direction: forward, ingress: %s, egress: dmz, source-file: list%d}\n", zone, i)
	}
	h.Load(string(text))
	guest.Expect(map[string]lab.Result{"11.0.0.49 81/tcp": lab.Open, "11.0.0.51 81/tcp": lab.Reject, "10.1.1.1 80/tcp": lab.Reject})
	h.ExpectInSync()

	h.Sh(`firewall-cmd --policy=portcullis-in --add-port=81/tcp; firewall-cmd --ipset=portcullis-v4-1 --add-entry=10.1.1.1
		firewall-cmd --permanent --delete-policy=portcullis-out`)
	if drift := h.Status().Drift; len(drift) < 3 {
		t.Errorf("drift: %v", drift)
	}
	h.Run("portcullis", "sync")
	h.Expect(map[string]lab.Result{"10.1.1.1 81/tcp": lab.Reject})
	h.ExpectInSync()
}

const inventory = `spec:
  hosts:
    - hostname: host1
      host:
        policy:
          %s:
            target: %s
            ingress: {name: public}
            egress: {name: %s}
            ports: [{port: "80", protocol: tcp}]
`

func TestFirewalldLegacyPolicies(t *testing.T) {
	t.Parallel()
	h := backend.NewHost(t, lab.Options{Firewall: lab.Firewalld})
	guest := h.Behind()
	guest.Serve("80/tcp", "81/tcp")
	h.Enable()
	h.WriteFile("/root/early.yaml", fmt.Sprintf(inventory, "k8s-forward", "ACCEPT", "dmz"), 0o644)
	if out := h.Try("portcullis", "firewall", "plan", "early.yaml"); !strings.Contains(out.Stderr, `WARNING no interface is bound to zone "public"`) {
		t.Errorf("no warning: %s", out)
	}
	h.Links()
	for _, step := range []struct {
		policy         string
		listed, others lab.Result
	}{
		{fmt.Sprintf(inventory, "k8s-forward", "CONTINUE", "dmz"), lab.Open, lab.Reject},
		{fmt.Sprintf(inventory, "k8s-forward", "ACCEPT", "dmz"), lab.Open, lab.Open},
		{"default: keep\n", lab.Reject, lab.Reject},
	} {
		h.Load(step.policy)
		guest.Expect(map[string]lab.Result{"10.1.1.1 80/tcp": step.listed, "10.1.1.1 81/tcp": step.others})
		h.ExpectInSync()
	}
	if h.Exists("/etc/firewalld/policies/k8s-forward.xml") {
		t.Error("a policy that left the inventory is still there")
	}
}

func TestWhatABackendCannotExpressIsRefused(t *testing.T) {
	backend.OnEach(t, lab.Options{}, func(t *testing.T, h backend.Host) {
		forward := func(ingress string) string {
			return fmt.Sprintf("rules:\n- {action: deny, direction: forward, ingress: %q, egress: dmz}\n", ingress)
		}
		cases := map[string][]string{
			fmt.Sprintf(inventory, "k8s-forward", "ACCEPT", "dmz"): {"bad.yaml:6", `"k8s-forward" is for firewalld`},
			forward("sixteen-letters-"):                            {"bad.yaml:2", "cannot be the name of an interface"},
		}
		if h.Kind == lab.Firewalld {
			h.WriteFile("/root/list", backend.List(50_001), 0o644)
			cases = map[string][]string{
				forward("pubilc"): {"bad.yaml:2", `"pubilc" is not a zone`, `did you mean "public"`},
				fmt.Sprintf(inventory, "allow-host-ipv6", "ACCEPT", "dmz"):        {"bad.yaml:6", "is taken"},
				fmt.Sprintf(inventory, "cargoship-ingress-http", "ACCEPT", "dmz"): {"bad.yaml:6", "18"},
				fmt.Sprintf(inventory, "k8s-forward", "ACCEPT", "nowhere"):        {"bad.yaml:6", `"nowhere" is not a zone`},
				"rules: [{action: allow, source-file: list}]":                     {"too long for firewalld"},
			}
		}
		// One that was loaded with the firewall off stops it from being turned on.
		h.Load(forward("sixteen-letters-"))
		h.Refuses("portcullis firewall enable", "policy.yaml:2")
		h.Load("default: keep\n")
		h.Enable()
		history := h.Run("portcullis", "history")
		h.Refuses("portcullis rollback", "policy.yaml:2")
		for text, words := range cases {
			h.WriteFile("/root/bad.yaml", text, 0o644)
			h.Refuses("portcullis firewall load bad.yaml", words...)
		}
		if h.Run("portcullis", "history") != history {
			t.Error("a refused policy was committed")
		}
		h.ExpectInSync()
	})
}

func TestFirewalldHangingOrStopped(t *testing.T) {
	t.Parallel()
	for daemon, words := range map[string]string{"firewalld": "firewalld did not answer within 15s", "dbus-daemon": "D-Bus did not answer within 15s"} {
		t.Run(daemon, func(t *testing.T) {
			t.Parallel()
			h := backend.NewHost(t, lab.Options{Firewall: lab.Firewalld})
			h.Serve("80/tcp", "81/tcp")
			h.Enable()
			h.Run("portcullis", "expose", "u")
			h.Hook("open-port 80")
			h.Load("rules: [{action: deny, direction: forward, ingress: dmz, egress: work}]\n")
			pid := strings.TrimSpace(h.Sh("basename $(dirname $(grep -lx " + daemon + " /proc/[0-9]*/comm))"))

			h.Sh("kill -STOP " + pid)
			h.Refuses(`portcullis run --unit u/0 "close-port 80; open-port 81"`, words, "closed ports are in force")
			h.Expect(map[string]lab.Result{"10.1.1.1 80/tcp": lab.Drop, "10.1.1.1 81/tcp": lab.Reject})
			h.Sh("kill -CONT " + pid + "; portcullis sync")
			h.Expect(map[string]lab.Result{"10.1.1.1 80/tcp": lab.Drop, "10.1.1.1 81/tcp": lab.Open})

			h.Sh("kill -KILL " + pid)
			lab.Eventually(t, func() error {
				if out := h.Try("portcullis", "sync"); !strings.Contains(out.Stderr, "firewalld is not running") {
					return fmt.Errorf("sync: %s", out)
				}
				return nil
			})
			h.Refuses(`portcullis run --unit u/0 "close-port 81"`, "closed ports are in force")
			h.Expect(map[string]lab.Result{"10.1.1.1 81/tcp": lab.Drop})
			h.Sh("portcullis firewall disable; ! grep -ri portcullis /etc/firewalld")
		})
	}
}

func TestStoppedFirewalldIsLeftAloneOnItsOwnSystem(t *testing.T) {
	t.Parallel()
	h := backend.NewHost(t, lab.Options{Firewall: lab.Firewalld, Stopped: true})
	h.Run("portcullis", "firewall", "enable", "--dry-run") // Debian's front end is ufw, so nftables is chosen
	h.Sh("rm /etc/os-release; echo 'ID=fedora' >/etc/os-release")
	h.Refuses("portcullis firewall enable", "firewalld is installed but not running", "--backend nftables")
}

func TestFirewalldReloadsOnlyForALargeChange(t *testing.T) {
	t.Parallel()
	h := backend.NewHost(t, lab.Options{Firewall: lab.Firewalld})
	h.Serve("90/tcp", "1000/tcp", "1200/tcp")
	h.Sh("ip6tables -t nat -A PREROUTING -p tcp --dport 8080 -j REDIRECT --to-ports 90")
	for _, flag := range []string{"--dry-run", ""} {
		lab.HasAll(t, "enable", h.Warned("portcullis firewall enable "+flag), "may empty the iptables tables that hold others' rules (ip6 nat)")
	}
	h.Sh("firewall-cmd --add-port=90/tcp; portcullis expose u")
	allows := func(count int) {
		var rules strings.Builder
		for i := range count {
			fmt.Fprintf(&rules, "- {action: allow, source: 10.7.%d.1, protocol: tcp, port: %d}\n", i, 1000+2*i)
		}
		h.WriteFile("/root/policy.yaml", "rules:\n"+rules.String(), 0o644)
	}
	load := func(count int, wantReload bool, last lab.Result) {
		t.Helper()
		allows(count)
		if plan := h.Sh("portcullis firewall load policy.yaml --dry-run"); strings.Contains(plan, "reload") != wantReload {
			t.Errorf("for %d allows, want a reload: %t\n%s", count, wantReload, plan)
		}
		h.Run("portcullis", "firewall", "load", "policy.yaml")
		h.Expect(map[string]lab.Result{"10.7.0.1 1000/tcp": lab.Open, "10.7.100.1 1200/tcp": last, "10.1.1.1 90/tcp": lab.Open})
		h.ExpectInSync()
	}
	load(102, true, lab.Open)
	load(100, false, lab.Reject)
	h.Hook("for port in $(seq 1200 2 1400); do open-port $port; done")
	h.Expect(map[string]lab.Result{"fd01::1 1200/tcp": lab.Open, "10.1.1.1 90/tcp": lab.Open})

	// A reload would fail on this file, so the rules are changed one by one.
	h.Sh("echo '<zone' >/etc/firewalld/zones/broken.xml")
	load(201, false, lab.Open)
}
