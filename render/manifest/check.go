package manifest

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"portcullis/render/jinja"
	"portcullis/unitstate/diag"
)

// Charm is what a charm declares outside its manifest.
type Charm struct {
	Options   map[string]string // each config option's type, such as "boolean"
	Resources []string
}

// Check finds all that is wrong with the manifest of the charm in the folder dir,
// and with the syntax of the templates that it could use under any release it may
// choose. The error is a diag.Problems, whose files are relative to dir.
func Check(dir string, declared Charm) error {
	m, problems := load(dir)
	if m.Overrides != nil {
		m.Overrides.check(declared, &problems)
	}
	for _, folders := range m.possibleSearches() {
		load := m.charm.loader(folders)
		for _, f := range m.Files {
			if f.Template == "" {
				continue // already a problem
			}
			src, err := load(f.Template)
			if err != nil {
				problems.Add(located(err, f.line))
				continue
			}
			for _, fault := range jinja.Check(src, load) {
				problems.Add(located(fault, f.line))
			}
		}
	}
	slices.SortStableFunc(problems, func(a, b diag.Problem) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Cause, b.Cause))
	})
	return slices.CompactFunc(problems, func(a, b diag.Problem) bool { return a.Error() == b.Error() }).Err()
}

// possibleSearches returns the folders to search under each release that the
// manifest may choose. Where the choice is open, each list ends with the newer
// folders too: a template need not exist for releases that are never chosen.
func (m *Manifest) possibleSearches() [][]string {
	present := m.charm.templateEntries()
	if release, err := findRelease(m.release.source); err == nil {
		return [][]string{m.folders(release, present)}
	}
	all := m.folders(len(releases())-1, present)
	searches := make([][]string, len(all)-len(m.fallbacks))
	for i := range searches {
		searches[i] = slices.Concat(all[i:], all[:i])
	}
	return searches
}

func (o *Overrides) check(declared Charm, problems *diag.Problems) {
	fail := func(line int, cause, fix string) {
		problems.Add(diag.Problem{File: FileName, Line: line, Cause: cause, Fix: fix})
	}
	if kind, ok := declared.Options[o.Option]; !ok && o.Option != "" {
		fail(o.optionLine, fmt.Sprintf("the option %q is not in the charm's config", o.Option),
			addOrUse(o.Option, slices.Sorted(maps.Keys(declared.Options))))
	} else if ok && kind != "boolean" {
		fail(o.optionLine, fmt.Sprintf("the option %q is of type %s", o.Option, kind), "make it a boolean")
	}
	if o.Resource != "" && !slices.Contains(declared.Resources, o.Resource) {
		fail(o.resourceLine, fmt.Sprintf("the resource %q is not in the charm's metadata", o.Resource), addOrUse(o.Resource, declared.Resources))
	}
}
