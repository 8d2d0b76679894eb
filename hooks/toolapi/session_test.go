package toolapi

import (
	"encoding/json"
	"strings"
	"testing"

	"portcullis/unitstate"
)

func TestAViewHoldsOnlyWhatTheUnitMaySeeAndAskedFor(t *testing.T) {
	state := unitstate.New()
	for _, name := range []string{"a/0", "a/1", "b/0"} {
		app := unitstate.ApplicationOf(name)
		state.Applications[app] = &unitstate.Application{LeaderSettings: unitstate.NewLazy(map[string]string{"k": "leader of " + app})}
		state.Units[name] = &unitstate.Unit{
			Status: unitstate.Status{Code: "status of " + name}, CharmState: unitstate.NewLazy(map[string]string{"k": "state of " + name}),
		}
	}
	for _, c := range []struct {
		unit string
		part Part
		want string
	}{
		{"a/0", PortsPart, ""},
		{"a/0", CharmStatePart, "state of a/0"},
		{"a/1", LeaderSettingsPart, "leader of a"},
		{"a/1", StatusPart, "status of a/1"},
		{"a/0", StatusPart, "status of a/0,status of a/0,status of a/1"},
	} {
		view, err := ViewOf(state, c.unit, c.part)
		data, _ := json.Marshal(view)
		var seen []string
		for word := range strings.SplitSeq(string(data), `"`) {
			if strings.Contains(word, " of ") {
				seen = append(seen, word)
			}
		}
		if got := strings.Join(seen, ","); err != nil || got != c.want {
			t.Errorf("the %s of %s has %q, %v; want %q", c.part, c.unit, got, err, c.want)
		}
	}
}
