// Package docpage reads the code blocks of the manual's pages, for tests to run.
//
// A page is named from docs/. Commands are in sh blocks, or in console blocks with
// their output. This package's own test requires each such block to be asked for by
// some test, through Block, Shell, Console or Follow with literal arguments.
package docpage

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"portcullis/integration/lab"
)

// A fence is a code block, without its indentation, and the heading that it is under.
type fence struct{ heading, language, text string }

func read(t *testing.T, page string) []fence {
	t.Helper()
	text, err := os.ReadFile(lab.Checkout(t, "docs", page))
	if err != nil {
		t.Fatal(err)
	}
	var fences []fence
	var heading string
	for _, found := range regexp.MustCompile("(?ms)^## (.*?)$|^( *)```(.*?)\n(.*?)^ *```").FindAllStringSubmatch(string(text), -1) {
		if found[1] != "" {
			heading = found[1]
		} else {
			fences = append(fences, fence{heading, found[3], strings.ReplaceAll("\n"+found[4], "\n"+found[2], "\n")[1:]})
		}
	}
	return fences
}

func texts(t *testing.T, page, language string) []string {
	t.Helper()
	var blocks []string
	for _, f := range read(t, page) {
		if f.language == language {
			blocks = append(blocks, f.text)
		}
	}
	if len(blocks) == 0 {
		t.Fatalf("%s has no %s block", page, language)
	}
	return blocks
}

// Blocks returns the files or output that a page shows in one language.
func Blocks(t *testing.T, page, language string) []string {
	t.Helper()
	if language == "sh" || language == "console" {
		t.Fatalf("%s blocks are commands; use Block, Shell, Console or Follow", language)
	}
	return texts(t, page, language)
}

// Shell returns a page's sh blocks, for a test that runs them all.
func Shell(t *testing.T, page string) []string {
	t.Helper()
	return texts(t, page, "sh")
}

// Block returns the first of a page's sh blocks that has a phrase.
func Block(t *testing.T, page, phrase string) string {
	t.Helper()
	for _, block := range Shell(t, page) {
		if strings.Contains(block, phrase) {
			return block
		}
	}
	t.Fatalf("%s has no sh block with %q", page, phrase)
	return ""
}

// A Step is a command of a console block, and the output that the page shows for it.
type Step struct{ Command, Shown string }

// Steps are commands in the order of their page.
type Steps []Step

func stepsOf(block string) Steps {
	var steps Steps
	for _, text := range regexp.MustCompile(`(?m)^\$ `).Split(block, -1)[1:] {
		command, shown, _ := strings.Cut(text, "\n")
		steps = append(steps, Step{command, shown})
	}
	return steps
}

// Console returns all of a page's steps, which must be as many as the tests run.
func Console(t *testing.T, page string, count int) Steps {
	t.Helper()
	steps := stepsOf(strings.Join(texts(t, page, "console"), ""))
	if len(steps) != count {
		t.Fatalf("%s has %d commands, and the tests run %d", page, len(steps), count)
	}
	return steps
}

// Run requires each step's output to begin as the page shows, and the step to fail only if that is an error.
func (steps Steps) Run(t *testing.T, m *lab.Machine) {
	t.Helper()
	for _, step := range steps {
		out := m.TrySh(step.Command + " 2>&1")
		if (out.Code != 0) != strings.HasPrefix(step.Shown, "ERROR ") || !strings.HasPrefix(out.Stdout, strings.TrimSpace(step.Shown)) {
			t.Fatalf("%v\nThe page shows:\n%s", out, step.Shown)
		}
	}
}

// Follow gives each of a page's commands to run, in order, and requires exactly the output
// that its console blocks show. After a section's last command it calls the check that
// has the section's heading; every check must have one.
func Follow(t *testing.T, page string, run func(script string) string, checks map[string]func()) {
	t.Helper()
	fences, checked := read(t, page), 0
	for i, f := range fences {
		switch f.language {
		case "sh":
			run(f.text)
		case "console":
			for _, step := range stepsOf(f.text) {
				if got := run(step.Command); got != step.Shown {
					t.Errorf("%s printed:\n%s\nand %s shows:\n%s", step.Command, got, page, step.Shown)
				}
			}
		}
		if check := checks[f.heading]; check != nil && (i+1 == len(fences) || fences[i+1].heading != f.heading) {
			check()
			checked++
		}
	}
	if checked != len(checks) {
		t.Errorf("%s has the headings of only %d of %d checks", page, checked, len(checks))
	}
}
