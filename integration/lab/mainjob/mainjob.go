// Package mainjob deploys the example dashboard charm on a lab host, and
// checks it with real packets and a real Horizon.
package mainjob

import (
	"strings"
	"testing"

	"portcullis/integration/lab"
	"portcullis/integration/lab/docpage"
)

const (
	// The example ZIP takes launching from members, and leaves them deleting.
	deniedRule = "os_compute_api:servers:create"
	keptRule   = "os_compute_api:servers:delete"
)

// Deploy runs the main job, as the README gives it, through whichever portcullis is on the host's PATH.
func Deploy(t *testing.T, host *lab.Machine) {
	t.Helper()
	host.Put(lab.Checkout(t, "docs/examples"), "/root/docs/examples")
	host.Expect(Port(lab.Open, lab.Open, lab.Open))

	const expose = "portcullis expose"
	deploy, rest, _ := strings.Cut(docpage.Block(t, "../README.md", "portcullis expose"), expose)
	host.Sh(deploy)
	host.Expect(Port(lab.Drop, lab.Drop, lab.Drop))
	if got := host.Sh(expose + rest); got != "80/tcp (website)\n" {
		t.Errorf("opened-ports printed %q", got)
	}
	host.Expect(Port(lab.Open, lab.Drop, lab.Drop))

	host.Sh("portcullis expose dashboard --endpoints website --to-cidrs 10.1.1.0/24,fd00:1::/64")
}

// Port says what port 80 should do for each family's insiders, and for outsiders.
func Port(insideV4, insideV6, outside lab.Result) map[string]lab.Result {
	return map[string]lab.Result{
		"10.1.1.1 80/tcp": insideV4, "10.1.1.254 80/tcp": insideV4, "fd00:1::1 80/tcp": insideV6,
		"10.1.2.1 80/tcp": outside, "192.0.2.7 80/tcp": outside,
		"fd00:1:0:1::1 80/tcp": outside, "2001:db8::7 80/tcp": outside,
	}
}

// Check sees that only insiders reach Horizon, and that it obeys the example ZIP.
func Check(t *testing.T, host *lab.Machine) {
	t.Helper()
	host.Expect(Port(lab.Open, lab.Open, lab.Drop))
	for _, visit := range []struct {
		from, role string
		may        map[string]bool
	}{
		{"10.1.1.1", "member", map[string]bool{deniedRule: false, keptRule: true}},
		{"fd00:1::1", "member", map[string]bool{deniedRule: false}},
		{"10.1.1.1", "builder", map[string]bool{deniedRule: true}},
	} {
		browser := host.Browser(visit.from, 80)
		if page, err := browser.Get("/auth/login/"); err != nil || !strings.Contains(page, `name="password"`) {
			t.Fatalf("no login page from %s: %v\n%s", visit.from, err, host.ReadFile("/var/log/apache2/error.log"))
		}
		if err := browser.Login(visit.role); err != nil {
			t.Fatalf("%s from %s: %v", visit.role, visit.from, err)
		}
		for rule, want := range visit.may {
			if got, err := browser.Allowed("compute", rule); err != nil || got != want {
				t.Errorf("%s from %s, %s: allowed is %v (%v), want %v", visit.role, visit.from, rule, got, err, want)
			}
		}
	}
}

// Close closes the port, and sees that nobody connects though apache listens.
func Close(t *testing.T, host *lab.Machine) {
	t.Helper()
	host.Sh(`portcullis run --unit dashboard/0 "close-port 80/tcp"`)
	host.Expect(Port(lab.Drop, lab.Drop, lab.Drop))
	for _, loopback := range []string{"127.0.0.1", "::1"} {
		if got := host.Probe("", loopback, "80/tcp"); got != lab.Open {
			t.Errorf("apache on %s: %s, want open", loopback, got)
		}
	}
}
