//go:build integration

package charms_test

import (
	"fmt"
	"strings"
	"testing"

	"portcullis/integration/lab"
)

// keystoneUnit is what "juju show-unit" says of a Keystone, cut to what the charm
// reads. Its service is the lab's stand-in.
const keystoneUnit = `openstack-dashboard/3:
  relation-info:
  - relation-id: 12
    endpoint: identity-service
    related-endpoint: identity-service
    related-units:
      keystone/0:
        in-scope: true
        data:
          ingress-address: 10.2.2.2
          service_protocol: http
          service_host: 127.0.0.1
          service_port: "5000"
          api_version: "3"
          admin_domain_id: default
`

func TestOpenStackDashboard(t *testing.T) {
	host := newHost(t, lab.Options{Horizon: true}, "openstack-dashboard", "nrpe")
	port80 := func(insider lab.Result) {
		t.Helper()
		host.Expect(map[string]lab.Result{"10.1.1.1 80/tcp": insider, "10.1.2.1 80/tcp": lab.Drop, "2001:db8::7 80/tcp": lab.Drop})
	}

	run(t, host, `portcullis firewall enable
		portcullis deploy ./openstack-dashboard horizon --config openstack-origin=distro --config webroot=/ --config secret=lab --config worker-multiplier=0.1`)
	expectStatus(t, host, "horizon/0 blocked Missing relations: identity")
	host.WriteFile("/root/keystone.yaml", keystoneUnit, 0o644)
	run(t, host, "portcullis integrate horizon:identity-service --remote keystone.yaml")
	expectStatus(t, host, "horizon/0 active Unit is ready")

	port80(lab.Drop)
	run(t, host, "portcullis expose horizon --to-cidrs 10.1.1.0/24")
	port80(lab.Open)
	expectCreateButton(t, host, true)

	host.WriteZIP("/root/policy.zip", map[string]string{"identity/rules.yaml": `"identity:create_project": "!"`})
	run(t, host, "portcullis attach-resource horizon policyd-override=policy.zip; portcullis config horizon use-policyd-override=true")
	expectStatus(t, host, "horizon/0 active PO: Unit is ready")
	expectCreateButton(t, host, false)
	lab.HasAll(t, "overrides status", run(t, host, "portcullis overrides status"), "the charm's own code", "keystone_policy.d/rules.yaml")

	run(t, host, "portcullis run horizon/0 pause")
	expectStatus(t, host, "horizon/0 maintenance PO: Paused.")
	port80(lab.Refused)
	run(t, host, "portcullis run horizon/leader resume")
	expectStatus(t, host, "horizon/0 active PO: Unit is ready")
	port80(lab.Open)
	expectCreateButton(t, host, false)

	// nrpe passes the checks that its principal sends it on to a Nagios elsewhere.
	host.WriteFile("/root/nagios.yaml", "related-units: {nagios/0: {data: {ingress-address: 10.3.3.3, private-address: 10.3.3.3}}}", 0o644)
	run(t, host, "portcullis deploy ./nrpe; portcullis integrate nrpe horizon; portcullis integrate nrpe:monitors --remote nagios.yaml")
	expectStatus(t, host, "nrpe/0 (on horizon/0) active Ready")
	lab.HasAll(t, "nrpe's checks", run(t, host, "portcullis run nrpe/0 list-nrpe-checks"), "check-apache2:", "check-vhost:")
	host.Expect(map[string]lab.Result{"10.3.3.3 5666/tcp": lab.Open, "10.1.1.1 5666/tcp": lab.Drop})
}

// expectCreateButton logs in as an administrator, and looks at the page of projects.
// It polls because the charm does not wait for the services that it restarts.
func expectCreateButton(t *testing.T, host *lab.Machine, want bool) {
	t.Helper()
	lab.Eventually(t, func() error {
		admin := host.Browser("10.1.1.1", 80)
		if err := admin.Login("admin"); err != nil {
			return err
		}
		page, err := admin.Get("/identity/")
		create, remove := strings.Contains(page, `id="tenants__action_create"`), strings.Contains(page, `id="tenants__action_delete"`)
		if err == nil && (create != want || !remove) {
			err = fmt.Errorf("Create Project shows: %v, want %v; Delete Projects shows: %v, want true", create, want, remove)
		}
		return err
	})
}
