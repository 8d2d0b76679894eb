// Package docpage reads the commands on a page of the manual, and runs them on a lab host.
package docpage

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"portcullis/integration/lab"
)

// Blocks returns a page's code blocks in one language, without their indentation.
func Blocks(t *testing.T, page, language string) []string {
	t.Helper()
	text, err := os.ReadFile(lab.Checkout(t, "docs", page))
	if err != nil {
		t.Fatal(err)
	}
	var blocks []string
	for _, found := range regexp.MustCompile("(?ms)^( *)```"+language+"\n(.*?)^ *```").FindAllStringSubmatch(string(text), -1) {
		blocks = append(blocks, strings.ReplaceAll("\n"+found[2], "\n"+found[1], "\n")[1:])
	}
	if len(blocks) == 0 {
		t.Fatalf("%s has no %s block", page, language)
	}
	return blocks
}

// Block returns the first of a page's sh blocks that has a phrase.
func Block(t *testing.T, page, phrase string) string {
	t.Helper()
	for _, block := range Blocks(t, page, "sh") {
		if strings.Contains(block, phrase) {
			return block
		}
	}
	t.Fatalf("%s has no sh block with %q", page, phrase)
	return ""
}

// Steps are commands of a page's console blocks.
type Steps []struct{ command, shown string }

// Console returns all of a page's steps, which must be as many as the tests run.
func Console(t *testing.T, page string, count int) Steps {
	t.Helper()
	texts := strings.Split("\n"+strings.Join(Blocks(t, page, "console"), ""), "\n$ ")[1:]
	if len(texts) != count {
		t.Fatalf("%s has %d commands, and the tests run %d", page, len(texts), count)
	}
	steps := make(Steps, count)
	for i, text := range texts {
		steps[i].command, steps[i].shown, _ = strings.Cut(strings.TrimSpace(text), "\n")
	}
	return steps
}

// Run requires each step to print what the page shows, if it shows anything, and to fail only if that is an error.
func (steps Steps) Run(t *testing.T, m *lab.Machine) {
	t.Helper()
	for _, step := range steps {
		out := m.TrySh(step.command + " 2>&1")
		if (out.Code != 0) != strings.HasPrefix(step.shown, "ERROR ") || !strings.HasPrefix(out.Stdout, step.shown) {
			t.Fatalf("%v\nThe page shows:\n%s", out, step.shown)
		}
	}
}
