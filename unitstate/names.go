package unitstate

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"portcullis/unitstate/diag"
)

const (
	lowerCase = "abcdefghijklmnopqrstuvwxyz"
	digits    = "0123456789"
	// maxName keeps a unit's folder name within what file systems allow.
	maxName = 200
)

// MaxUnits is how many units one command may add.
const MaxUnits = 1000

// NameRule says in words what ValidApplication takes.
const NameRule = "use lower-case letters, digits and dashes, with a letter first and one in every part between dashes"

// ValidApplication reports whether Juju would take name for an application:
// it starts with a letter, and each part between dashes holds one.
func ValidApplication(name string) bool {
	if name == "" || len(name) > maxName || !strings.Contains(lowerCase, name[:1]) {
		return false
	}
	for part := range strings.SplitSeq(name, "-") {
		if strings.Trim(part, lowerCase+digits) != "" || !strings.ContainsAny(part, lowerCase) {
			return false
		}
	}
	return true
}

// SplitUnit returns the application and number in a unit's name, and whether
// the name is valid.
func SplitUnit(name string) (app string, number int, ok bool) {
	app, text, _ := strings.Cut(name, "/")
	number, err := strconv.Atoi(text)
	return app, number, err == nil && number >= 0 && strconv.Itoa(number) == text && ValidApplication(app)
}

// ApplicationOf returns the application's name in a unit's.
func ApplicationOf(unit string) string {
	app, _, _ := strings.Cut(unit, "/")
	return app
}

// NotFoundError is a unit or application that the state does not hold.
type NotFoundError struct {
	Unit  bool
	Name  string
	Known []string
}

func (e *NotFoundError) Error() string {
	if e.Unit {
		return fmt.Sprintf("unit %q not found on this machine", e.Name)
	}
	return fmt.Sprintf("application %q not found", e.Name)
}

// NothingDeployed is the fix where a state holds no application.
const NothingDeployed = "deploy a charm first, or pass the --root that it was deployed under"

// Fix says what to do about it.
func (e *NotFoundError) Fix() string {
	if len(e.Known) == 0 {
		return NothingDeployed
	}
	return diag.Suggest(e.Name, e.Known)
}

// Application returns the named application, or a *NotFoundError.
func (s *State) Application(name string) (*Application, error) {
	if app, ok := s.Applications[name]; ok {
		return app, nil
	}
	return nil, &NotFoundError{Name: name, Known: s.ApplicationNames()}
}

// Unit returns the named unit and its application, or a *NotFoundError.
func (s *State) Unit(name string) (*Unit, *Application, error) {
	if unit, ok := s.Units[name]; ok {
		return unit, s.Applications[ApplicationOf(name)], nil
	}
	return nil, nil, &NotFoundError{Unit: true, Name: name, Known: s.UnitNames()}
}

// ApplicationNames returns every application's name, sorted.
func (s *State) ApplicationNames() []string { return slices.Sorted(maps.Keys(s.Applications)) }

// UnitNames returns every unit's name, by application and then by number.
func (s *State) UnitNames() []string { return slices.SortedFunc(maps.Keys(s.Units), CompareUnits) }

// CompareUnits orders units' names by application and then by number.
func CompareUnits(a, b string) int {
	return cmp.Or(cmp.Compare(ApplicationOf(a), ApplicationOf(b)), cmp.Compare(len(a), len(b)), cmp.Compare(a, b))
}

// UnitsOf returns the names of an application's units, by number.
func (s *State) UnitsOf(app string) []string {
	var units []string
	for unit := range s.Units {
		if ApplicationOf(unit) == app {
			units = append(units, unit)
		}
	}
	slices.SortFunc(units, CompareUnits)
	return units
}

// Leader returns the application's unit with the lowest number, or "" if it has none.
func (s *State) Leader(app string) string {
	if units := s.UnitsOf(app); len(units) > 0 {
		return units[0]
	}
	return ""
}

// IsLeader reports whether the unit leads its application.
func (s *State) IsLeader(unit string) bool { return s.Leader(ApplicationOf(unit)) == unit }
