//go:build integration

package manual_test

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"portcullis/integration/lab"
	"portcullis/integration/lab/docpage"
)

// referenceCharms are the charms and files that the reference pages name.
const referenceCharms = `
mkdir -p wiki/hooks mysql postgresql dashboard /var/lib/prometheus/node-exporter
echo '{name: wiki, requires: {db: {interface: sql}}}' >wiki/metadata.yaml
echo 'options: {login: {type: secret}}' >wiki/config.yaml
printf '#!/bin/sh\nuri=$(config-get login)\n[ -z "$uri" ] || secret-get --refresh "$uri" password >>/root/passwords\n' >wiki/hooks/config-changed
cp wiki/hooks/{config,secret}-changed; chmod +x wiki/hooks/*
echo '{name: mysql, provides: {db: {interface: sql}}}' >mysql/metadata.yaml
echo '{name: postgresql, storage: {pgdata: {type: filesystem}}}' >postgresql/metadata.yaml
echo '{name: dashboard, requires: {identity-service: {interface: keystone}}}' >dashboard/metadata.yaml
printf first >password; echo 'password: second' >login.yaml
cat >/usr/local/bin/juju <<'END'
#!/bin/sh
echo "$2: {relation-info: [{endpoint: identity-service, related-units: {keystone/0: {data: {ingress-address: 192.0.2.10}}}}]}"
END
chmod +x /usr/local/bin/juju
for charm in wiki mysql dashboard; do portcullis deploy ./$charm; done
echo 'rules: [{name: no-guests, action: deny, source: 10.9.0.0/16}]' | portcullis firewall load /dev/stdin
portcullis firewall enable`

// The commands of the reference pages that need neither Horizon nor a controller.
func TestTheReferencePagesHold(t *testing.T) {
	t.Parallel()
	host := lab.NewHost(t, lab.Options{Systemd: true})
	host.Sh(referenceCharms)
	for _, page := range []struct {
		blocks      []string
		check, want string
	}{
		{docpage.Shell(t, "reference/relations.md"), "portcullis show-unit dashboard/0", "keystone/0"},
		{docpage.Shell(t, "reference/secrets.md"), "xargs <passwords", "first second"},
		{docpage.Shell(t, "reference/storage.md"), "echo /srv/pgdata*", "/srv/pgdata\n"},
		{docpage.Shell(t, "reference/hooks.md"), "portcullis model-config", "1m"},
		{docpage.Shell(t, "reference/audit.md"), "cat /var/lib/prometheus/node-exporter/portcullis.prom", `portcullis_firewall_mode{mode="enforce"} 1`},
	} {
		host.Sh(strings.Join(page.blocks, ""))
		lab.HasAll(t, page.check, host.Sh(page.check), page.want)
	}
	docpage.Console(t, "reference/policy.md", 1).Run(t, host)
}

// The first command for a Juju operator is also the first of the how-to, which the plugin's tests run.
func TestTheFirstCommandsOfTheReadme(t *testing.T) {
	t.Parallel()
	readme, err := os.ReadFile(lab.Checkout(t, "README.md"))
	if err != nil {
		t.Fatal(err)
	}
	rows := regexp.MustCompile("(?m)^\\| [^|`]+ \\| `([^`]*portcullis [^`]+)` \\|").FindAllStringSubmatch(string(readme), -1)
	if len(rows) != 3 {
		t.Fatalf("the README has these first commands: %q", rows)
	}
	docpage.Block(t, "how-to/juju.md", rows[0][1]+"\n")

	host := lab.NewHost(t, lab.Options{})
	host.Put(lab.Checkout(t, "docs/examples"), "/srv/docs/examples")
	host.Run("chown", "nobody", "/srv")
	status := host.Run("runuser", "-u", "nobody", "--", "env", "-C", "/srv", "sh", "-ec", rows[1][1]+"; portcullis status --root scratch")
	lab.HasAll(t, rows[1][1], status, "serving on port 80")
	lab.HasAll(t, rows[2][1], host.Sh(rows[2][1]), "it drops nothing")
}
