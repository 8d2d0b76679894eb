package toollinks

import (
	"os"
	"os/exec"

	"portcullis/unitstate/build"
	"portcullis/unitstate/disk"
)

// FindLean returns the path of the lean program, or "" unless one of this build
// lies beside this program. Asking it also shows that it can run here.
func FindLean() string {
	program, err := disk.Program()
	lean := program + build.ToolSuffix
	if err != nil || !sameOwner(program, lean) {
		return ""
	}
	if theirs, err := exec.Command(lean, build.StampFlag).Output(); err != nil || string(theirs) != build.Stamp() {
		return ""
	}
	return lean
}

// sameOwner keeps a program that was copied to a folder such as /tmp from running
// what another user has put beside it.
func sameOwner(program, lean string) bool {
	ours, err := os.Lstat(program)
	theirs, leanErr := os.Lstat(lean)
	return err == nil && leanErr == nil && theirs.Mode().IsRegular() && disk.AttrsOf(ours).Owner.UID == disk.AttrsOf(theirs).Owner.UID
}
