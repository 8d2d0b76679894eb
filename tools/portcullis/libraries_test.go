package main

import (
	"os"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// TestRealLibraries runs a charm on each real charm library. Neither is packaged
// by Debian, so it runs only when given their path: see docs/contributing.md.
func TestRealLibraries(t *testing.T) {
	for _, library := range []string{"ops", "charmhelpers"} {
		t.Run(library, func(t *testing.T) {
			variable := "PORTCULLIS_TEST_" + strings.ToUpper(library)
			path := os.Getenv(variable)
			if path == "" {
				t.Skipf("this test is opt-in: set %s to a PYTHONPATH that has %s", variable, library)
			}
			testscript.Run(t, testscript.Params{
				Files: []string{"testdata/libraries/" + library + ".txtar", "testdata/libraries/" + library + "-relations.txtar"},
				Cmds:  scriptCommands(),
				Setup: func(env *testscript.Env) error {
					env.Setenv("PORTCULLIS_ROOT", env.WorkDir+"/root")
					return os.WriteFile(env.WorkDir+"/charm/pythonpath", []byte(path), 0o644)
				},
			})
		})
	}
}
