package main

import (
	"archive/zip"
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing/fstest"
)

// standIn is as much of Horizon as Portcullis reads: its folders, and a few default rules.
func standIn() fs.FS {
	const conf = "usr/lib/python3/dist-packages/openstack_dashboard/conf/"
	return fstest.MapFS{
		"etc/openstack-dashboard/local_settings.py": {},
		conf + "nova_policy.yaml":                   {},
		conf + "default_policies/nova.yaml": {Data: []byte(`
- {name: "os_compute_api:servers:create", check_str: "role:member or role:admin"}
- {name: "os_compute_api:servers:delete", check_str: "role:member or role:admin"}
`)},
	}
}

// furnish fills the scratch folder with a root and with the files that the commands name.
func furnish(dir, examples string) error {
	mistake := fstest.MapFS{"compute/builders.yaml": {Data: []byte("os_compute_api:servers:create: role:admin or\n")}}
	return errors.Join(
		os.CopyFS(filepath.Join(dir, "root"), standIn()),
		os.CopyFS(filepath.Join(dir, "docs/examples"), os.DirFS(examples)),
		writeZIP(filepath.Join(dir, "policy.zip"), os.DirFS(filepath.Join(examples, "policy"))),
		writeZIP(filepath.Join(dir, "typo.zip"), mistake),
	)
}

func writeZIP(path string, files fs.FS) error {
	var archive bytes.Buffer
	writer := zip.NewWriter(&archive)
	if err := errors.Join(writer.AddFS(files), writer.Close()); err != nil {
		return err
	}
	return os.WriteFile(path, archive.Bytes(), 0o644)
}
