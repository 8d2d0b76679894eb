package fault

import (
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"portcullis/integration/lab"
)

// Step picks a step: first a place and then a call there, so that a few
// Calls to the kernel are not lost among the many that build a tree.
func Step(calls []lab.Call, random *rand.Rand) int {
	var places []string
	steps := map[string][]int{}
	for i, call := range calls {
		place := Place(call)
		if !slices.Contains(places, place) {
			places = append(places, place)
		}
		steps[place] = append(steps[place], i)
	}
	there := steps[places[int(random.Float64()*float64(len(places)))]]
	return there[int(random.Float64()*float64(len(there)))]
}

// Place names the part of the work that a call belongs to.
func Place(call lab.Call) string {
	name, inStore := strings.CutPrefix(call.Path, Store)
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

// Kill kills a command just before one of its calls or, given a delay, that long after.
func Kill(h *lab.Machine, step int, delay time.Duration, args ...string) (out lab.Output, at lab.Call) {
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

// Killed reports whether a command ended by SIGKILL.
func Killed(out lab.Output) bool { return out.Code == -1 || out.Code == 128+9 }
