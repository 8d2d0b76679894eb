package subordinate

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"portcullis/render/firewall"
	"portcullis/unitstate/policy"
)

func TestOnlyNewsIsShared(t *testing.T) {
	start := time.Date(2026, 1, 2, 3, 4, 0, 0, time.UTC)
	r, data := &reader{since: start}, shared{}
	for i, step := range []struct {
		model, fault string
		isNews       bool
		want         shared
	}{
		{"", "bad password", true, shared{Error: "bad password", StaleSince: "2026-01-02T03:04:00Z"}},
		{"", "bad password", false, shared{Error: "bad password", StaleSince: "2026-01-02T03:04:00Z"}},
		{"a", "", true, shared{Model: "a"}},
		{"", "away", false, shared{Model: "a"}},
		{"a", "", false, shared{Model: "a"}},
		{"", "away", false, shared{Model: "a"}},
		{"", "away", false, shared{Model: "a"}},
		{"", "away", true, shared{Model: "a", Error: "away", StaleSince: "2026-01-02T03:04:04Z"}},
		{"", "away", false, shared{Model: "a", Error: "away", StaleSince: "2026-01-02T03:04:04Z"}},
		{"a", "", true, shared{Model: "a"}},
		{"b", "", true, shared{Model: "b"}},
	} {
		var err error
		if step.fault != "" {
			err = errors.New(step.fault)
		}
		next, isNews := r.note(step.model, err, start.Add(time.Duration(i)*time.Second))
		if isNews {
			r.told, data = next, data.with(next)
		}
		if isNews != step.isNews || data != step.want {
			t.Errorf("step %d: got %t, %+v", i, isNews, data)
		}
	}
}

func TestTrustHasANameThatJujuCanSet(t *testing.T) {
	for text, want := range map[string]string{
		`"trust":"model"`:                              "model",
		`"trust":"related","trusted-machines":""`:      "related",
		`"trust":"model","trusted-machines":"related"`: "related",
		`"trust":"model","trusted-machines":"all"`:     `option trusted-machines: "all" is not a kind of trust; use model or related`,
	} {
		o := options{Mode: "audit"}
		if err := json.Unmarshal([]byte("{"+text+"}"), &o); err != nil {
			t.Fatal(err)
		}
		if s, err := o.settings(); string(s.Trust) != want && fmt.Sprint(err) != want {
			t.Errorf("%s: got %q, %v", text, s.Trust, err)
		}
	}
}

func TestDispatchWithNoProgramForTheMachine(t *testing.T) {
	root := t.TempDir()
	write := func(path, command string) {
		t.Helper()
		path = filepath.Join(root, path)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte("#!/bin/sh\n"+command), 0o755)); err != nil {
			t.Fatal(err)
		}
	}
	expect := func(path, want string) {
		t.Helper()
		cmd := exec.Command("sh", "charm/dispatch")
		cmd.Env = []string{"PATH=" + root + ":" + os.Getenv("PATH"), "PORTCULLIS_ROOT=" + root, "JUJU_DISPATCH_PATH=" + path}
		if out, err := cmd.CombinedOutput(); err != nil || !strings.HasPrefix(string(out), want) {
			t.Errorf("%s: got %q, %v; want %q", path, out, err, want)
		}
	}
	write("uname", "echo s390x")
	write("status-set", `echo "$@"`)
	write("action-fail", `echo failed "$@"`)
	expect("hooks/install", "blocked off; this charm has no program for s390x")
	expect("actions/status", "failed this charm has no program for s390x")
	write(program, `echo installed "$@"`)
	expect("hooks/stop", "installed charm dispatch")
}

func TestStatusLine(t *testing.T) {
	now := time.Date(2026, 1, 2, 3, 14, 0, 0, time.UTC)
	stale := shared{Model: "a", Error: "away", StaleSince: "2026-01-02T03:04:00Z"}
	for want, s := range map[string]summary{
		"active (off)": {mode: off},
		"active (audit: 1 source would be shut out; offered)":                 {mode: firewall.Audit, sources: 1, warnings: []string{"offered"}},
		"waiting (enforce: 2 sources shut out; the model is 10m0s old: away)": {mode: firewall.Enforce, sources: 2, data: stale},
		"waiting (off; soon)":     {mode: off, problem: waitError{errors.New("soon")}},
		"blocked (off; one; two)": {mode: off, problem: errors.New("one\ntwo")},
	} {
		if got := s.status(now).String(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestSourcesAreCountedOnceAndForTheMode(t *testing.T) {
	a, b := netip.MustParseAddr("10.0.0.1"), netip.MustParseAddr("10.0.0.2")
	entries := []firewall.LogEntry{
		{Direction: policy.In, Source: a, Port: 80, Enforced: true}, {Direction: policy.In, Source: a, Port: 81, Enforced: true},
		{Direction: policy.Out, Source: b, Enforced: true}, {Direction: policy.In, Source: a}, {Direction: policy.In, Source: b},
	}
	if enforced, audited := countSources(entries, firewall.Enforce), countSources(entries, firewall.Audit); enforced != 1 || audited != 2 {
		t.Errorf("got %d and %d", enforced, audited)
	}
}

func TestFirstItems(t *testing.T) {
	const list = `[{"a":1},{"b":2},{"c":3}]`
	for limit, want := range map[int]struct {
		first   string
		omitted int
	}{8: {`[]`, 3}, 16: {`[{"a":1}]`, 2}, 17: {`[{"a":1},{"b":2}]`, 1}, 25: {list, 0}} {
		if first, omitted := firstItems([]byte(list), limit); string(first) != want.first || omitted != want.omitted {
			t.Errorf("%d bytes: got %s and %d more", limit, first, omitted)
		}
	}
}

func TestDamagedModelIsRefused(t *testing.T) {
	for _, text := range []string{"!", "aGVsbG8=", "H4sIAAAAAAAA"} {
		if model, err := decodeModel(text); err == nil {
			t.Errorf("%q gives %+v", text, model)
		}
	}
}
