package ports_test

import (
	"encoding/json"
	"reflect"
	"slices"
	"testing"

	"portcullis/unitstate/ports"
)

type stored struct {
	Ports   ports.Opened
	Guarded ports.Set
}

const (
	oneByOne = `{"Ports":[{"range":"icmp","endpoints":["*"]},{"range":"80/tcp","endpoints":["*"]},{"range":"90-99/tcp","endpoints":["db","web"]}],` +
		`"Guarded":["icmp","80/tcp","90-99/tcp"]}`
	together = `{"Ports":[{"range":"icmp 80/tcp","endpoints":["*"]},{"range":"90-99/tcp","endpoints":["db","web"]}],"Guarded":["icmp 80/tcp 90-99/tcp"]}`
)

func TestRangesAreStoredTogetherAndReadEitherWay(t *testing.T) {
	icmp, http, many := ports.Range{Protocol: ports.ICMP}, ports.Range{Protocol: ports.TCP, From: 80, To: 80}, ports.Range{Protocol: ports.TCP, From: 90, To: 99}
	want := stored{Guarded: ports.Set{icmp, http, many}}
	want.Ports.Open(icmp, nil)
	want.Ports.Open(http, nil)
	want.Ports.Open(many, []string{"web", "db"})
	for _, text := range []string{oneByOne, together} {
		var got stored
		if err := json.Unmarshal([]byte(text), &got); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s gives %v, %v", text, got, err)
		}
	}
	if text, err := json.Marshal(want); string(text) != together {
		t.Errorf("it is stored as %s, %v", text, err)
	}
}

func FuzzStoredRanges(f *testing.F) {
	f.Add(oneByOne)
	f.Add(together)
	f.Fuzz(func(t *testing.T, text string) {
		var first, second stored
		if json.Unmarshal([]byte(text), &first) != nil {
			return
		}
		again, _ := json.Marshal(first)
		if err := json.Unmarshal(again, &second); err != nil || !slices.EqualFunc(first.Ports, second.Ports, ports.Entry.Equal) || !slices.Equal(first.Guarded, second.Guarded) {
			t.Errorf("%v reads back as %v, %v", first, second, err)
		}
	})
}
