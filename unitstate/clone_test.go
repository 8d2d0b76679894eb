package unitstate_test

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"portcullis/unitstate"
)

// fill gives every map, slice and pointer under v something to share. It goes by
// the types, so a field that is added to the state is covered at once.
func fill(v reflect.Value, depth int) {
	if depth == 0 {
		return // a pending change holds a firewall, which holds a pending change
	}
	switch v.Kind() {
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem(), depth-1)
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(v.Index(0), depth-1)
	case reflect.Map:
		value := reflect.New(v.Type().Elem()).Elem()
		fill(value, depth-1)
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(reflect.Zero(v.Type().Key()), value)
	case reflect.Struct:
		for field, value := range v.Fields() {
			if field.IsExported() {
				fill(value, depth)
			}
		}
	case reflect.String:
		v.SetString("x")
	default:
	}
}

func reportShared(t *testing.T, path string, a, b reflect.Value) {
	t.Helper()
	if kind := a.Kind(); kind == reflect.Pointer || kind == reflect.Slice || kind == reflect.Map {
		if a.IsNil() {
			return
		}
		if a.Pointer() == b.Pointer() {
			t.Errorf("Clone shares %s", path)
		}
	}
	switch a.Kind() {
	case reflect.Pointer:
		reportShared(t, path, a.Elem(), b.Elem())
	case reflect.Slice:
		reportShared(t, path+"[]", a.Index(0), b.Index(0))
	case reflect.Map:
		for key, value := range a.Seq2() {
			reportShared(t, path+"[]", value, b.MapIndex(key))
		}
	case reflect.Struct:
		for field, value := range a.Fields() {
			reportShared(t, path+"."+field.Name, value, b.FieldByIndex(field.Index))
		}
	default:
	}
}

func TestCloneIsEqualAndSharesNothing(t *testing.T) {
	var state unitstate.State
	fill(reflect.ValueOf(&state).Elem(), 8)
	clone := state.Clone()
	if !reflect.DeepEqual(&state, clone) {
		t.Fatalf("got %+v, want %+v", clone, state)
	}
	reportShared(t, "State", reflect.ValueOf(&state), reflect.ValueOf(clone))
}

func TestEveryLoadIsOfTheFileAsItIsNow(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "state")
	store := openStore(t, dir)
	spaces := func() string {
		state, err := store.Load()
		must(t, err)
		defer clear(state.Spaces) // it is the caller's to change
		return strings.Join(state.Spaces.Names(), " ")
	}
	for _, step := range [][2]string{{"one", "alpha one"}, {"two", "alpha one two"}} {
		must(t, addSpace(openStore(t, dir), step[0]))
		for range 3 {
			if got := spaces(); got != step[1] {
				t.Fatalf("loaded spaces %q, want %q", got, step[1])
			}
		}
	}

	path := filepath.Join(dir, "state.json")
	file, err := os.ReadFile(path)
	must(t, err)
	must(t, os.WriteFile(path, []byte(strings.Replace(string(file), `"two"`, `"owt"`, 1)), 0o600))
	if _, err := store.Load(); err == nil || !strings.Contains(err.Error(), "checksum") {
		t.Errorf("loading a file that was damaged since the last load: %v", err)
	}
}
