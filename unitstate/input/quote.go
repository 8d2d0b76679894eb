package input

import "strings"

// ShellQuote returns text as one word that a POSIX shell takes literally.
func ShellQuote(text string) string {
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
