package main

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"
)

// scratch is a scratch root with the example charm deployed in it.
type scratch struct {
	*testing.T
	root string
}

func newScratch(t *testing.T) scratch {
	t.Parallel()
	s := scratch{t, t.TempDir()}
	if out, err := s.command("portcullis deploy ../../docs/examples/dashboard").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	return s
}

func (s scratch) command(script string) *exec.Cmd {
	cmd := exec.CommandContext(s.Context(), "sh", "-c", script)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "TERM=xterm", "PORTCULLIS_ROOT=" + s.root}
	return cmd
}

// terminal starts a script on a terminal of its own, and returns the screen's side of it.
func (s scratch) terminal(script string) io.Reader {
	cmd := s.command(script)
	screen, err := pty.Start(cmd)
	if err != nil {
		s.Fatal(err)
	}
	// Ending the script ends any read that still waits for it.
	end := func() { _ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	patience := time.AfterFunc(time.Minute, end)
	s.Cleanup(func() {
		patience.Stop()
		end()
		_, _ = cmd.Wait(), screen.Close()
	})
	return screen
}

func (s scratch) shown(script string) string {
	out, _ := io.ReadAll(s.terminal(script)) // a terminal ends with EIO
	if len(out) == 0 {
		s.Errorf("%s shows nothing", script)
	}
	return string(out)
}

func TestColourOnlyOnATerminal(t *testing.T) {
	s := newScratch(t)
	colours := regexp.MustCompile("\x1b\\[[0-9]*m")
	for _, script := range []string{"portcullis status", "portcullis ports", "portcullis snyc", "portcullis config dashboard --format tabular"} {
		coloured := s.shown(script)
		if !colours.MatchString(coloured) {
			t.Errorf("%s has no colour on a terminal: %q", script, coloured)
		}
		// Without its colours the text is the same, columns and all.
		want := withoutProgress(colours.ReplaceAllString(coloured, ""))
		for _, plain := range []string{"NO_COLOR=1 " + script, "NO_COLOR=0 " + script, "TERM=dumb " + script, script + " 2>&1 | cat"} {
			if got := withoutProgress(s.shown(plain)); got != want {
				t.Errorf("%s shows %q, want %q", plain, got, want)
			}
		}
	}
	for _, script := range []string{
		"portcullis status --format json", "portcullis status --format yaml",
		"portcullis status | cat", "portcullis snyc 2>&1 >/dev/tty | cat",
		`portcullis config dashboard --format tabular -o "$PORTCULLIS_ROOT/out" && cat "$PORTCULLIS_ROOT/out"`,
	} {
		if got := s.shown(script); strings.Contains(got, "\x1b") {
			t.Errorf("%s has colour: %q", script, got)
		}
	}
	if got := s.shown("NO_COLOR= portcullis snyc"); !colours.MatchString(got) {
		t.Errorf("an empty NO_COLOR turns colour off: %q", got)
	}
}

// withoutProgress drops the lines that a busy machine may add.
func withoutProgress(screen string) string {
	return regexp.MustCompile(`(?m)^\.\.\. .*\n`).ReplaceAllString(screen, "")
}

// Each command is held up by a named pipe, as its input or in its hook, until it has shown progress.
func TestProgressOnATerminal(t *testing.T) {
	s := newScratch(t)
	for _, c := range []struct{ script, want string }{
		{"portcullis deploy ./slow", "running hook install of slow/0"},
		{"portcullis deploy ./slow --no-hooks && portcullis hook slow/0 install", "running hook install of slow/0"},
		{"portcullis deploy ./slow --no-hooks && portcullis run --unit slow/0 --format json hooks/install", "running on slow/0"},
		{"portcullis firewall load pipe", "firewall load"},
	} {
		t.Run(c.script, func(t *testing.T) {
			s := scratch{t, t.TempDir()}
			t.Parallel()
			screen := bufio.NewScanner(s.terminal(s.slowCharm() + c.script))
			var seen []string
			for screen.Scan() {
				if seen = append(seen, screen.Text()); strings.HasPrefix(screen.Text(), "... "+c.want+" (") {
					s.release()
					for screen.Scan() { // until it ends
					}
					return
				}
			}
			t.Errorf("no progress in %q", seen)
		})
	}
	if out, err := s.command(`portcullis run --unit dashboard/0 --format json "sleep 1.2" 2>&1 >/dev/null`).Output(); err != nil || len(out) > 0 {
		t.Errorf("off a terminal: %v, and it printed %q", err, out)
	}
}

// slowCharm returns shell commands that make a pipe, and a charm whose install hook waits on it.
func (scratch) slowCharm() string {
	return `cd "$PORTCULLIS_ROOT" && mkfifo pipe && mkdir -p slow/hooks && echo 'name: slow' >slow/metadata.yaml &&
		printf '#!/bin/sh\ncat "%s/pipe"\n' "$PWD" >slow/hooks/install && chmod +x slow/hooks/install && `
}

func (s scratch) release() {
	if err := os.WriteFile(filepath.Join(s.root, "pipe"), nil, 0); err != nil {
		s.Error(err)
	}
}
