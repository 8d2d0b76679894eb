//go:build integration

package commands_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"portcullis/hooks/report"
	"portcullis/integration/lab"
)

// doctorFindings returns what is not well, having checked the exit code against it.
func doctorFindings(t *testing.T, host *lab.Machine) []report.Finding {
	t.Helper()
	out := host.Try("portcullis", "doctor", "--format", "json")
	var findings []report.Finding
	if err := json.Unmarshal([]byte(out.Stdout), &findings); err != nil {
		t.Fatalf("%v: %v", err, out)
	}
	if slices.ContainsFunc(findings, func(f report.Finding) bool { return f.Level == report.LevelProblem }) != (out.Code == 1) {
		t.Errorf("the exit code does not follow the findings: %v", out)
	}
	return slices.DeleteFunc(findings, func(f report.Finding) bool { return f.Level == report.LevelOK })
}

// doctorFault is a way to harm a host, and what doctor must say of it. file stands for FILE in the fix.
type doctorFault struct{ harm, check, text, file string }

// checkFixes harms the host in each way, runs the fix as it is printed, and requires health again.
func checkFixes(t *testing.T, host *lab.Machine, faults []doctorFault) {
	t.Helper()
	if found := doctorFindings(t, host); len(found) > 0 {
		t.Fatalf("a healthy host has findings: %+v", found)
	}
	for _, fault := range faults {
		host.Sh(fault.harm)
		found := doctorFindings(t, host)
		i := slices.IndexFunc(found, func(f report.Finding) bool { return f.Check == fault.check && strings.Contains(f.Text, fault.text) })
		if i < 0 {
			t.Fatalf("after %q, want %s to say %q; got %+v", fault.harm, fault.check, fault.text, found)
		}
		host.Sh(strings.ReplaceAll(found[i].Fix, "FILE", fault.file))
		if left := doctorFindings(t, host); len(left) > 0 {
			t.Fatalf("%q did not fix %q: %+v", found[i].Fix, fault.harm, left)
		}
	}
}

func TestDoctorFixesTheFirewall(t *testing.T) {
	t.Parallel()
	host := lab.NewHost(t, lab.Options{Systemd: true, SSH: true})
	host.Serve("80/tcp")
	lab.NoPeriodicSync(host)
	host.Sh(`echo 'default: deny' >closed.yaml; echo 'default: keep' >open.yaml
		portcullis firewall load closed.yaml; portcullis firewall enable`)
	const pending = "portcullis firewall load closed.yaml --confirm-within 1h"
	checkFixes(t, host, []doctorFault{
		{harm: "nft flush ruleset", check: "firewall", text: "has drifted"},
		{harm: "nft flush table inet portcullis", check: "firewall", text: ", the first of "},
		{harm: "rm /etc/portcullis/firewall.nft", check: "boot", text: "/etc/portcullis/firewall.nft"},
		{harm: "systemctl disable portcullis-firewall.service", check: "boot", text: "portcullis-firewall.service"},
		{harm: "portcullis firewall load open.yaml", check: "listeners", text: "listens on 80/tcp", file: "closed.yaml"},
		{harm: pending, check: "firewall", text: "unless it is confirmed"},
		{harm: "portcullis firewall disable", check: "firewall", text: "it is off"},
		{harm: "chmod 755 /var/lib/portcullis", check: "state", text: "other users can look"},
	})
}

func TestDoctorFixesHorizon(t *testing.T) {
	t.Parallel()
	host := lab.NewHost(t, lab.Options{Horizon: true})
	host.Put(lab.Checkout(t, "docs/examples/policy"), "/root/good")
	host.WriteZIP("/root/bad.zip", map[string]string{"compute/a.yaml": `"os_compute_api:servers:create": "role:a and"`})
	host.Run("portcullis", "overrides", "apply", "good")
	const packaged = "/usr/lib/python3/dist-packages/openstack_dashboard/conf/default_policies/nova.yaml"
	checkFixes(t, host, []doctorFault{
		{harm: "echo '# upgraded' >>" + packaged, check: "overrides", text: "have changed since they were copied"},
		{harm: "chmod 600 /etc/openstack-dashboard/policy.d/nova_policy.d/*", check: "overrides", text: "has been changed"},
		{harm: "! portcullis overrides apply bad.zip", check: "overrides", text: "are not in force", file: "good"},
		{harm: "portcullis overrides clear; chmod 600 " + packaged, check: "horizon", text: "the web server cannot read"},
	})

	host.Sh("echo '- [' >" + packaged)
	if found := doctorFindings(t, host); len(found) != 1 || !strings.Contains(found[0].Text, "the compute policy") {
		t.Errorf("with a broken packaged file: %+v", found)
	}
}
