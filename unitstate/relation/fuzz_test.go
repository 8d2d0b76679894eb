package relation_test

import (
	"fmt"
	"strings"
	"testing"

	"portcullis/unitstate/relation"
)

func FuzzNamesComeBack(f *testing.F) {
	f.Add("web:db", uint16(7))
	f.Add("web:", uint16(0))
	f.Fuzz(func(t *testing.T, name string, id uint16) {
		if got, err := relation.ParseID(fmt.Sprintf("%s:%d", name, id)); err != nil || got != int(id) {
			t.Errorf("relation %d of %q reads as %d, %v", id, name, got, err)
		}
		app, endpoint, err := relation.Split(name)
		if endpoint != "" {
			endpoint = ":" + endpoint
		}
		if err == nil && (app == "" || strings.Contains(app, ":") || app+endpoint != name) {
			t.Errorf("%q reads as %q and %q", name, app, endpoint)
		}
	})
}
