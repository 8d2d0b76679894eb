package juju_test

import (
	"fmt"
	"testing"

	"portcullis/hooks/juju"
)

func TestParseListing(t *testing.T) {
	for text, want := range map[string]string{
		"": "[] false",
		"63/udp (b, a)\r\n\n80/tcp (*)\nicmp (a)": "[icmp (a) 80/tcp (*) 63/udp (a, b)] false",
		"80/tcp\n":                    "[] true",
		"80/tcp ()\n":                 "[] true",
		"80/tcp (a)\n70-90/tcp (a)\n": "[] true",
	} {
		if opened, err := juju.ParseListing(text); fmt.Sprint(opened, err != nil) != want {
			t.Errorf("%q gives %v, %v; want %s", text, opened, err, want)
		}
	}
}

func FuzzParseListing(f *testing.F) {
	f.Add("80/tcp (*)\n63/udp (a, b)\n")
	f.Fuzz(func(t *testing.T, text string) {
		opened, _ := juju.ParseListing(text)
		for i, open := range opened {
			if len(open.Endpoints) == 0 || i > 0 && opened[i-1].Range.Overlaps(open.Range) {
				t.Errorf("%q gives %v", text, opened)
			}
		}
	})
}
