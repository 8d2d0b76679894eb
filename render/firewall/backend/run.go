package backend

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// Run runs one of the host's programs and returns what it printed. One that has
// not ended within 20 seconds is killed. An error quotes the program's own words.
func Run(ctx context.Context, program string, args ...string) (string, error) {
	return RunWithin(ctx, 20*time.Second, program, args...)
}

// RunWithin is Run with another time limit.
func RunWithin(ctx context.Context, limit time.Duration, program string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	command := exec.CommandContext(ctx, program, args...)
	command.WaitDelay = time.Second
	output, err := command.CombinedOutput()
	line := strings.Join(append([]string{filepath.Base(program)}, args...), " ")
	switch {
	case err == nil:
		return string(output), nil
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return "", fmt.Errorf("%q did not end within %v; see what holds it up, then try again", line, limit)
	case len(output) > 0:
		return "", fmt.Errorf("%q failed: %s", line, strings.TrimSpace(string(output)))
	}
	return "", fmt.Errorf("%q failed: %w", line, err)
}
