package render

import (
	"bufio"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"
)

const victimRoot = "RENDER_TEST_VICTIM_ROOT"

// crashSets are a cycle of changes: files and trees come, change, are rejected and go.
func crashSets() []FileSet {
	return []FileSet{
		set(plain("/etc/a/b/c", "1"), tree("x=1", "live/a=1"), conf("web", "1")),
		set(plain("/etc/a/d", "2"), tree("x=2", "live/b=2"), conf("web", "2")),
		set(plain("/etc/e/f", "3"), tree("x=3"), conf("web", "fatal")),
		set(),
	}
}

// TestAKillAtAnyMomentLosesNothing kills a process that converges without end.
// One more converge must then give exactly what an undisturbed machine has.
func TestAKillAtAnyMomentLosesNothing(t *testing.T) {
	sets := crashSets()
	if dir := os.Getenv(victimRoot); dir != "" {
		victim := &machine{t: t, dir: dir, retry: RetryAll}
		for i := range 10_000 {
			fmt.Println(i % len(sets))
			_, _ = victim.converge(sets[i%len(sets)]) // One of them is meant to fail.
		}
		return
	}
	var want []string
	var cycle time.Duration
	for _, f := range sets {
		calm, began := newMachine(t), time.Now()
		_, _ = calm.converge(f)
		want, cycle = append(want, calm.listing("/etc", false)), cycle+time.Since(began)
	}
	m, random := newMachine(t), rand.New(rand.NewPCG(1, 2))
	for range 30 {
		victim := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		victim.Env = append(os.Environ(), victimRoot+"="+m.dir)
		out, err := victim.StdoutPipe()
		m.must(err)
		m.must(victim.Start())
		lines := bufio.NewScanner(out)
		for range 1 + random.IntN(len(sets)) {
			lines.Scan()
		}
		time.Sleep(time.Duration(random.Float64() * float64(cycle) / 3)) // The moment of the kill, not a wait.
		m.must(victim.Process.Kill())
		_ = victim.Wait()

		// The state may have moved on to any file set meanwhile.
		next := random.IntN(len(sets))
		if _, err := m.converge(sets[next]); next == 2 {
			if err == nil || !strings.Contains(err.Error(), "address in use") {
				t.Fatalf("got %v, want the service's error", err)
			}
			// It has whichever good file set came before.
			next = map[string]int{"1": 0, "2": 1, "packaged": 3}[m.get("/etc/web/conf")]
		} else {
			m.must(err)
		}
		m.same("/etc", m.listing("/etc", false), want[next])
		m.same("what the service runs on", m.get("/run/web"), m.get("/etc/web/conf"))
		m.same("pending reloads", fmt.Sprint(m.open(false).PendingReloads()), "[]")
	}
}
