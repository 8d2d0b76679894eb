//go:build integration

package faults_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"portcullis/integration/lab"
	"portcullis/unitstate"
	"portcullis/unitstate/disk"
	"portcullis/unitstate/store"
)

// A hostPair is two like hosts that are given the same commands. Nothing goes
// wrong on the model, so it shows what the victim may look like after a fault,
// and what it must look like after a sync.
type hostPair struct {
	t             *testing.T
	model, victim *faultHost
	// last is how the last job left both.
	last faultStage
}

// A faultStage is a committed state, and the machine once it has converged on it.
type faultStage struct {
	state   string
	machine map[string]string
}

// A modelRun is how one job went on the model.
type modelRun struct {
	job    faultJob
	args   []string
	calls  []lab.Call
	stages []faultStage
}

func newHostPair(t *testing.T, setUp string) *hostPair {
	t.Helper()
	p := &hostPair{t: t, model: newFaultHost(t, setUp), victim: newFaultHost(t, setUp)}
	p.last = p.model.stage()
	for _, key := range []string{"kernel", "/run/shop/shopd", "/run/shop/shop-load", "/etc/portcullis/firewall.nft", "/etc/openstack-dashboard/policy.d/nova_policy.d/rules-0.yaml"} {
		if len(p.last.machine[key]) < 10 {
			t.Fatalf("the model shows no %s", key)
		}
	}
	return p
}

// runOnModel runs a job on the model, and readies the victim for it.
func (p *hostPair) runOnModel(job faultJob, n int) modelRun {
	p.t.Helper()
	if job.prepare != nil {
		job.prepare(p.model, n)
		job.prepare(p.victim, n)
	}
	c, commits := modelRun{job: job, args: job.args(n), stages: []faultStage{p.last}}, 0
	out := p.model.Intercept(func(call lab.Call) {
		c.calls = append(c.calls, call)
		if call.Verb == "rename" && call.Path == faultState {
			if commits++; commits > 1 {
				c.stages = append(c.stages, p.model.stage())
			}
		}
	}, c.args...)
	p.model.must(out.Err())
	p.last = p.model.stage()
	c.stages = append(c.stages, p.last)
	return c
}

// whole checks the victim just after a fault, and returns the stage that it has
// reached. The state is one that the job commits, so no hook is half in it and
// no earlier change is lost; the kernel's table and each file are whole.
func (p *hostPair) whole(c modelRun, fault string) int {
	p.t.Helper()
	now := p.victim.stage()
	reached := slices.IndexFunc(c.stages, func(s faultStage) bool { return s.state == now.state })
	if reached < 0 {
		p.t.Fatalf("%s: the state is none that the command commits; beside its last:\n%s", fault, cmp.Diff(p.last.state, now.state))
	}
	for key := range p.last.machine {
		now.machine[key] += ""
	}
	for key, have := range now.machine {
		if key != faultStaged && !strings.Contains(key, "/.") && !slices.ContainsFunc(c.stages, func(s faultStage) bool { return s.machine[key] == have }) {
			p.t.Fatalf("%s: %s is neither old nor new; beside the new:\n%s", fault, key, cmp.Diff(p.last.machine[key], have))
		}
	}
	return reached
}

// fix checks that one sync brings the victim into line with the stage that it
// reached, and then takes it to the end of the job.
func (p *hostPair) fix(c modelRun, reached int, fault string) {
	p.t.Helper()
	p.converge("portcullis", "sync")(c.stages[reached], fault+", then sync")
	if left := p.victim.leftovers(); len(left) > 0 {
		p.t.Fatalf("%s, then sync: left over: %q", fault, left)
	}
	switch {
	case c.stages[reached].state == p.last.state:
	case reached > 0 && c.job.finish != "":
		p.converge(strings.Fields(c.job.finish)...)(p.last, fault+", then "+c.job.finish)
	default:
		p.converge(c.args...)(p.last, fault+", then the same again")
	}
}

// converge runs a command on the victim, and returns a check that it gave a stage.
func (p *hostPair) converge(args ...string) func(want faultStage, story string) {
	out := p.victim.Try(args...)
	return func(want faultStage, story string) {
		p.t.Helper()
		if out.Code != 0 {
			p.t.Fatalf("%s: %v", story, out)
		}
		p.victim.shows(want, story)
	}
}

func (h *faultHost) shows(want faultStage, story string) {
	h.t.Helper()
	got := h.stage()
	if diff := cmp.Diff(want.state, got.state) + cmp.Diff(want.machine, got.machine); diff != "" {
		h.t.Fatalf("%s (-want +got):\n%s", story, diff)
	}
}

func (h *faultHost) stage() faultStage {
	h.t.Helper()
	state := h.state()
	state.Commit, state.ModelUUID = unitstate.Commit{}, ""
	for _, unit := range state.Units {
		unit.Failure = nil // A hook that met the fault is noted as failed, if there is room.
	}
	// A secret's ID and times differ between the hosts, so it is given by its label and values.
	secrets, err := state.Secrets.Load()
	h.must(err)
	var values []string
	for id, secret := range secrets {
		for _, revision := range secret.Revisions {
			content, err := state.SecretValues.Load(id, revision.Number)
			h.must(err)
			values = append(values, fmt.Sprintf("\n%s %d %s", secret.Label, revision.Number, content))
		}
	}
	slices.Sort(values)
	state.Secrets = unitstate.Lazy[unitstate.Secrets]{}
	text, err := json.MarshalIndent(state, "", " ")
	h.must(err)
	return faultStage{state: string(text) + strings.Join(values, ""), machine: h.machine()}
}

// machine describes the kernel's ruleset, what the services have loaded, and
// every file that is not as it was before Portcullis came.
func (h *faultHost) machine() map[string]string {
	h.t.Helper()
	found, now := h.kernel(), h.scan()
	for path, entry := range now {
		if entry.text != h.pristine[path].text {
			found[path] = entry.text
		}
	}
	for path := range h.pristine {
		if _, stays := now[path]; !stays {
			found[path] = "removed"
		}
	}
	return found
}

// faultStaged is the part of a machine that is the sets which no rule uses.
// They are filled ahead of the one transaction that puts them in force.
const faultStaged = "kernel, staged"

// kernel describes the ruleset, in an order that does not depend on how it came about.
func (h *faultHost) kernel() map[string]string {
	h.t.Helper()
	ruleset := h.Run("nft", "--stateless", "list", "ruleset")
	parts := regexp.MustCompile(`(?ms)^\t(set|chain) (\S+) \{.*?^\t\}\n`).FindAllStringSubmatch(ruleset, -1)
	slices.SortFunc(parts, slices.Compare)
	found := map[string]string{}
	for _, part := range parts {
		key := "kernel"
		if part[1] == "set" && !strings.Contains(ruleset, "@"+part[2]) || part[2] == "owner_id" {
			key = faultStaged
		}
		if strings.Contains(part[0], "gc-interval") { // Its elements expire, on each host in its own time.
			part[0], _, _ = strings.Cut(strings.TrimSuffix(part[0], "\t}\n"), "\t\telements = ")
		}
		found[key] += part[0]
	}
	return found
}

type faultEntry struct {
	changed time.Time
	text    string
}

// scan reads every place where Portcullis might leave a file, but for its own folder.
func (h *faultHost) scan() map[string]faultEntry {
	h.t.Helper()
	entries := map[string]faultEntry{}
	for _, top := range []string{"/etc", "/tmp", "/var/tmp", "/run/shop", "/run/portcullis"} {
		h.walk(top, func(path string, info fs.FileInfo) {
			entry := faultEntry{changed: info.ModTime(), text: fmt.Sprintln(info.Mode(), *disk.AttrsOf(info).Owner)}
			if old := h.pristine[path]; old.changed.Equal(entry.changed) && strings.HasPrefix(old.text, entry.text) {
				entry = old
			} else if target, err := os.Readlink(h.real(path)); err == nil {
				entry.text += target
			} else if content, err := os.ReadFile(h.real(path)); err == nil {
				entry.text += string(content)
			}
			entries[path] = entry
		})
	}
	return entries
}

func (h *faultHost) walk(top string, visit func(path string, info fs.FileInfo)) {
	h.t.Helper()
	root := h.real("")
	h.must(filepath.Walk(root+top, func(path string, info fs.FileInfo, err error) error {
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		} else if err == nil && info.Name() != faultFiller {
			visit(strings.TrimPrefix(path, root), info)
		}
		return err
	}))
}

// leftovers lists what has no business in the state folder.
func (h *faultHost) leftovers() (found []string) {
	h.t.Helper()
	s, err := store.Open(h.real(faultStore), store.Options{})
	h.must(err)
	state := h.state()
	mentions, err := json.Marshal(append(s.History(), state))
	h.must(err)
	h.walk(faultStore+"/records", func(path string, _ fs.FileInfo) {
		record, _ := os.ReadFile(h.real(path)) // The folder itself holds no text.
		mentions = append(mentions, record...)
	})
	known := regexp.MustCompile(`^(state\.json|listeners|(locks|records|history|log|tools|damaged|units|blobs|charms|secrets)(/.*)?)$`)
	h.walk(faultStore, func(path string, info fs.FileInfo) {
		name := strings.TrimPrefix(path, faultStore+"/")
		wanted := known.MatchString(name) && !strings.HasPrefix(info.Name(), ".") || path == faultStore
		switch filepath.Dir(name) {
		case "blobs", "charms":
			wanted = wanted && bytes.Contains(mentions, []byte(info.Name()))
		case "secrets":
			secrets, err := state.Secrets.Load()
			h.must(err)
			wanted = slices.Contains(secrets.Files(), info.Name())
		case "units":
			wanted = state.Units[strings.Replace(strings.TrimPrefix(info.Name(), "unit-"), "-", "/", 1)] != nil
		}
		if !wanted {
			found = append(found, name)
		}
	})
	return found
}
