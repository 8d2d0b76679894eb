package bundle

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"portcullis/unitstate"
)

// A storage count is found wherever it stands among the pool and size, and is taken exactly if the charm allows it.
func FuzzStorageCountComesBack(f *testing.F) {
	f.Add("ebs", uint16(10), int16(2), byte(1), byte(3))
	f.Add("loop", uint16(0), int16(-1), byte(0), byte(1))
	f.Fuzz(func(t *testing.T, pool string, size uint16, count int16, least, most byte) {
		if _, err := strconv.Atoi(strings.TrimSpace(pool)); err == nil || strings.Contains(pool, ",") {
			return
		}
		spec, given := unitstate.StorageSpec{Min: int(least), Max: int(most)}, int(count)
		for form, want := range map[string]int{"%s,%dG,%d": given, "%[3]d, %[1]s": given, "%[2]dM, %[3]d": given, "%[3]d": given, "%[1]s,%[2]dG": 1} {
			text := fmt.Sprintf(form, pool, size, count)
			dirs, err := storageCount(&Bundle{ignored: map[string]bool{}}, spec, text)
			if allowed := spec.Min <= want && want <= spec.Max; (err == nil) != allowed || allowed && len(dirs) != want {
				t.Errorf("%q gives %d instances for %+v: %v", text, len(dirs), spec, err)
			}
		}
	})
}
