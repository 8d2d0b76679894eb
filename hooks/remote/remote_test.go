package remote_test

import (
	"fmt"
	"strings"
	"testing"

	"portcullis/hooks/remote"
	"portcullis/unitstate"
	"portcullis/unitstate/expose"
	"portcullis/unitstate/relation"
)

const item = `{"endpoint": "id", "related-units": {"k/0": {"in-scope": true, "data": {"private-address": "::ffff:10.0.0.1", "port": 5000}}}}`

func TestEachShapeOfTheFileReadsAlike(t *testing.T) {
	const want = "[{k  map[] map[k/0:{map[port:5000 private-address:::ffff:10.0.0.1] [10.0.0.1/32]}]}]"
	for _, text := range []string{
		item,
		"[" + item + "]",
		`{"relation-info": [` + item + `]}`,
		`{"web/0": {"leader": true, "relation-info": [` + item + `]}, "web/1": {"relation-info": [` + item + `]}}`,
		"web/0: {relation-info: [" + item + "]}\n---\nweb/1: {}\n",
		"Related-Units:\n  k/0:\n    Data: {private-address: '::ffff:10.0.0.1', port: 5000, empty: ''}\n",
	} {
		if got, warnings, err := remote.Parse("f", []byte(text), "id"); fmt.Sprint(got) != want || len(warnings) > 0 || err != nil {
			t.Errorf("%s\ngives %v, %q, %v", text, got, warnings, err)
		}
	}
}

func TestFaults(t *testing.T) {
	for text, want := range map[string]string{
		"":                                 `f: it has no relation on endpoint "id"; give the output of`,
		"k/0: {data: {a: b}}":              `it has no relation on endpoint "id"`,
		"related-unit: {}":                 `f:1: unknown key "related-unit"; did you mean "related-units"?`,
		"related-units: [k/0]":             "f:1: ",
		"[{related-application: Not_one}]": `invalid application name "Not_one"`,
		"[{related-endpoint: a b}]":        `endpoint name "a b" is not valid`,
		"application-data: {a: " + strings.Repeat("x", relation.MaxData) + "}": "over the limit of 2 MiB",
	} {
		if _, _, err := remote.Parse("f", []byte(text), "id"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q gives %v, want %q", text, err, want)
		}
	}
}

// What is accepted names only units of its own application, and only networks that a firewall can be given.
func FuzzParse(f *testing.F) {
	f.Add(item)
	f.Add("related-units: {k/1: {data: {egress-subnets: '10.0.0.1/8, fe80::1%eth0', ingress-address: name}}}")
	f.Fuzz(func(t *testing.T, text string) {
		found, _, err := remote.Parse("f", []byte(text), "id")
		if err != nil {
			return
		}
		for _, app := range found {
			for name, unit := range app.Units {
				if of, _, valid := unitstate.SplitUnit(name); !valid || of != app.Application || len(expose.Networks(unit.Sources)) != len(unit.Sources) {
					t.Errorf("%q of %q has the sources %q", name, app.Application, unit.Sources)
				}
			}
		}
	})
}
