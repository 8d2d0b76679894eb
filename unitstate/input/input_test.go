package input_test

import (
	"strings"
	"testing"
	"unicode/utf8"

	"portcullis/unitstate/input"
)

func TestDecode(t *testing.T) {
	for saved, want := range map[string]string{
		"é\nb\n":                        "é\nb\n",
		"\ufeffé\r\nb\r":                "é\nb\n",
		"\xff\xfe\xe9\x00\r\x00\n\x00":  "é\n",
		"\xfe\xff\x00\xe9\x00\n":        "é\n",
		"a\x00:\x00":                    "a:",
		"a\ncr\xe9ation\n":              "f:2: the text is not UTF-8 or UTF-16; save the file as UTF-8",
		"\xff\xfea":                     "f: the UTF-16 text is cut short; save the file as UTF-8",
		"PK\x03\x04\x14\x00\x00\x00\n.": "f:1: the text is not UTF-8 or UTF-16; save the file as UTF-8",
	} {
		text, err := input.Decode("f", []byte(saved))
		if err != nil {
			text = []byte(err.Error())
		}
		if string(text) != want {
			t.Errorf("%q gives %q, want %q", saved, text, want)
		}
	}
}

func TestNodesReportEveryProblemWithItsLine(t *testing.T) {
	const text = "base: &b {Port: 080, debug: maybe}\nitem:\n  <<: *b\n  namr: x\n  count: [1]\n  count: 2\n"
	var problems input.Problems
	item := input.Document("f", []byte(text), &problems).Fields("base", "item")["item"].Fields("name", "port", "debug", "count")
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

func aliasBomb() string {
	text, previous := "a: &a [x, x]\n", "a"
	for name := range strings.SplitSeq("bcdefghijklmnop", "") {
		text += name + ": &" + name + " [" + strings.Repeat("*"+previous+",", 9) + "]\n"
		previous = name
	}
	return text
}

func TestAliasesCannotExpandWithoutBound(t *testing.T) {
	for _, text := range []string{aliasBomb(), "a: &a [*a]\n"} {
		var problems input.Problems
		if docs := input.Documents("f", []byte(text), &problems); len(docs) > 0 || len(problems) != 1 {
			t.Errorf("%.20q gives %d documents and %v", text, len(docs), problems)
		}
	}
}

func TestSuggest(t *testing.T) {
	known := []string{"website", "db", "db-admin"}
	for word, want := range map[string]string{
		"wbesite": `did you mean "website"?`,
		"DB":      `did you mean "db"?`,
		"dbadmin": `did you mean "db-admin"?`,
		"x":       "use one of: db, db-admin, website",
		"":        "use one of: db, db-admin, website",
	} {
		if got := input.Suggest(word, known); got != want {
			t.Errorf("%q gives %s, want %s", word, got, want)
		}
	}
}

func FuzzDocuments(f *testing.F) {
	for _, seed := range []string{"a: {<<: [{b: 1}], c: [~]}\n---\n- x\n", "\xff\xfea\x00:\x00", aliasBomb(), "? [a]\n: b"} {
		f.Add([]byte(seed))
	}
	var walk func(input.Node)
	walk = func(n input.Node) {
		if n.IsList() {
			for _, item := range n.List() {
				walk(item)
			}
			return
		}
		for _, pair := range n.Pairs() {
			walk(pair.Value)
		}
	}
	f.Fuzz(func(t *testing.T, saved []byte) {
		text, err := input.Decode("f", saved)
		if err != nil {
			return
		}
		if !utf8.Valid(text) || strings.ContainsAny(string(text), "\r\x00") {
			t.Fatalf("decoded to %q", text)
		}
		var problems input.Problems
		for _, doc := range input.Documents("f", text, &problems) {
			walk(doc)
		}
	})
}

func TestCount(t *testing.T) {
	for n, want := range []string{"0 rules", "1 rule", "2 rules"} {
		if got := input.Count(n, "rule"); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
