package yamlnode_test

import (
	"slices"
	"strings"
	"testing"

	"portcullis/unitstate/diag"
	"portcullis/unitstate/yamlnode"
)

func TestNodesReportEveryProblemWithItsLine(t *testing.T) {
	const text = "base: &b {Port: 080, debug: maybe}\nitem:\n  <<: *b\n  namr: x\n  count: [1]\n  count: 2\n"
	var problems diag.Problems
	item := yamlnode.Document("f", []byte(text), &problems).Fields("base", "item")["item"].Fields("name", "port", "debug", "count")
	if port := item["port"].Text(); port != "080" || item["debug"].Bool() || item["count"].Int() != 0 || item["name"].Present() {
		t.Errorf("read port %q from %v", port, item)
	}
	const want = `4 problems:
  f:6: key "count" is also on line 5; keep one of them
  f:4: unknown key "namr"; did you mean "name"?
  f:1: "debug" is "maybe"; write true or false
  f:5: "count" is a list or a mapping; give it a single value`
	if got := problems.Error(); got != want {
		t.Errorf("got %s\nwant %s", got, want)
	}
}

func TestJSONMayEscapeACharacterAsTwoSurrogates(t *testing.T) {
	for text, want := range map[string]string{
		`{"a": "\ud83d\ude00 \uD83D\uDE00 \u00e9"}`: "😀 😀 é",
		`{"a": "\\ud83d\\ude00 \\\ud83d\ude00"}`:    `\ud83d\ude00 \😀`,
		`{a: '\ud83d\ude00'}`:                       `\ud83d\ude00`,
	} {
		var problems diag.Problems
		if got := yamlnode.Document("f", []byte(text), &problems).Fields("a")["a"].Text(); got != want || len(problems) > 0 {
			t.Errorf("%s gives %q, want %q (%v)", text, got, want, problems)
		}
	}
}

func aliasBomb() string {
	text, previous := "a: &a [x, x]\n", "a"
	for name := range strings.SplitSeq("bcdefghijklmnop", "") {
		text += name + ": &" + name + " [" + strings.Repeat("*"+previous+",", 9) + "]\n"
		previous = name
	}
	return text
}

func TestAliasesAreBounded(t *testing.T) {
	const unbounded = "its aliases expand without bound"
	mebibyte := "- &a " + strings.Repeat("x", 1<<20) + "\n"
	uses := func(n int) string { return strings.Repeat("- *a\n", n) }
	// Each of these documents is well within the limits by itself.
	text := "---\n- &a " + strings.Repeat("x", 1<<10) + "\n" + uses(1<<10)
	values := "---\n- &a [" + strings.Repeat("1,", 1<<10) + "]\n" + uses(1<<8)
	for name, c := range map[string]struct{ text, want string }{
		"text up to the limit":       {mebibyte + uses(8), ""},
		"text past the limit":        {mebibyte + uses(9), "f:10: " + unbounded},
		"text in keys":               {mebibyte + strings.Repeat("- {*a : 1}\n", 9), unbounded},
		"text that is merged":        {"- &a {k: " + strings.Repeat("x", 1<<20) + "}\n" + strings.Repeat("- {<<: *a}\n", 9), unbounded},
		"a large file may add more":  {mebibyte + strings.Repeat("- "+strings.Repeat("y", 1<<20)+"\n", 2) + uses(20), ""},
		"one document":               {text, ""},
		"text over many documents":   {strings.Repeat(text, 9), unbounded},
		"values over many documents": {strings.Repeat(values, 9), unbounded},
		"nested aliases":             {aliasBomb(), unbounded},
		"an alias in its anchor":     {"a: &a [*a]\n", "f:1: " + unbounded},
		"a short tag prefix":         {"%TAG ! tag:example.com,2000:\n---\n- !a b\n", ""},
		"a long tag prefix":          {"%TAG ! " + strings.Repeat("x", 999) + "\n---\n- !a b\n", "f:1: the %TAG directive is too long"},
	} {
		var problems diag.Problems
		docs := yamlnode.Documents("f", []byte(c.text), &problems)
		if c.want == "" && (len(docs) != 1 || len(problems) > 0) || c.want != "" && (len(docs) > 0 || !strings.Contains(problems.Error(), c.want)) {
			t.Errorf("%s: got %d documents and %v, want %q", name, len(docs), problems, c.want)
		}
	}
}

func TestEarlierMergedKeysWin(t *testing.T) {
	const text = "{<<: [{a: 2, b: 2, <<: {b: 3, c: 3}}, {c: 4, d: 4}], a: 1}"
	var problems diag.Problems
	var got []string
	for _, pair := range yamlnode.Document("f", []byte(text), &problems).Pairs() {
		got = append(got, pair.Name+pair.Value.Text())
	}
	if want := []string{"a1", "b2", "c3", "d4"}; !slices.Equal(got, want) || len(problems) > 0 {
		t.Errorf("got %v and %v, want %v", got, problems, want)
	}
}
