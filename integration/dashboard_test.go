//go:build integration

package integration_test

import (
	"testing"

	"portcullis/integration/lab"
)

// The example charm, with overrides off, on a Horizon that has an admin's own settings.
func TestDashboardExampleKeepsSettingsAndLogins(t *testing.T) {
	t.Parallel()
	host := lab.NewHost(t, lab.Options{Horizon: true})
	host.Put(lab.Checkout(t, "docs/examples/dashboard"), "/root/dashboard")
	host.WriteFile("/etc/openstack-dashboard/local_settings.d/site.py", "POLICY_DIRS = {'compute': ['/etc/site-policy']}\n", 0o644)
	host.Sh(`mkdir /etc/site-policy; echo '"site_rule": "!"' >/etc/site-policy/site.yaml`)
	host.Run("portcullis", "deploy", "/root/dashboard", "--config", "port=8080", "--config", "workers=1")

	admin := host.Browser("10.1.1.1", 8080)
	if err := admin.Login("admin"); err != nil {
		t.Fatal(err)
	}
	expect := func(service, rule string, want bool) {
		t.Helper()
		if got, err := admin.Allowed(service, rule); err != nil || got != want {
			t.Fatalf("%s %s: got %v, %v; want %v", service, rule, got, err, want)
		}
	}
	expect("identity", "cloud_admin", true) // Horizon allows what is undefined

	// This stages a policy tree, and so changes the settings and reloads apache.
	host.Run("portcullis", "config", "dashboard", "admin-domain-id=3d0ec224504f4d1b")
	expect("identity", "cloud_admin", false)
	expect("compute", "site_rule", false)
}
