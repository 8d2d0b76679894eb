package disk_test

import (
	"testing"

	"portcullis/unitstate/disk"
)

func TestWithoutRevision(t *testing.T) {
	for path, want := range map[string]string{
		"/snap/portcullis/x1/bin/portcullis":               "/snap/portcullis/current/bin/portcullis",
		"/var/lib/snapd/snap/portcullis/42/bin/portcullis": "/var/lib/snapd/snap/portcullis/current/bin/portcullis",
		"/snap/bin/portcullis":                             "/snap/bin/portcullis",
		"/home/snap/a/1/portcullis":                        "/home/snap/a/1/portcullis",
	} {
		if got := disk.WithoutRevision(path); got != want {
			t.Errorf("%s gave %s", path, got)
		}
	}
}
