package hooktool_test

import (
	"testing"

	"portcullis/tools/hooktool"
)

func TestEachToolIsFoundByItsOwnName(t *testing.T) {
	for _, name := range hooktool.Names() {
		if tool := hooktool.Find(name, nil); tool.Name != name || !tool.Terse {
			t.Errorf("%s finds %s", name, tool.Name)
		}
	}
}
