package toolapi

import (
	"strings"
	"testing"
)

// Whatever a unit and its hook are called, our context leads back to its unit
// and store, and a real Juju's is never taken for ours.
func FuzzContextID(f *testing.F) {
	f.Add("web", "config-changed")
	f.Add("a-portcullis-b", "x-portcullis-ABCDEFGHIJ")
	f.Fuzz(func(t *testing.T, app, hook string) {
		if strings.Contains(app, "/") {
			return
		}
		unit := app + "/3"
		id := NewContextID(unit, hook, "/one")
		if !id.Ours() || !id.Of("/one") || id.Of("/two") || id.Unit() != unit {
			t.Errorf("%q is of unit %q, ours: %t", id, id.Unit(), id.Ours())
		}
		if jujus := ContextID(unit + "-" + hook + "-5577006791947779410"); jujus.Ours() {
			t.Errorf("%q is taken for ours", jujus)
		}
	})
}
