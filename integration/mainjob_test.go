//go:build integration

package integration_test

import (
	"strings"
	"testing"

	"portcullis/integration/lab"
)

const (
	// The example ZIP takes launching from members, and leaves them deleting.
	mainJobDenied = "os_compute_api:servers:create"
	mainJobKept   = "os_compute_api:servers:delete"
)

func TestMainJob(t *testing.T) {
	t.Parallel()
	host := lab.NewHost(t, lab.Options{Horizon: true})
	mainJobDeploy(t, host)
	mainJobCheck(t, host)
	mainJobClose(t, host)
}

// mainJobDeploy runs the main job through whichever portcullis is on the host's PATH.
func mainJobDeploy(t *testing.T, host *lab.Machine) {
	t.Helper()
	host.Put(lab.Checkout(t, "docs/examples"), "/root/docs/examples")
	host.Sh("cd docs/examples/policy && python3 -m zipfile --create /root/policy.zip *")
	host.Expect(mainJobPort(lab.Open, lab.Open, lab.Open))

	host.Sh("portcullis firewall enable")
	host.Sh("portcullis deploy docs/examples/dashboard --config use-policyd-override=true --resource policyd-override=policy.zip")
	host.Expect(mainJobPort(lab.Drop, lab.Drop, lab.Drop))
	host.Sh("portcullis expose dashboard --endpoints website --to-cidrs 10.1.1.0/24")
	if got := host.Sh(`portcullis run --unit dashboard/0 "opened-ports --endpoints"`); got != "80/tcp (website)\n" {
		t.Errorf("opened-ports printed %q", got)
	}
	host.Expect(mainJobPort(lab.Open, lab.Drop, lab.Drop))

	host.Sh("portcullis expose dashboard --endpoints website --to-cidrs 10.1.1.0/24,fd00:1::/64")
}

// mainJobPort says what port 80 should do for each family's insiders, and for outsiders.
func mainJobPort(insideV4, insideV6, outside lab.Result) map[string]lab.Result {
	return map[string]lab.Result{
		"10.1.1.1 80/tcp": insideV4, "10.1.1.254 80/tcp": insideV4, "fd00:1::1 80/tcp": insideV6,
		"10.1.2.1 80/tcp": outside, "192.0.2.7 80/tcp": outside,
		"fd00:1:0:1::1 80/tcp": outside, "2001:db8::7 80/tcp": outside,
	}
}

// mainJobCheck sees that only insiders reach Horizon, and that it obeys the example ZIP.
func mainJobCheck(t *testing.T, host *lab.Machine) {
	t.Helper()
	host.Expect(mainJobPort(lab.Open, lab.Open, lab.Drop))
	for _, visit := range []struct {
		from, role string
		may        map[string]bool
	}{
		{"10.1.1.1", "member", map[string]bool{mainJobDenied: false, mainJobKept: true}},
		{"fd00:1::1", "member", map[string]bool{mainJobDenied: false}},
		{"10.1.1.1", "builder", map[string]bool{mainJobDenied: true}},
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

// mainJobClose closes the port, and sees that nobody connects though apache listens.
func mainJobClose(t *testing.T, host *lab.Machine) {
	t.Helper()
	host.Sh(`portcullis run --unit dashboard/0 "close-port 80/tcp"`)
	host.Expect(mainJobPort(lab.Drop, lab.Drop, lab.Drop))
	for _, loopback := range []string{"127.0.0.1", "::1"} {
		if got := host.Probe("", loopback, "80/tcp"); got != lab.Open {
			t.Errorf("apache on %s: %s, want open", loopback, got)
		}
	}
}
