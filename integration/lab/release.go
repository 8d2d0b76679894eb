package lab

import (
	"os/exec"
	"path/filepath"
	"testing"
)

// lastRelease is the commit that upgrades are tested from.
const lastRelease = "82cdd22"

// LastRelease returns a checkout of the last release, with its program built in bin/.
func LastRelease(t testing.TB) string {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "release")
	build := exec.CommandContext(t.Context(), "sh", "-ec", `git clone --quiet --no-checkout "$0" "$1"; cd "$1"; git checkout --quiet "$2"; make -s build`,
		Checkout(t), dir, lastRelease)
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("cannot build release %s, which needs the checkout's history: %v\n%s", lastRelease, err, out)
	}
	return dir
}
