package charm_test

import (
	"bytes"
	"encoding/json"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/zip"

	"portcullis/hooks/charm"
	"portcullis/unitstate"
)

// pack makes a ZIP with no modes, of names and contents in turn. A content of
// "-> target" is a symlink.
func pack(t testing.TB, entries ...string) []byte {
	t.Helper()
	var file bytes.Buffer
	archive := zip.NewWriter(&file)
	for entry := range slices.Chunk(entries, 2) {
		header := &zip.FileHeader{Name: entry[0]}
		content, isLink := strings.CutPrefix(entry[1], "-> ")
		if isLink {
			header.SetMode(fs.ModeSymlink | 0o777)
		}
		w, err := archive.CreateHeader(header)
		if err == nil {
			_, err = w.Write([]byte(content))
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	if err := archive.Close(); err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

// unpack opens the archive and unpacks it into a folder, which it returns. It
// fails the test if anything lands beside that folder.
func unpack(t *testing.T, archive []byte) (unitstate.Charm, string, error) {
	t.Helper()
	top := t.TempDir()
	path, dir := filepath.Join(top, "x.charm"), filepath.Join(top, "out")
	if os.WriteFile(path, archive, 0o600) != nil || os.Mkdir(dir, 0o700) != nil {
		t.Fatal("cannot write to", top)
	}
	c, err := charm.Open(path)
	if err != nil {
		return unitstate.Charm{}, "", err
	}
	defer c.Close()
	err = c.Unpack(dir)
	if err != nil {
		t.Errorf("Open took a charm that cannot be unpacked: %v", err)
	}
	if beside, _ := os.ReadDir(top); len(beside) != 2 {
		t.Fatalf("unpacking wrote outside its folder: %v", beside)
	}
	return c.Charm, dir, err
}

const named = "name: x\n"

func TestRefusals(t *testing.T) {
	meta := func(more ...string) []string { return append([]string{"metadata.yaml", named}, more...) }
	for want, entries := range map[string][]string{
		`has no metadata.yaml or charmcraft.yaml`:                {"README", ""},
		`metadata.yaml:1: the charm has no name`:                 {"metadata.yaml", "summary: s"},
		`metadata.yaml:1: charm name "X_1" is not valid`:         {"metadata.yaml", "name: X_1"},
		`metadata.yaml:2: invalid YAML`:                          {"metadata.yaml", named + "a: b: c"},
		`:3: charm "x" using a duplicated relation name: "db"`:   {"metadata.yaml", named + "provides: {db: a}\npeers: {db: a}"},
		`charm "x" using a reserved relation name: "juju-foo"`:   {"metadata.yaml", named + "requires: {juju-foo: {scope: container}}"},
		`relation names (db) cannot be used in extra bindings`:   {"metadata.yaml", named + "provides: {db: a}\nextra-bindings: {db: }"},
		`endpoint name "a,b" is not valid`:                       {"metadata.yaml", named + `provides: {"a,b": a}`},
		`"../f" is not a plain file name`:                        {"metadata.yaml", named + "resources: {r: {filename: ../f}}"},
		`config.yaml:1: option "n" expected int, got "many"`:     meta("config.yaml", "options: {n: {type: int, default: many}}"),
		`unknown type "bolean"; did you mean "boolean"?`:         meta("config.yaml", "options: {n: {type: bolean}}"),
		`entry "hooks/../../evil" escapes the charm`:             meta("hooks/../../evil", ""),
		`entry "..\\evil" escapes the charm`:                     meta(`..\evil`, ""),
		`entry "/evil" escapes the charm`:                        meta("/evil", ""),
		`"l" is a link to "/etc", outside the charm`:             meta("l", "-> /etc"),
		`"d/l" is a link to "../..", outside the charm`:          meta("d/l", "-> ../.."),
		`link "b" leads outside the charm`:                       meta("a", "-> .", "b", "-> a/.."),
		`"l/f" is under "l", which is no folder`:                 meta("l", "-> .", "l/f", ""),
		`link "a" leads outside the charm, or in a circle`:       meta("a", "-> b", "b", "-> a"),
		`is no name that a file can have`:                        meta(strings.Repeat("x", 256), ""),
		`metadata.yaml: the charm has no name`:                   {"metadata.yaml", ""},
		`"f" is there twice`:                                     meta("f", "1", "./f", "2"),
		`x.charm/render.yaml:1: unknown key "file"; did you mea`: meta("render.yaml", "file: []"),
	} {
		if _, _, err := unpack(t, pack(t, entries...)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want %s", entries, err, want)
		}
	}
}

func TestADamagedArchiveIsRefusedWhenOpened(t *testing.T) {
	archive := bytes.Replace(pack(t, "metadata.yaml", named, "data", "sound"), []byte("sound"), []byte("wound"), 1)
	if _, _, err := unpack(t, archive); err == nil || !strings.Contains(err.Error(), `cannot read "data": zip: checksum error`) {
		t.Errorf("got %v", err)
	}
}

func TestASubordinateMayRequireJujuInfo(t *testing.T) {
	c, _, err := unpack(t, pack(t, "metadata.yaml", named+"subordinate: true\nrequires: {juju-info: {scope: container}}\nextra-bindings: {admin: }"))
	if err != nil || !slices.Equal(c.Endpoints.Names(), []string{"admin", "juju-info"}) {
		t.Errorf("got %v, %v", c.Endpoints, err)
	}
}

func TestEndpointsAreReadWhole(t *testing.T) {
	c, _, err := unpack(t, pack(t, "metadata.yaml", named+`provides: {site: http, odd: {interface: [a], limit: many}}
requires: {db: {interface: mysql, limit: 1, scope: Container}}
peers: {cluster: {interface: ring}}
extra-bindings: {admin: }`))
	want := unitstate.Endpoints{
		{Name: "admin", Role: unitstate.ExtraBinding},
		{Name: "cluster", Role: unitstate.Peer, Interface: "ring"},
		{Name: "db", Role: unitstate.Requirer, Interface: "mysql", Scope: unitstate.ContainerScope, Limit: 1},
		{Name: "odd", Role: unitstate.Provider},
		{Name: "site", Role: unitstate.Provider, Interface: "http"},
	}
	if err != nil || !slices.Equal(c.Endpoints, want) {
		t.Errorf("got %+v, %v", c.Endpoints, err)
	}
}

func TestACharmZippedOnWindowsRuns(t *testing.T) {
	const data = "kept\r\nas it is\r\n"
	c, dir, err := unpack(t, pack(t,
		`x\metadata.yaml`, "\ufeffname: x\r\n\r\nprovides:\r\n  db: {interface: a}\r\n",
		`x\config.yaml`, "options:\r\n  n: {type: Int, default: 3}\r\n",
		`x\hooks\install`, "\ufeff#!/bin/sh\r\nexec src/charm\r\n",
		`x\src\charm`, "#!/bin/sh\r\ncat data.txt\r\n",
		`x\data.txt`, data))
	options, _ := c.Options.Load()
	if err != nil || !slices.Equal(c.Endpoints.Names(), []string{"db"}) || string(options["n"].Default) != "3" {
		t.Fatalf("got %+v, %v", c, err)
	}
	hook := exec.Command("hooks/install")
	hook.Dir = dir
	if out, err := hook.CombinedOutput(); string(out) != data {
		t.Errorf("the hook printed %q, %v", out, err)
	}
}

func TestInstallKeepsWhatTheUnitMade(t *testing.T) {
	_, one, _ := unpack(t, pack(t, "metadata.yaml", named, "lib/old", "", "lib2/old", "", "turns/file", ""))
	_, two, _ := unpack(t, pack(t, "metadata.yaml", named, "turns", "into a file"))
	dir := filepath.Join(t.TempDir(), "charm")
	files, err := charm.Install(one, dir, nil)
	if err == nil {
		err = os.WriteFile(filepath.Join(dir, "lib/own"), nil, 0o600)
	}
	if err == nil {
		_, err = charm.Install(two, dir, files)
	}
	have, _ := fs.Glob(os.DirFS(dir), "*")
	below, _ := fs.Glob(os.DirFS(dir), "*/*")
	if got := strings.Join(append(have, below...), " "); err != nil || got != "lib metadata.yaml turns lib/own" {
		t.Errorf("the unit has %s, %v", got, err)
	}
}

func FuzzMetadata(f *testing.F) {
	f.Add(named+"provides: {db: a}\nresources: {r: }", "options: {n: {type: float, default: 1e3}}", "hooks/install", "-> ../dispatch")
	f.Add(named, "", "link", "-> "+strings.Repeat("a/", 2100))
	f.Add(named, "", "link", "-> "+strings.Repeat("a", 300))
	f.Add(named, "", "a/../b", "#!/bin/sh\r\n")
	f.Fuzz(func(t *testing.T, metadata, config, name, content string) {
		if strings.HasSuffix(name, "/") || len(name) > 200 {
			return // the ZIP writer would refuse it
		}
		c, _, err := unpack(t, pack(t, "metadata.yaml", metadata, "config.yaml", config, name, content))
		if err != nil {
			return
		}
		var stored unitstate.Charm
		data, err := json.Marshal(c)
		if err != nil || json.Unmarshal(data, &stored) != nil || !unitstate.ValidApplication(c.Name) || !slices.Equal(stored.Endpoints, c.Endpoints) {
			t.Errorf("%+v was accepted, but cannot be stored: %v", c, err)
		}
	})
}
