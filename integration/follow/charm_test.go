//go:build integration

package follow_test

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"runtime"
	"strings"
	"testing"

	"portcullis/integration/lab"
	"portcullis/integration/lab/jujuapi"
)

// Portcullis itself plays Juju's agent, with a state of its own under /srv/juju.
// Unlike an agent it hands that root on to hooks, which the charm must not see.
const (
	jujuCommand = "#!/bin/sh\nexec /opt/juju/portcullis --root /srv/juju \"$@\"\n"
	jujuExec    = `#!/bin/sh
juju run --unit "$1" "$2" || exit
echo "2026-01-02 03:04:05 machine-0: $1 uniter (run commands), waited 0s, held 0s" >>/var/log/juju/machine-lock.log
`
	ownRoot = `2i echo "$JUJU_UNIT_NAME $JUJU_DISPATCH_PATH" >>/root/hooks; unset PORTCULLIS_ROOT`
)

// deployment is the charm on a machine with two principals, and so with two units.
type deployment struct {
	*lab.Machine
	controller *jujuapi.Controller
}

func newDeployment(t *testing.T) deployment {
	dist := t.TempDir()
	if out, err := exec.Command(lab.Binary(t), "charm", "pack", dist, runtime.GOARCH+"="+lab.Binary(t)).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	// As on Ubuntu, ufw is installed and off.
	host := lab.NewHost(t, lab.Options{Systemd: true, Bare: true, Firewall: lab.UFW, Stopped: true})
	host.Serve("70/tcp", "80/tcp", "8443/tcp")
	host.Put(dist, "/root/dist")
	host.Sh("mkdir -p /opt/juju /srv/juju /var/log/juju; touch /var/log/juju/machine-lock.log")
	host.Put(lab.Binary(t), "/opt/juju/portcullis")
	host.WriteFile("/usr/bin/juju", jujuCommand, 0o755)
	host.WriteFile("/usr/bin/juju-exec", jujuExec, 0o755)
	host.WriteFile("/root/web/metadata.yaml", "name: web\nprovides: {site: {interface: http}, admin: {interface: http}}\n", 0o644)
	host.WriteFile("/root/web/hooks/install", "#!/bin/sh\nopen-port 80 --endpoints site,admin\nopen-port 8443 --endpoints admin\n", 0o755)
	host.WriteFile("/root/cache/metadata.yaml", "name: cache\n", 0o644)
	host.WriteFile("/root/cache/hooks/install", "#!/bin/sh\n", 0o755)
	host.Sh("python3 -m zipfile -e dist/portcullis.charm charm; chmod +x charm/dispatch charm/bin/*/*; sed -i '" + ownRoot + "' charm/dispatch")

	d := deployment{host, startController(t, host, "3.6.4")}
	d.controller.Change(func(m *jujuapi.Model) {
		delete(m.Applications, "monitor")
		m.Relations = m.Relations[:1]
	})
	return d
}

// awaitStatus waits until a unit's status, as in "active: audit: ...", has a phrase.
func (d deployment) awaitStatus(t *testing.T, unit, phrase string) {
	t.Helper()
	lab.Eventually(t, func() error {
		var status struct {
			Applications map[string]struct {
				Units map[string]struct {
					Status struct{ Current, Message string } `json:"workload-status"`
				}
			}
		}
		err := json.Unmarshal([]byte(d.Run("juju", "status", "--format", "json")), &status)
		got := status.Applications["portcullis"].Units[unit].Status
		if line := got.Current + ": " + got.Message; err != nil || !strings.Contains(line, phrase) {
			return fmt.Errorf("%s is %q, want %q\n%s", unit, line, phrase, d.Run("journalctl", "-n", "20", "-u", "portcullis-charm"))
		}
		return nil
	})
}

// footprint lists all that the charm could leave behind.
func (d deployment) footprint() string {
	return d.Sh(`nft list ruleset; find /etc /usr/local /var/lib -ipath '*portcullis*'; systemctl list-units --plain --no-legend 'portcullis*'`)
}

func TestCharmFromDeployToRemoval(t *testing.T) {
	t.Parallel()
	d := newDeployment(t)
	clean := d.footprint()
	d.Sh(`juju deploy ./web; juju deploy ./cache; juju deploy ./charm --config poll-interval=1s
		juju integrate portcullis web; juju integrate portcullis cache`)
	d.awaitStatus(t, "portcullis/1", "blocked: off; set controller-user")
	d.Sh("juju config portcullis controller-user=" + jujuapi.User + " controller-password=wrong")
	d.awaitStatus(t, "portcullis/1", "blocked: off; the controller refuses user")
	d.Sh(`secret=$(juju add-secret login 'password=` + jujuapi.Password + `'); juju grant-secret login portcullis
		juju config portcullis controller-password= controller-secret=$secret`)

	t.Log("audit mode drops nothing, and says whom it would")
	d.awaitStatus(t, "portcullis/1", "active: audit: 0 sources would be shut out")
	d.Expect(map[string]lab.Result{stranger + " 70/tcp": lab.Open, related + " 70/tcp": lab.Open})
	d.Run("juju", "hook", "portcullis/0", "update-status")
	d.awaitStatus(t, "portcullis/0", "active: audit: 1 source would be shut out")
	lab.HasAll(t, "the actions", d.Sh("for action in status log 'explain from="+related+" port=70'; do juju run-action portcullis/1 $action; done"),
		`"mode":"audit"`, `follows-model: "true"`, `"source":"`+stranger+`"`, `"rule":"machine 1"`)

	t.Log("expose, a space that changes, and a machine that joins")
	d.Run("juju", "config", "portcullis", "mode=enforce")
	d.Expect(map[string]lab.Result{stranger + " 80/tcp": lab.Drop, newcomer + " 70/tcp": lab.Drop, related6 + " 70/tcp": lab.Open, unrelated + " 80/tcp": lab.Open})
	d.controller.Change(func(m *jujuapi.Model) {
		m.Applications["web"].Exposed = jujuapi.Everyone()
		m.Applications["web"].Exposed["admin"] = jujuapi.Exposure{Spaces: []string{"office"}}
	})
	await(t, d.Machine, stranger, "80/tcp", lab.Open)
	d.Expect(map[string]lab.Result{office + " 8443/tcp": lab.Open, stranger + " 8443/tcp": lab.Drop, stranger + " 70/tcp": lab.Drop})
	d.controller.Change(func(m *jujuapi.Model) {
		m.Spaces["office"], m.Machines["2"] = []string{"2001:db8::/64"}, []string{newcomer}
	})
	await(t, d.Machine, newcomer, "70/tcp", lab.Open)
	d.Expect(map[string]lab.Result{office + " 8443/tcp": lab.Drop, office6 + " 8443/tcp": lab.Open})

	t.Log("an unchanged model costs no hook and no commit")
	const costs = "cat /root/hooks /var/log/juju/machine-lock.log; portcullis history"
	awaitPolls(t, d.controller, 1)
	before := d.Sh(costs)
	if awaitPolls(t, d.controller, 2); d.Sh(costs) != before {
		t.Errorf("before:\n%s\nafter:\n%s", before, d.Sh(costs))
	}

	t.Log("a hook closes a port on one endpoint, which the controller does not show")
	d.Run("juju-exec", "web/0", "close-port 80 --endpoints site")
	await(t, d.Machine, stranger, "80/tcp", lab.Drop)

	t.Log("options that cut the controller off, or are bad, are refused; the model is still followed")
	d.Run("juju", "config", "portcullis", "trusted-machines=related", "policy=rules: [{action: reject, direction: out, port: 17070}]")
	d.awaitStatus(t, "portcullis/1", "went back to the last options")
	d.Run("juju", "config", "portcullis", "policy=rules: [{action: permit}]")
	d.awaitStatus(t, "portcullis/1", "option policy:1:")
	d.controller.Change(func(m *jujuapi.Model) { delete(m.Machines, "2") })
	await(t, d.Machine, newcomer, "70/tcp", lab.Drop)
	d.Expect(map[string]lab.Result{unrelated + " 70/tcp": lab.Open})
	d.Run("juju", "config", "portcullis", "policy=trusted: ["+newcomer+"]")
	d.awaitStatus(t, "portcullis/1", "active: enforce: ")
	d.Expect(map[string]lab.Result{unrelated + " 70/tcp": lab.Drop, related + " 70/tcp": lab.Open, newcomer + " 70/tcp": lab.Open})

	t.Log("a lost state is made again, and a policy that was lost with it is not passed over")
	d.Sh(`juju run --unit portcullis/0 'rm -r /var/lib/portcullis; PORTCULLIS_ROOT= JUJU_CONTEXT_ID= /usr/local/bin/portcullis firewall enable --backend nftables'
		juju hook portcullis/0 update-status`)
	d.awaitStatus(t, "portcullis/0", "the policy is gone from the machine")
	d.Sh("juju run --unit portcullis/0 'rm -r /var/lib/portcullis'; juju hook portcullis/0 update-status")
	d.awaitStatus(t, "portcullis/0", "active: enforce: ")
	d.Expect(map[string]lab.Result{unrelated + " 70/tcp": lab.Drop, related + " 70/tcp": lab.Open, newcomer + " 70/tcp": lab.Open})

	t.Log("neither a refresh nor the leader's going drops a packet, and the next leader polls")
	stop := d.Watch(func() lab.Result { return d.Inbound(related, "70/tcp") })
	d.Sh("printf more >>charm/bin/$(uname -m)/portcullis; juju refresh portcullis --path ./charm; cmp charm/bin/*/portcullis /usr/local/bin/portcullis")
	d.Run("juju", "remove-relation", "portcullis", "web")
	if results := stop(); len(results) != 1 || results[lab.Open] == 0 {
		t.Errorf("got %v", results)
	}
	d.controller.Change(func(m *jujuapi.Model) { m.Applications["web"].Exposed = nil })
	await(t, d.Machine, office6, "8443/tcp", lab.Drop)

	t.Log("with the controller away, the last rules stay and no option changes them")
	d.Run("juju", "run", "--unit", "portcullis/1", "true") // waits for the hooks under way, which a reboot would fail
	d.controller.SetAway(true)
	d.Reboot()
	d.Expect(map[string]lab.Result{stranger + " 70/tcp": lab.Drop, related + " 70/tcp": lab.Open})
	d.awaitStatus(t, "portcullis/1", "old: cannot reach the controller")
	d.Run("juju", "config", "portcullis", "trusted-machines=model")
	d.awaitStatus(t, "portcullis/1", "must wait until they can be proved")
	d.controller.SetAway(false)
	d.awaitStatus(t, "portcullis/1", "active: enforce: ")
	d.Expect(map[string]lab.Result{unrelated + " 70/tcp": lab.Open})

	d.Sh("juju config portcullis mode=off; ! grep -rF '" + jujuapi.Password + "' /var/lib/portcullis*")
	d.Expect(map[string]lab.Result{stranger + " 70/tcp": lab.Open})
	d.Run("juju", "config", "portcullis", "mode=enforce")
	d.awaitStatus(t, "portcullis/1", "active: enforce: ")
	d.Run("juju", "remove-application", "portcullis")
	if left := d.footprint(); left != clean {
		t.Errorf("before the charm:\n%s\nafter:\n%s", clean, left)
	}

	t.Log("a firewall that was on before is neither opened nor taken away")
	d.Sh(`/opt/juju/portcullis firewall enable --backend nftables
		python3 -m zipfile -e dist/portcullis-2.9.charm old; cp old/*.yaml charm
		juju deploy ./charm --config controller-user=` + jujuapi.User + ` --config 'controller-password=` + jujuapi.Password + `'
		juju integrate portcullis web`)
	d.awaitStatus(t, "portcullis/0", "audit mode would open it")
	lab.HasAll(t, "the status action", d.Run("juju", "run-action", "portcullis/0", "status"), `follows-model: "false"`)
	d.Run("juju", "config", "portcullis", "mode=enforce")
	d.Sh("juju deploy ./charm second --config mode=off; juju integrate second cache")
	lab.HasAll(t, "a second application", d.Run("juju", "status"), "the options of portcullis decide")
	d.Run("juju", "remove-application", "second")
	d.Expect(map[string]lab.Result{stranger + " 70/tcp": lab.Drop})
	d.Run("juju", "remove-application", "portcullis")
	d.Expect(map[string]lab.Result{stranger + " 70/tcp": lab.Open})
	lab.HasAll(t, "the status", d.Run("/opt/juju/portcullis", "firewall", "status"), "in force")
}
