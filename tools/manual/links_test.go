package manual_test

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"regexp"
	"strings"
	"testing"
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

func TestLinksResolve(t *testing.T) {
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
	checked := 0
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
