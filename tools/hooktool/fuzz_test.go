package hooktool

import (
	"encoding/base64"
	"regexp"
	"strings"
	"testing"

	"portcullis/unitstate"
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
