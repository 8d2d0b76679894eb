package cmdline

import (
	"fmt"
	"io"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/term"

	"portcullis/hooks"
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
func paint(w io.Writer, env hooks.Environ, colour Colour, text string) string {
	if colour == Plain || env.Get("NO_COLOR") != "" || env.Get("TERM") == "dumb" || !isTerminal(w) {
		return text
	}
	return "\x1b[" + string(colour) + "m" + text + "\x1b[0m"
}

// Console writes errors, warnings, notes and progress. It is a hooks.Console.
type Console struct {
	w   io.Writer
	env hooks.Environ

	mu    sync.Mutex
	steps []*string // those under way, innermost last
}

// NewConsole returns a console on w, which is standard error.
func NewConsole(w io.Writer, env hooks.Environ) *Console { return &Console{w: w, env: env} }

func (c *Console) line(prefix, text string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	fmt.Fprintln(c.w, prefix+text)
}

// Error writes "ERROR message".
func (c *Console) Error(err error) { c.line(paint(c.w, c.env, Red, "ERROR")+" ", err.Error()) }

// Warn writes "WARNING message".
func (c *Console) Warn(format string, args ...any) {
	c.line(paint(c.w, c.env, Yellow, "WARNING")+" ", fmt.Sprintf(format, args...))
}

// Note writes a plain line.
func (c *Console) Note(format string, args ...any) { c.line("", fmt.Sprintf(format, args...)) }

// Progress shows a step that lasts, unless a step inside it is under way. It
// prints whole lines, so that a hook's own output is never overwritten, and
// only on a terminal, so that scripts see the same output at any speed.
func (c *Console) Progress(step string) (done func()) {
	if !isTerminal(c.w) {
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
			fmt.Fprintf(c.w, "... %s (%s)\n", step, time.Since(start).Round(time.Second))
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
