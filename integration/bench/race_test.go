//go:build integration

package bench_test

import (
	"bufio"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"portcullis/integration/lab"
)

// A stopwatch is the program of that name, running on a machine.
type stopwatch struct {
	b       *bench
	machine *lab.Machine
	in      io.Writer
	out     *bufio.Reader
	// stop ends it, and fails the test if a command did.
	stop func()
}

// start runs a command whose input and output are a stopwatch's.
func (b *bench) start(m *lab.Machine, args ...string) *stopwatch {
	b.Helper()
	var stderr strings.Builder
	cmd := m.Command(b.Context(), args...)
	cmd.Stderr, cmd.Cancel = &stderr, nil
	in, err := cmd.StdinPipe()
	b.must(err)
	out, err := cmd.StdoutPipe()
	b.must(err)
	b.must(cmd.Start())
	stop := sync.OnceFunc(func() {
		_ = in.Close() // Wait tells how it went.
		if err := cmd.Wait(); err != nil {
			b.Errorf("%v: %s", err, &stderr)
		}
	})
	b.Cleanup(stop)
	return &stopwatch{b: b, machine: m, in: in, out: bufio.NewReader(out), stop: stop}
}

// startInHook returns a stopwatch that is a hook of app/0, and so starts programs as a hook does.
func (b *bench) startInHook(h host) *stopwatch {
	b.Helper()
	// A hook's own input is empty, so it takes that of the command which runs it.
	return b.start(h.Machine, "portcullis", "run", "--unit", "app/0", "stopwatch </proc/$PPID/fd/0")
}

// run returns how long a command took. Spaces part its words.
func (s *stopwatch) run(command string) time.Duration {
	s.b.Helper()
	var took time.Duration
	_, err := fmt.Fprintln(s.in, strings.Join(strings.Fields(command), "\t"))
	if err == nil {
		_, err = fmt.Fscanln(s.out, &took)
	}
	if err != nil {
		s.stop()
		s.b.Fatalf("cannot time %q: %v", command, err)
	}
	return took
}

// weigh returns a command's peak resident memory in KiB. A child starts with its
// parent's peak, so the parent here is GNU time, which is tiny.
func (s *stopwatch) weigh(command string) int {
	s.b.Helper()
	s.run("/usr/bin/time -f %M -o /run/peak " + command)
	peak, err := strconv.Atoi(strings.TrimSpace(s.machine.ReadFile("/run/peak")))
	s.b.must(err)
	return peak
}

// A side is one piece of work in a race, and what it has cost.
type side struct {
	name string
	// round does the work once, having timed count what is to be measured, and
	// checks that it was done. Rounds are numbered from 0.
	round func(n int, timed timer)

	times   []time.Duration
	peakKiB int
}

// A timer runs commands, and adds them to the cost of a round.
type timer func(on *stopwatch, commands ...string)

// race gives the sides their turns in rotation, so that all meet the same noise.
// Round 0 warms the caches and measures memory; the others measure time.
func race(rounds int, sides ...*side) {
	for n := range rounds + 1 {
		for _, s := range sides {
			var took time.Duration
			s.round(n, func(on *stopwatch, commands ...string) {
				for _, command := range commands {
					if n == 0 {
						s.peakKiB = max(s.peakKiB, on.weigh(command))
					} else {
						took += on.run(command)
					}
				}
			})
			if n > 0 {
				s.times = append(s.times, took)
			}
		}
	}
}

// quantile returns the time that a share q of the rounds did not exceed.
func (s *side) quantile(q float64) time.Duration {
	return slices.Sorted(slices.Values(s.times))[int(math.RoundToEven(q*float64(len(s.times)-1)))]
}

// over returns s's median as a multiple of other's.
func (s *side) over(other *side) float64 {
	return float64(s.quantile(0.5)) / float64(other.quantile(0.5))
}

// emptyProgram is the peer of whatever should cost little more than starting.
func emptyProgram(on *stopwatch) *side {
	return &side{name: "an empty static Go program", round: func(_ int, timed timer) { timed(on, "empty") }}
}
