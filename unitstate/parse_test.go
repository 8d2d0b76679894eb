package unitstate_test

import (
	"bytes"
	"encoding/json"
	"testing"

	"portcullis/unitstate"
	"portcullis/unitstate/expose"
)

// A value that is accepted must be storable, and must read the same when it is typed back.
func FuzzOptionValue(f *testing.F) {
	for _, seed := range []string{"", " 7 ", "-0", "1e400", "0x1p-2", "NaN", "Yes", "T", "a\"\\\n", "\xff"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, kind := range []unitstate.OptionType{unitstate.Int, unitstate.Float, unitstate.Boolean, unitstate.String} {
			value, ok := kind.Parse(text)
			if !ok {
				continue
			}
			typed := string(value)
			if kind == unitstate.String && (json.Unmarshal(value, &typed) != nil || typed != text) {
				t.Errorf("the string %q is stored as %s", text, value)
			}
			if again, ok := kind.Parse(typed); !json.Valid(value) || !ok || !bytes.Equal(again, value) {
				t.Errorf("the %s %q is stored as %s, which reads as %s", kind, text, value, again)
			}
		}
	})
}

func FuzzCIDR(f *testing.F) {
	for _, seed := range []string{"10.0.0.7/24", "::ffff:10.0.0.1/120", "::ffff:10.0.0.1/95", "fe80::1%eth0/64", "0.0.0.0/0"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		prefix, err := expose.ParseCIDR(text)
		if err != nil {
			return
		}
		if again, err := expose.ParseCIDR(prefix.String()); err != nil || again != prefix || prefix != prefix.Masked() || prefix.Addr().Is4In6() {
			t.Errorf("%q gives %v, which reads as %v, %v", text, prefix, again, err)
		}
	})
}
