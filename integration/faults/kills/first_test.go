//go:build integration

package kills_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"portcullis/integration/lab"
	"portcullis/integration/lab/fault"
)

// What a command writes ahead of the first state must not pass for the remains of one that is lost.
func TestKillsBeforeTheFirstCommit(t *testing.T) {
	t.Parallel()
	h := fault.Observe(t, lab.NewHost(t, lab.Options{}))
	h.PutFiles(map[string]string{
		"/root/app/metadata.yaml": "name: app",
		// It is too large for the state file to hold it itself.
		"/root/app/config.yaml": "options: {note: {type: string, default: " + strings.Repeat("x", 1000) + "}}",
		"/root/policy.yaml":     "rules: [{action: deny, source: 10.9.0.1}]",
	})
	scripts := []string{"portcullis deploy ./app"}
	if *fault.Soak > 0 {
		scripts = append(scripts, "portcullis add-secret login key=value", "portcullis firewall load policy.yaml")
	}
	for _, script := range scripts {
		for step := 0; ; step++ {
			h.Run("rm", "-rf", fault.Store)
			out, at := fault.Kill(h.Machine, step, 0, strings.Fields(script)...)
			if _, err := os.Stat(h.Real(fault.StateFile)); err == nil && step > 0 {
				break
			}
			story := fmt.Sprintf("%q killed at step %d (%v)", script, step, at)
			if !fault.Killed(out) {
				t.Fatalf("%s ended by itself: %v", story, out)
			}
			if out := h.TrySh("portcullis status; " + script + "; portcullis sync"); out.Code != 0 {
				t.Fatalf("after %s: %v", story, out)
			}
			if left := h.Leftovers(); len(left) > 0 {
				t.Fatalf("%s left: %q", story, left)
			}
		}
	}
}
