//go:build integration

package horizon_test

import (
	"testing"

	"portcullis/integration/lab"
	"portcullis/integration/lab/docpage"
)

// dashboardLeaveToApt purges a package, and makes a copy of it all that apt has to offer.
func dashboardLeaveToApt(host *lab.Machine, name string) {
	host.Sh(`name=` + name + `
		mkdir -p /srv/deb/DEBIAN /srv/repo
		dpkg-query --listfiles "$name" | tar -c --no-recursion --ignore-failed-read -T - | tar -xC /srv/deb
		for part in /var/lib/dpkg/info/"$name".*; do cp -p "$part" "/srv/deb/DEBIAN/${part##*.}"; done
		rm /srv/deb/DEBIAN/list
		dpkg-query --status "$name" | sed '/^Status:/d; /^Conffiles:/d; /^ \//d' >/srv/deb/DEBIAN/control
		dpkg-deb -Znone --build /srv/deb /srv/repo/p.deb
		cd /srv/repo
		{ cat ../deb/DEBIAN/control; printf 'Filename: ./p.deb\nSize: %s\nSHA256: %.64s\n' "$(stat -c %s p.deb)" "$(sha256sum p.deb)"; } >Packages
		rm -f /etc/apt/sources.list.d/*
		echo 'deb [trusted=yes] file:/srv/repo ./' >/etc/apt/sources.list
		dpkg --purge "$name"
		test ! -e /etc/apache2/mods-available/wsgi.load`)
}

// The example charm, with overrides off, on a Horizon that lacks a package and has an admin's own settings.
func TestDashboardExampleKeepsSettingsAndLogins(t *testing.T) {
	t.Parallel()
	host := lab.NewHost(t, lab.Options{Horizon: true})
	host.Put(lab.Checkout(t, "docs/examples/dashboard"), "/root/dashboard")
	host.WriteFile("/etc/openstack-dashboard/local_settings.d/site.py", "POLICY_DIRS = {'compute': ['/etc/site-policy']}\n", 0o644)
	host.Sh(`mkdir /etc/site-policy; echo '"site_rule": "!"' >/etc/site-policy/site.yaml`)
	dashboardLeaveToApt(host, "libapache2-mod-wsgi-py3")
	host.Run("portcullis", "deploy", "/root/dashboard", "--config", "port=8080", "--config", "workers=1")
	action := docpage.Console(t, "reference/actions.md", 1)[0].Command
	lab.HasAll(t, "the action", host.Sh(action), `http-status: "200"`, "url: http://127.0.0.1:8080/auth/login/")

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
