package disk_test

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"portcullis/unitstate/disk"
)

func check(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func TestLinksResolveInsideTheRoot(t *testing.T) {
	root, err := disk.NewRoot(t.TempDir())
	check(t, err, os.MkdirAll(root.Dir()+"/usr/lib", 0o755),
		os.Symlink("/etc/policy", root.Dir()+"/usr/lib/conf"),
		os.Symlink("../../../../../srv", root.Dir()+"/usr/lib/up"),
		os.Symlink("/loop", root.Dir()+"/loop"))
	for path, want := range map[string]string{
		"/usr/lib/conf/a.yaml": "/etc/policy/a.yaml",
		"/usr/lib/conf/../b":   "/etc/b",
		"/usr/lib/up/c":        "/srv/c",
		"../../d":              "/d",
	} {
		if got, err := root.Resolve(path); got != root.Dir()+want || root.Logical(got) != want {
			t.Errorf("Resolve(%q) = %q, %v; want %s under the root", path, got, err, want)
		}
	}
	if got, _ := root.Locate("/usr/lib/conf"); got != root.Dir()+"/usr/lib/conf" {
		t.Errorf("Locate followed the last link, to %s", got)
	}
	if _, err := root.Resolve("/loop/x"); !errors.Is(err, syscall.ELOOP) {
		t.Errorf("a loop gives %v", err)
	}
}

func TestWriteReplacesALinkAndFailsWhole(t *testing.T) {
	dir := t.TempDir()
	path, victim, attrs := filepath.Join(dir, "file"), filepath.Join(dir, "victim"), disk.Attrs{Mode: 0o666}
	check(t, os.WriteFile(victim, []byte("mine"), 0o600), os.Symlink(victim, path), disk.WriteFile(path, []byte("old"), attrs))
	err := disk.Write(path, attrs, func(w io.Writer) error {
		_, _ = w.Write([]byte("ne"))
		return syscall.ENOSPC
	})
	if err == nil || !strings.Contains(err.Error(), path+": no space left on device; free some space") {
		t.Errorf("a full disk gives %v", err)
	}
	if !disk.Matches(path, []byte("old"), attrs) || !disk.Matches(victim, []byte("mine"), disk.Attrs{Mode: 0o600}) || len(disk.Leftovers(path)) > 0 {
		t.Error("the old file, or the link's target, is not as it was")
	}
}

func TestLeftoversAreNotPeoplesBackups(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{".site.conf5577006791947779410", ".site.conf20261225120000", ".site.conf.swp", "site.conf5577006791947779410"} {
		check(t, os.WriteFile(filepath.Join(dir, name), nil, 0o600))
	}
	if got := disk.Leftovers(filepath.Join(dir, "site.conf")); !slices.Equal(got, []string{filepath.Join(dir, ".site.conf5577006791947779410")}) {
		t.Errorf("got %v", got)
	}
}

func TestPruneTakesOnlyAnEmptyFolder(t *testing.T) {
	dir := t.TempDir()
	check(t, os.Mkdir(dir+"/empty", 0o755), os.MkdirAll(dir+"/full/inner", 0o755),
		os.WriteFile(dir+"/file", nil, 0o600), os.Symlink("full/inner", dir+"/link"))
	for name, stays := range map[string]bool{"empty": false, "missing": false, "missing/deep": false, "full": true, "file": true, "link": true} {
		check(t, disk.Prune(filepath.Join(dir, name)))
		if _, err := os.Lstat(filepath.Join(dir, name)); (err == nil) != stays {
			t.Errorf("%s: stays is %v, want %v", name, err == nil, stays)
		}
	}
}
