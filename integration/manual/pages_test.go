//go:build integration

package manual_test

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"portcullis/integration/lab"
)

// followPage runs the commands of a page of the manual in the host's /root, and
// requires the output that its console blocks show. after is called with the
// heading of each section, once that section is done.
func followPage(t *testing.T, host *lab.Machine, page string, after func(heading string)) {
	t.Helper()
	text, err := os.ReadFile(lab.Checkout(t, "docs", page))
	if err != nil {
		t.Fatal(err)
	}
	run := func(script string) string { return host.Run("env", "-C", "/root", "sh", "-ec", "exec 2>&1\n"+script) }
	blocks := regexp.MustCompile("(?s)```(sh|console)\n(.*?)```")
	for section := range strings.SplitSeq(string(text), "\n## ") {
		for _, block := range blocks.FindAllStringSubmatch(section, -1) {
			if block[1] == "sh" {
				run(block[2])
				continue
			}
			for _, step := range regexp.MustCompile(`(?m)^\$ `).Split(block[2], -1)[1:] {
				command, want, _ := strings.Cut(step, "\n")
				if got := run(command); got != want {
					t.Errorf("%s printed:\n%s\nand %s shows:\n%s", command, got, page, want)
				}
			}
		}
		heading, _, _ := strings.Cut(section, "\n")
		after(heading)
	}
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
	steps := map[string]func(){
		"2. Deploy it":            func() { reach(lab.Open, lab.Open) },
		"3. Turn the firewall on": func() { reach(lab.Drop, lab.Drop) },
		"4. Let one network in":   func() { reach(lab.Open, lab.Drop) },
		"5. Close the port":       func() { reach(lab.Drop, lab.Drop) },
	}
	followPage(t, host, "tutorial.md", func(heading string) {
		if step, ok := steps[heading]; ok {
			step()
			delete(steps, heading)
		}
	})
	if tables := host.Run("nft", "list", "tables"); len(steps) > 0 || strings.Contains(tables, "portcullis") {
		t.Errorf("%d steps were not on the page, and the tables left are %q", len(steps), tables)
	}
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
	followPage(t, host, "how-to/adopt.md", func(string) {})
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
