//go:build integration

package charm_test

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"portcullis/hooks/juju/controller"
	"portcullis/integration/lab"
	"portcullis/integration/lab/fault"
	"portcullis/integration/lab/jujuapi"
)

const (
	related  = "10.5.0.1"
	stranger = "198.51.100.7"
)

// jujuFiles has Portcullis play Juju's agent, under another name and with a state
// of its own. Its unit has no hooks, so that the test runs each one of the real charm's.
func jujuFiles() map[string]string {
	return map[string]string{
		"/usr/bin/juju": "#!/bin/bash\nexec -a portcullis /opt/juju/agent --root /srv/juju \"$@\"",
		"/usr/bin/hook": `#!/bin/sh
exec juju run --unit portcullis/0 "unset PORTCULLIS_ROOT; JUJU_DISPATCH_PATH=hooks/$1 /opt/charm/portcullis charm dispatch"`,
		"/usr/bin/unit-status": `#!/bin/sh
juju run --unit portcullis/0 'status-get --include-data --format json' | sed -E 's/.*"message":"(.*)","status":"([a-z]*)".*/\2 \1/'`,
		"/root/unit/metadata.yaml": "name: portcullis\npeers: {peers: portcullis-model}",
		// The service would run hooks behind the test's back. This one shows which program it was started with.
		"/etc/systemd/system/portcullis-charm.service.d/idle.conf": `[Service]
ExecStartPre=sh -c 'wc -c </usr/local/lib/portcullis/portcullis >/run/shop/service'
ExecStart=
ExecStart=sleep infinity
ExecStopPost=rm /run/shop/service`,
	}
}

type charmHost struct{ *fault.Host }

func newCharmHost(t *testing.T) charmHost {
	machine := lab.NewHost(t, lab.Options{Systemd: true, Bare: true})
	machine.Serve("70/tcp")
	listener, err := machine.Client.Net().Listen(machine.Client.IPv4 + ":17070")
	if err != nil {
		t.Fatal(err)
	}
	agentConf := jujuapi.Start(t, listener, "3.6.4", jujuapi.Sample(machine.IPv4)).AgentConf("0")
	machine.Put(lab.Binary(t), "/opt/juju/agent")
	machine.Put(lab.Checkout(t, "tools/subordinate/charm/config.yaml"), "/root/unit/config.yaml")
	lab.NoPeriodicSync(machine)
	machine.Sh("mkdir -p /srv/juju /opt/charm /run/shop /etc/systemd/system/multi-user.target.wants; mount -t tmpfs empty /var/lib\n" +
		fault.SmallDisk("/etc", 12) + fault.SmallDisk("/var/lib", 8) + fault.SmallDisk("/usr/local", 64))
	machine.WriteFile("/var/lib/juju/agents/machine-0/agent.conf", agentConf, 0o600)
	fault.Observe(t, machine).PutFiles(jujuFiles())
	machine.Sh("juju deploy ./unit")
	return charmHost{fault.Observe(t, machine)}
}

// prepare does what Juju and the charm's service would before a step's hook.
func (h charmHost) prepare(s step) {
	h.T.Helper()
	switch s.hook {
	case "install":
		h.Sh("juju run --unit portcullis/0 'relation-set -r $(relation-ids peers) --app model= leader='; install /opt/juju/agent /opt/charm/portcullis")
	case "upgrade-charm":
		h.Sh("printf more >>/opt/charm/portcullis")
	case "model-read":
		h.WriteFile("/var/lib/portcullis-charm/report-portcullis.json", h.report(s.model), 0o600)
	}
	h.Sh("juju config portcullis --reset mode,trust,policy; juju config portcullis controller-user=u controller-password=p " + s.options)
}

// report returns what the service writes when it has read the nth model.
func (h charmHost) report(n int) string {
	sample := jujuapi.Sample(h.IPv4, h.IPv6)
	for i := range 20 {
		sample.Machines[fmt.Sprint(2+i)] = []string{fmt.Sprintf("10.6.%d.%d", n, 1+i)}
	}
	sample.Applications["web"].Exposed = map[string]jujuapi.Exposure{"": {CIDRs: []string{fmt.Sprintf("10.7.%d.0/24", n)}}}
	var replies controller.Replies
	status, err := json.Marshal(sample.FullStatus("3.6.4"))
	h.Must(errors.Join(err, json.Unmarshal(status, &replies.Status)))
	model, err := replies.Model()
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	h.Must(errors.Join(err, json.NewEncoder(w).Encode(model), w.Close()))
	report, err := json.Marshal(map[string][]byte{"model": packed.Bytes()})
	h.Must(err)
	return string(report)
}

// A shape is all that a hook comes to.
type shape struct {
	// Status is the unit's, and the mode that its message begins with.
	Status  string
	Machine map[string]string
}

func (h charmHost) shape() shape {
	h.T.Helper()
	words := append(strings.Fields(h.Run("unit-status")), "")
	machine := h.Shape()
	// The charm writes policy.yaml anew before each use, and clears away a killed write then.
	machine["files"] = h.Sh(`find /usr/local /var/lib -ipath '*portcullis*' ! -path '/var/lib/portcullis/*' ! -path /var/lib/portcullis ! -name '*policy.yaml*' ! -path '/var/lib/systemd/*' | sort`)
	if strings.Contains(machine["files"], "machine.json") {
		firewall := h.State().Firewall
		machine["stored"] = fmt.Sprint(firewall.Audit && firewall.Enabled(), firewall.Unconfirmed, firewall.Model.Trust, firewall.Model.Hosts.Blob())
	} else {
		words[1], machine["stored"] = "removed", h.Sh("ls -A /var/lib | grep portcullis || true")
	}
	return shape{words[0] + " " + strings.TrimRight(words[1], ":;"), machine}
}

func (h charmHost) shows(want shape, story string) {
	h.T.Helper()
	if diff := cmp.Diff(want, h.shape()); diff != "" {
		h.T.Fatalf("%s (-want +got):\n%s\nthe unit is %s", story, diff, h.Run("unit-status"))
	}
}
