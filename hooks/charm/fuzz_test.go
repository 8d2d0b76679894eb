package charm

import (
	"fmt"
	"testing"

	"portcullis/unitstate"
	"portcullis/unitstate/diag"
	"portcullis/unitstate/yamlnode"
)

func FuzzStorageRangeComesBack(f *testing.F) {
	f.Add(uint16(1), uint16(3))
	f.Add(uint16(60000), uint16(0))
	f.Fuzz(func(t *testing.T, least, most uint16) {
		for form, upTo := range map[string]int{"%[1]d": int(least), "%d-%d": int(most), "%[1]d-": unitstate.MaxStorage, "%[1]d+": unitstate.MaxStorage} {
			text := fmt.Appendf(nil, "range: "+form, least, most)
			want := unitstate.StorageSpec{Min: int(least), Max: min(upTo, unitstate.MaxStorage)}
			if got, ok := storageCount(yamlnode.Document("f", text, new(diag.Problems))); ok != (want.Min <= want.Max) || ok && got != want {
				t.Errorf("%s reads as %+v, %t", text, got, ok)
			}
		}
	})
}

// Of the two ways to assume something of a version of Juju, exactly one holds.
func FuzzAssumedVersion(f *testing.F) {
	f.Add(byte(3), byte(10), byte(0), "beta1")
	f.Add(byte(3), byte(6), byte(0), "")
	var ours [3]int
	if _, err := fmt.Sscanf(JujuVersion, "%d.%d.%d", &ours[0], &ours[1], &ours[2]); err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, major, minor, patch byte, tag string) {
		version := fmt.Sprintf("%d.%d.%d-%s", major, minor, patch, tag)
		reached := ours[0]<<16|ours[1]<<8|ours[2] >= int(major)<<16|int(minor)<<8|int(patch)
		if hasFeature("juju >= "+version) != reached || hasFeature("juju<"+version) == reached {
			t.Errorf("%s is misjudged beside %s", version, JujuVersion)
		}
	})
}
