package unitstate_test

import (
	"flag"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"

	"portcullis/unitstate"
	"portcullis/unitstate/ports"
)

// naive is the rules of Juju's announcement, written for plainness alone: a flat
// set of facts, ports compared one by one, and rules made entry by entry.
type naive struct {
	open      map[opening]bool
	everOpen  map[string]bool // "unit port/protocol"
	endpoints map[string][]string
	exposed   map[string]map[string]entry
	spaceOf   map[string]string
}

type opening struct {
	unit     string
	r        ports.Range
	endpoint string
}

type entry struct{ spaces, cidrs []string }

func each(r ports.Range) []string {
	var all []string
	for p := r.From; p <= r.To; p++ {
		all = append(all, fmt.Sprint(p, "/", r.Protocol))
	}
	return all
}

func (n *naive) has(app string, endpoints []string) bool {
	return !slices.ContainsFunc(endpoints, func(e string) bool { return !slices.Contains(n.endpoints[app], e) })
}

func (n *naive) may(unit string, r ports.Range, endpoints []string) bool {
	for o := range n.open {
		shares := slices.ContainsFunc(each(o.r), func(port string) bool { return slices.Contains(each(r), port) })
		if shares && (o.unit != unit || o.r != r) {
			return false
		}
	}
	return n.has(unitstate.ApplicationOf(unit), endpoints)
}

func (n *naive) openPort(unit string, r ports.Range, endpoints []string) {
	if len(endpoints) == 0 {
		n.closePort(unit, r, nil)
		n.open[opening{unit, r, "*"}] = true
	}
	for _, e := range endpoints {
		if !n.open[opening{unit, r, "*"}] {
			n.open[opening{unit, r, e}] = true
		}
	}
	for _, port := range each(r) {
		n.everOpen[unit+" "+port] = true
	}
}

func (n *naive) closePort(unit string, r ports.Range, endpoints []string) {
	if all := (opening{unit, r, "*"}); n.open[all] {
		delete(n.open, all)
		for _, e := range n.endpoints[unitstate.ApplicationOf(unit)] {
			n.open[opening{unit, r, e}] = true
		}
	}
	maps.DeleteFunc(n.open, func(o opening, _ bool) bool {
		return o.unit == unit && o.r == r && (len(endpoints) == 0 || slices.Contains(endpoints, o.endpoint))
	})
}

func (n *naive) refresh(app string, endpoints []string) {
	n.endpoints[app] = endpoints
	maps.DeleteFunc(n.open, func(o opening, _ bool) bool {
		return unitstate.ApplicationOf(o.unit) == app && o.endpoint != "*" && !slices.Contains(endpoints, o.endpoint)
	})
	maps.DeleteFunc(n.exposed[app], func(e string, _ entry) bool { return e != "" && !slices.Contains(endpoints, e) })
}

// facts lists every opening, ingress rule and guarded port.
func (n *naive) facts() []string {
	set := maps.Clone(n.everOpen)
	for o := range n.open {
		set[fmt.Sprint(o.unit, " ", o.r, " on ", o.endpoint)] = true
		entries := n.exposed[unitstate.ApplicationOf(o.unit)]
		for key, e := range entries {
			_, hasOwn := entries[o.endpoint]
			if o.endpoint != "*" && o.endpoint != key && (key != "" || hasOwn) {
				continue
			}
			sources := slices.Clone(e.cidrs)
			for subnet, space := range n.spaceOf {
				if slices.Contains(e.spaces, space) {
					sources = append(sources, subnet)
				}
			}
			for _, source := range sources {
				set[fmt.Sprint(o.unit, " ", o.r, " from ", source)] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(set))
}

func factsOf(t *rapid.T, s *unitstate.State) []string {
	var facts []string
	for _, rule := range s.Ingress() {
		if !slices.IsSorted(rule.Endpoints) || !slices.IsSorted(rule.Sources) ||
			!slices.IsSortedFunc(s.Units[rule.Unit].Ports, func(a, b ports.Entry) int { return ports.Compare(a.Range, b.Range) }) {
			t.Fatalf("not sorted: %v in %v", rule, s.Units[rule.Unit].Ports)
		}
		for _, endpoint := range rule.Endpoints {
			facts = append(facts, fmt.Sprint(rule.Unit, " ", rule.Range, " on ", endpoint))
		}
		for _, source := range rule.Sources {
			facts = append(facts, fmt.Sprint(rule.Unit, " ", rule.Range, " from ", source))
		}
	}
	for _, guard := range s.Guards() {
		for _, port := range each(guard.Range) {
			facts = append(facts, guard.Unit+" "+port)
		}
	}
	slices.Sort(facts)
	return facts
}

func some(t *rapid.T, label string, from ...string) []string {
	return slices.Sorted(slices.Values(rapid.SliceOfNDistinct(rapid.SampledFrom(from), 0, len(from)-1, rapid.ID).Draw(t, label)))
}

func TestAnySequenceAgreesWithANaiveModel(t *testing.T) {
	if seed := flag.Lookup("rapid.seed").Value; seed.String() == "0" {
		must(t, seed.Set("1"))
	}
	rapid.Check(t, func(t *rapid.T) {
		s := unitstate.New()
		n := &naive{map[opening]bool{}, map[string]bool{}, map[string][]string{}, map[string]map[string]entry{}, map[string]string{}}
		for app, units := range map[string]int{"a": 2, "b": 1} {
			n.endpoints[app], n.exposed[app] = []string{"x", "y", "z"}, map[string]entry{}
			s.Applications[app] = &unitstate.Application{Charm: charmWith("x", "y", "z")}
			for i := range units {
				s.Units[fmt.Sprint(app, "/", i)] = &unitstate.Unit{}
			}
		}
		must(t, s.Spaces.Add("dmz", nil))
		agree := func(t *rapid.T, err error, allowed bool) bool {
			if (err == nil) != allowed {
				t.Fatalf("got error %v, but the naive model allows it: %v", err, allowed)
			}
			return allowed
		}
		portCall := func(actual func(string, ports.Range, []string) error, model func(string, ports.Range, []string)) func(*rapid.T) {
			return func(t *rapid.T) {
				unit := rapid.SampledFrom([]string{"a/0", "a/0", "a/1", "b/0"}).Draw(t, "unit")
				r, _ := ports.Parse(rapid.SampledFrom(strings.Fields("1 2 3 1-2 2-4 5-6 1/udp 1-3/udp icmp")).Draw(t, "range"))
				endpoints := some(t, "endpoints", "x", "y", "z")
				if allowed := n.may(unit, r, endpoints); agree(t, actual(unit, r, endpoints), allowed) {
					model(unit, r, endpoints)
				}
			}
		}
		apps := rapid.SampledFrom([]string{"a", "b"})
		t.Repeat(map[string]func(*rapid.T){
			"open":  portCall(s.OpenPort, n.openPort),
			"close": portCall(s.ClosePort, n.closePort),
			"expose": func(t *rapid.T) {
				app, keys := apps.Draw(t, "app"), some(t, "endpoints", "w", "x", "y")
				e := entry{some(t, "spaces", "alpha", "dmz"), some(t, "cidrs", "0.0.0.0/0", "9.0.0.0/8", "10.0.0.0/8")}
				if _, err := s.Expose(app, keys, e.spaces, e.cidrs); !agree(t, err, n.has(app, keys)) {
					return
				}
				if len(e.spaces)+len(e.cidrs) == 0 {
					e.cidrs = []string{"0.0.0.0/0", "::/0"}
				}
				if len(keys) == 0 {
					keys = []string{""}
				}
				for _, key := range keys {
					n.exposed[app][key] = e
				}
			},
			"unexpose": func(t *rapid.T) {
				app, keys := apps.Draw(t, "app"), some(t, "endpoints", "x", "y")
				_, err := s.Unexpose(app, keys)
				if agree(t, err, !slices.ContainsFunc(keys, func(key string) bool { _, ok := n.exposed[app][key]; return !ok })) {
					maps.DeleteFunc(n.exposed[app], func(key string, _ entry) bool { return len(keys) == 0 || slices.Contains(keys, key) })
				}
			},
			"refresh": func(t *rapid.T) {
				app, gone := apps.Draw(t, "app"), some(t, "gone", "w", "x", "y")
				endpoints := slices.DeleteFunc([]string{"w", "x", "y", "z"}, func(e string) bool { return slices.Contains(gone, e) })
				_, err := s.SetCharm(app, charmWith(endpoints...))
				must(t, err)
				n.refresh(app, endpoints)
			},
			"move": func(t *rapid.T) {
				subnet := rapid.SampledFrom([]string{"10.0.0.0/8", "192.168.0.0/24", "fd00::/64"}).Draw(t, "subnet")
				n.spaceOf[subnet] = rapid.SampledFrom([]string{"alpha", "dmz"}).Draw(t, "space")
				must(t, s.Spaces.Move(n.spaceOf[subnet], []netip.Prefix{netip.MustParsePrefix(subnet)}))
			},
			"": func(t *rapid.T) {
				if diff := cmp.Diff(n.facts(), factsOf(t, s.Clone()), cmpopts.EquateEmpty()); diff != "" {
					t.Fatalf("the models differ (-naive +real):\n%s", diff)
				}
			},
		})
	})
}

func charmWith(endpoints ...string) (charm unitstate.Charm) {
	for _, name := range endpoints {
		charm.Endpoints = charm.Endpoints.With(unitstate.Endpoint{Name: name})
	}
	return charm
}

func must(t rapid.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
