package render

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"portcullis/render/service"
	"portcullis/unitstate/disk"
	"portcullis/unitstate/store"
)

// machine is a scratch root whose services keep their state in files, so that
// it outlasts a killed process. Service S reads /etc/S/conf, and what that
// holds decides its fate: "unparsable" fails its check, "fatal" kills it at a
// reload, and "500" fails its probe.
type machine struct {
	t   *testing.T
	dir string
	// fault, if set, is the answer to every request to the service manager.
	fault    error
	retry    Retry
	reloads  []string
	warnings []string
	// onReload, if set, is called before each reload.
	onReload func()
}

func newMachine(t *testing.T) *machine {
	t.Helper()
	m := &machine{t: t, dir: t.TempDir()}
	m.put("/etc/web/conf", "packaged")
	m.put("/run/web", "packaged")
	return m
}

func (m *machine) must(err error) {
	m.t.Helper()
	if err != nil {
		m.t.Fatal(err)
	}
}

func (m *machine) put(path, content string) {
	m.t.Helper()
	m.must(os.MkdirAll(filepath.Dir(m.dir+path), 0o755))
	m.must(disk.WriteFile(m.dir+path, []byte(content), disk.Attrs{Mode: 0o644}))
}

func (m *machine) get(path string) string {
	content, _ := os.ReadFile(m.dir + path)
	return string(content)
}

func (m *machine) Running(_ context.Context, s service.Service) (bool, error) {
	return m.get("/run/"+s.Name) != "", m.fault
}

func (m *machine) Check(_ context.Context, s service.Service) error {
	if len(s.Check) > 0 && m.get("/etc/"+s.Name+"/conf") == "unparsable" {
		return &service.UnhealthyError{Service: s.Name, Cause: "failed its check", Output: "line 1: what?"}
	}
	return nil
}

func (m *machine) Reload(_ context.Context, s service.Service) error {
	if m.onReload != nil {
		m.onReload()
	}
	verb, conf := "reload ", m.get("/etc/"+s.Name+"/conf")
	if s.Restart {
		verb = "restart "
	}
	m.reloads = append(m.reloads, verb+s.Name)
	if conf == "fatal" {
		m.put("/run/"+s.Name, "")
		return &service.UnhealthyError{Service: s.Name, Cause: "stopped", Output: "address in use"}
	}
	m.put("/run/"+s.Name, conf)
	return nil
}

func (m *machine) Probe(_ context.Context, s service.Service) error {
	if s.URL != "" && m.get("/run/"+s.Name) == "500" {
		return &service.UnhealthyError{Service: s.Name, Cause: "answers 500"}
	}
	return nil
}

func (m *machine) open(dryRun bool) *Tracker {
	m.t.Helper()
	root, err := disk.NewRoot(m.dir)
	m.must(err)
	s, err := store.Open(m.dir+"/state", store.Options{DryRun: dryRun})
	m.must(err)
	m.t.Cleanup(func() { _ = s.Close() })
	l, err := Open(s, Options{Root: root, DryRun: dryRun, Retry: m.retry, Warn: func(format string, args ...any) {
		m.warnings = append(m.warnings, fmt.Sprintf(format, args...))
	}})
	m.must(err)
	return l
}

// converge gives file sets to the owners "a", "b"... in turn.
func (m *machine) converge(sets ...FileSet) ([]Change, error) {
	m.t.Helper()
	l := m.open(false)
	m.reloads = nil
	var changes []Change
	errs := []error{l.Recover()}
	for i, set := range sets {
		changed, err := l.Write(string(rune('a'+i)), set)
		changes, errs = append(changes, changed...), append(errs, err)
	}
	return changes, errors.Join(append(errs, l.Reload(context.Background(), m), l.CleanUp(), l.store.Close())...)
}

// ok converges, and requires success with exactly these reloads.
func (m *machine) ok(reloads string, sets ...FileSet) []Change {
	m.t.Helper()
	changes, err := m.converge(sets...)
	m.must(err)
	m.same("reloads", strings.Join(m.reloads, ", "), reloads)
	return changes
}

// fails converges, and requires an error that holds text, with exactly these reloads.
func (m *machine) fails(text, reloads string, sets ...FileSet) {
	m.t.Helper()
	if _, err := m.converge(sets...); err == nil || !strings.Contains(err.Error(), text) {
		m.t.Fatalf("got %v, want an error with %q", err, text)
	}
	m.same("reloads", strings.Join(m.reloads, ", "), reloads)
}

func (m *machine) same(what, got, want string) {
	m.t.Helper()
	if got != want {
		m.t.Fatalf("%s (-want +got):\n%s", what, cmp.Diff(want, got))
	}
}

// listing describes everything below a folder. With identity, any write shows in it.
func (m *machine) listing(folder string, identity bool) string {
	var lines strings.Builder
	m.must(walk(m.dir+folder, func(name, path string, info fs.FileInfo) error {
		content, err := os.Readlink(path)
		if err != nil {
			content = m.get(strings.TrimPrefix(path, m.dir))
		}
		fmt.Fprintln(&lines, name, info.Mode(), content)
		if identity {
			fmt.Fprintln(&lines, info.ModTime())
		}
		return nil
	}))
	return lines.String()
}

func conf(name, content string) File {
	return File{Path: "/etc/" + name + "/conf", Content: []byte(content), Mode: 0o644, Services: []string{name}}
}

func plain(path, content string) File { return File{Path: path, Content: []byte(content), Mode: 0o644} }

// tree holds name=content pairs. Service web sees its folder "live" with no reload.
func tree(files ...string) Tree {
	t := Tree{Path: "/etc/web/tree", Folders: []string{"live"}, Services: []string{"web"}}
	t.Live = func(name string) bool { return strings.HasPrefix(name, "live/") }
	for _, file := range files {
		name, content, _ := strings.Cut(file, "=")
		t.Files = append(t.Files, plain(name, content))
	}
	return t
}

func set(items ...Item) FileSet {
	f := FileSet{Items: items}
	if len(items) > 0 {
		f.Services = map[string]service.Service{
			"web":   {Name: "web", Check: []string{"check"}, URL: "http://localhost/"},
			"cache": {Name: "cache", Check: []string{"check"}, Restart: true},
		}
	}
	return f
}
