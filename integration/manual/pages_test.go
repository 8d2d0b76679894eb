//go:build integration

package manual_test

import (
	"strings"
	"testing"

	"portcullis/integration/lab"
	"portcullis/integration/lab/docpage"
)

// asRoot returns what runs a page's commands in the host's /root, with their two outputs as one.
func asRoot(host *lab.Machine) func(script string) string {
	return func(script string) string { return host.Run("sh", "-ec", "exec 2>&1\n"+script) }
}

func TestTheTutorialHolds(t *testing.T) {
	t.Parallel()
	host := lab.NewHost(t, lab.Options{Systemd: true})
	host.Client.AddAddress("10.1.1.7", "192.0.2.7")
	reach := func(inside, outside lab.Result) {
		lab.Eventually(t, func() error { return host.Try("curl", "-fsS", "http://127.0.0.1:8080/").Err() })
		for from, want := range map[string]lab.Result{"10.1.1.7": inside, "192.0.2.7": outside} {
			wait := "1"
			if want == lab.Open {
				wait = "60"
			}
			got := host.Client.Try("curl", "-fsS", "--connect-timeout", wait, "--interface", from, "http://"+host.Address(from)+":8080/")
			if (got.Err() == nil) != (want == lab.Open) {
				t.Errorf("from %s: %v, want %v", from, got, want)
			}
		}
	}
	docpage.Follow(t, "tutorial.md", asRoot(host), map[string]func(){
		"2. Deploy it":            func() { reach(lab.Open, lab.Open) },
		"3. Turn the firewall on": func() { reach(lab.Drop, lab.Drop) },
		"4. Let one network in":   func() { reach(lab.Open, lab.Drop) },
		"5. Close the port":       func() { reach(lab.Drop, lab.Drop) },
	})
	if tables := host.Run("nft", "list", "tables"); strings.Contains(tables, "portcullis") {
		t.Errorf("the tables left are %q", tables)
	}
}

func TestTheCharmHowToHolds(t *testing.T) {
	t.Parallel()
	host := lab.NewHost(t, lab.Options{})
	host.Run("install", "-d", "-o", "nobody", "/srv/work")
	docpage.Follow(t, "how-to/charms.md", func(script string) string {
		return host.Run("runuser", "-u", "nobody", "--", "env", "-C", "/srv/work", "sh", "-ec", "exec 2>&1\n"+script)
	}, nil)
}

// jujuStandIn is as much of Juju as the how-to uses. The unit's ports are in /srv/juju/ports.
const jujuStandIn = `
mkdir -p /srv/juju/tools /srv/juju/charm /var/lib/juju/agents && cd /srv/juju
printf 'name: openstack-dashboard\nprovides: {website: http}\npeers: {cluster: ha}\n' >charm/metadata.yaml
printf '80/tcp (*)\n443/tcp (*)\n' >ports
printf '#!/bin/sh\ncat /srv/juju/ports\n' >tools/opened-ports
cat >/usr/bin/juju-exec <<'EOF'
#!/bin/sh
export JUJU_UNIT_NAME="$1" JUJU_CONTEXT_ID="$1-run-commands-$$" JUJU_CHARM_DIR=/srv/juju/charm PATH="/srv/juju/tools:$PATH"
exec bash -c "$2"
EOF
printf '#!/bin/sh\napp=$3; shift 4; exec juju-exec "$app/0" "$*"\n' >/usr/bin/juju
chmod +x tools/opened-ports /usr/bin/juju-exec /usr/bin/juju
`

func TestTheAdoptHowToHolds(t *testing.T) {
	t.Parallel()
	host := lab.NewHost(t, lab.Options{Systemd: true})
	host.Sh(jujuStandIn)
	host.Serve("80/tcp", "443/tcp", "70/tcp", "433/tcp", "5405/udp")
	docpage.Follow(t, "how-to/adopt.md", asRoot(host), nil)
	host.Expect(map[string]lab.Result{
		"10.1.1.7 443/tcp": lab.Open, "10.1.1.7 433/tcp": lab.Drop, "10.1.1.7 5405/udp": lab.Drop,
		"10.0.0.2 80/tcp": lab.Open, "10.0.0.2 70/tcp": lab.Open, "10.0.0.2 5405/udp": lab.Open,
		"192.0.2.7 80/tcp": lab.Drop, "2001:db8::7 443/tcp": lab.Drop, "2001:db8::7 70/tcp": lab.Drop,
	})

	// The timer's service follows the charm.
	host.Sh(`echo '443/tcp (*)' >/srv/juju/ports`)
	lab.Eventually(t, func() error {
		return host.TrySh("systemctl start portcullis-sync.service && portcullis ports | grep '^80/tcp .*closed'").Err()
	})
	host.Expect(map[string]lab.Result{"10.1.1.7 443/tcp": lab.Open, "10.1.1.7 80/tcp": lab.Drop})
}
