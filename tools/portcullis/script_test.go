package main

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"portcullis/tools/hooktool"
	"portcullis/tools/lean"
	"portcullis/unitstate/build"
)

var update = flag.Bool("update", false, "rewrite the expected output in the scripts")

func TestMain(m *testing.M) {
	programs := map[string]func(){}
	for _, name := range []string{"portcullis", "juju-exec", "juju-run", "jujud"} {
		programs[name] = main
	}
	for _, name := range append(hooktool.Names(), "portcullis"+build.ToolSuffix) {
		programs[name] = main
	}
	// Hooks reach the lean program under every tool's name, so it is known by its file.
	if self, _ := os.Executable(); strings.HasSuffix(self, build.ToolSuffix) {
		os.Exit(lean.Main())
	}
	testscript.Main(m, programs)
}

// TestScripts runs testdata/script. Each script has a scratch root in
// $PORTCULLIS_ROOT, the example files in $EXAMPLES and test charms in $CHARMS.
func TestScripts(t *testing.T) {
	examples, err := filepath.Abs("../../docs/examples")
	if err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, testscript.Params{
		Dir:                "testdata/script",
		UpdateScripts:      *update,
		RequireUniqueNames: true,
		Cmds:               scriptCommands(),
		Setup: func(env *testscript.Env) error {
			root := filepath.Join(env.WorkDir, "root")
			env.Setenv("PORTCULLIS_ROOT", root)
			env.Setenv("EXAMPLES", examples)
			env.Setenv("CHARMS", filepath.Join(examples, "../../tools/portcullis/testdata/charms"))
			return os.MkdirAll(root, 0o755)
		},
	})
}
