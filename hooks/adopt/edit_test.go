package adopt

import (
	"errors"
	"fmt"
	"testing"

	"portcullis/hooks/juju"
	"portcullis/unitstate"
)

func TestJujuIsBelievedOverAdoptedUnitsButNotOverOurs(t *testing.T) {
	state := unitstate.New()
	adopt := func(unit, listing string) error {
		listed, err := juju.ParseListing(listing)
		if err == nil {
			_, err = record(state, unit, unitstate.Charm{Name: "c"}, listed)
		}
		return err
	}
	if err := errors.Join(adopt("a/0", "80-90/tcp (*)\n443/tcp (*)"), adopt("b/0", "85/tcp (juju-info)")); err != nil {
		t.Fatal(err)
	}
	if a := state.Units["a/0"]; len(a.Ports) != 1 || fmt.Sprint(a.Guarded) != "[80-90/tcp 443/tcp]" || !state.Applications["b"].Charm.Endpoints.Has("juju-info") {
		t.Errorf("a/0 is %+v, and b has %v", a, state.Applications["b"].Charm.Endpoints)
	}

	state.Applications["a"].Adopted = false
	if _, clash := errors.AsType[*unitstate.ConflictError](adopt("b/0", "443/tcp (*)")); !clash {
		t.Error("Juju took a range from a unit that it does not run")
	}
	if adopt("a/1", "") == nil {
		t.Error("a unit of an application that was deployed here was adopted")
	}
}
