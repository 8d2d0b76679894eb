package yamlnode_test

import (
	"strings"
	"testing"
	"unicode/utf8"

	"portcullis/unitstate/diag"
	"portcullis/unitstate/textfile"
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
		var problems diag.Problems
		if docs := yamlnode.Documents("f", []byte(text), &problems); len(docs) > 0 || len(problems) != 1 {
			t.Errorf("%.20q gives %d documents and %v", text, len(docs), problems)
		}
	}
}

func FuzzDocuments(f *testing.F) {
	for _, seed := range []string{"a: {<<: [{b: 1}], c: [~]}\n---\n- x\n", "\xff\xfea\x00:\x00", aliasBomb(), "? [a]\n: b"} {
		f.Add([]byte(seed))
	}
	var walk func(yamlnode.Node)
	walk = func(n yamlnode.Node) {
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
		text, err := textfile.Decode("f", saved)
		if err != nil {
			return
		}
		if !utf8.Valid(text) || strings.ContainsAny(string(text), "\r\x00") {
			t.Fatalf("decoded to %q", text)
		}
		var problems diag.Problems
		for _, doc := range yamlnode.Documents("f", text, &problems) {
			walk(doc)
		}
	})
}
