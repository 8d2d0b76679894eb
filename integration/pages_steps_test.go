//go:build integration

package integration_test

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"portcullis/integration/lab"
)

// pageBlocks returns a page's code blocks in one language, without their indentation.
func pageBlocks(t *testing.T, page, language string) []string {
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

// pageSteps are commands of a page's console blocks.
type pageSteps []struct{ command, shown string }

// pageConsole returns all of a page's steps, which must be as many as the tests run.
func pageConsole(t *testing.T, page string, count int) pageSteps {
	t.Helper()
	texts := strings.Split("\n"+strings.Join(pageBlocks(t, page, "console"), ""), "\n$ ")[1:]
	if len(texts) != count {
		t.Fatalf("%s has %d commands, and the tests run %d", page, len(texts), count)
	}
	steps := make(pageSteps, count)
	for i, text := range texts {
		steps[i].command, steps[i].shown, _ = strings.Cut(strings.TrimSpace(text), "\n")
	}
	return steps
}

// run requires each step to print what the page shows, if it shows anything, and to fail only if that is an error.
func (steps pageSteps) run(t *testing.T, m *lab.Machine) {
	t.Helper()
	for _, step := range steps {
		out := m.TrySh(step.command + " 2>&1")
		if (out.Code != 0) != strings.HasPrefix(step.shown, "ERROR ") || !strings.HasPrefix(out.Stdout, step.shown) {
			t.Fatalf("%v\nThe page shows:\n%s", out, step.shown)
		}
	}
}
