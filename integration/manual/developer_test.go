//go:build integration

package manual_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"portcullis/integration/lab"
	"portcullis/integration/lab/docpage"
)

// dryRun stands in for sudo, env, make and go. make only says what it would do,
// and "go test" only looks for its package, and there for what -run names.
const dryRun = `#!/bin/bash -e
case ${0##*/} in
sudo) exec "$@" ;;
env) exec /usr/bin/env "$@" ;;
esac
PATH=$REAL_PATH
case "${0##*/} $1" in
make*) exec make -n "$@" ;;
"go test") ;;
*) exec go "$@" ;;
esac
[[ " $*" =~ \ (\./[^ ]*) ]] && package=${BASH_REMATCH[1]}
go list -tags integration "${package:?}"
[[ ! $* =~ -run\ ([[:alnum:]]+) ]] || grep -rq "^func Test.*${BASH_REMATCH[1]}" "$package"
`

// These commands run the tests and benchmarks, so a test can give them only a dry run.
func TestTheCommandsForDevelopersExist(t *testing.T) {
	t.Parallel()
	bin := t.TempDir()
	for _, name := range []string{"sudo", "env", "make", "go"} {
		if err := os.WriteFile(filepath.Join(bin, name), []byte(dryRun), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	script := strings.Join(slices.Concat(
		[]string{docpage.Block(t, "../README.md", "make test")}, docpage.Shell(t, "contributing.md"), docpage.Shell(t, "performance.md"),
	), "")
	// A restricted shell runs nothing by its path.
	shell := exec.CommandContext(t.Context(), "bash", "--restricted", "-exc", script)
	shell.Dir, shell.Env = lab.Checkout(t), append(os.Environ(), "MAKEFLAGS=", "PATH="+bin, "REAL_PATH="+os.Getenv("PATH"))
	if output, err := shell.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, output)
	}
}
