package listing

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"portcullis/unitstate/disk"
)

func TestRanSince(t *testing.T) {
	lines := strings.NewReplacer(
		"c", "2026-01-02 03:04:05 unit-web-1: web/1 uniter (run commands), waited 0s, held 0s\n",
		"h", "2026-01-02 03:04:05 unit-web-1: web/1 uniter (run update-status hook), waited 0s, held 0s\n",
		"o", "2026-01-02 03:04:05 unit-web-10: web/10 uniter (run start hook), waited 0s, held 0s\n",
		"?", "a line of some later Juju\n")
	// during is logged while the unit is asked, and after once it has answered.
	for _, tc := range []struct {
		during, after string
		want          bool
	}{
		{"c", "", false}, {"", "c", false}, {"h", "c", false}, {"hoc", "o", false},
		{"c", "h", true}, {"ch", "", true}, {"", "ch", true}, {"c", "c", true}, {"", "cc", true}, {"c", "?", true},
	} {
		root, err := disk.NewRoot(t.TempDir())
		if err != nil {
			t.Fatal(err)
		}
		path := filepath.Join(root.Dir(), lockLog)
		write := func(log string) {
			_ = os.MkdirAll(filepath.Dir(path), 0o755)
			if err := os.WriteFile(path, []byte(lines.Replace(log)), 0o644); err != nil {
				t.Fatal(err)
			}
		}
		write("h")
		before := endOfLog(root)
		write("h" + tc.during)
		asked := pastQuestion(root, "web/1", before)
		write("h" + tc.during + tc.after)
		if got := ranSince(root, "web/1", asked); got != tc.want {
			t.Errorf("%+v: got %t", tc, got)
		}
		_ = os.Rename(path, path+".1")
		if write("oooooo"); !ranSince(root, "web/1", asked) {
			t.Errorf("%+v: a new log may have hidden a hook", tc)
		}
	}
}
