package overrides

import (
	_ "embed"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"portcullis/render/jinja"
)

//go:embed dropin.py
var dropInTemplate string

// settings returns the Python that points Horizon at the tree. It adds to the
// maps that are set already, so that the site and its plug-ins keep their
// entries. Only the main files that a charm chose replace ones that are named.
func (s *stage) settings() string {
	files, chosen, defaults, dirs := map[string]string{}, map[string]string{}, map[string]string{}, map[string]string{}
	moved := map[string]string{}
	for _, service := range s.base.Services {
		// The tree stands for these even where it lacks them, as after a file was held back.
		for _, name := range append([]string{service.File, service.Defaults}, service.Dirs...) {
			if filepath.IsLocal(name) {
				moved[name] = name
			}
		}
		files[service.Name], dirs[service.Name] = service.File, service.Dir
		if slices.ContainsFunc(slices.Collect(maps.Keys(s.next.MainFiles)), service.Is) {
			chosen[service.Name] = service.File
		}
		if service.Defaults != "" {
			defaults[service.Name] = service.Defaults
		}
	}
	maps.Copy(moved, s.base.site.Moved)
	source := s.base.site.Folder
	if s.overridesOnly {
		source = ""
	}
	text := strings.Replace(dropInTemplate, `_source = ""`, "_source = "+pythonString(source), 1)
	for _, value := range []struct {
		name    string
		entries map[string]string
	}{{"_dirs", dirs}, {"_defaults", defaults}, {"_chosen_files", chosen}, {"_files", files}, {"_moved", moved}} {
		text = strings.Replace(text, "\n"+value.name+" = {}", "\n"+value.name+" = "+pythonDict(value.entries), 1)
	}
	return text
}

// pythonString relies on Go's ASCII escapes being Python's too. Python 2 reads \u only after a "u".
func pythonString(text string) string {
	quoted := strconv.QuoteToASCII(text)
	if strings.Contains(quoted, `\`) {
		return "u" + quoted
	}
	return quoted
}

func pythonDict(entries map[string]string) string {
	if len(entries) == 0 {
		return "{}"
	}
	var dict strings.Builder
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		fmt.Fprintf(&dict, "    %s: %s,\n", pythonString(key), pythonString(entries[key]))
	}
	return "{\n" + dict.String() + "}"
}

// dropIn is the settings file for a Horizon with no charm.
func (s *stage) dropIn() []byte {
	return []byte(`# Written by "portcullis overrides apply"; "portcullis overrides clear" removes it.` + "\n" + s.settings())
}

// variable is what a charm's settings template sees as "policy".
func (s *stage) variable() jinja.Value {
	files, defaults, dirs := jinja.NewDict(), jinja.NewDict(), jinja.NewDict()
	for _, service := range s.base.Services {
		files.Set(service.Name, jinja.String(service.File))
		dirs.Set(service.Name, jinja.Strings(service.Folders()))
		if service.Defaults != "" {
			defaults.Set(service.Name, jinja.String(service.Defaults))
		}
	}
	return jinja.NewDict().Set("path", jinja.String(TreePath)).Set("settings", jinja.String(s.settings())).
		Set("files", files).Set("default_files", defaults).Set("dirs", dirs)
}
