package hooktool

import (
	"encoding/base64"
	"encoding/json"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	"portcullis/unitstate"
	"portcullis/unitstate/diag"
	"portcullis/unitstate/yamlnode"
)

// A secret's key is taken exactly if Juju's pattern takes it, and its value is the same plain or in base64.
func FuzzSecretValueComesBack(f *testing.F) {
	for _, key := range []string{"key", "a-b-c", "ab", "ab-", "a--bc", "1bc", "Key", ""} {
		f.Add(key, "\x00\xff=\n")
	}
	pattern := regexp.MustCompile(`^[a-z](-?[a-z0-9]){2,}$`)
	f.Fuzz(func(t *testing.T, key, value string) {
		if strings.HasSuffix(key, base64Suffix) {
			return
		}
		for suffix, text := range map[string]string{"": value, base64Suffix: base64.StdEncoding.EncodeToString([]byte(value))} {
			content := unitstate.SecretContent{}
			if err := addValue(content, key+suffix, text); (err == nil) != pattern.MatchString(key) || err == nil && string(content[key]) != value {
				t.Errorf("%q with the value %q gives %q, %v", key+suffix, text, content, err)
			}
		}
	})
}

// What render-set stores for a file of values is JSON for the same values, and is stored unchanged if it is set again.
func FuzzTypedValuesComeBack(f *testing.F) {
	for _, seed := range []string{`{b: [1, 2.0, -0.0, 1e3, 0x10], a: {"": ~, y: "n"}}`, "- &a 2026-01-02\n- *a\n- |\n  two\n  lines", "[1e21, 9223372036854775807]"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var problems diag.Problems
		document := yamlnode.Document("f", []byte(text), &problems)
		stored := typedJSON(document)
		plain, err := json.Marshal(yamlnode.Value(document))
		if len(problems) > 0 {
			return
		}
		var got, want any
		if err != nil || json.Unmarshal(plain, &want) != nil || json.Unmarshal([]byte(stored), &got) != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("%q is stored as %s, want %s: %v", text, stored, plain, err)
		}
		if len(stored) > 1000 || strings.ContainsFunc(stored, func(r rune) bool { return r > '~' }) || strings.Contains(stored, `\ufffd`) {
			return // YAML bounds the length of a key, and takes some characters only as escapes
		}
		if again := typedJSON(yamlnode.Document("f", []byte(stored), &problems)); again != stored || len(problems) > 0 {
			t.Errorf("%s is stored again as %s: %v", stored, again, problems)
		}
	})
}

// A secret's expiry can be stored, and is the same when given again as a time.
func FuzzExpiryComesBack(f *testing.F) {
	for _, seed := range []string{"24h", "2562047h", "2030-01-02T03:04:05", "2030-01-02T03:04:05.9+02:00", "9999-12-31T23:59:59-01:00"} {
		f.Add(seed)
	}
	now := time.Date(2026, 1, 2, 3, 4, 5, 6, time.UTC)
	f.Fuzz(func(t *testing.T, when string) {
		at, err := expiry(when, now)
		if err != nil {
			return
		}
		stored, err := at.MarshalText()
		if again, againErr := expiry(string(stored), now); err != nil || againErr != nil || !again.Equal(at) {
			t.Errorf("%q is stored as %s, which reads as %v: %v, %v", when, stored, again, err, againErr)
		}
	})
}
