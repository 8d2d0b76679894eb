package manual_test

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"portcullis/tools/cmdline"
	"portcullis/tools/plugin"
)

var (
	codeBlock   = regexp.MustCompile("(?ms)^ *```.*?^ *```")
	codeSpan    = regexp.MustCompile("`[^`\n]*`")
	linkTarget  = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	headingText = regexp.MustCompile(`(?m)^#+ +(.*)$`)
	notInAnchor = regexp.MustCompile(`[^\pL\pN _-]`)
)

// anchorsOf names a page's headings as GitHub does.
func anchorsOf(prose string) map[string]bool {
	anchors := map[string]bool{}
	for _, heading := range headingText.FindAllStringSubmatch(prose, -1) {
		name := strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(heading[1]), ""), " ", "-")
		anchor := name
		for n := 1; anchors[anchor]; n++ {
			anchor = fmt.Sprint(name, "-", n)
		}
		anchors[anchor] = true
	}
	return anchors
}

// proseOfPages returns the text of each page of the manual, less its code blocks.
func proseOfPages(t *testing.T) map[string]string {
	t.Helper()
	tree, pages := os.DirFS("../.."), map[string]string{}
	for _, top := range []string{"README.md", "docs"} {
		err := fs.WalkDir(tree, top, func(name string, _ fs.DirEntry, err error) error {
			if err != nil || path.Ext(name) != ".md" {
				return err
			}
			text, err := fs.ReadFile(tree, name)
			pages[name] = codeBlock.ReplaceAllString(string(text), "")
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	return pages
}

func TestLinksResolve(t *testing.T) {
	tree, pages, checked := os.DirFS("../.."), proseOfPages(t), 0
	for page, prose := range pages {
		for _, link := range linkTarget.FindAllStringSubmatch(codeSpan.ReplaceAllString(prose, ""), -1) {
			if strings.Contains(link[1], "://") {
				continue
			}
			checked++
			file, anchor, _ := strings.Cut(link[1], "#")
			target := page
			if file != "" {
				target = path.Join(path.Dir(page), file)
			}
			if _, err := fs.Stat(tree, target); err != nil {
				t.Errorf("%s links to %s: %v", page, link[1], err)
			} else if anchor != "" && !anchorsOf(pages[target])[anchor] {
				t.Errorf("%s links to %s, but that page has no such heading", page, link[1])
			}
		}
	}
	if checked == 0 {
		t.Error("no link was found")
	}
}

// commandIn returns the command that a piece of code in a sentence begins with, or nil, and the words after it.
func commandIn(top *cmdline.Command, code string) (*cmdline.Command, []string) {
	words := strings.Fields(strings.TrimPrefix(code, "sudo "))
	switch {
	case strings.HasPrefix(code, "juju portcullis"):
		top, _ = plugin.Command(nil)
		words = words[2:]
	case len(words) > 1 && words[0] == "portcullis":
		words = words[1:]
	case len(words) < 2 || top.Find(words[0]) == nil:
		return nil, nil
	}
	for len(words) > 0 && top.Find(words[0]) != nil {
		top, words = top.Find(words[0]), words[1:]
	}
	return top, words
}

func TestSentencesNameRealCommandsAndOptions(t *testing.T) {
	top, option, checked := root(), regexp.MustCompile(`--[a-z-]+`), 0
	pages := proseOfPages(t)
	delete(pages, "docs/reference/plugin.md") // where "enable" and "status" are the plugin's
	for page, prose := range pages {
		for _, span := range codeSpan.FindAllString(prose, -1) {
			command, rest := commandIn(top, strings.Trim(span, "`"))
			if command == nil {
				continue
			}
			checked++
			if len(command.Subcommands) > 0 && len(rest) > 0 && rest[0] != "help" {
				t.Errorf("%s: %s is no command", page, span)
			}
			for _, name := range option.FindAllString(span, -1) {
				if !slices.ContainsFunc(command.AllFlags(), func(f cmdline.Flag) bool { return slices.Contains(f.Spellings(), name) }) {
					t.Errorf("%s: %s has no option %s", page, span, name)
				}
			}
		}
	}
	if checked == 0 {
		t.Error("no command was found")
	}
}

func TestArchitectureNamesRealFiles(t *testing.T) {
	tree := os.DirFS("../..")
	text, err := fs.ReadFile(tree, "docs/architecture.md")
	paths := regexp.MustCompile("`((?:tools|hooks|overrides|render|unitstate)/[^`]*)`").FindAllSubmatch(text, -1)
	if len(paths) == 0 {
		t.Fatalf("the page names no file (%v)", err)
	}
	for _, found := range paths {
		if _, err := fs.Stat(tree, path.Clean(string(found[1]))); err != nil {
			t.Error(err)
		}
	}
}
