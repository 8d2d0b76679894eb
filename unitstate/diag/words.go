package diag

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

// Size prints a limit in bytes as people say it.
func Size(n int64) string {
	for shift, unit := 30, 0; shift > 0; shift, unit = shift-10, unit+1 {
		if n > 0 && n%(1<<shift) == 0 {
			return fmt.Sprintf("%d %ciB", n>>shift, "GMK"[unit])
		}
	}
	return fmt.Sprintf("%d bytes", n)
}
