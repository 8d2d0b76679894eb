package subordinate

import (
	"bytes"
	"encoding/json"
	"testing"

	"portcullis/unitstate/jujumodel"
)

// A unit reads the model that the leader shared, and never takes a part of it for a model.
func FuzzSharedModelComesBack(f *testing.F) {
	f.Add(`{"name":"m","machines":{"0":{"addresses":["10.0.0.1"],"units":{"a/0":["80-90/udp"]}}},"applications":{"a":{"related":["a"]}}}`, uint(40))
	f.Fuzz(func(t *testing.T, text string, cut uint) {
		var model jujumodel.Model
		if json.Unmarshal([]byte(text), &model) != nil {
			return
		}
		encoded, err := encodeModel(&model)
		if err != nil {
			t.Fatal(err)
		}
		read, err := decodeModel(encoded)
		want, _ := json.Marshal(model)
		if got, _ := json.Marshal(read); err != nil || !bytes.Equal(got, want) {
			t.Errorf("%s reads back as %s, %v", want, got, err)
		}
		if part, err := decodeModel(encoded[:cut%uint(len(encoded))]); err == nil {
			t.Errorf("a part of %s reads as %+v", want, part)
		}
	})
}
