//go:build integration

package charms_test

import (
	"strings"
	"testing"

	"portcullis/integration/lab"
)

// Each charm goes as far as it can with no store and no route out. They run one at a time, as some are heavy.
func TestOtherCharms(t *testing.T) {
	for _, c := range []struct {
		// charms are those that the script deploys, joined by "+".
		charms string
		// snapd is for a charm that needs a snap from the store, and so stops in error.
		snapd  bool
		script string
		// stays is for a charm that cannot be removed from where it stops.
		stays bool
		// status has the units' lines after the script, and printed is in its output.
		status, printed []string
	}{
		{
			charms: "tiny-bash",
			script: "portcullis deploy ./tiny-bash -n 2",
			status: []string{"tiny-bash/0 active", "tiny-bash/1 active"},
		},
		{
			charms: "ubuntu+lldpd+logrotated",
			script: `apt-get -qq install cron logrotate
				for charm in ubuntu lldpd logrotated; do portcullis deploy ./$charm; done
				portcullis integrate ubuntu lldpd
				portcullis integrate ubuntu logrotated
				portcullis config logrotated logrotate-retention=77
				portcullis run logrotated/0 update-logrotate-files
				cat /etc/logrotate.d/apache2`,
			status:  []string{"ubuntu/0 active", "lldpd/0 (on ubuntu/0) active ready", "logrotated/0 (on ubuntu/0) active Unit is ready"},
			printed: []string{"rotate 77"},
		},
		{
			charms: "chrony",
			// Given a time source, the charm needs a newer Python than the lab has.
			script: "portcullis deploy ./chrony",
			status: []string{"chrony/0 blocked no time source configured", "123/udp chrony/0"},
		},
		{
			charms: "tinyproxy",
			// The charm insists on Ubuntu's version of the package.
			script: `apt-get -qq install tinyproxy-bin
				sed -i '/^Package: tinyproxy-bin/,/^Version:/s/^Version:.*/Version: 1.11.1-3/' /var/lib/dpkg/status
				portcullis deploy ./tinyproxy`,
			status: []string{"tinyproxy/0 active"},
		},
		{
			charms:  "haproxy",
			script:  "portcullis deploy ./haproxy; portcullis run haproxy/0 get-proxied-endpoints; curl -sS localhost",
			status:  []string{"haproxy/0 active", "80/tcp haproxy/0"},
			printed: []string{"endpoints: '[]'"},
		},
		{
			charms:  "rabbitmq-server",
			script:  "portcullis deploy ./rabbitmq-server --config source=distro; portcullis run rabbitmq-server/0 cluster-status",
			status:  []string{"rabbitmq-server/0 active Unit is ready"},
			printed: []string{"running_nodes"},
		},
		{
			charms: "keystone+hacluster",
			script: `apt-get -qq install rsync
				portcullis deploy ./keystone --config openstack-origin=distro --config worker-multiplier=0.1 --config vip=10.0.0.100
				portcullis deploy ./hacluster
				portcullis integrate keystone:ha hacluster`,
			status: []string{"keystone/0 blocked Missing relations: database", "hacluster/0 (on keystone/0) waiting Resource: "},
			stays:  true, // hacluster cannot leave a cluster that never formed
		},
		{
			charms: "microsample", snapd: true,
			script:  "! portcullis deploy ./microsample",
			status:  []string{`microsample/0 error hook failed: "start"`, "8080/tcp microsample/0"},
			printed: []string{"snap.microsample.microsample.service not found"},
		},
		{
			charms: "postgresql", snapd: true,
			script:  "! portcullis deploy ./postgresql",
			status:  []string{`postgresql/0 error hook failed: "install"`},
			printed: []string{"Snap 'charmed-postgresql' not found"},
		},
	} {
		t.Run(c.charms, func(t *testing.T) {
			host := newHost(t, lab.Options{Systemd: true, Snapd: c.snapd}, strings.Split(c.charms, "+")...)
			lab.HasAll(t, "the output", run(t, host, c.script), c.printed...)
			expectStatus(t, host, c.status...)
			if !c.snapd && !c.stays {
				run(t, host, "portcullis remove-application "+strings.ReplaceAll(c.charms, "+", " "))
			}
		})
	}
}
