//go:build integration

package bench_test

import (
	"fmt"
	"math"
	"os"
	"runtime"
	"strings"
	"testing"
	"time"
)

// A report prints figures as they come. Until it has begun, it ignores them.
type report struct {
	started      time.Time
	held, missed int
}

func (r *report) begin(t *testing.T) {
	r.started = time.Now()
	_, model, _ := strings.Cut(procFile(t, "cpuinfo"), "model name\t: ")
	model, _, _ = strings.Cut(model, "\n")
	fmt.Printf("%d cores of %s, Linux %s, %s, load %s\n",
		runtime.NumCPU(), model, procFile(t, "sys/kernel/osrelease"), runtime.Version(), load(t))
	fmt.Println("Each time is a median, with the quartiles after it.")
}

func (r *report) end(t *testing.T) {
	fmt.Printf("\n%d targets held and %d missed, in %v; load %s\n", r.held, r.missed, time.Since(r.started).Round(time.Second), load(t))
}

func load(t *testing.T) string { return strings.Fields(procFile(t, "loadavg"))[0] }

func procFile(t *testing.T, name string) string {
	text, err := os.ReadFile("/proc/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return strings.TrimSpace(string(text))
}

// A target compares a side with its peer, and says whether that is good enough.
// One that is made with a limit of 0 only gives the figure.
type target func(ours, peer *side) (figure, bound string, held bool)

func atMost(limit float64) target {
	return func(ours, peer *side) (string, string, bool) {
		return fmt.Sprintf("%.2fx the time", ours.over(peer)), bound("at most %.3gx", limit), ours.over(peer) <= limit
	}
}

func faster(factor float64) target {
	return func(ours, peer *side) (string, string, bool) {
		return fmt.Sprintf("%.1fx faster", peer.over(ours)), bound("%gx faster", factor), peer.over(ours) >= factor
	}
}

func rate(least float64) target {
	return func(ours, peer *side) (string, string, bool) {
		return fmt.Sprintf("%.3fx the rate", peer.over(ours)), bound("at least %gx", least), peer.over(ours) >= least
	}
}

func within(mebibytes float64) target {
	return func(ours, _ *side) (string, string, bool) {
		return memory(ours), bound("at most %g MiB", mebibytes), float64(ours.peakKiB) <= mebibytes*1024
	}
}

// tenfold allows the growth of n log n, in time and in memory, from a peer of size n.
func tenfold(n int) []target {
	limit := 10 * math.Log(float64(10*n)) / math.Log(float64(n))
	return []target{atMost(limit), func(ours, peer *side) (string, string, bool) {
		growth := float64(ours.peakKiB) / float64(peer.peakKiB)
		return fmt.Sprintf("%.2fx the memory", growth), bound("at most %.3gx", limit), growth <= limit
	}}
}

func bound(format string, value float64) string {
	if value == 0 {
		return ""
	}
	return fmt.Sprintf(format, value)
}

func memory(s *side) string {
	if s.peakKiB == 0 {
		return ""
	}
	return fmt.Sprintf("%.1f MiB", float64(s.peakKiB)/1024)
}

// compare prints two sides, and how the first meets each target.
func (r *report) compare(ours, peer *side, targets ...target) {
	if r.started.IsZero() {
		return
	}
	fmt.Println()
	ms := func(s *side, q float64) float64 { return s.quantile(q).Seconds() * 1000 }
	for _, s := range []*side{ours, peer} {
		quartiles := fmt.Sprintf("(%.2f-%.2f)", ms(s, 0.25), ms(s, 0.75))
		fmt.Printf("%-56s %9.2f ms %-20s %10s\n", s.name, ms(s, 0.5), quartiles, memory(s))
	}
	for _, target := range targets {
		switch figure, bound, held := target(ours, peer); {
		case bound == "":
			fmt.Printf("  %-6s  %s\n", "", figure)
		case held:
			r.held++
			fmt.Printf("  %-6s  %s; target %s\n", "ok", figure, bound)
		default:
			r.missed++
			fmt.Printf("  %-6s  %s; target %s\n", "MISSED", figure, bound)
		}
	}
}
