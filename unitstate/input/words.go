package input

import (
	"fmt"
	"strings"
)

// ShellQuote returns text as one word that a POSIX shell takes literally.
func ShellQuote(text string) string {
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

// Count returns n and a noun whose plural ends in "s", as in "1 rule" or "2 rules".
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}
