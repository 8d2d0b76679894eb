package yamlnode

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
)

// rewriteEscapes returns text as it is, unless it is JSON with an escape that the YAML parser
// refuses: a slash's, or two surrogates, as Python writes an emoji. Each becomes one long escape.
func rewriteEscapes(text []byte) []byte {
	if !bytes.Contains(text, []byte(`\u`)) && !bytes.Contains(text, []byte(`\/`)) || !json.Valid(text) {
		return text
	}
	// An escaped backslash is matched too, so that it begins no escape.
	return regexp.MustCompile(`\\[\\/]|\\u[dD][89abAB]..\\u[dD][c-fC-F]..`).ReplaceAllFunc(text, func(escape []byte) []byte {
		var char string
		_ = json.Unmarshal(fmt.Appendf(nil, `"%s"`, escape), &char) // it is part of valid JSON
		return fmt.Appendf(nil, `\U%08X`, []rune(char)[0])
	})
}
