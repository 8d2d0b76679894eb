//go:build integration

package damage_test

import (
	"strings"
	"testing"

	"portcullis/integration/lab"
	"portcullis/integration/lab/docpage"
	"portcullis/integration/lab/fault"
)

// TestRecoveryHowToHolds brings about each fault of the page, and runs its commands in order.
func TestRecoveryHowToHolds(t *testing.T) {
	t.Parallel()
	h := fault.NewHost(t, "")
	h.Serve("22/tcp")
	const lockOut = "echo 'rules: [{action: deny, port: 22}]' | portcullis firewall load /dev/stdin; portcullis firewall enable"
	steps := []struct {
		cause, fixed string
		lockedOut    bool
	}{
		{cause: "true", fixed: "true"},
		{cause: "rm /etc/shop/shop.conf", fixed: "portcullis doctor"},
		{cause: lockOut, lockedOut: true},
		{cause: lockOut, lockedOut: true},
		{cause: lockOut + "; : >" + fault.StateFile, lockedOut: true},
		{cause: "true", fixed: "portcullis rollback; portcullis doctor"},
		{
			cause: "chmod -x /usr/local/bin/shop-copy; portcullis config shop daemon=1 || chmod +x /usr/local/bin/shop-copy; grep 0 /etc/shop/daemon.conf",
			fixed: "grep 1 /run/shop/shopd; portcullis doctor",
		},
		{
			cause: `export JUJU_UNIT_NAME=stall/0; portcullis deploy ./stall --no-hooks; portcullis open-port 10004-10005; portcullis config shop count=5 || portcullis close-port 10004-10005`,
			fixed: "grep 'count 5' /run/shop/shop-load; portcullis doctor",
		},
	}
	blocks := docpage.Shell(t, "how-to/recovery.md")
	if len(blocks) != len(steps) {
		t.Fatalf("the page has %d blocks of commands, and the test %d", len(blocks), len(steps))
	}
	for i, step := range steps {
		h.Sh(step.cause)
		if step.lockedOut {
			h.Expect(map[string]lab.Result{"10.1.0.1 22/tcp": lab.Drop})
		}
		h.Sh(strings.ReplaceAll(blocks[i], "dashboard/", "shop/"))
		h.Sh(step.fixed)
		if step.lockedOut {
			h.Expect(map[string]lab.Result{"10.1.0.1 22/tcp": lab.Open})
		}
	}
}
