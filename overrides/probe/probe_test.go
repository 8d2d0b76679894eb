package probe_test

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"portcullis/overrides/probe"
	"portcullis/unitstate/disk"
)

func newRoot(t *testing.T) disk.Root {
	t.Helper()
	root, err := disk.NewRoot(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	return root
}

func write(t *testing.T, root disk.Root, name, text string) {
	t.Helper()
	if _, err := disk.EnsureFile(filepath.Join(root.Dir(), name), []byte(text), disk.Attrs{Mode: 0o644}); err != nil {
		t.Fatal(err)
	}
}

func TestTheStampChangesWithWhatWasReadAndNothingElse(t *testing.T) {
	root := newRoot(t)
	write(t, root, "/d/a", "1")
	for _, step := range []struct {
		file    string
		changes bool
	}{{"/d/a", true}, {"/d/b", true}, {"/absent", true}, {"/d/ours", false}, {"/d/.swp", false}, {"/d/__pycache__/x", false}, {"/other", false}} {
		before := probe.NewReader(root)
		before.Ignore("/d/ours")
		if _, err := before.ReadFolder("/d"); err != nil {
			t.Fatal(err)
		}
		before.Watch("/absent")
		write(t, root, step.file, "2")
		after := probe.NewReader(root)
		after.Ignore(before.Ignored()...)
		after.Watch(before.Watched()...)
		if changed := before.Stamp() != after.Stamp(); changed != step.changes {
			t.Errorf("writing %s changed the stamp: %v", step.file, changed)
		}
	}
}

// counter answers with how often it has run, and as whom.
const counter = `
import json, os, sys, time
print("noise")
json.dump({"answer": [time.time_ns(), os.getuid()], "read": ["/found"]}, open(3, "w"))`

func TestPythonRunsAgainOnlyWhenItsInputsChange(t *testing.T) {
	root := newRoot(t)
	script := probe.Script{Name: "n", Source: counter, Inputs: []string{"/input"}}
	var last int64
	for _, step := range []struct {
		write, question string
		dryRun, runs    bool
	}{
		{dryRun: true, runs: true}, {runs: true}, {}, {write: "/other"}, {write: "/input", runs: true}, {write: "/found", runs: true},
		{question: "another", runs: true}, {question: "another", write: probe.CacheDir + "/n.json", runs: true},
	} {
		if step.write != "" {
			write(t, root, step.write, "{")
		}
		r := probe.NewReader(root)
		r.DryRun = step.dryRun
		answer, err := probe.Ask[[]int64](r, script, step.question)
		if err != nil {
			t.Fatal(err)
		}
		if ran := answer[0] != last; ran != step.runs || !slices.Equal(r.Watched(), []string{"/found", "/input"}) {
			t.Errorf("%+v: it ran: %v, and watched %v", step, ran, r.Watched())
		}
		last = answer[0]
	}
}

func TestRootDoesNotRunWhatOthersCanWrite(t *testing.T) {
	if os.Geteuid() != 0 && os.Getenv("CI") != "true" {
		t.Skip("it needs root")
	}
	root := newRoot(t)
	write(t, root, "/input", "")
	for _, tc := range []struct {
		uid, gid int
		mode     os.FileMode
		want     int64
	}{{0, 0, 0o664, 0}, {0, 33, 0o640, 0}, {33, 33, 0o644, 33}, {0, 33, 0o660, 65534}, {0, 0, 0o666, 65534}} {
		file := root.Dir() + "/input"
		if err := errors.Join(os.Chown(file, tc.uid, tc.gid), os.Chmod(file, tc.mode)); err != nil {
			t.Fatal(err)
		}
		answer, err := probe.Ask[[]int64](probe.NewReader(root), probe.Script{Source: counter, Inputs: []string{"/input"}}, "")
		if err != nil || answer[1] != tc.want {
			t.Errorf("%+v: got %v, %v", tc, answer, err)
		}
	}
}

func TestPythonsFailureIsItsException(t *testing.T) {
	_, err := probe.Ask[int](probe.NewReader(newRoot(t)), probe.Script{Source: "1/0"}, "")
	if err == nil || !strings.HasPrefix(err.Error(), "ZeroDivisionError") {
		t.Errorf("got %v", err)
	}
}

func TestDistributionsAreFoundHoweverTheyAreSpelt(t *testing.T) {
	for _, name := range []string{"oslo.policy-4.5.1.egg-info", "oslo_policy-4.5.1.dist-info", "Oslo.Policy-4.5.1.dev3-py3.11.egg-info"} {
		if got := (probe.Packages{"oslo_policy", "oslo.policy.x-9.egg-info", name}).Distribution("oslo.policy"); !slices.Equal(got.Version, []int{4, 5, 1}) {
			t.Errorf("%s: got %v", name, got)
		}
	}
}
