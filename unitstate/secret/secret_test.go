package secret_test

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"portcullis/unitstate"
	"portcullis/unitstate/secret"
)

// files stands for the store's folder of values.
type files map[string]unitstate.SecretContent

func (f files) ReadSecret(name string) (unitstate.SecretContent, error) {
	if content, ok := f[name]; ok {
		return content, nil
	}
	return nil, fmt.Errorf("no file %s", name)
}

// machine has the application a, with two units.
type machine struct {
	*unitstate.State
	t     rapid.TB
	saved files
}

func newMachine(t rapid.TB) *machine {
	m := &machine{State: unitstate.New(), t: t, saved: files{}}
	m.Applications["a"], m.Units["a/0"], m.Units["a/1"] = &unitstate.Application{}, &unitstate.Unit{}, &unitstate.Unit{}
	return m
}

func (m *machine) must(err error) {
	m.t.Helper()
	if err != nil {
		m.t.Fatal(err)
	}
}

// commit makes the changes as one hook would, and returns the events that follow, as "UNIT HOOK REVISION".
func (m *machine) commit(unit string, changes ...secret.Change) (events []string) {
	before := m.Clone()
	for _, change := range changes {
		m.must(change.Apply(m.State, unit))
	}
	m.must(secret.Guard{}.Check(context.Background(), unitstate.Change{}, before, m.State))
	maps.Copy(m.saved, m.SecretValues.Unsaved)
	m.SecretValues = unitstate.SecretValues{Saved: m.saved}
	for _, name := range m.UnitNames() {
		for _, event := range m.Units[name].Pending {
			events = append(events, fmt.Sprint(name, " ", event.Hook(), " ", event.Revision))
		}
		m.Units[name].Pending = nil
	}
	return events
}

func content(value string) *secret.Update {
	return &secret.Update{Content: unitstate.SecretContent{"key": []byte(value)}}
}

// Each reader sees the revision that it last chose, and hears once of each newer
// one. The owner hears once of each old revision, when its last reader leaves it.
func TestReadersAndOwnersAgreeWithANaiveModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m, id := newMachine(t), secret.NewID()
		m.commit("a/0", secret.Change{ID: id, Add: content("0")})
		values, reads, announced := []string{"", "0"}, map[string]int{}, map[int]bool{}
		for range 20 {
			var got, want []string
			if rapid.Bool().Draw(t, "write") {
				value := rapid.SampledFrom([]string{"0", "1", "2"}).Draw(t, "value")
				got = m.commit("a/0", secret.Change{ID: id, Set: content(value)})
				if value != values[len(values)-1] {
					values = append(values, value)
					for unit := range reads {
						want = append(want, unit+" secret-changed 0")
					}
				}
			} else {
				unit, how := rapid.SampledFrom(m.UnitNames()).Draw(t, "unit"), rapid.IntRange(0, 2).Draw(t, "how")
				query := secret.Query{ID: id, Peek: how == 1, Refresh: how == 2}
				if got = m.commit(unit, secret.Change{Track: &query}); query.Refresh || reads[unit] == 0 {
					reads[unit] = len(values) - 1
				}
				value := values[reads[unit]]
				if query.Peek {
					value = values[len(values)-1]
				}
				if read, err := secret.Read(m.State, unit, query); err != nil || string(read["key"]) != value {
					t.Fatalf("%s reads %q, %v; want %q", unit, read, err, value)
				}
			}
			for old := 1; old < len(values)-1; old++ {
				if !announced[old] && !slices.Contains(slices.Collect(maps.Values(reads)), old) {
					announced[old], want = true, append(want, fmt.Sprint("a/0 secret-remove ", old))
				}
			}
			if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
				t.Fatalf("got the events %q, want %q", got, want)
			}
		}
	})
}

func TestRotationComesOnceInEachPeriod(t *testing.T) {
	m, update := newMachine(t), content("x")
	update.Now, update.Rotation = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC), "daily"
	m.commit("a/0", secret.Change{ID: secret.NewID(), Add: update})
	var rotations []int
	for hour := range 60 {
		m.must(secret.QueueDue(m.State, update.Now.Add(time.Duration(hour)*time.Hour)))
		if slices.Equal(m.commit(""), []string{"a/0 secret-rotate 0"}) {
			rotations = append(rotations, hour)
		}
	}
	if !slices.Equal(rotations, []int{24, 48}) {
		t.Errorf("it rotated at the hours %v", rotations)
	}
}

func TestANewLeaderRunsWhatTheOldOneLeft(t *testing.T) {
	m, update := newMachine(t), content("x")
	update.Expires = time.Unix(1, 0)
	m.commit("a/0", secret.Change{ID: secret.NewID(), Add: update})
	m.must(secret.QueueDue(m.State, update.Expires))
	before := m.Clone()
	delete(m.Units, "a/0")
	m.must(secret.Guard{}.Check(t.Context(), unitstate.Change{}, before, m.State))
	if got := m.commit(""); !slices.Equal(got, []string{"a/1 secret-expired 1"}) {
		t.Errorf("the events are %q", got)
	}
}

// What goes into the history must be the same whatever the keys and values are.
func TestTheStateSaysNothingOfTheContent(t *testing.T) {
	id, a, b := secret.NewID(), newMachine(t), newMachine(t)
	a.commit("a/0", secret.Change{ID: id, Add: content("x")})
	b.commit("a/0", secret.Change{ID: id, Add: &secret.Update{Content: unitstate.SecretContent{"other": []byte("longer"), "more": nil}}})
	if !a.Secrets.Equal(b.Secrets.Content) {
		t.Error("two secrets that differ only in content are stored differently")
	}
}

func TestParseURI(t *testing.T) {
	const id = "9m4e2mr0ui3e8a215n4g"
	for uri, valid := range map[string]bool{
		id: true, "secret:" + id: true, "secret://0b7e1a2c-1111-4222-8333-444455556666/" + id: true,
		"": false, "secret:": false, "other:" + id: false, "../" + id: false, id[1:] + "/": false, id + "0": false,
	} {
		if got, err := secret.ParseURI(uri); (err == nil) != valid || valid && got != id {
			t.Errorf("%q gives %q, %v", uri, got, err)
		}
	}
}
