package relation_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"portcullis/unitstate"
	"portcullis/unitstate/relation"
)

// machine returns a state with n started units each of app, which requires "sql", and db, which provides it.
func machine(n int) *unitstate.State {
	s := unitstate.New()
	for app, role := range map[string]unitstate.Role{"app": unitstate.Requirer, "db": unitstate.Provider} {
		s.Applications[app] = &unitstate.Application{Charm: unitstate.Charm{Endpoints: unitstate.Endpoints{{Name: "db", Role: role, Interface: "sql"}}}}
		for i := range n {
			s.Units[fmt.Sprint(app, "/", i)] = &unitstate.Unit{}
		}
	}
	return s
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func at(address string) func() string { return func() string { return address } }

func related(t *testing.T, n int) *unitstate.State {
	t.Helper()
	s := machine(n)
	_, err := relation.Add(s, "app", "db")
	must(t, err)
	relation.Update(s, at("10.0.0.1"))
	must(t, relation.Skip(s, s.UnitNames()))
	return s
}

func wantDue(t *testing.T, s *unitstate.State, unit, want string) {
	t.Helper()
	var words []string
	for _, event := range relation.Due(s, unit) {
		words = append(words, strings.TrimSpace(strings.TrimPrefix(event.Hook(), "db-relation-")+" "+event.RemoteUnit))
	}
	if got := strings.Join(words, ", "); got != want {
		t.Errorf("%s has %q due, want %q", unit, got, want)
	}
}

func write(t *testing.T, s *unitstate.State, unit string, data relation.Data) {
	t.Helper()
	defer relation.Watch(s, unit)()
	must(t, relation.Write(s, relation.Of(s, unit)[0], false, data))
}

// Every hook rewrites the state, so it must not grow with the pairs of units.
func TestASettledRelationGrowsWithItsUnits(t *testing.T) {
	size := func(n int) int {
		data, err := json.Marshal(related(t, n).Relations)
		must(t, err)
		return len(data)
	}
	if small, large := size(10), size(40); large > 5*small {
		t.Errorf("it takes %d bytes with 10+10 units, and %d with 40+40", small, large)
	}
}

func TestAWriteDuringAHookIsStillDue(t *testing.T) {
	s := related(t, 1)
	write(t, s, "db/0", relation.Data{"port": "1"})
	start, events := s.Clone(), relation.Due(s, "app/0")
	write(t, s, "db/0", relation.Data{"port": "2"})
	relation.Done(s, start, "app/0", events...)
	wantDue(t, s, "app/0", "changed db/0")
	relation.Done(s, s, "app/0", events...)
	wantDue(t, s, "app/0", "")
	wantDue(t, s, "db/0", "")
}

func TestANewAddressIsAChange(t *testing.T) {
	s := related(t, 1)
	write(t, s, "db/0", relation.Data{"ingress-address": "192.0.2.1"})
	must(t, relation.Skip(s, s.UnitNames()))
	relation.Update(s, at("fd00::2"))
	wantDue(t, s, "app/0", "changed db/0")
	data, err := relation.Read(s, relation.Of(s, "app/0")[0], "db/0")
	must(t, err)
	if got, want := fmt.Sprint(data), "map[egress-subnets:fd00::2/128 ingress-address:192.0.2.1 private-address:fd00::2]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func setRemote(t *testing.T, s *unitstate.State, remotes ...relation.Remote) {
	t.Helper()
	_, err := relation.SetRemote(s, "app:db", remotes...)
	must(t, err)
	relation.Update(s, at("10.0.0.1"))
}

// Juju's show-unit names an application only by its units.
func TestARemoteApplicationWithNoUnits(t *testing.T) {
	named := func(app string) relation.Remote {
		return relation.Remote{Application: app, Units: map[string]relation.RemoteUnit{app + "/0": {}}}
	}
	far, near, nameless := named("far"), named("near"), relation.Remote{}
	for _, c := range []struct {
		name          string
		first, second []relation.Remote
		want          string
	}{
		{"gets its first unit", []relation.Remote{nameless}, []relation.Remote{far}, "0 far [far/0]"},
		{"loses its last unit", []relation.Remote{far}, []relation.Remote{nameless}, "0 far []"},
		{"comes beside another", []relation.Remote{far}, []relation.Remote{far, nameless}, "0 far [far/0], 1 remote []"},
		{"is the one that is not named", []relation.Remote{far, near}, []relation.Remote{nameless, near}, "0 far [], 1 near [near/0]"},
		{"stays beside a new one", []relation.Remote{nameless}, []relation.Remote{far, nameless}, "0 remote [], 1 far [far/0]"},
	} {
		s := machine(1)
		for _, remotes := range [][]relation.Remote{c.first, c.second} {
			setRemote(t, s, remotes...)
			must(t, relation.Skip(s, s.UnitNames()))
		}
		var got []string
		for _, p := range relation.Of(s, "app/0") {
			got = append(got, fmt.Sprintf("%d %s %v", p.ID, p.Other.Application, p.Units()))
		}
		if got := strings.Join(got, ", "); got != c.want {
			t.Errorf("when it %s, the relations are %q, want %q", c.name, got, c.want)
		}
	}
}

func TestRemoteUnitsThatComeAndGoUnseen(t *testing.T) {
	s := machine(1)
	set := func(units ...string) {
		remote := relation.Remote{Application: "far", Units: map[string]relation.RemoteUnit{}}
		for _, unit := range units {
			remote.Units[unit] = relation.RemoteUnit{}
		}
		setRemote(t, s, remote)
	}
	set("far/0", "far/1")
	wantDue(t, s, "app/0", "created, joined far/0, changed far/0, joined far/1, changed far/1")
	relation.Done(s, s, "app/0", relation.Due(s, "app/0")[:4]...)
	set("far/2")
	wantDue(t, s, "app/0", "changed far/1, departed far/0, departed far/1, joined far/2, changed far/2")
	set("far/0", "far/1")
	wantDue(t, s, "app/0", "changed far/1, changed far/0")
}

// The lock-out guard looks at a change only if it takes access away.
func TestLosingRemoteAccessIsNoticed(t *testing.T) {
	s := machine(1)
	loses := func(change func()) bool {
		before := s.Clone()
		change()
		return unitstate.LostRemoteAccess(before, s)
	}
	from := func(sources ...string) func() {
		return func() {
			setRemote(t, s, relation.Remote{Application: "far", Units: map[string]relation.RemoteUnit{"far/0": {Sources: sources}}})
		}
	}
	if loses(from("10.0.0.1/32")) || loses(from("10.0.0.1/32", "10.0.0.2/32")) {
		t.Error("a new address counts as a loss")
	}
	if !loses(from("10.0.0.2/32")) || !loses(func() { relation.RemoveAll(s, "app") }) {
		t.Error("the loss of an address or of the relation is missed")
	}
}
