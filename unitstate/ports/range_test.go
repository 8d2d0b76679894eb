package ports_test

import (
	"testing"

	"portcullis/unitstate/ports"
)

var parseCases = map[string]string{
	"80":          "80/tcp",
	"80-80":       "80/tcp",
	"100-200/tcP": "100-200/tcp",
	"80-90/UDP":   "80-90/udp",
	"0-65535":     "0-65535/tcp",
	"080":         "80/tcp",
	"+80":         "80/tcp",
	"ICMP":        "icmp",
	"icmp/tcp":    "icmp",
	"10-55-100":   `invalid port range "10-55-100"`,
	"spam-100":    `invalid port "spam": strconv.Atoi: parsing "spam": invalid syntax`,
	"80 /tcp":     `invalid port "80 ": strconv.Atoi: parsing "80 ": invalid syntax`,
	"80,443":      `invalid port "80,443": strconv.Atoi: parsing "80,443": invalid syntax`,
	"":            `invalid port "": strconv.Atoi: parsing "": invalid syntax`,
	"80-":         `invalid port "": strconv.Atoi: parsing "": invalid syntax`,
	"-1":          `invalid port "": strconv.Atoi: parsing "": invalid syntax`,
	"80/sctp":     `invalid protocol "sctp", expected "tcp", "udp", or "icmp"`,
	"80/":         `invalid protocol "", expected "tcp", "udp", or "icmp"`,
	"1/icmp":      `protocol "icmp" doesn't support any ports; got "1"`,
	"90-80":       "invalid port range 90-80/tcp",
	"88888-65535": "invalid port range 88888-65535/tcp",
	"1-99999":     "port range bounds must be between 0 and 65535, got 1-99999",
	"65536":       "port range bounds must be between 0 and 65535, got 65536-65536",
}

func TestParse(t *testing.T) {
	for text, want := range parseCases {
		r, err := ports.Parse(text)
		got := r.String()
		if err != nil {
			got = err.Error()
		}
		if got != want {
			t.Errorf("Parse(%q) gives %s, want %s", text, got, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	for text := range parseCases {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		r, err := ports.Parse(text)
		if err != nil {
			return
		}
		if again, err := ports.Parse(r.String()); again != r || err != nil || r.From > r.To {
			t.Errorf("%q gives %v, which reads back as %v, %v", text, r, again, err)
		}
	})
}

func TestSetAtTheEdges(t *testing.T) {
	tcp := func(from, to uint16) ports.Range { return ports.Range{Protocol: ports.TCP, From: from, To: to} }
	all := ports.Set{}.With(tcp(65535, 65535)).With(tcp(0, 0)).With(tcp(1, 65534))
	if len(all) != 1 || all[0] != tcp(0, 65535) {
		t.Fatalf("touching ranges give %v", all)
	}
	if inner := all.Without(tcp(0, 0)).Without(tcp(65535, 65535)); len(inner) != 1 || inner[0] != tcp(1, 65534) {
		t.Errorf("without its ends it is %v", inner)
	}
}
