package subordinate

import (
	"archive/zip"
	"bytes"
	"embed"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"portcullis/tools/cmdline"
	"portcullis/unitstate/build"
	"portcullis/unitstate/textfile"
)

//go:embed charm
var source embed.FS

// pack is "make charm", which writes a charm for each kind of Juju.
func pack(c *cmdline.Call) error {
	dir := c.Args[0]
	programs, err := cmdline.KeyValues(c.Args[1:])
	if err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	if err := Pack(filepath.Join(dir, "portcullis.charm"), programs, true); err != nil {
		return err
	}
	return Pack(filepath.Join(dir, "portcullis-2.9.charm"), programs, false)
}

// Release is one of Ubuntu's. Juju 2.9 knows it by its series.
type Release struct{ Version, Series string }

// Releases returns those that Pack's charm can be deployed for.
func Releases(hasSecrets bool) []Release {
	if hasSecrets {
		return []Release{{"20.04", "focal"}, {"22.04", "jammy"}, {"24.04", "noble"}, {"26.04", "resolute"}}
	}
	return []Release{{"18.04", "bionic"}, {"20.04", "focal"}, {"22.04", "jammy"}}
}

// Pack writes the charm to a file. programs has this program's path for each architecture,
// and hasSecrets says whether the Juju has user secrets. The same input gives the same bytes.
func Pack(file string, programs map[string]string, hasSecrets bool) error {
	files := map[string][]byte{}
	entries, err := source.ReadDir("charm")
	for _, entry := range entries {
		if err == nil {
			files[entry.Name()], err = source.ReadFile(path.Join("charm", entry.Name()))
		}
	}
	if err != nil {
		return err
	}
	for architecture, program := range programs {
		machine, known := map[string]string{"amd64": "x86_64", "arm64": "aarch64"}[architecture]
		if !known {
			return fmt.Errorf("the charm cannot run on %q; use amd64 or arm64", architecture)
		}
		if files["bin/"+machine+"/portcullis"], err = textfile.ReadBytes(program, build.MaxProgramSize); err != nil {
			return err
		}
	}
	if !hasSecrets {
		// Such a Juju refuses a charm that has an option of type secret. It is the last one.
		files["config.yaml"], _, _ = bytes.Cut(files["config.yaml"], []byte("  controller-secret:\n"))
	}
	manifest, architectures := []byte("bases:\n"), strings.Join(slices.Sorted(maps.Keys(programs)), ",")
	for _, release := range Releases(hasSecrets) {
		manifest = fmt.Appendf(manifest, "  - {name: ubuntu, channel: '%s', architectures: [%s]}\n", release.Version, architectures)
	}
	files["manifest.yaml"] = manifest
	return writeArchive(file, files)
}

func writeArchive(file string, files map[string][]byte) error {
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		header := &zip.FileHeader{Name: name, Method: zip.Deflate, Modified: time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)}
		mode := fs.FileMode(0o644)
		if name == "dispatch" || strings.HasPrefix(name, "bin/") {
			mode = 0o755
		}
		header.SetMode(mode)
		w, err := archive.CreateHeader(header)
		if err == nil {
			_, err = w.Write(files[name])
		}
		if err != nil {
			return err
		}
	}
	if err := archive.Close(); err != nil {
		return err
	}
	return os.WriteFile(file, packed.Bytes(), 0o644)
}
