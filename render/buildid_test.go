package render

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

func TestBuildsOfOneVersionAndSizeDiffer(t *testing.T) {
	t.Parallel()
	m := newMachine(t)
	build := func(word, ldflags string) (id string, size int64) {
		dir := t.TempDir()
		m.must(os.WriteFile(filepath.Join(dir, "main.go"), []byte(`package main; func main() { println("`+word+`") }`), 0o644))
		cmd := exec.Command("go", "build", "-trimpath", "-ldflags", ldflags, "main.go")
		cmd.Dir = dir
		if output, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, output)
		}
		info, err := os.Stat(filepath.Join(dir, "main"))
		m.must(err)
		return buildID(filepath.Join(dir, "main")), info.Size()
	}
	for _, ldflags := range []string{"-s", "-s -buildid="} {
		first, size := build("old", ldflags)
		if again, _ := build("old", ldflags); again != first {
			t.Errorf("%s: one build has two IDs, so its files would always be rendered again", ldflags)
		}
		if other, otherSize := build("new", ldflags); other == first || otherSize != size {
			t.Errorf("%s: got IDs %s and %s for %d and %d bytes, want two IDs for one size", ldflags, first, other, size, otherSize)
		}
	}
	if missing := m.dir + "/missing"; buildID(missing) == buildID(missing) { //nolint:staticcheck // the calls must differ
		t.Error("two programs that cannot be read have one ID")
	}
}
