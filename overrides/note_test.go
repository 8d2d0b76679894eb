package overrides

import (
	"reflect"
	"slices"
	"testing"

	"portcullis/unitstate"
)

// fillDigests sets every Digest that v can hold to the name of its field, and returns those names.
func fillDigests(v reflect.Value, name string) (set []unitstate.Digest) {
	switch {
	case v.Type() == reflect.TypeFor[unitstate.Digest]():
		v.SetString(name)
		return []unitstate.Digest{unitstate.Digest(name)}
	case v.Kind() == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		return fillDigests(v.Elem(), name)
	case v.Kind() == reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		return fillDigests(v.Index(0), name)
	case v.Kind() == reflect.Map:
		element := reflect.New(v.Type().Elem()).Elem()
		set = fillDigests(element, name)
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(reflect.Zero(v.Type().Key()), element)
	case v.Kind() == reflect.Struct:
		for field, value := range v.Fields() {
			if value.CanSet() {
				set = append(set, fillDigests(value, name+"."+field.Name)...)
			}
		}
	}
	return set
}

func TestNoteDigestsListsEveryDigestInANote(t *testing.T) {
	var n note
	want := fillDigests(reflect.ValueOf(&n).Elem(), "note")
	got, err := NoteDigests(n.encode())
	slices.Sort(want)
	if slices.Sort(got); err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v, %v; want %v", got, err, want)
	}
}
