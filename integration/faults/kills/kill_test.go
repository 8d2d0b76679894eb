//go:build integration

package kills_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"portcullis/integration/lab"
	"portcullis/integration/lab/fault"
)

// tally counts the kills that found their command alive and at work.
type tally struct {
	mu                    sync.Mutex
	total, missed, ofSync int
	jobs, places, phases  map[string]int
}

func TestKills(t *testing.T) {
	t.Parallel()
	const shortRun = 40
	pairs := 2 + min(*fault.Soak/250, 4) // They mostly wait for services.
	kills := &tally{jobs: map[string]int{}, places: map[string]int{}, phases: map[string]int{}}
	t.Cleanup(func() {
		t.Logf("%d kills landed inside a command; %d more came too late, and %d more landed in the sync that followed\nby command: %s\nby the step that it had reached: %s\nby what it had stored: %s",
			kills.total, kills.missed, kills.ofSync, fault.Tally(kills.jobs), fault.Tally(kills.places), fault.Tally(kills.phases))
		if !t.Failed() && len(kills.phases) < 4 {
			t.Errorf("the kills fell in too few phases of the work")
		}
	})
	for pair := range pairs {
		t.Run(fmt.Sprint(pair), func(t *testing.T) {
			t.Parallel()
			random, p := fault.Random(t, pair), fault.NewPair(t, "")
			var deck [][]fault.Job
			for n, landed := 1, 0; landed*pairs < cmp.Or(*fault.Soak, shortRun); n++ {
				if len(deck) == 0 {
					deck = fault.Jobs()
					random.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
				}
				for _, job := range deck[0] {
					if kills.round(p, p.RunOnModel(job, n), random) {
						landed++
					}
				}
				deck = deck[1:]
			}
			p.Victim.Serve("7/tcp", "8/tcp")
			p.Victim.Sh(`portcullis run --unit shop/0 "open-port 7; open-port 8; close-port 8"; portcullis doctor`)
			p.Victim.Expect(map[string]lab.Result{"10.1.0.1 7/tcp": lab.Open, "10.4.0.1 7/tcp": lab.Drop, "10.1.0.1 8/tcp": lab.Drop})
		})
	}
}

// round kills one job on the victim, and checks all that follows.
func (k *tally) round(p *fault.Pair, c fault.Run, random *rand.Rand) (landed bool) {
	p.T.Helper()
	// Every draw is made every time, so that timing cannot change what a seed means.
	step, delay := fault.Step(c.Calls, random), time.Duration(random.IntN(3)/2*random.IntN(5000))*time.Microsecond
	again, againStep := random.IntN(3) == 0, random.IntN(40)

	out, at := fault.Kill(p.Victim.Machine, step, delay, c.Args...)
	story := fmt.Sprintf("%q killed %v after step %d (%v)", c.Args[2], delay, step, at)
	if landed = out.Code != 0; landed && !fault.Killed(out) {
		p.T.Fatalf("%s failed by itself: %v", story, out)
	}
	reached := p.Whole(c, story)
	if !landed && c.Stages[reached].State != p.Last.State {
		p.T.Fatalf("%s: it succeeded, but its change is not stored", story)
	}
	phase := "part of its commits"
	switch {
	case reached == 0:
		phase = "nothing"
	case c.Stages[reached].State != p.Last.State:
	case fmt.Sprint(p.Victim.Shape()) == fmt.Sprint(p.Last.Shape):
		phase = "everything, and in force"
	default:
		phase = "everything, but not yet in force"
	}
	if again {
		out, at := fault.Kill(p.Victim.Machine, againStep, 0, "portcullis", "sync")
		again, story = fault.Killed(out), fmt.Sprintf("%s, and sync at step %d (%v)", story, againStep, at)
		p.Whole(c, story)
	}
	p.Fix(c, reached, story)

	k.mu.Lock()
	defer k.mu.Unlock()
	if again {
		k.ofSync++
	}
	if !landed {
		k.missed++
		return false
	}
	k.total++
	k.jobs[c.Job.Name]++
	k.places[fault.Place(at)]++
	k.phases[phase]++
	return true
}
