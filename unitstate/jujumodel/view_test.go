package jujumodel_test

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"portcullis/unitstate/expose"
	"portcullis/unitstate/jujumodel"
	"portcullis/unitstate/ports"
)

func http() ports.Range { return ports.Range{Protocol: ports.TCP, From: 80, To: 80} }

// sample has web/0 on machine 1, with port 80 open.
func sample(web jujumodel.Application) *jujumodel.Model {
	with := func(units ...string) jujumodel.Machine {
		machine := jujumodel.Machine{Units: map[string][]ports.Range{}}
		for _, unit := range units {
			machine.Units[unit] = []ports.Range{http()}
		}
		return machine
	}
	return &jujumodel.Model{
		Name:         "cloud",
		Machines:     map[string]jujumodel.Machine{"1": with("web/0"), "2": with("web/1"), "3": with(), "3/lxd/0": with("db/0"), "10": with("logs/0")},
		Applications: map[string]jujumodel.Application{"web": web, "db": {Related: []string{"logs", "web"}}, "logs": {Related: []string{"db"}}},
		Spaces:       expose.Spaces{"office": {netip.MustParsePrefix("10.1.0.0/16")}},
	}
}

func TestTrust(t *testing.T) {
	for _, tc := range []struct {
		trust   jujumodel.Trust
		related []string
		want    string
	}{
		{jujumodel.TrustModel, nil, "[1 2 3 10 3/lxd/0]"},
		{jujumodel.TrustRelated, nil, "[1]"},
		{jujumodel.TrustRelated, []string{"db", "elsewhere"}, "[1 3/lxd/0]"},
		{jujumodel.TrustRelated, []string{"web"}, "[1 2]"},
	} {
		_, hosts, err := sample(jujumodel.Application{Related: tc.related}).View("1", tc.trust, jujumodel.View{})
		var trusted []string
		for _, host := range hosts {
			if host.Trusted {
				trusted = append(trusted, host.ID)
			}
		}
		if got := fmt.Sprint(trusted); got != tc.want || err != nil {
			t.Errorf("%+v: got %s, %v", tc, got, err)
		}
	}
}

func TestEndpointsAreKeptOnlyWhileTheRangeIsOpen(t *testing.T) {
	m := sample(jujumodel.Application{})
	view, _, _ := m.View("1", jujumodel.TrustModel, jujumodel.View{})
	view.SetListed("web/0", ports.Opened{{Range: http(), Endpoints: []string{"site"}}, {Range: ports.Range{Protocol: ports.UDP, From: 53, To: 53}, Endpoints: []string{"*"}}})
	var seen []string
	for _, open := range [][]ports.Range{{http()}, nil, {http()}} {
		m.Machines["1"].Units["web/0"] = open
		view, _, _ = m.View("1", jujumodel.TrustModel, view)
		seen = append(seen, fmt.Sprint(view.Ports()))
	}
	if got, want := strings.Join(seen, " "), "[{web/0 80/tcp [site] false []}] [] [{web/0 80/tcp [] false []}]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestAnApplicationThatCannotBeDescribedStopsOnlyWhoeverNeedsIt(t *testing.T) {
	m := sample(jujumodel.Application{Related: []string{"db"}})
	last, _, _ := m.View("1", jujumodel.TrustModel, jujumodel.View{})
	for _, tc := range []struct {
		app   string
		trust jujumodel.Trust
		stops bool
	}{{"web", jujumodel.TrustModel, true}, {"db", jujumodel.TrustModel, false}, {"db", jujumodel.TrustRelated, true}, {"logs", jujumodel.TrustRelated, false}} {
		m := sample(jujumodel.Application{Related: []string{"db"}})
		m.Applications[tc.app] = jujumodel.Application{Error: "space not found"}
		if view, _, err := m.View("1", tc.trust, last); (err != nil) != tc.stops || !strings.Contains(fmt.Sprint(err, view.Warnings), "space not found") {
			t.Errorf("%+v: got %v, %v", tc, view.Warnings, err)
		}
	}
}

// An address reaches a range whose endpoints are not known exactly if it would on each one of them.
func TestUnknownEndpointsAdmitOnlyWhomEveryEndpointDoes(t *testing.T) {
	endpoints := []string{"a", "b", "c"}
	entry := rapid.Custom(func(t *rapid.T) expose.Entry {
		return expose.Entry{
			Spaces: rapid.SliceOfN(rapid.SampledFrom([]string{"office", "gone"}), 0, 1).Draw(t, "spaces"),
			CIDRs:  rapid.SliceOfN(rapid.SampledFrom([]string{"0.0.0.0/0", "::/0", "10.0.0.0/8", "10.1.1.9/24", "10.2.0.0/16", "bad"}), 0, 3).Draw(t, "cidrs"),
		}
	})
	rapid.Check(t, func(t *rapid.T) {
		web := jujumodel.Application{Exposure: rapid.MapOf(rapid.SampledFrom([]string{"", "a", "b", "c"}), entry).Draw(t, "exposure")}
		possible := append(slices.Clone(endpoints), "another")
		if rapid.Bool().Draw(t, "the application's endpoints are known") {
			web.Endpoints, possible = endpoints, endpoints
		}
		view, _, _ := sample(web).View("1", jujumodel.TrustModel, jujumodel.View{})
		addr := netip.MustParseAddr(rapid.SampledFrom([]string{"10.1.1.1", "10.1.2.1", "10.2.0.1", "10.3.0.1", "192.0.2.1", "fd00::1"}).Draw(t, "address"))
		reaches := func() bool {
			return slices.ContainsFunc(expose.Networks(view.Ports()[0].Sources), func(p netip.Prefix) bool { return p.Contains(addr) })
		}
		got, want := reaches(), true
		for _, endpoint := range possible {
			view.SetListed("web/0", ports.Opened{{Range: http(), Endpoints: []string{endpoint}}})
			want = want && reaches()
		}
		if got != want {
			t.Errorf("got %t, want %t", got, want)
		}
	})
}
