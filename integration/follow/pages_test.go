//go:build integration

package follow_test

import (
	"strings"
	"syscall"
	"testing"

	"portcullis/integration/lab"
	"portcullis/integration/lab/docpage"
	"portcullis/integration/lab/jujuapi"
)

func TestTheModelPageHolds(t *testing.T) {
	t.Parallel()
	host := lab.NewHost(t, lab.Options{})
	controller := startController(t, host, "3.6.4")
	host.WriteFile("/root/password", jujuapi.Password, 0o600)
	host.Put(lab.Checkout(t, "docs/examples"), "/root/docs/examples")

	first, rest, _ := strings.Cut(docpage.Block(t, "reference/model.md", "--watch"), "\n")
	watch := host.Start(strings.Fields(first)...)
	awaitPolls(t, controller, 1)
	lab.Eventually(t, func() error { return host.TrySh("portcullis ports | grep web/0").Err() })
	watch.Signal(syscall.SIGTERM)
	watch.Wait()
	host.Sh(rest)
	if ports := host.Run("portcullis", "ports"); strings.Contains(ports, "web/0") {
		t.Errorf("the model is still followed:\n%s", ports)
	}
}

func TestTheCharmPageHolds(t *testing.T) {
	t.Parallel()
	d := newDeployment(t)
	clean := d.footprint()
	d.WriteFile("/root/password.txt", jujuapi.Password, 0o600)
	// The stand-in controller has its user already, and the stand-in client knows no bases.
	const setUp = `juju() { case $1 in add-user | change-user-password | grant) ;; *) command juju "$@" ;; esac; }; juju deploy ./web` + "\n"
	names := strings.NewReplacer("./dist/portcullis.charm --base ubuntu@22.04", "./charm", "openstack-dashboard", "web")
	d.Sh(setUp + names.Replace(docpage.Block(t, "reference/charm.md", "juju deploy")))
	d.awaitStatus(t, "portcullis/0", "active: audit")
	lab.HasAll(t, "the action", d.Sh(docpage.Block(t, "reference/charm.md", "juju run")), `"verdict":"closed"`)
	d.Run("juju", "run", "--unit", "portcullis/0", "true") // waits for the hooks under way
	d.Sh(docpage.Block(t, "reference/charm.md", "hooks/remove"))
	if left := d.footprint(); left != clean {
		t.Errorf("before the charm:\n%s\nafter:\n%s", clean, left)
	}
}
