//go:build integration

package faults_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"portcullis/integration/lab"
)

// faultKills counts the kills that found their command alive and at work.
type faultKills struct {
	mu                    sync.Mutex
	total, missed, ofSync int
	jobs, places, phases  map[string]int
}

func TestFaultKills(t *testing.T) {
	t.Parallel()
	const shortRun = 40
	pairs := 2 + min(*faultSoak/250, 4) // They mostly wait for services.
	kills := &faultKills{jobs: map[string]int{}, places: map[string]int{}, phases: map[string]int{}}
	t.Cleanup(func() {
		t.Logf("%d kills landed inside a command; %d more came too late, and %d more landed in the sync that followed\nby command: %s\nby the step that it had reached: %s\nby what it had stored: %s",
			kills.total, kills.missed, kills.ofSync, faultTally(kills.jobs), faultTally(kills.places), faultTally(kills.phases))
		if !t.Failed() && len(kills.phases) < 4 {
			t.Errorf("the kills fell in too few phases of the work")
		}
	})
	for pair := range pairs {
		t.Run(fmt.Sprint(pair), func(t *testing.T) {
			t.Parallel()
			random, p := faultRandom(t, pair), newHostPair(t, "")
			var deck [][]faultJob
			for n, landed := 1, 0; landed*pairs < cmp.Or(*faultSoak, shortRun); n++ {
				if len(deck) == 0 {
					deck = faultJobs()
					random.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
				}
				for _, job := range deck[0] {
					if kills.round(p, p.runOnModel(job, n), random) {
						landed++
					}
				}
				deck = deck[1:]
			}
			p.victim.Serve("7/tcp", "8/tcp")
			p.victim.Sh(`portcullis run --unit shop/0 "open-port 7; open-port 8; close-port 8"; portcullis doctor`)
			p.victim.Expect(map[string]lab.Result{"10.1.0.1 7/tcp": lab.Open, "10.4.0.1 7/tcp": lab.Drop, "10.1.0.1 8/tcp": lab.Drop})
		})
	}
}

// round kills one job on the victim, and checks all that follows.
func (k *faultKills) round(p *hostPair, c modelRun, random *rand.Rand) (landed bool) {
	p.t.Helper()
	// Every draw is made every time, so that timing cannot change what a seed means.
	step, delay := faultStep(c.calls, random), time.Duration(random.IntN(3)/2*random.IntN(5000))*time.Microsecond
	again, againStep := random.IntN(3) == 0, random.IntN(40)

	out, at := faultKill(p.victim.Machine, step, delay, c.args...)
	fault := fmt.Sprintf("%q killed %v after step %d (%v)", c.args[2], delay, step, at)
	if landed = out.Code != 0; landed && !faultKilled(out) {
		p.t.Fatalf("%s failed by itself: %v", fault, out)
	}
	reached := p.whole(c, fault)
	if !landed && c.stages[reached].state != p.last.state {
		p.t.Fatalf("%s: it succeeded, but its change is not stored", fault)
	}
	phase := "part of its commits"
	switch {
	case reached == 0:
		phase = "nothing"
	case c.stages[reached].state != p.last.state:
	case fmt.Sprint(p.victim.machine()) == fmt.Sprint(p.last.machine):
		phase = "everything, and in force"
	default:
		phase = "everything, but not yet in force"
	}
	if again {
		out, at := faultKill(p.victim.Machine, againStep, 0, "portcullis", "sync")
		again, fault = faultKilled(out), fmt.Sprintf("%s, and sync at step %d (%v)", fault, againStep, at)
		p.whole(c, fault)
	}
	p.fix(c, reached, fault)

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
	k.jobs[c.job.name]++
	k.places[faultPlace(at)]++
	k.phases[phase]++
	return true
}

// faultStep picks a step: first a place and then a call there, so that a few
// calls to the kernel are not lost among the many that build a tree.
func faultStep(calls []lab.Call, random *rand.Rand) int {
	var places []string
	steps := map[string][]int{}
	for i, call := range calls {
		place := faultPlace(call)
		if !slices.Contains(places, place) {
			places = append(places, place)
		}
		steps[place] = append(steps[place], i)
	}
	there := steps[places[int(random.Float64()*float64(len(places)))]]
	return there[int(random.Float64()*float64(len(there)))]
}

// faultPlace names the part of the work that a call belongs to.
func faultPlace(call lab.Call) string {
	name, inStore := strings.CutPrefix(call.Path, faultStore)
	folder, _, _ := strings.Cut(strings.TrimPrefix(name, "/"), "/")
	switch {
	case call.Verb == "send":
		return "netlink or D-Bus"
	case call.Verb == "connect":
		return "a hook's tool or systemd"
	case strings.HasPrefix(name, "/etc/openstack-dashboard"):
		return "overrides"
	case strings.HasPrefix(name, "/etc/portcullis"), strings.HasPrefix(name, "/etc/systemd"), strings.Contains(name, "nftables.conf"):
		return "boot files"
	case strings.HasPrefix(name, "/etc/ufw"), strings.HasPrefix(name, "/etc/firewalld"), strings.Contains(name, "portcullis-firewalld"):
		return "a front end's files"
	case !inStore:
		return "rendered files"
	case folder == "" || strings.Contains(folder, "state.json"):
		return "state"
	}
	return folder
}

// faultKill kills a command just before one of its calls or, given a delay, that long after.
func faultKill(h *lab.Machine, step int, delay time.Duration, args ...string) (out lab.Output, at lab.Call) {
	out = h.Intercept(func(call lab.Call) {
		if step--; step != -1 {
			return
		}
		at = call
		kill := func() { _ = call.Command.Kill() } // It may have ended.
		if delay == 0 {
			kill()
		} else {
			time.AfterFunc(delay, kill)
		}
	}, args...)
	return out, at
}

func faultKilled(out lab.Output) bool { return out.Code == -1 || out.Code == 128+9 }
