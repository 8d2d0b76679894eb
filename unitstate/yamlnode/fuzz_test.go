package yamlnode_test

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"

	"portcullis/unitstate/diag"
	"portcullis/unitstate/yamlnode"
)

// A JSON string is read as encoding/json reads it, with whichever escapes it was written.
func FuzzEscapesAgreeWithJSON(f *testing.F) {
	for _, seed := range []string{`a\/b`, `\\/\\\/`, `\ud83d\uDE00`, `\\ud83d\u00e9\b\f`, `\\\ud83d\ude00 #`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, escaped string) {
		var want string
		unescaped := func(r rune) bool { return r > '~' } // YAML takes some only as escapes
		// Half of a surrogate pair is no text: encoding/json replaces it, and YAML refuses it.
		if json.Unmarshal([]byte(`"`+escaped+`"`), &want) != nil || strings.ContainsFunc(escaped, unescaped) || strings.ContainsRune(want, utf8.RuneError) {
			return
		}
		var problems diag.Problems
		got := yamlnode.Document("f", []byte(`["`+escaped+`"]`), &problems).List()
		if len(problems) > 0 || len(got) != 1 || got[0].Text() != want {
			t.Errorf("%s does not read as %q: %v", escaped, want, problems)
		}
	})
}
