//go:build integration

package callers_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"portcullis/integration/lab"
	"portcullis/integration/lab/fault"
	"portcullis/unitstate"
)

const atOnce = 64

// A request is one caller's command, and the marks that it leaves in the
// state: all of them if it succeeds, and none if it is refused.
type request struct {
	kind, script string
	marks        []string
	// refusal is what it says when it may be refused.
	refusal string
}

// requestKinds returns each kind of request, for a number that no other has.
func requestKinds(n int) []request {
	unit, port, name := fmt.Sprint("app/", n%4), 30000+2*n, fmt.Sprintf("m%dx", n)
	tcp := func(port int) string { return fmt.Sprintf(" %d/tcp ", port) }
	direct := "JUJU_UNIT_NAME=" + unit + " portcullis "
	inHook := func(script string) string {
		return fmt.Sprintf("portcullis run --unit %s 'set -e; export %s; %s'", unit, fault.NoRaceNap, script)
	}
	// Neighbours in number ask for overlapping ranges.
	contested := fmt.Sprintf("%d-%d/udp", 1000+n, 1024+n)
	return []request{
		{"direct", direct + fmt.Sprint("open-port ", port), []string{tcp(port)}, ""},
		{"direct, contested", direct + "open-port " + contested + " && " + direct + "state-set " + name + "=1", []string{name}, "conflicts with"},
		{"hook", inHook(fmt.Sprintf("open-port %d & open-port %d & state-set %s=1; wait", port, port+1, name)), []string{tcp(port), tcp(port + 1), name}, ""},
		{"hook, contested", inHook("state-set " + name + "=1; open-port " + contested + " || kill -9 $$"), []string{name}, "conflicts with"},
		{"hook, killed", inHook(fmt.Sprintf("open-port %d; kill -9 $$", port)), []string{tcp(port)}, "killed by SIGKILL"},
		{"render-set", direct + "render-set " + name + "=1", []string{name}, ""},
		{"add-space", fmt.Sprintf("portcullis add-space %s 10.%d.%d.0/24", name, 100+n/256, n%256), []string{name}, ""},
		{"expose", fmt.Sprintf("portcullis expose app --endpoints e%d --to-cidrs fd00:%d::/64", n, n+1), []string{fmt.Sprintf("fd00:%d::/64", n+1)}, ""},
		{"config", fmt.Sprintf("portcullis config app o%d=%s", n, name), []string{name}, ""},
		{"deploy", "portcullis deploy ./guest " + name, []string{name + "/0"}, ""},
		{"firewall load", fmt.Sprintf("echo 'trusted: [fd01:%d::1]' | portcullis firewall load /dev/stdin", n), nil, ""},
		{"attach-resource", fmt.Sprintf("cp policy.zip %d.zip; echo %[1]d >>%[1]d.zip; portcullis attach-resource shop zip=%[1]d.zip", n), nil, ""},
		{"sync", "portcullis sync", nil, ""},
		{"reading", "portcullis status; portcullis history; portcullis firewall status --format json || portcullis ports", nil, ""},
	}
}

func TestConcurrentCallers(t *testing.T) {
	t.Parallel()
	t.Run("plain", func(t *testing.T) {
		t.Parallel()
		runConcurrently(t, 2+*fault.Soak/100, lab.Binary(t))
	})
	t.Run("race detector", func(t *testing.T) {
		t.Parallel()
		lab.NeedRoot(t)
		program := filepath.Join(t.TempDir(), "portcullis")
		build := exec.Command("go", "build", "-race", "-buildvcs=false", "-tags", "urfave_cli_no_docs,netgo,osusergo",
			"-ldflags", "-s -w -linkmode external -extldflags -static", "-o", program, "./tools/portcullis")
		build.Dir, build.Env = lab.Checkout(t), append(os.Environ(), "CGO_ENABLED=1")
		if out, err := build.CombinedOutput(); err != nil {
			t.Fatalf("cannot build with the race detector, which needs gcc: %v\n%s", err, out)
		}
		runConcurrently(t, 1+*fault.Soak/500, program)
	})
}

func runConcurrently(t *testing.T, each int, program string) {
	h, random, total := fault.NewHost(t, ""), fault.Random(t, 0), atOnce*each
	metadata, config := "name: app\nextra-bindings:\n", "options:\n"
	for n := range total {
		metadata, config = fmt.Sprintf("%s  e%d:\n", metadata, n), fmt.Sprintf("%s  o%d: {type: string}\n", config, n)
	}
	h.PutFiles(map[string]string{"/root/app/metadata.yaml": metadata, "/root/app/config.yaml": config, "/root/guest/metadata.yaml": "name: guest"})
	h.Sh("portcullis deploy ./app -n 4; portcullis expose app; rm /usr/local/bin/portcullis")
	h.Put(program, "/usr/local/bin/portcullis")

	// Every kind comes equally often, in the seed's order.
	requests, outputs := make([]request, total), make([]lab.Output, total)
	for n, draw := range random.Perm(total) {
		kinds := requestKinds(n)
		requests[n] = kinds[draw%len(kinds)]
	}
	// The callers wait at a gate, so that all are at work at once.
	h.Sh("mkdir arrived; mkfifo gate")
	gate, err := os.OpenFile(h.Real("/root/gate"), os.O_RDWR, 0)
	h.Must(err)
	defer gate.Close()
	var callers sync.WaitGroup
	for caller := range atOnce {
		callers.Go(func() {
			wait := fmt.Sprintf(": >arrived/%d; read -rn1 <gate; ", caller)
			for n := caller; n < total; n, wait = n+atOnce, "" {
				outputs[n] = h.TrySh(wait + "export " + fault.NoRaceNap + "; " + requests[n].script)
			}
		})
	}
	lab.Eventually(t, func() error { return h.TrySh(fmt.Sprintf("[ $(ls arrived | wc -l) = %d ]", atOnce)).Err() })
	_, err = gate.WriteString(strings.Repeat(".", atOnce))
	h.Must(err)
	callers.Wait()

	state, outcomes := h.State(), map[string]int{}
	state.Undo, state.Commit.Reason = nil, ""
	stored, err := json.Marshal(state)
	h.Must(err)
	for _, content := range unitstate.Contents(state) { // Of a large value, the state has only the digest.
		value, err := unitstate.Lazy[json.RawMessage]{Content: *content}.Load()
		h.Must(err)
		stored = append(stored, value...)
	}
	words := strings.ReplaceAll(string(stored), `"`, " ") // One text may hold several ranges.
	for n, req := range requests {
		out := outputs[n]
		if strings.Contains(out.Stderr, "DATA RACE") || out.Code != 0 && (req.refusal == "" || !strings.Contains(out.Stderr, req.refusal)) {
			t.Errorf("%s: %v", req.kind, out)
		}
		for _, mark := range req.marks {
			if strings.Contains(words, mark) != (out.Code == 0) {
				t.Errorf("%s: the state disagrees about %s with %v", req.kind, mark, out)
			}
		}
		outcomes[map[bool]string{true: "landed", false: "refused"}[out.Code == 0]]++
	}
	t.Logf("%d callers, %d commands, %d commits: %s", atOnce, total, state.Commit.Generation, fault.Tally(outcomes))

	// Whoever converged last saw every change, so a sync has nothing to do.
	before := h.Stage()
	h.Sh("export " + fault.NoRaceNap + "; portcullis doctor; portcullis sync")
	h.Shows(before, "a sync after all the callers")
	if left := h.Leftovers(); len(left) > 0 {
		t.Errorf("left over: %q", left)
	}
}
