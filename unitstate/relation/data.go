package relation

import (
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"strings"

	"portcullis/unitstate"
	"portcullis/unitstate/diag"
)

// MaxData bounds the keys and values of one unit or application in one relation.
const MaxData = 2 << 20

// Data is the keys and values of one unit or application in one relation.
type Data = map[string]string

// addressData returns what a local unit's data starts with.
func addressData(r *unitstate.Relation) Data {
	address, err := netip.ParseAddr(r.Address)
	if err != nil {
		return Data{} // the machine has no address
	}
	return Data{"private-address": r.Address, "ingress-address": r.Address, "egress-subnets": netip.PrefixFrom(address, address.BitLen()).String()}
}

// overlay returns base with the changes, of which an empty one deletes its key.
func overlay(base, changes Data) Data {
	all := Data{}
	maps.Copy(all, base)
	maps.Copy(all, changes)
	maps.DeleteFunc(all, func(_, value string) bool { return value == "" })
	return all
}

// UnitData returns the data of a member of that side. It is never nil.
func UnitData(r *unitstate.Relation, side *unitstate.Side, unit string) (Data, error) {
	written, err := side.Members[unit].Data.Load()
	if side.Remote {
		return overlay(nil, written), err
	}
	return overlay(addressData(r), written), err
}

// ApplicationData returns the data of that side's application. It is never nil.
func ApplicationData(side *unitstate.Side) (Data, error) {
	written, err := side.Data.Load()
	return overlay(nil, written), err
}

var errDenied = errors.New("permission denied")

// Read returns the data of the named unit or application, if the unit at p may see it.
func Read(s *unitstate.State, p Place, name string) (Data, error) {
	app, _, isUnit := strings.Cut(name, "/")
	side := p.Other
	if app == p.Own.Application {
		side = p.Own
	}
	switch member := side.Members[name]; {
	case app != side.Application, !isUnit && side != p.Other && !s.IsLeader(p.Unit):
		return nil, errDenied
	case !isUnit:
		return ApplicationData(side)
	case member == nil || !p.sees(name, member):
		return nil, fmt.Errorf("cannot read settings for unit %q in relation %q: unit %[1]q: settings not found", name, p.Relation)
	}
	return UnitData(p.Relation, side, name)
}

// Write changes the data of the unit at p, or of its application. An empty value
// deletes its key. Nobody is woken until the function that Watch returned is called.
func Write(s *unitstate.State, p Place, application bool, changes Data) error {
	stored, start := &p.Member.Data, addressData(p.Relation)
	if application {
		if !s.IsLeader(p.Unit) {
			return errors.New("cannot write relation settings")
		}
		stored, start = &p.Own.Data, nil
	}
	written, err := stored.Load()
	if err != nil {
		return err
	}
	written = overlay(overlay(start, written), changes)
	if err := CheckSize(written); err != nil {
		return err
	}
	// Only the difference from the starting keys is stored.
	for key, value := range start {
		if now, ok := written[key]; !ok {
			written[key] = ""
		} else if now == value {
			delete(written, key)
		}
	}
	if next := unitstate.NewLazy(written); !next.Equal(stored.Content) {
		*stored = next
	}
	return nil
}

// CheckSize refuses data that is over MaxData.
func CheckSize(data Data) error {
	size := 0
	for key, value := range data {
		size += len(key) + len(value)
	}
	if size > MaxData {
		return fmt.Errorf("the relation data would be over the limit of %s; pass the address of anything larger", diag.Size(MaxData))
	}
	return nil
}

// Watch notes what a unit shares with others: its relation data, its application's,
// and the leader's settings. The function that it returns wakes the readers of
// whatever differs by then, so writes that cancel out wake nobody.
func Watch(s *unitstate.State, unit string) (wake func()) {
	_, app, err := s.Unit(unit)
	if err != nil {
		return func() {}
	}
	places, settings := Of(s, unit), app.LeaderSettings
	unitData, appData := make([]unitstate.Settings, len(places)), make([]unitstate.Settings, len(places))
	for i, p := range places {
		unitData[i], appData[i] = p.Member.Data, p.Own.Data
	}
	return func() {
		for i, p := range places {
			if !p.Member.Data.Equal(unitData[i].Content) {
				p.Member.Changed = advance(p.Relation)
			}
			if !p.Own.Data.Equal(appData[i].Content) {
				p.Own.Changed = advance(p.Relation)
			}
		}
		if !app.LeaderSettings.Equal(settings.Content) && !app.Adopted {
			for _, follower := range s.UnitsOf(unitstate.ApplicationOf(unit))[1:] {
				s.Units[follower].Queue(unitstate.LeaderSettingsChanged)
			}
		}
	}
}
