package docpage

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"portcullis/integration/lab"
)

// filesIn returns the paths of the files under some folders that end in ext.
func filesIn(t *testing.T, tree fs.FS, ext string, folders ...string) []string {
	t.Helper()
	var names []string
	for _, folder := range folders {
		err := fs.WalkDir(tree, folder, func(name string, _ fs.DirEntry, err error) error {
			if path.Ext(name) == ext {
				names = append(names, name)
			}
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	return names
}

// A request is a test's call of this package. Only Block has a phrase.
type request struct{ function, phrase string }

// requests returns the calls that the tests' source makes, by page.
func requests(t *testing.T, tree fs.FS) map[string][]request {
	t.Helper()
	call := regexp.MustCompile(`docpage\.(Block|Shell|Console|Follow)\(t, "([^"]+)"(?:, "([^"]+)")?`)
	byPage := map[string][]request{}
	for _, name := range filesIn(t, tree, ".go", "integration", "tools") {
		source, err := fs.ReadFile(tree, name)
		if err != nil {
			t.Fatal(err)
		}
		for _, found := range call.FindAllStringSubmatch(string(source), -1) {
			byPage[found[2]] = append(byPage[found[2]], request{found[1], found[3]})
		}
	}
	return byPage
}

func (r request) takes(t *testing.T, page string, f fence) bool {
	t.Helper()
	switch r.function {
	case "Block":
		return r.phrase != "" && f.text == Block(t, page, r.phrase)
	case "Shell":
		return f.language == "sh"
	case "Console":
		return f.language == "console"
	default:
		return true
	}
}

func TestEveryCommandBlockIsRunByATest(t *testing.T) {
	tree := os.DirFS(lab.Checkout(t))
	asked := requests(t, tree)
	for _, name := range append(filesIn(t, tree, ".md", "docs"), "../README.md") {
		page := strings.TrimPrefix(name, "docs/")
		for _, f := range read(t, page) {
			switch f.language {
			case "sh", "console":
				if !slices.ContainsFunc(asked[page], func(r request) bool { return r.takes(t, page, f) }) {
					t.Errorf("no test runs this block of %s:\n%s", page, f.text)
				}
			case "text", "yaml", "json", "jinja", "go":
			default:
				t.Errorf("%s has a block in the language %q; commands go in sh or console:\n%s", page, f.language, f.text)
			}
		}
	}
}
