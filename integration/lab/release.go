package lab

import (
	"os/exec"
	"path/filepath"
	"testing"
)

// lastRelease is the commit that upgrades are tested from.
const lastRelease = "82cdd22"

// LastRelease returns a checkout of the last release, with its program built in
// bin/. It borrows this checkout's packagers.
func LastRelease(t testing.TB) string {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "release")
	build := exec.CommandContext(t.Context(), "sh", "-ec", `git clone --quiet --no-checkout "$0" "$1"; cd "$1"; git checkout --quiet "$2"
		mkdir -p "$0/.tools"; ln -s "$0/.tools" .tools; echo .tools >>.git/info/exclude; make -s build`,
		Checkout(t), dir, lastRelease)
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("cannot build release %s, which needs the checkout's history: %v\n%s", lastRelease, err, out)
	}
	return dir
}

// Package makes a "deb" or a "snap" in a checkout, and returns its path.
// Settings are make's, such as "ARCH=arm64".
func Package(t testing.TB, checkout, format string, settings ...string) string {
	t.Helper()
	// The make that runs the tests must not pass its own settings on.
	path, err := local(append([]string{"env", "-C", checkout, "MAKEFLAGS=", "MAKELEVEL=", "make", "-s", format, "DIST=" + t.TempDir()}, settings...)...)
	check(t, err)
	return path
}

// InstallSnapBases gives snapd empty stand-ins for the two snaps that it would
// fetch from the store first. A classic snap runs on the host's files, and reads neither.
func InstallSnapBases(host *Machine) {
	host.t.Helper()
	host.Sh(`for snap in core:os bare:base; do
		mkdir -p "$snap/meta"
		printf 'name: %s\nversion: "0"\ntype: %s\n' "${snap%:*}" "${snap#*:}" >"$snap/meta/snap.yaml"
		snap pack --filename=base.snap "$snap"
		snap install --dangerous base.snap
	done`)
}
