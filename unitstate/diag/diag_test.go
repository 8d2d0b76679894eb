package diag_test

import (
	"testing"

	"portcullis/unitstate/diag"
)

func TestSuggest(t *testing.T) {
	known := []string{"website", "db", "db-admin"}
	for word, want := range map[string]string{
		"wbesite": `did you mean "website"?`,
		"DB":      `did you mean "db"?`,
		"dbadmin": `did you mean "db-admin"?`,
		"x":       "use one of: db, db-admin, website",
		"":        "use one of: db, db-admin, website",
	} {
		if got := diag.Suggest(word, known); got != want {
			t.Errorf("%q gives %s, want %s", word, got, want)
		}
	}
}

func TestCount(t *testing.T) {
	for n, want := range []string{"0 rules", "1 rule", "2 rules"} {
		if got := diag.Count(n, "rule"); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
