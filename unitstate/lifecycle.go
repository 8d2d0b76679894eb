package unitstate

import (
	"cmp"
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strings"

	"portcullis/unitstate/diag"
)

// The hooks of a unit's life.
const (
	Install       = "install"
	UpgradeCharm  = "upgrade-charm"
	LeaderElected = "leader-elected"
	ConfigChanged = "config-changed"
	Start         = "start"
	Stop          = "stop"
	Remove        = "remove"
)

// Owe adds hooks to those that the unit is owed. Each is owed once, and they run
// in the order of a unit's life; one that is not yet installed needs no upgrade.
func (u *Unit) Owe(hooks ...string) {
	owed := slices.Concat(u.Pending, hooks)
	u.Pending = slices.DeleteFunc([]string{Install, UpgradeCharm, LeaderElected, ConfigChanged, Start}, func(hook string) bool {
		return !slices.Contains(owed, hook) || hook == UpgradeCharm && slices.Contains(owed, Install)
	})
}

// Owe adds hooks to every unit of the application.
func (s *State) Owe(app string, hooks ...string) {
	for _, name := range s.UnitsOf(app) {
		s.Units[name].Owe(hooks...)
	}
}

// Done notes that hooks succeeded or were passed over. If the first is the next
// that the unit is owed, they are owed no longer, and the unit settles on its
// application's present inputs.
func (s *State) Done(name string, hooks ...string) {
	unit := s.Units[name]
	if unit.Failure != nil && slices.Contains(hooks, unit.Failure.Hook) {
		unit.Failure = nil
	}
	if len(hooks) > 0 && len(unit.Pending) > 0 && unit.Pending[0] == hooks[0] {
		unit.Pending = slices.DeleteFunc(slices.Clone(unit.Pending), func(hook string) bool { return slices.Contains(hooks, hook) })
		unit.Settled = s.Applications[ApplicationOf(name)].Inputs()
	}
}

// AddApplication adds an application with no units.
func (s *State) AddApplication(name string, charm Charm) (*Application, error) {
	if !ValidApplication(name) {
		return nil, diag.Hinted(fmt.Errorf("invalid application name %q", name), NameRule)
	}
	if _, ok := s.Applications[name]; ok {
		return nil, diag.Hinted(fmt.Errorf("cannot add application %q: application already exists", name),
			fmt.Sprintf("give the new one another name, or change its charm with: portcullis refresh %s --path CHARM", name))
	}
	if s.ModelUUID == "" {
		s.ModelUUID = newUUID()
	}
	s.Applications[name] = &Application{Charm: charm}
	return s.Applications[name], nil
}

func newUUID() string {
	var b [16]byte
	_, _ = rand.Read(b[:]) // it never fails
	b[6], b[8] = b[6]&0x0f|0x40, b[8]&0x3f|0x80
	h := hex.EncodeToString(b[:])
	return strings.Join([]string{h[:8], h[8:12], h[12:16], h[16:20], h[20:]}, "-")
}

// MaxUnits is how many units one command may add.
const MaxUnits = 1000

// AddUnits adds units to an application, each owed its first hooks.
func (s *State) AddUnits(app string, count int) {
	for range count {
		name, unit := fmt.Sprintf("%s/%d", app, s.Applications[app].NextUnit), &Unit{}
		s.Applications[app].NextUnit++
		s.Units[name] = unit
		unit.Owe(Install, ConfigChanged, Start)
		if s.IsLeader(name) {
			unit.Owe(LeaderElected)
		}
	}
}

// RemoveUnit removes a unit with its ports and guards. If it led its
// application, the next unit is owed leader-elected.
func (s *State) RemoveUnit(name string) {
	app, led := ApplicationOf(name), s.IsLeader(name)
	delete(s.Units, name)
	if next := s.Leader(app); led && next != "" && !s.Applications[app].Adopted {
		s.Units[next].Owe(LeaderElected)
	}
}

// RemoveApplication removes an application and its units.
func (s *State) RemoveApplication(app string) {
	maps.DeleteFunc(s.Units, func(name string, _ *Unit) bool { return ApplicationOf(name) == app })
	delete(s.Applications, app)
}

// SetCharm gives an application another version of its charm, and returns a
// warning for each setting or range that the new one has no place for. Ranges
// open on all endpoints cover the new ones; lists of endpoints do not grow.
func (s *State) SetCharm(name string, charm Charm) []string {
	app := s.Applications[name]
	var warnings []string
	for _, endpoint := range app.Charm.Endpoints {
		if slices.Contains(charm.Endpoints, endpoint) {
			continue
		}
		for _, unit := range s.UnitsOf(name) {
			for _, r := range s.Units[unit].Ports.Drop(endpoint) {
				warnings = append(warnings, fmt.Sprintf("the charm no longer has endpoint %q: %s of unit %q is closed on it", endpoint, r, unit))
			}
		}
		if entry, ok := app.Exposure[endpoint]; ok {
			delete(app.Exposure, endpoint)
			warnings = append(warnings, fmt.Sprintf("the charm no longer has endpoint %q: its exposure to %s is removed", endpoint, entry))
		}
	}
	for _, key := range slices.Sorted(maps.Keys(app.Config)) {
		option := charm.Options[key]
		value, ok := option.Type.Parse(ConfigText(app.Config[key]))
		if app.Config[key] = value; !ok {
			delete(app.Config, key)
			warnings = append(warnings, fmt.Sprintf("the value of option %q is dropped: the charm now takes %s for it", key, cmp.Or(string(option.Type), "nothing")))
		}
	}
	for _, key := range slices.Sorted(maps.Keys(app.Resources)) {
		if _, ok := charm.Resources[key]; !ok {
			delete(app.Resources, key)
			delete(app.ResourceSources, key)
			warnings = append(warnings, fmt.Sprintf("resource %q is dropped: the charm no longer has it", key))
		}
	}
	app.Charm = charm
	return warnings
}

// Attach makes the blob the application's resource. source is the file that it came from.
func (a *Application) Attach(name, source string, blob Digest) error {
	if err := a.Charm.CheckResource(name); err != nil {
		return err
	}
	if a.Resources == nil {
		a.Resources, a.ResourceSources = map[string]Digest{}, map[string]string{}
	}
	a.Resources[name], a.ResourceSources[name] = blob, source
	return nil
}

// CheckResource returns an error unless the charm declares the resource.
func (c Charm) CheckResource(name string) error {
	if _, ok := c.Resources[name]; ok {
		return nil
	}
	return diag.Problem{
		Cause: fmt.Sprintf("charm %q has no resource %q", c.Name, name),
		Fix:   diag.Suggest(name, slices.Collect(maps.Keys(c.Resources))),
	}
}

// Fail notes that the last of hooks failed, and that the charm lacks those
// before it. A failed hook that holds up others stays the one on record.
func (s *State) Fail(name string, hooks []string, cause string) {
	unit, hook := s.Units[name], hooks[len(hooks)-1]
	unit.Pending = slices.DeleteFunc(slices.Clone(unit.Pending), func(owed string) bool { return owed != hook && slices.Contains(hooks, owed) })
	if unit.Failure == nil || slices.Contains(unit.Pending, hook) || !slices.Contains(unit.Pending, unit.Failure.Hook) {
		unit.Failure = &Failure{Hook: hook, Cause: cause}
	}
}
