package fault

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"portcullis/integration/lab"
)

// A Pair is two like hosts that are given the same commands. Nothing goes
// wrong on the model, so it shows what the victim may look like after a fault,
// and what it must look like after a sync.
type Pair struct {
	T             *testing.T
	model, Victim *Host
	// Last is how the last job left both.
	Last Stage
}

// A Run is how one job went on the model.
type Run struct {
	Job   Job
	Args  []string
	Calls []lab.Call
	// Stages begins with the one before the job, and has one for each commit.
	Stages []Stage
}

// NewPair returns two hosts as NewHost makes them.
func NewPair(t *testing.T, setUp string) *Pair {
	t.Helper()
	p := &Pair{T: t, model: NewHost(t, setUp), Victim: NewHost(t, setUp)}
	p.Last = p.model.Stage()
	for _, key := range []string{"kernel", "/run/shop/shopd", "/run/shop/shop-load", "/etc/portcullis/firewall.nft", "/etc/openstack-dashboard/policy.d/nova_policy.d/rules-0.yaml"} {
		if len(p.Last.Shape[key]) < 10 {
			t.Fatalf("the model shows no %s", key)
		}
	}
	return p
}

// RunOnModel runs a job on the model, and readies the victim for it.
func (p *Pair) RunOnModel(job Job, n int) Run {
	p.T.Helper()
	if job.Prepare != nil {
		job.Prepare(p.model, n)
		job.Prepare(p.Victim, n)
	}
	c, commits := Run{Job: job, Args: job.Args(n), Stages: []Stage{p.Last}}, 0
	out := p.model.Intercept(func(call lab.Call) {
		c.Calls = append(c.Calls, call)
		if call.Verb == "rename" && call.Path == StateFile {
			if commits++; commits > 1 {
				c.Stages = append(c.Stages, p.model.Stage())
			}
		}
	}, c.Args...)
	p.model.Must(out.Err())
	p.Last = p.model.Stage()
	c.Stages = append(c.Stages, p.Last)
	return c
}

// Whole checks the victim just after a fault, and returns the stage that it has
// reached. The state is one that the job commits, so no hook is half in it and
// no earlier change is lost; the kernel's table and each file are whole.
func (p *Pair) Whole(c Run, story string) int {
	p.T.Helper()
	now := p.Victim.Stage()
	reached := slices.IndexFunc(c.Stages, func(s Stage) bool { return s.State == now.State })
	if reached < 0 {
		p.T.Fatalf("%s: the state is none that the command commits; beside its last:\n%s", story, cmp.Diff(p.Last.State, now.State))
	}
	for key := range p.Last.Shape {
		now.Shape[key] += ""
	}
	for key, have := range now.Shape {
		if key != staged && !strings.Contains(key, "/.") && !slices.ContainsFunc(c.Stages, func(s Stage) bool { return s.Shape[key] == have }) {
			p.T.Fatalf("%s: %s is neither old nor new; beside the new:\n%s", story, key, cmp.Diff(p.Last.Shape[key], have))
		}
	}
	return reached
}

// Fix checks that one sync brings the victim into line with the stage that it
// reached, and then takes it to the end of the job.
func (p *Pair) Fix(c Run, reached int, story string) {
	p.T.Helper()
	p.Converge("portcullis", "sync")(c.Stages[reached], story+", then sync")
	if left := p.Victim.Leftovers(); len(left) > 0 {
		p.T.Fatalf("%s, then sync: left over: %q", story, left)
	}
	switch {
	case c.Stages[reached].State == p.Last.State:
	case reached > 0 && c.Job.Finish != "":
		p.Converge("sh", "-c", c.Job.Finish)(p.Last, story+", then "+c.Job.Finish)
	default:
		p.Converge(c.Args...)(p.Last, story+", then the same again")
	}
}

// Converge runs a command on the victim, and returns a check that it gave a stage.
func (p *Pair) Converge(args ...string) func(want Stage, story string) {
	out := p.Victim.Try(args...)
	return func(want Stage, story string) {
		p.T.Helper()
		if out.Code != 0 {
			p.T.Fatalf("%s: %v", story, out)
		}
		p.Victim.Shows(want, story)
	}
}
