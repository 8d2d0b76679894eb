package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"portcullis/hooks/report"
	"portcullis/unitstate"
)

var relationSeeds = flag.Uint64("relation-seeds", 2, "how many random histories TestRelationsAtRandom tries")

// recordingHook writes, fails or kills its runner when the plan says so. It logs
// only the hooks that succeed, with what they read and wrote.
const recordingHook = `#!/bin/sh
cd "$PORTCULLIS_ROOT"
read -r n fail kill writes <plan
echo $((n + 1)) $fail $kill $writes >plan
hook=${JUJU_HOOK_NAME#*-relation-} read= owner=
[ $hook != changed ] || read=$(relation-get value)
if [ -n "$JUJU_RELATION" ]; then
	case " $writes $fail $kill " in *" $n "*)
		owner=$JUJU_UNIT_NAME app=
		if [ $((n % 2)) = 0 ] && [ "$(is-leader)" = True ]; then owner=${owner%/*} app=--app; fi
		relation-set $app value=$n
	esac
fi
[ $n != $fail ] || exit 1
[ $n != $kill ] || { kill -KILL $PPID; exit 1; }
echo $JUJU_UNIT_NAME $hook ${JUJU_RELATION_ID:--} ${JUJU_REMOTE_UNIT:-${JUJU_REMOTE_APP:--}} ${read:--} ${owner:--} $n >>log
`

// A history gives random commands to one machine, and judges the log of its hooks.
type history struct {
	*testing.T
	*rand.Rand
	root string
	// hooks is above the number of every hook that has run.
	hooks int
	units map[string]*unitHistory
	// written is the last value that was committed, by relation and then by unit or application.
	written map[string]map[string]string
}

type unitHistory struct {
	started   bool
	relations map[string]*relationHistory
}

type relationHistory struct {
	broken bool
	joined map[string]bool
	// justJoined is the unit whose relation-changed must come next.
	justJoined string
	read       map[string]string
}

// Each unit sees its hooks in a legal order, and ends with the data that the other
// side last committed, whatever is deployed, related, removed, failed or killed on the way.
func TestRelationsAtRandom(t *testing.T) {
	for seed := range *relationSeeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			h := &history{T: t, Rand: rand.New(rand.NewPCG(seed, 0)), root: t.TempDir(), units: map[string]*unitHistory{}, written: map[string]map[string]string{}}
			for name, metadata := range map[string]string{
				"db":    "provides: {db: sql}\npeers: {cluster: db}",
				"app":   "requires: {store: sql, identity: keystone}",
				"agent": "subordinate: true\nrequires: {host: {interface: juju-info, scope: container}}",
			} {
				h.write(name+"/metadata.yaml", "name: "+name+"\n"+metadata)
				h.write(name+"/dispatch", recordingHook)
				h.run(false, "deploy", "./"+name)
			}
			for step := range 30 {
				if h.run(true, h.command()...); step%10 == 9 {
					h.checkData(h.settle())
				}
			}
		})
	}
}

func (h *history) write(name, text string) {
	path := filepath.Join(h.root, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		h.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o755); err != nil {
		h.Fatal(err)
	}
}

func (h *history) pick(from ...string) string {
	if len(from) == 0 {
		return "none"
	}
	return from[h.IntN(len(from))]
}

func (h *history) command() []string {
	status := h.status()
	var units []string
	for _, app := range status.Applications {
		units = slices.AppendSeq(units, maps.Keys(app.Units))
	}
	slices.Sort(units)
	switch app, n := h.pick("db", "app"), h.IntN(12); {
	case status.Applications[app].Charm == "":
		return []string{"deploy", "./" + app, "-n", h.pick("1", "2")}
	case n < 2:
		return []string{"integrate", "app", "db"}
	case n < 3:
		return []string{"integrate", "agent", app}
	case n < 5 && len(units) < 7:
		return []string{"add-unit", app}
	case n < 7:
		return []string{"remove-unit", h.pick(units...)}
	case n < 8:
		return []string{"remove-relation", h.pick("app", "agent"), h.pick("db", "keystone", "app")}
	case n < 9 && h.IntN(2) == 0:
		return []string{"remove-application", app}
	case n < 10:
		return []string{"resolved", h.pick(units...)}
	}
	remote := slices.DeleteFunc([]string{"keystone/0", "keystone/1", "keystone/2"}, func(string) bool { return h.IntN(3) == 0 })
	file := []byte("related-application: keystone\nrelated-units:\n")
	for _, unit := range remote {
		file = fmt.Appendf(file, "  %s: {data: {value: %d}}\n", unit, h.IntN(2))
	}
	h.write("remote.yaml", string(file))
	return []string{"integrate", "app:identity", "--remote", "remote.yaml"}
}

func (h *history) portcullis(args ...string) ([]byte, error) {
	cmd := exec.CommandContext(h.Context(), "portcullis", append(args, "--root", h.root)...)
	cmd.Dir = h.root
	return cmd.CombinedOutput()
}

func (h *history) decode(into any, args ...string) {
	if out, err := h.portcullis(append(args, "--format", "json")...); err != nil || json.Unmarshal(out, into) != nil {
		h.Fatalf("%s: %v: %s", args, err, out)
	}
}

func (h *history) status() (status report.Status) {
	h.decode(&status, "status")
	return status
}

// run gives a command, which may well be refused, and checks the hooks that it ran.
func (h *history) run(faults bool, args ...string) {
	h.hooks += 1000
	fail, kill := -1, -1
	if faults {
		fail, kill = h.hooks+h.IntN(16), h.hooks+h.IntN(16)
	}
	h.write("plan", fmt.Sprintln(h.hooks, fail, kill, h.hooks+h.IntN(3), h.hooks+h.IntN(6), h.hooks+h.IntN(12)))
	h.write("log", "")
	if args[0] == "deploy" {
		maps.DeleteFunc(h.units, func(unit string, _ *unitHistory) bool { return "./"+unitstate.ApplicationOf(unit) == args[1] })
	}
	out, err := h.portcullis(args...)
	log, _ := os.ReadFile(filepath.Join(h.root, "log"))
	h.Logf("%s: %v\n%s%s", args, err, out, log)
	for line := range strings.Lines(string(log)) {
		if fault := h.record(strings.Fields(line)); fault != "" {
			h.Fatalf("%s: %s", strings.TrimSpace(line), fault)
		}
	}
}

// record adds a hook to its unit's history, and says what is illegal about it.
func (h *history) record(line []string) string {
	name, hook, id, remote, read, owner, value := line[0], line[1], line[2], line[3], line[4], line[5], line[6]
	if hook == "install" {
		h.units[name] = &unitHistory{relations: map[string]*relationHistory{}}
	}
	unit := h.units[name]
	if unit == nil {
		return "it is before install"
	}
	if id == "-" {
		unit.started = unit.started || hook == "start"
		for id, r := range unit.relations {
			if hook == "stop" && (len(r.joined) > 0 || !r.broken && !strings.HasPrefix(id, "cluster:")) {
				return "it is before the end of " + id
			}
		}
		return ""
	}
	if _, number, _ := strings.Cut(id, ":"); owner != "-" {
		if h.written[number] == nil {
			h.written[number] = map[string]string{}
		}
		h.written[number][owner] = value
	}
	switch r := unit.relations[id]; {
	case (r == nil) != (hook == "created"):
		return "relation-created comes first, and once"
	case r == nil:
		unit.relations[id] = &relationHistory{joined: map[string]bool{}, read: map[string]string{}}
		return ""
	case hook == "joined" && !unit.started:
		return "it is before start"
	default:
		return r.record(hook, remote, read)
	}
}

func (r *relationHistory) record(hook, remote, read string) string {
	switch isUnit := strings.Contains(remote, "/"); {
	case r.broken:
		return "it is after relation-broken"
	case r.justJoined != "" && (hook != "changed" || remote != r.justJoined):
		return "relation-changed of " + r.justJoined + " must come next"
	case isUnit && r.joined[remote] == (hook == "joined"):
		return "a unit joins once, before its other hooks"
	case hook == "broken" && len(r.joined) > 0:
		return "some units have not departed"
	}
	switch hook {
	case "joined":
		r.joined[remote], r.justJoined = true, remote
	case "changed":
		r.read[remote], r.justJoined = read, ""
	case "departed":
		delete(r.joined, remote)
	case "broken":
		r.broken = true
	}
	return ""
}

// settle does what status advises until it has no more advice.
func (h *history) settle() report.Status {
	for range 30 {
		status, next := h.status(), []string(nil)
		for _, app := range slices.Sorted(maps.Keys(status.Applications)) {
			for _, name := range slices.Sorted(maps.Keys(status.Applications[app].Units)) {
				if unit := status.Applications[app].Units[name]; unit.Dying {
					next = []string{"remove-unit", name}
				} else if next == nil && (len(unit.Pending) > 0 || unit.Status.Current == "error") {
					next = []string{"resolved", name}
				}
			}
		}
		if next == nil {
			return status
		}
		h.run(false, next...)
	}
	h.Fatal("the units do not settle")
	return report.Status{}
}

// checkData compares what each unit of a settled machine has been told with what is so.
func (h *history) checkData(status report.Status) {
	for _, r := range status.Relations {
		if r.Status == "broken" {
			h.Fatalf("relation %d outlasts its hooks", r.ID)
		}
		for _, sides := range [][2]string{{r.Provider, r.Requirer}, {r.Requirer, r.Provider}} {
			app, endpoint, _ := strings.Cut(sides[0], ":")
			other, _, _ := strings.Cut(sides[1], ":")
			for name, unit := range status.Applications[app].Units {
				if endpoint == "juju-info" || app == "agent" && unitstate.ApplicationOf(unit.Principal) != other {
					continue
				}
				want := slices.DeleteFunc(slices.Sorted(maps.Keys(status.Applications[other].Units)), func(remote string) bool {
					return remote == name || app == "agent" && remote != unit.Principal
				})
				h.checkUnit(name, endpoint, r, other, want)
			}
		}
	}
}

func (h *history) checkUnit(name, endpoint string, r report.Relation, other string, want []string) {
	seen, written := h.units[name].relations[fmt.Sprint(endpoint, ":", r.ID)], h.written[fmt.Sprint(r.ID)]
	if r.Type == "remote" {
		var shown map[string]report.Unit
		h.decode(&shown, "show-unit", name, "--endpoint", endpoint)
		want, written = nil, map[string]string{}
		for remote, member := range shown[name].Relations[0].Related {
			want, written[remote] = append(want, remote), member.Data["value"]
		}
		slices.Sort(want)
	}
	if seen == nil || seen.broken || !slices.Equal(slices.Sorted(maps.Keys(seen.joined)), want) {
		h.Fatalf("in relation %d, %s has seen %+v, want the units %v", r.ID, name, seen, want)
	}
	for _, remote := range append(want, other) {
		if got := strings.TrimPrefix(seen.read[remote], "-"); got != written[remote] {
			h.Fatalf("in relation %d, %s last read %q of %s, which last committed %q", r.ID, name, got, remote, written[remote])
		}
	}
}
