//go:build integration

package packaging_test

import (
	"strings"
	"testing"

	"portcullis/integration/lab"
	"portcullis/integration/lab/mainjob"
)

func TestSnapRunsTheMainJobThroughUpgradeAndRemoval(t *testing.T) {
	t.Parallel()
	host := lab.NewHost(t, lab.Options{Horizon: true, Snapd: true, Bare: true})
	lab.InstallSnapBases(host)
	install := func(version string) {
		t.Helper()
		host.Put(lab.Package(t, lab.Checkout(t), "snap", "VERSION="+version), "/root/portcullis.snap")
		host.Run("snap", "install", "--dangerous", "--classic", "portcullis.snap")
		lab.HasAll(t, "version", host.Run("portcullis", "version"), version)
	}
	install("1.0.0")
	mainjob.Deploy(t, host)
	mainjob.Check(t, host)

	// /snap/bin leads to "snap run", which costs 30 ms and more a call.
	tool := host.Run("portcullis", "run", "--unit", "dashboard/0", `readlink -f "$(command -v open-port)"`)
	if tool != "/snap/portcullis/x1/bin/portcullis-tool\n" {
		t.Errorf("a hook's open-port is %q, want the snap's program itself", tool)
	}
	host.Run("portcullis", "install-tools", "/opt/tools")
	packagingHoldsNoRevision(t, host)

	install("1.0.1")
	host.Run("snap", "remove", "--revision=x1", "portcullis")
	host.Reboot()
	packagingAllUnitsWork(t, host)
	mainjob.Check(t, host)
	lab.HasAll(t, "status", host.Run("portcullis", "status"), "dashboard/0", "PO:")
	host.Run("systemctl", "start", "portcullis-sync.service")
	if got := host.Run("systemctl", "show", "--value", "-p", "ConditionResult", "portcullis-sync.service"); got != "yes\n" {
		t.Errorf("after the upgrade, the sync service finds no program to run")
	}

	host.Serve("8080/tcp")
	host.Run("snap", "alias", "portcullis.open-port", "open-port")
	host.Sh("JUJU_UNIT_NAME=dashboard/0 open-port --endpoints website 8080/tcp")
	host.Expect(map[string]lab.Result{"10.1.1.1 8080/tcp": lab.Open, "192.0.2.7 8080/tcp": lab.Drop})
	host.Sh("JUJU_UNIT_NAME=dashboard/0 portcullis.close-port 8080/tcp")
	host.Expect(map[string]lab.Result{"10.1.1.1 8080/tcp": lab.Drop})
	for _, lister := range []string{"portcullis.opened-ports", "/opt/tools/opened-ports"} {
		if got := host.Sh("JUJU_UNIT_NAME=dashboard/0 " + lister); got != "80/tcp\n" {
			t.Errorf("%s printed %q", lister, got)
		}
	}
	mainjob.Close(t, host)
	host.Run("portcullis", "run", "--unit", "dashboard/0", "open-port --endpoints website 80/tcp")
	packagingHoldsNoRevision(t, host)

	host.Run("snap", "remove", "--purge", "portcullis")
	packagingSurvivesRemoval(t, host)
}

// packagingHoldsNoRevision searches the files and links that Portcullis may write.
func packagingHoldsNoRevision(t *testing.T, host *lab.Machine) {
	t.Helper()
	found := host.Sh(`
		places=(/etc /opt /var/lib/portcullis /run/portcullis*)
		{
			grep -rlIE '/snap/portcullis/x[0-9]' "${places[@]}"
			find "${places[@]}" -lname '*/snap/portcullis/x[0-9]*'
		} 2>/dev/null | grep -v '/snap-portcullis-x.*\.mount$' || true`)
	if found != "" {
		t.Errorf("these hold a snap revision: %s", strings.Fields(found))
	}
}
