package cmdline

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"
	"time"

	"portcullis/unitstate/disk"
	"portcullis/unitstate/environ"
	"portcullis/unitstate/output"

	"golang.org/x/term"
)

// Colour is an ANSI rendition.
type Colour string

// The colours in use.
const (
	Plain  Colour = ""
	Bold   Colour = "1"
	Red    Colour = "31"
	Green  Colour = "32"
	Yellow Colour = "33"
)

// How long a step runs before it is first shown, and how often after that.
const (
	progressDelay    = time.Second
	progressInterval = 10 * time.Second
)

func isTerminal(w io.Writer) bool {
	f, ok := w.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}

// paint colours text, if w is a terminal whose user has not said no.
func paint(w io.Writer, env environ.Vars, colour Colour, text string) string {
	if colour == Plain || env.Get("NO_COLOR") != "" || env.Get("TERM") == "dumb" || !isTerminal(w) {
		return text
	}
	return "\x1b[" + string(colour) + "m" + text + "\x1b[0m"
}

// Console writes errors, warnings, notes and progress. It is a diag.Console.
type Console struct {
	process        Process
	stdout, stderr *output.Queue

	mu    sync.Mutex
	steps []*string // those under way, innermost last
}

// NewConsole returns a console on the process's standard error. The caller must Flush it.
func NewConsole(process Process) *Console {
	c := &Console{process: process}
	c.stdout, c.stderr = output.Streams(process.Stdout, process.Stderr)
	return c
}

// Flush waits for the process's readers to take what is queued for them. It is
// the last thing that a program does, when it holds no lock.
func (c *Console) Flush() {
	c.stdout.Flush()
	if lost := cmp.Or(c.stdout.Lost(), c.stderr.Lost()); lost != nil {
		c.Warn("some of the output was lost: %v%s", lost, disk.Fix(lost))
	}
	c.stderr.Flush()
}

// Interrupted implements diag.Console.
func (c *Console) Interrupted() {
	c.stdout.Hurry()
	c.stderr.Hurry()
	c.stderr.Flush()
}

func (c *Console) line(prefix, text string) { fmt.Fprintln(c.stderr, prefix+text) }

// Error writes "ERROR message".
func (c *Console) Error(err error) {
	c.line(paint(c.process.Stderr, c.process.Env, Red, "ERROR")+" ", err.Error())
}

// Warn writes "WARNING message".
func (c *Console) Warn(format string, args ...any) {
	c.line(paint(c.process.Stderr, c.process.Env, Yellow, "WARNING")+" ", fmt.Sprintf(format, args...))
}

// Note writes a plain line.
func (c *Console) Note(format string, args ...any) { c.line("", fmt.Sprintf(format, args...)) }

// Progress shows a step that lasts, unless a step inside it is under way. It
// prints whole lines, so that a hook's own output is never overwritten, and
// only on a terminal, so that scripts see the same output at any speed.
func (c *Console) Progress(step string) (done func()) {
	if !isTerminal(c.process.Stderr) {
		return func() {}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.steps = append(c.steps, &step)
	start := time.Now()
	var timer *time.Timer
	timer = time.AfterFunc(progressDelay, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		i := slices.Index(c.steps, &step)
		if i < 0 {
			return
		}
		if i == len(c.steps)-1 {
			fmt.Fprintf(c.stderr, "... %s (%s)\n", step, time.Since(start).Round(time.Second))
		}
		timer.Reset(progressInterval)
	})
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		timer.Stop()
		c.steps = slices.DeleteFunc(c.steps, func(s *string) bool { return s == &step })
	}
}
