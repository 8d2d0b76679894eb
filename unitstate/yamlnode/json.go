package yamlnode

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
)

// joinSurrogates returns text as it is, unless it is JSON that escapes a character as
// two surrogates, as Python does an emoji. YAML refuses those, and takes one long escape.
func joinSurrogates(text []byte) []byte {
	if !bytes.Contains(text, []byte(`\u`)) || !json.Valid(text) {
		return text
	}
	// An escaped backslash is matched too, so that it begins no escape.
	return regexp.MustCompile(`\\\\|\\u[dD][89abAB]..\\u[dD][c-fC-F]..`).ReplaceAllFunc(text, func(escape []byte) []byte {
		var char string
		_ = json.Unmarshal(fmt.Appendf(nil, `"%s"`, escape), &char) // it is part of valid JSON
		return fmt.Appendf(nil, `\U%08X`, []rune(char)[0])
	})
}
