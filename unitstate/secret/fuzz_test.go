package secret_test

import (
	"regexp"
	"strings"
	"testing"

	"portcullis/unitstate/secret"
)

func FuzzURIAgreesWithItsGrammar(f *testing.F) {
	const id = "0123456789abcdefghuv"
	for _, seed := range []string{id, "secret:" + id, "secret://model/" + id, "//model/" + id, "secret:0123456789a=cdefghuv", "password=hunter2"} {
		f.Add(seed)
	}
	grammar := regexp.MustCompile(`^(?:secret:(?:(?://)?[^/]*/)?)?([0-9a-v]{20})$`)
	f.Fuzz(func(t *testing.T, uri string) {
		got, err := secret.ParseURI(uri)
		if want := grammar.FindStringSubmatch(uri); err == nil && (want == nil || got != want[1]) || err != nil && want != nil && !strings.HasPrefix(uri, "secret://"+want[1]) {
			t.Errorf("%q reads as %q, %v", uri, got, err)
		}
		// What follows "=" may be a secret that was given in the URI's place.
		if key, _, isContent := strings.Cut(uri, "="); isContent && err != nil {
			if _, other := secret.ParseURI(key + "="); err.Error() != other.Error() {
				t.Errorf("the error depends on the value: %v", err)
			}
		}
	})
}
