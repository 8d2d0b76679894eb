package unitstate_test

import (
	"encoding/json"
	"maps"
	"strings"
	"testing"

	"portcullis/unitstate"
)

// What format 1 stored as a bare name or an inline value reads the same, and again once it is stored anew.
func FuzzFormat1ValuesComeBack(f *testing.F) {
	f.Add("config-changed", "")
	f.Add(`{"`, strings.Repeat("<", 100))
	f.Fuzz(func(t *testing.T, name, value string) {
		type old struct {
			Event, Endpoint string
			Values          map[string]string
		}
		var want old
		text, _ := json.Marshal(old{name, name, map[string]string{name: value}})
		if err := json.Unmarshal(text, &want); err != nil {
			t.Fatal(err)
		}
		blobs := map[unitstate.Digest][]byte{}
		for range 2 {
			var got struct {
				Event    unitstate.Event
				Endpoint unitstate.Endpoint
				Values   unitstate.Lazy[map[string]string]
			}
			err := json.Unmarshal(text, &got)
			if data := got.Values.Unsaved(); data != nil {
				blobs[got.Values.Blob()] = data
			}
			got.Values.Saved(func(digest unitstate.Digest) ([]byte, error) { return blobs[digest], nil })
			values, loadErr := got.Values.Load()
			if err != nil || loadErr != nil || got.Event.Hook() != want.Event || got.Endpoint.Name != want.Endpoint || !maps.Equal(values, want.Values) {
				t.Fatalf("%s reads as %+v with %q: %v, %v", text, got, values, err, loadErr)
			}
			text, _ = json.Marshal(got)
		}
	})
}
