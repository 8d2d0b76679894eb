package storage

import (
	"path/filepath"

	"golang.org/x/sys/unix"

	"portcullis/unitstate"
)

// Mount makes an instance's folder a mount point if it should be one, since charms
// test for that before they use it. Call it before each hook, as a reboot undoes it.
// Where mounting is not allowed the folder stays a plain one, as in Juju.
func Mount(s unitstate.Storage) {
	if s.Bind && isPlainFolder(s.Dir) {
		_ = unix.Mount(s.Dir, s.Dir, "", unix.MS_BIND|unix.MS_REC, "")
	}
}

// unmount undoes Mount, but never takes away a disk that has been mounted there
// since. A mount that is in use does no harm, and goes at the next reboot.
func unmount(s unitstate.Storage) {
	var dir, parent unix.Stat_t
	if s.Bind && unix.Stat(s.Dir, &dir) == nil && unix.Stat(filepath.Dir(s.Dir), &parent) == nil && dir.Dev == parent.Dev {
		_ = unix.Unmount(s.Dir, unix.UMOUNT_NOFOLLOW)
	}
}

// isPlainFolder reports whether dir is known to be no mount point. Linux says so from 5.8.
func isPlainFolder(dir string) bool {
	var info unix.Statx_t
	return unix.Statx(unix.AT_FDCWD, dir, 0, 0, &info) == nil && info.Attributes_mask&^info.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0
}
