//go:build integration

package reports_test

import (
	"testing"

	"portcullis/integration/lab"
	"portcullis/integration/wire"
	"portcullis/render/firewall/backend"
	"portcullis/render/firewall/nftables"
	"portcullis/unitstate/disk"
	"portcullis/unitstate/policy"
)

// A command reads the table before it has the firewall's lock, so another may change it meanwhile.
func TestAPrefetchedTableIsNotUsedOnceItHasChanged(t *testing.T) {
	t.Parallel()
	lab.NeedRoot(t)
	root, err := disk.NewRoot(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	ns, err := wire.NewNamespace()
	if err != nil {
		t.Fatal(err)
	}
	defer ns.Close()

	ours := nftables.Backend{Root: root, Prefetch: new(nftables.Prefetch)}
	other := nftables.Backend{Root: root, Prefetch: new(nftables.Prefetch)}
	converge := func(b nftables.Backend, guarded ...policy.PortRange) (changes []backend.Change, err error) {
		return b.Converge(t.Context(), backend.Plan{
			Units:  policy.UnitSets{GuardedTCP: guarded},
			Policy: func() (backend.Policy, error) { return backend.Policy{Written: &policy.Policy{}}, nil },
		})
	}
	http := policy.PortRange{From: 80, To: 80}
	if err := ns.Do(func() error {
		if _, err := converge(ours, http); err != nil {
			return err
		}
		for round := range 10 {
			ours.Prefetch.Start(round%2 == 0)
			if _, err := converge(other); err != nil {
				return err
			}
			if changes, err := converge(ours, http); err != nil || len(changes) == 0 || changes[0].Action != "add {80} to set guarded_tcp" {
				t.Errorf("after another's change: got %v, %v", changes, err)
			}
			ours.Prefetch.Start(round%2 == 0)
			if changes, err := converge(ours, http); err != nil || len(changes) > 0 {
				t.Errorf("after no change: got %v, %v", changes, err)
			}
		}
		return nil
	}); err != nil {
		t.Error(err)
	}
}
