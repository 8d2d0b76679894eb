package plugin_test

import (
	"context"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"portcullis/integration/lab/docpage"
	"portcullis/tools/cmdline"
	"portcullis/tools/plugin"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"juju": jujuMain, plugin.Name: func() {
		top, args := plugin.Command(os.Args[1:])
		os.Exit(cmdline.Main(context.Background(), top, args, cmdline.Process{Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr, Env: os.Environ()}))
	}})
}

// TestScripts runs testdata against a stand-in for Juju's client: see juju_test.go.
// The commands of the how-to are in how-to.sh.
func TestScripts(t *testing.T) {
	commands := strings.Join(docpage.Shell(t, "how-to/juju.md"), "")
	testscript.Run(t, testscript.Params{Dir: "testdata", RequireUniqueNames: true, Setup: func(env *testscript.Env) error {
		env.Setenv("JUJU_DATA", env.WorkDir)
		env.Setenv("JUJU", "3.6.4")
		env.Setenv("ARCH", runtime.GOARCH)
		return os.WriteFile(filepath.Join(env.WorkDir, "how-to.sh"), []byte(commands), 0o644)
	}})
}
