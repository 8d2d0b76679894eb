package unitstate_test

import (
	"reflect"
	"testing"

	"portcullis/unitstate"
)

// fill gives every map, slice and pointer under v something to share. It goes by
// the types, so a field that is added to the state is covered at once.
func fill(v reflect.Value, depth int) {
	if depth == 0 {
		return // an unconfirmed change holds a firewall, which holds an unconfirmed change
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
			if field.IsExported() {
				reportShared(t, path+"."+field.Name, value, b.FieldByIndex(field.Index))
			}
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

// countOf counts the values of a type that can be reached from v through exported fields.
func countOf(wanted reflect.Type, v reflect.Value) (count int) {
	if v.Type() == wanted {
		return 1
	}
	switch v.Kind() {
	case reflect.Pointer:
		if !v.IsNil() {
			count = countOf(wanted, v.Elem())
		}
	case reflect.Slice, reflect.Map:
		for _, item := range v.Seq2() {
			count += countOf(wanted, item)
		}
	case reflect.Struct:
		for field, value := range v.Fields() {
			if field.IsExported() {
				count += countOf(wanted, value)
			}
		}
	default:
	}
	return count
}

// A Lazy that Contents missed would never be saved, and a blob that Digests missed would be removed.
func TestEveryLazyAndDigestOfTheStateIsListed(t *testing.T) {
	var state unitstate.State
	fill(reflect.ValueOf(&state).Elem(), 8)
	state.Firewall.Unconfirmed.Earlier.Firewall.Unconfirmed = nil // as it always is
	contents := 0
	for range unitstate.Contents(&state) {
		contents++
	}
	if want := countOf(reflect.TypeFor[unitstate.Content](), reflect.ValueOf(state)); contents != want {
		t.Errorf("Contents yields %d values, and the state has %d", contents, want)
	}
	if got, want := len(unitstate.Digests(&state)), countOf(reflect.TypeFor[unitstate.Digest](), reflect.ValueOf(state)); got != want {
		t.Errorf("Digests lists %d, and the state has %d", got, want)
	}
}
