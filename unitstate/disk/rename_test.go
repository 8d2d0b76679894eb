package disk

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

// plant makes the entries under dir: "name=content" is a file, and "name>target" a link.
func plant(t *testing.T, dir string, folderMode fs.FileMode, entries string) {
	t.Helper()
	for entry := range strings.FieldsSeq(entries) {
		i := strings.IndexAny(entry, "=>")
		path := filepath.Join(dir, entry[:i])
		err := MkdirAll(filepath.Dir(path), folderMode)
		if entry[i] == '>' {
			err = errors.Join(err, os.Symlink(entry[i+1:], path))
		} else {
			err = errors.Join(err, os.WriteFile(path, []byte(entry[i+1:]), 0o644))
		}
		if err != nil {
			t.Fatal(err)
		}
	}
}

// describe lists the names, modes and contents at and below top.
func describe(t *testing.T, top string) (lines []string) {
	t.Helper()
	err := filepath.Walk(top, func(path string, info fs.FileInfo, err error) error {
		if err == nil {
			content, _ := os.ReadFile(path) // A folder has none.
			lines = append(lines, fmt.Sprintf("%s %v %s", strings.TrimPrefix(path, top), info.Mode(), content))
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return lines
}

func TestReplacingInPlaceGivesTheNewTree(t *testing.T) {
	for name, c := range map[string]struct{ old, next string }{
		"files come, change and go": {"a=1 d/b=1 d/c=1 gone/x=1", "a=2 d/b=2 d/e=2 new/deep/x=2"},
		"files and folders swap":    {"a=1 b/c=1", "a/c=2 b=2"},
		"a link is not followed":    {"d>../outside", "d/x=2"},
		"a folder replaces a link":  {">outside", "x=2"},
		"a file replaces a folder":  {"a/b=1", "=2"},
		"a name is not UTF-8":       {"\xe9/a=1", "\xe9/b=2"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			plant(t, dir, 0o755, "outside/x=mine")
			plant(t, dir+"/live", 0o777, c.old)
			plant(t, dir+"/next", 0o750, c.next)
			want, outside := describe(t, dir+"/next"), describe(t, dir+"/outside")
			if err := asSiblings(dir+"/next", dir+"/live", inPlace); err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(want, describe(t, dir+"/live")) + cmp.Diff(outside, describe(t, dir+"/outside")); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func inPlace(_ *os.File, root *os.Root, from, to string) error { return replaceInPlace(root, from, to) }

func TestReplacingInPlaceKeepsFoldersAndAdvancesTheirTimes(t *testing.T) {
	for _, ahead := range []time.Duration{0, time.Hour} {
		dir := t.TempDir()
		plant(t, dir, 0o755, "live/d/a=1 next/d/a=2")
		staged := time.Now().Add(ahead)
		before, statErr := os.Stat(dir + "/live/d")
		err := errors.Join(statErr, os.Chtimes(dir+"/next/d", staged, staged), asSiblings(dir+"/next", dir+"/live", inPlace))
		after, statErr := os.Stat(dir + "/live/d")
		if err = errors.Join(err, statErr); err != nil {
			t.Fatal(err)
		}
		if !os.SameFile(before, after) || after.ModTime().Before(staged) || after.ModTime().Unix() <= before.ModTime().Unix() {
			t.Errorf("staged at %v: the folder went from %v to %v, same: %t", staged, before.ModTime(), after.ModTime(), os.SameFile(before, after))
		}
	}
}
