package subordinate

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"os/exec"
	"strings"

	"portcullis/tools/cmdline"
)

// tools calls the hook tools of whoever runs the charm.
type tools struct{ call *cmdline.Call }

func (t tools) output(stdin []byte, name string, args ...string) ([]byte, error) {
	var stderr strings.Builder
	cmd := exec.CommandContext(t.call.Context, name, args...)
	cmd.Env, cmd.Stdin, cmd.Stderr = t.call.Env, bytes.NewReader(stdin), &stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%s failed: %s", name, cmp.Or(strings.TrimPrefix(strings.TrimSpace(stderr.String()), "ERROR "), err.Error()))
	}
	return out, nil
}

func (t tools) run(stdin []byte, name string, args ...string) error {
	_, err := t.output(stdin, name, args...)
	return err
}

// get decodes a tool's JSON into what value points to.
func (t tools) get(value any, name string, args ...string) error {
	out, err := t.output(nil, name, append([]string{"--format", "json"}, args...)...)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(out, value); err != nil {
		return fmt.Errorf("cannot read the output of %s: %w", name, err)
	}
	return nil
}
