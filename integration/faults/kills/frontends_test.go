//go:build integration

package kills_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"portcullis/integration/lab"
	"portcullis/integration/lab/backend"
	"portcullis/integration/lab/fault"
)

// frontEndShape is what a host's firewalls hold, in no order, and less the backups that firewalld makes.
func frontEndShape(h backend.Host) []string {
	h.T.Helper()
	text := backend.Footprint(h) + h.Sh(`JUJU_UNIT_NAME=u/0 portcullis opened-ports; find /run -maxdepth 1 -name '*portcullis-*'; nft list tables`)
	lines := slices.DeleteFunc(strings.Split(text, "\n"), func(line string) bool {
		return strings.HasPrefix(line, "/etc/firewalld/") && strings.Contains(line, ".old ")
	})
	slices.Sort(lines)
	return lines
}

// This is TestKills again, on hosts whose firewall keeps a state of its own.
func TestKillsOnFrontEnds(t *testing.T) {
	t.Parallel()
	const direct = "env JUJU_UNIT_NAME=u/0 portcullis "
	jobs := []string{
		"portcullis firewall enable", direct + "open-port 8N", "portcullis firewall load policy.yaml", direct + "close-port 8N", "portcullis firewall disable",
	}
	for stream, kind := range []lab.Firewall{lab.UFW, lab.Firewalld} {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			random := fault.Random(t, stream)
			model, victim := backend.NewHost(t, lab.Options{Firewall: kind}), backend.NewHost(t, lab.Options{Firewall: kind})
			for _, h := range []backend.Host{model, victim} {
				h.AddOthersRules()
				h.WriteFile("/root/friends", backend.List(40), 0o644)
				h.Run("portcullis", "expose", "u")
			}
			after, places := frontEndShape(model), map[string]int{}
			for n := range max(len(jobs), *fault.Soak/20) {
				round := n / len(jobs)
				args := fault.Job{Script: jobs[n%len(jobs)]}.Args(round)
				for _, h := range []backend.Host{model, victim} {
					h.WriteFile("/root/policy.yaml", fmt.Sprintf("rules: [{action: allow, source-file: friends, port: %d}]", 7000+round), 0o644)
				}
				var calls []lab.Call
				if out := model.Intercept(func(call lab.Call) { calls = append(calls, call) }, args...); out.Code != 0 {
					t.Fatal(out)
				}
				before := after
				after = frontEndShape(model)

				step, delay := fault.Step(calls, random), time.Duration(random.IntN(2)*random.IntN(5000))*time.Microsecond
				out, at := fault.Kill(victim.Machine, step, delay, args...)
				story := fmt.Sprintf("%q killed %v after step %d (%v)", args[2], delay, step, at)
				if out.Code != 0 && !fault.Killed(out) {
					t.Fatalf("%s failed by itself: %v", story, out)
				}
				places[fault.Place(at)]++

				victim.Run("portcullis", "sync")
				got := frontEndShape(victim)
				if out.Code != 0 && slices.Equal(got, before) {
					victim.Run(args...)
					got = frontEndShape(victim)
				}
				if diff := cmp.Diff(after, got); diff != "" {
					t.Fatalf("%s, then sync (-want +got):\n%s", story, diff)
				}
			}
			t.Logf("by the step that it had reached: %s", fault.Tally(places))
		})
	}
}

func TestKillInFirewalldReload(t *testing.T) {
	t.Parallel()
	h := backend.NewHost(t, lab.Options{Firewall: lab.Firewalld})
	h.AddOthersRules()
	h.Serve("93/tcp")
	before := backend.Footprint(h)
	killAfterReload := func(args ...string) {
		t.Helper()
		reloaded := false
		out := h.Intercept(func(call lab.Call) {
			if reloaded {
				_ = call.Command.Kill() // It may have ended.
			}
			reloaded = reloaded || strings.Contains(call.Data, "\x00reload\x00")
		}, args...)
		if !fault.Killed(out) {
			t.Fatalf("want it killed: %v", out)
		}
		h.Expect(map[string]lab.Result{"10.1.1.1 90/tcp": lab.Reject})
	}

	// A kill just before the reload loses nothing, so a port that is then shut stays shut.
	h.Sh("firewall-cmd --add-port=93/tcp")
	h.Intercept(func(call lab.Call) {
		if call.Verb == "sync" && call.Path == "/run" {
			_ = call.Command.Kill() // It may have ended.
		}
	}, "portcullis", "firewall", "enable")
	h.Sh("test -e /run/portcullis-firewalld.json; firewall-cmd --remove-port=93/tcp")

	killAfterReload("portcullis", "sync")
	if h.Sh("grep -c '\"93\"' /run/portcullis-firewalld.json || true") != "0\n" {
		t.Error("a port that was shut after the kill came back")
	}
	h.Sh("firewall-cmd --add-port=93/tcp")
	if drift := fmt.Sprint(h.Status().Drift); !strings.Contains(drift, "put back the runtime settings") {
		t.Errorf("drift: %s", drift)
	}
	h.Run("portcullis", "sync")
	h.Expect(map[string]lab.Result{"10.1.1.1 90/tcp": lab.Open, "10.1.1.1 93/tcp": lab.Open})
	h.ExpectInSync()
	h.Sh("firewall-cmd --remove-port=93/tcp")

	killAfterReload("portcullis", "firewall", "disable")
	h.Sh("portcullis sync; test ! -e /run/portcullis-firewalld.json")
	if diff := cmp.Diff(before, backend.Footprint(h)); diff != "" {
		t.Errorf("after disable (-before +after):\n%s", diff)
	}
}
