//go:build integration

// Package charm_test kills each hook of the subordinate charm, and spoils its disks.
package charm_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"portcullis/integration/lab"
	"portcullis/integration/lab/fault"
)

// A step is one hook in the charm's life.
type step struct {
	name, hook string
	// options are all that differ from the defaults, and model is the last that the leader's service has read.
	options string
	model   int
	// proved is set if the change stays only once it is confirmed.
	proved bool
}

// life ends with the host as it began.
func life() []step {
	const audit, enforce = "policy='trusted: [10.8.0.1]'", "mode=enforce policy='trusted: [10.8.0.1]'"
	const stricter = "mode=enforce trust=related policy='rules: [{action: deny, source: 10.9.0.1}]'"
	return []step{
		{name: "install", hook: "install"},
		{name: "the first model", hook: "model-read"},
		{name: "a policy in audit mode", hook: "config-changed", options: audit},
		{name: "enforce", hook: "config-changed", options: enforce, proved: true},
		{name: "another model", hook: "model-read", options: enforce, model: 1},
		{name: "policy and trust", hook: "config-changed", options: stricter, model: 1, proved: true},
		{name: "refresh", hook: "upgrade-charm", options: stricter, model: 1},
		{name: "back to audit mode", hook: "config-changed", options: audit, model: 1},
		{name: "off", hook: "config-changed", options: "mode=off", model: 1},
		{name: "enforce at once", hook: "model-read", options: enforce, proved: true},
		{name: "removal", hook: "stop", options: enforce},
	}
}

// An injection runs a script with a fault at one of the calls that it made before. It describes the fault.
type injection func(h charmHost, calls []lab.Call, round int, script string) (out lab.Output, story string)

func TestKills(t *testing.T) {
	t.Parallel()
	random := fault.Random(t, 0)
	live(t, "", func(h charmHost, calls []lab.Call, _ int, script string) (lab.Output, string) {
		out, at := fault.Kill(h.Machine, fault.Step(calls, random), 0, "bash", "-c", script)
		return out, fmt.Sprint("killed at ", at)
	})
}

func TestDisks(t *testing.T) {
	t.Parallel()
	for _, disk := range fault.Disks() {
		t.Run(disk.Name, func(t *testing.T) {
			t.Parallel()
			first := fault.Random(t, 0).IntN(1000)
			live(t, disk.Advice, func(h charmHost, calls []lab.Call, round int, script string) (lab.Output, string) {
				writes := disk.Writes(calls)
				write := writes[(first+round)%len(writes)]
				out, _ := disk.Spoil(h.Host, write, "bash", "-c", script)
				return out, fmt.Sprintf("on a disk that is %s from %s", disk.Name, write.Name)
			})
		})
	}
}

// live goes through the charm's life once with no fault, which shows what each
// step must come to, and then with a fault in every hook. One that has failed
// must say advice, in its error or in the unit's status.
func live(t *testing.T, advice string, inject injection) {
	h, steps := newCharmHost(t), life()
	shapes, calls := []shape{h.shape()}, make([][]lab.Call, len(steps))
	for i, s := range steps {
		h.prepare(s)
		h.Must(h.Intercept(func(call lab.Call) { calls[i] = append(calls[i], call) }, "hook", s.hook).Err())
		shapes = append(shapes, h.shape())
	}
	if diff := cmp.Diff(shapes[0].Machine, shapes[len(steps)].Machine); diff != "" {
		t.Fatalf("the charm left (-before +after):\n%s", diff)
	}

	outcomes := map[string]int{}
	for round := range max(1, *fault.Soak/20) {
		for i, s := range steps {
			before, after := shapes[i], shapes[i+1]
			h.prepare(s)
			// Juju may try the hook again before an unconfirmed change runs out of time, or after.
			retry := []string{"hook " + s.hook, "true"}[(round+i)%2]
			out, story := inject(h, calls[i], round, fmt.Sprintf("hook %s; code=$?; unit-status; %s; %s 2>/dev/null; %s; exit $code", s.hook, fault.RepairDisks, retry, fault.EndUndoTimer))
			story = s.name + ", " + story
			failed := out.Code != 0 || strings.HasPrefix(out.Stdout, "blocked")
			if failed && !strings.Contains(out.Stdout+out.Stderr, advice) {
				t.Errorf("%s: want the advice %q: %v", story, advice, out)
			}
			verdicts := map[string]lab.Result{related + " 70/tcp": lab.Open}
			if before.Status == "active enforce" && after.Status == before.Status {
				verdicts[stranger+" 70/tcp"] = lab.Drop
			}
			h.Expect(verdicts)

			h.Run("hook", s.hook)
			outcome := map[bool]string{true: "done by the next hook", false: "done all the same"}[failed]
			if s.proved && strings.Contains(h.Run("unit-status"), "went back to the last options") {
				outcome = "taken back"
				h.shows(shape{"blocked " + strings.Fields(before.Status)[1], before.Machine}, story+", then taken back")
				h.prepare(steps[i-1])
				h.Run("hook", "config-changed")
				h.shows(before, story+", then the last options")
				h.prepare(s)
				h.Run("hook", s.hook)
			}
			h.shows(after, story+", then the same hook")
			outcomes[outcome]++
		}
	}
	if t.Logf("hooks: %s", fault.Tally(outcomes)); outcomes["done by the next hook"] == 0 {
		t.Error("no fault reached a hook")
	}
}
