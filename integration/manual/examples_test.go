//go:build integration

package manual_test

import (
	"strings"
	"testing"

	"portcullis/integration/lab"
	"portcullis/integration/lab/docpage"
	"portcullis/integration/lab/jujuapi"
)

// An exampleNeed is what the examples that begin with a prefix need beyond testdata/examples.sh.
type exampleNeed struct {
	prefix, before string
	// fails is the error of an example that has to fail.
	fails string
}

// exampleNeeds lists them. The first that matches counts.
func exampleNeeds() []exampleNeed {
	return []exampleNeed{
		{prefix: "portcullis deploy docs", before: "portcullis remove-application dashboard"},
		{prefix: "portcullis integrate wiki", before: "portcullis remove-relation wiki mysql"},
		{prefix: "portcullis exec --all", before: "portcullis remove-application dashboard wiki mysql worker"},
		{prefix: "portcullis add-secret", before: "portcullis remove-secret db-login"},
		{prefix: "portcullis hook wiki/0", before: "portcullis add-unit mysql"},
		{prefix: "portcullis add-space", before: "portcullis remove-space office"},
		{prefix: "portcullis firewall log", before: "portcullis firewall enable"},
		{prefix: "portcullis firewall load policy.yaml --confirm", before: "portcullis firewall enable"},
		{prefix: "portcullis firewall confirm", before: "portcullis firewall enable --confirm-within 60s"},
		{prefix: "portcullis firewall release", before: "portcullis run --unit dashboard/0 'close-port 80; open-port 5404-5405/udp; close-port 5404-5405/udp'"},
		{prefix: "portcullis overrides apply", before: "portcullis remove-application dashboard"},
		{prefix: "portcullis overrides test tests.yaml", before: "portcullis config dashboard use-policyd-override=true"},
		{prefix: "portcullis restore", before: "echo damaged >root/var/lib/portcullis/state.json"},
		{prefix: "portcullis overrides clear", before: "portcullis remove-application dashboard"},
		{prefix: "portcullis follow --from", before: `sed 's|"1\(/lxd/0\)\?"|"2\1"|g' docs/examples/model.json >model.json`},
		{prefix: "portcullis resolved", before: "portcullis run --unit dashboard/0 'ln -s /bin/false hooks/start'; ! portcullis hook dashboard/0 start; portcullis run --unit dashboard/0 'rm hooks/start'"},
		{prefix: "secret-add", before: "portcullis run --unit mysql/0 secret-remove $(<uri)"},
		{prefix: "portcullis run-action dashboard", fails: "nothing listens on port 80"},
		{prefix: "action-fail", fails: "cannot reach the database"},
		{prefix: "credential-get", fails: "cannot access cloud credentials"},
	}
}

// Each example in the command reference, which is each command's help, runs on a fresh copy of one scratch root.
func TestEveryExampleOfACommandRuns(t *testing.T) {
	t.Parallel()
	network := lab.New(t)
	host := network.Host(lab.Options{SSH: true})
	network.Host(lab.Options{SSH: true}) // the inventory's other host
	listener, err := host.Client.Net().Listen(host.Client.IPv4 + ":17070")
	if err != nil {
		t.Fatal(err)
	}
	controller := jujuapi.Start(t, listener, "3.6.4", jujuapi.Sample(host.IPv4))
	host.WriteFile("/root/agent.conf", controller.AgentConf("0"), 0o600)
	host.WriteFile("/root/password", jujuapi.Password, 0o600)
	host.Put(lab.Checkout(t, "docs/examples"), "/root/docs/examples")
	host.Put(lab.Checkout(t, "integration/manual/testdata/examples.sh"), "/root/examples.sh")
	host.Sh(jujuStandIn + "cd; . ./examples.sh; prepare")
	host.Client.Install()
	host.Client.WriteFile("/root/inventory.yaml", host.ReadFile("/root/inventory.yaml"), 0o644)
	host.Client.Sh(`cp /bin/true portcullis-arm64; printf '\267' | dd of=portcullis-arm64 bs=1 seek=18 conv=notrunc`)

	for example := range strings.Lines(strings.Join(docpage.Shell(t, "reference/commands.md"), "")) {
		var need exampleNeed
		for _, n := range exampleNeeds() {
			if strings.HasPrefix(example, n.prefix) {
				need = n
				break
			}
		}
		host.WriteFile("/root/example", example, 0o644)
		script := ". ./examples.sh; reset\n" + need.before + "\n"
		pushes := strings.HasPrefix(example, "portcullis firewall push")
		if !pushes {
			script += "run_example"
		}
		out := host.TrySh(script)
		if pushes && out.Code == 0 {
			out = host.Client.TrySh(example)
		}
		if (out.Code != 0) != (need.fails != "") || !strings.Contains(out.Stderr, need.fails) {
			t.Errorf("%s%v", example, out)
		}
	}
}
