package diag

import (
	"fmt"
	"slices"
	"strings"
)

// Nearest returns the known word that word is most likely a typo for, or "" if
// none is close. Letter case is ignored, and the first of equals wins.
func Nearest(word string, known []string) string {
	word = strings.ToLower(word)
	best, bound := "", min(max(1, len(word)/3), 6, len(word)-1)+1
	for _, candidate := range known {
		if gap := len(candidate) - len(word); gap >= bound || -gap >= bound {
			continue
		}
		if d := distance(word, strings.ToLower(candidate)); d < bound {
			best, bound = candidate, d
		}
	}
	return best
}

// Suggest returns the fix for an unknown word: the nearest known one if any is
// close, else all of them.
func Suggest(word string, known []string) string {
	if len(known) == 0 {
		return "there are none"
	}
	known = slices.Sorted(slices.Values(known))
	return SuggestOr(word, known, "use one of: "+strings.Join(known, ", "))
}

// SuggestOr is Suggest with another fix for when no known word is close.
func SuggestOr(word string, known []string, otherwise string) string {
	if near := Nearest(word, known); near != "" {
		return fmt.Sprintf("did you mean %q?", near)
	}
	return otherwise
}

// distance counts the insertions, deletions, substitutions and swaps of
// neighbours that turn a into b.
func distance(a, b string) int {
	older, old, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		older, old, row = old, row, older
		row[0] = i + 1
		for j := range len(b) {
			d := old[j]
			if a[i] != b[j] {
				d = 1 + min(d, old[j+1], row[j])
			}
			if i > 0 && j > 0 && a[i] == b[j-1] && a[i-1] == b[j] {
				d = min(d, older[j-1]+1)
			}
			row[j+1] = d
		}
	}
	return row[len(b)]
}
