//go:build integration

package commands_test

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"portcullis/integration/lab"
	"portcullis/tools/cmdline"
	"portcullis/tools/operator"
)

const horizonConf = "/root/scratch/usr/share/openstack-dashboard/openstack_dashboard/conf"

// newHost returns a host with the examples, a small Horizon, and stand-ins for
// Juju's tools under juju/. Its files are under a scratch root, and its firewall is real.
func newHost(t *testing.T) *lab.Machine {
	host := lab.NewHost(t, lab.Options{SSH: true})
	host.Put(lab.Checkout(t, "docs/examples"), "/root/examples")
	host.Put(lab.Checkout(t, "tools/manual/testdata/shop"), "/root/shop")
	host.WriteFile(horizonConf+"/default_policies/nova.yaml",
		`- {name: "os_compute_api:servers:create", check_str: "role:member"}`, 0o644)
	host.WriteFile("/root/scratch/usr/share/openstack-dashboard/openstack_dashboard/local/local_settings.d/README", "", 0o644)
	host.WriteFile("/root/tests.yaml", `- {service: compute, rule: "os_compute_api:servers:create", deny: [reader]}`, 0o644)
	host.WriteFile("/root/juju/opened-ports", "#!/bin/sh\necho '3306/tcp (db)'\n", 0o755)
	host.WriteFile("/root/inventory.yaml", "kind: Cluster\nmetadata: {name: c}\nspec:\n  hosts:\n"+
		"    - {hostname: "+host.Name+", ssh: {address: "+host.IPv4+", user: root}}\n", 0o644)
	host.Client.Install()
	host.Client.WriteFile("/root/inventory.yaml", host.ReadFile("/root/inventory.yaml"), 0o644)
	return host
}

// runLine runs a line that is typed on the host, or on the client if it is a push.
func runLine(host *lab.Machine, line string) lab.Output {
	if strings.Contains(line, "firewall push") {
		return host.Client.TrySh(line)
	}
	return host.TrySh("export PORTCULLIS_ROOT=/root/scratch JUJU_UNIT_NAME=dashboard/0; " + line)
}

// snapshot describes every file that portcullis could have touched, and the ruleset.
func snapshot(host *lab.Machine) []string {
	return strings.Split(host.Sh(`{ find /root /etc/portcullis /var/lib/portcullis /usr/local/bin -printf '%p %i %s %C@\n' 2>/dev/null || true; } | sort
		nft --stateless --handle list ruleset`), "\n")
}

// requireCovered requires one of the lines to be of each command for which wanted is true.
func requireCovered(t *testing.T, lines []string, complaint string, wanted func(name string, command *cmdline.Command) bool) {
	t.Helper()
	operator.Root(operator.Build{}).Walk("portcullis", func(name string, command *cmdline.Command) {
		isOfIt := func(line string) bool { return strings.Contains(line+" ", name+" ") }
		if command.Run != nil && wanted(name, command) && !slices.ContainsFunc(lines, isOfIt) {
			t.Errorf("%s %s", name, complaint)
		}
	})
}

func findFlag(command *cmdline.Command, name string) (cmdline.Flag, bool) {
	i := slices.IndexFunc(command.Flags, func(f cmdline.Flag) bool { return f.Name == name })
	if i < 0 {
		return cmdline.Flag{}, false
	}
	return command.Flags[i], true
}

// changingLines is a use of every command that changes the machine, in an order in
// which each has something to do. Lines that begin with ":" only prepare for the next.
func changingLines() []string {
	return []string{
		"portcullis firewall enable --backend nftables",
		"portcullis overrides apply examples/policy",
		"portcullis overrides clear",
		"portcullis deploy examples/dashboard",
		"portcullis config dashboard port=8080",
		"portcullis firewall release 80/tcp",
		"portcullis add-space office 10.2.0.0/24",
		"portcullis move-to-space office 10.3.0.0/24",
		"portcullis expose dashboard --to-spaces office",
		"portcullis remove-subnet 10.3.0.0/24",
		"portcullis unexpose dashboard",
		"portcullis remove-space office",
		"portcullis rollback",
		"portcullis firewall load examples/firewall/blocklist.yaml --confirm-within 10m",
		"portcullis firewall confirm",
		`: ; echo 'rules: [{action: deny, direction: out, port: 9}]' | portcullis firewall load /dev/stdin; ! echo >/dev/udp/10.0.0.2/9`,
		"portcullis firewall log --clear",
		": ; nft flush ruleset; rm scratch/etc/apache2/sites-enabled/*",
		"portcullis sync",
		"portcullis deploy ./shop",
		"portcullis attach-resource shop catalogue=inventory.yaml",
		`: ; mkdir till; echo '{name: till, subordinate: true, requires: {host: {interface: juju-info, scope: container}}}' >till/metadata.yaml; portcullis deploy ./till`,
		"portcullis integrate shop till",
		"portcullis remove-relation shop till",
		"portcullis add-secret login password=one",
		"portcullis update-secret login password=two",
		"portcullis grant-secret login shop",
		"portcullis revoke-secret login shop",
		"portcullis remove-secret login",
		"portcullis model-config update-status-hook-interval=1m",
		`: ; printf '#!/bin/sh\nstatus-set active checked\n' >shop/hooks/update-status; portcullis refresh shop --path ./shop`,
		"portcullis update-status",
		"portcullis add-unit shop",
		"portcullis remove-unit shop/1",
		`: ; printf '#!/bin/sh\ntest -e /root/fixed\n' >shop/hooks/start; chmod +x shop/hooks/start`,
		"portcullis refresh shop --path ./shop",
		": ; ! portcullis hook shop/0 start; touch fixed",
		"portcullis resolved shop/0",
		"portcullis remove-application shop",
		"portcullis install-tools /root/bin",
		": ; echo damaged >scratch/var/lib/portcullis/state.json",
		"portcullis restore",
		"portcullis follow --from examples/model.json --machine 0",
		"portcullis follow --stop",
		"portcullis firewall disable",
		"PATH=/root/juju:$PATH JUJU_CONTEXT_ID=real/0-start-1 JUJU_UNIT_NAME=real/0 JUJU_CHARM_DIR=/root/shop portcullis adopt",
		"portcullis firewall push inventory.yaml --backend nftables",
	}
}

// reportLines is a use of every command that has JSON output.
func reportLines() []string {
	return []string{
		"portcullis status", "portcullis ports", "portcullis history", "portcullis spaces", "portcullis doctor", "portcullis version",
		"portcullis config dashboard", "portcullis show-application dashboard", "portcullis actions dashboard --schema", "portcullis run --all true",
		"portcullis firewall status", "portcullis firewall plan", "portcullis firewall plan examples/firewall/host.yaml",
		"portcullis firewall load examples/firewall/host.yaml --dry-run", "portcullis firewall explain --from 10.1.1.7 80",
		"portcullis firewall push inventory.yaml --backend nftables --dry-run",
		"portcullis firewall enable --backend nftables --dry-run", "portcullis firewall log", "portcullis firewall show", "portcullis sync --dry-run",
		"portcullis overrides test tests.yaml", "portcullis overrides matrix", "portcullis overrides upgrade examples/policy --from " + horizonConf + " --to " + horizonConf,
		"portcullis overrides check examples/policy", "portcullis overrides diff examples/policy", "portcullis overrides status",
		"portcullis overrides can member compute os_compute_api:servers:create",
		"portcullis opened-ports", "portcullis opened-ports --endpoints", "portcullis config-get", "portcullis status-get --include-data",
		"portcullis is-leader", "portcullis leader-get", "portcullis state-get", "portcullis unit-get private-address",
		"portcullis network-get db", "portcullis relation-ids db", "portcullis goal-state", "portcullis secret-ids", "portcullis storage-list", "portcullis secrets", "portcullis model-config", "portcullis show-unit dashboard/0",
	}
}

func TestDryRunChangesNothing(t *testing.T) {
	t.Parallel()
	requireCovered(t, changingLines(), "has --dry-run; add it to changingLines", func(_ string, command *cmdline.Command) bool {
		_, ok := findFlag(command, "dry-run")
		return ok
	})
	// Hooks have no dry run, and the hook tools have only Juju's flags.
	others := append(reportLines(), "portcullis run", "portcullis run-action", "portcullis hook", "portcullis completion", "portcullis export-bundle")
	requireCovered(t, others, "is no known report, so it needs --dry-run", func(_ string, command *cmdline.Command) bool {
		_, ok := findFlag(command, "dry-run")
		return !ok && !command.Terse
	})

	host := newHost(t)
	before := snapshot(host)
	for _, line := range changingLines() {
		if !strings.HasPrefix(line, ":") {
			if out := runLine(host, line+" --dry-run"); out.Code != 0 || out.Stdout == "" {
				t.Errorf("%s --dry-run exits with %d, and should print the difference:\n%s%s", line, out.Code, out.Stdout, out.Stderr)
			}
			if diff := cmp.Diff(before, snapshot(host)); diff != "" {
				t.Errorf("%s --dry-run changed the machine:\n%s", line, diff)
			}
		}
		if out := runLine(host, line); out.Code != 0 {
			t.Fatalf("%s exits with %d: %s", line, out.Code, out.Stderr)
		}
		after := snapshot(host)
		if slices.Equal(before, after) {
			t.Errorf("%s had nothing to do, so its dry run proves nothing", line)
		}
		before = after
	}
}

func TestJSONIsStable(t *testing.T) {
	t.Parallel()
	requireCovered(t, reportLines(), "has JSON output; add it to reportLines", func(_ string, command *cmdline.Command) bool {
		format, _ := findFlag(command, "format")
		// The scripts of tools/portcullis cover those that need a relation, a secret, storage or a running action.
		return slices.Contains(format.Choices, cmdline.JSON) && !slices.Contains([]string{
			"run-action", "action-get", "relation-list", "relation-get", "relation-model-get", "secret-get", "secret-info-get", "storage-get", "credential-get",
		}, command.Name)
	})
	host := newHost(t)
	null := regexp.MustCompile(`(^|[:,\[])null($|[,\]}\n])`)
	needsUnit := regexp.MustCompile(`dashboard|run|-get|opened-ports|is-leader|relation-ids|goal-state|secret-ids|storage-list`)
	for _, setUp := range []string{
		"",
		"portcullis overrides apply examples/policy; portcullis deploy ./shop dashboard --no-hooks",
		`portcullis firewall enable --backend nftables; portcullis firewall load examples/firewall/host.yaml
		portcullis deploy ./shop -n 3; portcullis add-space office 10.2.0.0/24 10.3.0.0/24
		portcullis run --unit dashboard/0 'open-port 80; open-port 53/udp --endpoints db; state-set a=1 b=2 c=3; leader-set a=1 b=2 c=3'
		portcullis run --unit shop/1 'open-port 3306 --endpoints db,db-admin'
		portcullis expose dashboard --to-spaces office --to-cidrs 10.1.1.0/24,fd00::/64; portcullis expose shop --endpoints db,db-admin`,
	} {
		if out := runLine(host, setUp); out.Code != 0 {
			t.Fatalf("%s exits with %d: %s", setUp, out.Code, out.Stderr)
		}
		for _, line := range reportLines() {
			// A push reports on another machine, which the set-ups leave alone.
			if setUp == "" && needsUnit.MatchString(strings.TrimSuffix(line, "--dry-run")) || setUp != "" && strings.Contains(line, "push") {
				continue
			}
			first, second := runLine(host, line+" --format json"), runLine(host, line+" --format json")
			switch {
			case !json.Valid([]byte(first.Stdout)):
				t.Errorf("after %.40q, %s prints no JSON:\n%s%s", setUp, line, first.Stdout, first.Stderr)
			case first.Stdout != second.Stdout:
				t.Errorf("after %.40q, %s prints\n%sand then\n%s", setUp, line, first.Stdout, second.Stdout)
			case null.MatchString(first.Stdout):
				t.Errorf("after %.40q, %s prints a null:\n%s", setUp, line, first.Stdout)
			}
		}
	}
}
