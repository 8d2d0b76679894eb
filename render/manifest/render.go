package manifest

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"portcullis/render/jinja"
	"portcullis/unitstate"
	"portcullis/unitstate/diag"
)

// Context is all that a template can see. A later field hides an earlier one's
// variable of the same name.
type Context struct {
	Unit    string // such as dashboard/0
	Related []unitstate.Related
	Config  map[string]jinja.Value // by option name; an option with no value is left out
	Values  map[string]jinja.Value // what render-set stored
	Extra   map[string]jinja.Value // what the caller adds, such as "policy"
}

// ValidKey reports whether key can name a variable. Its dashes become underscores.
func ValidKey(key string) error {
	if name := underscored(key); !jinja.IsName(name) || key[0] == '-' {
		return fmt.Errorf("%q cannot name a template variable; use letters, digits, dashes and underscores, and start with a letter", key)
	} else if slices.Contains([]string{"config", "unit", "unit_name", "policy"}, name) {
		return fmt.Errorf("the template variable %q is built in; choose another name", key)
	}
	return nil
}

func underscored(name string) string { return strings.ReplaceAll(name, "-", "_") }

// Render returns the content of f, which is one of m.Files. wanted is false if
// f's condition does not hold, so that the file should not exist. The result
// depends on nothing but c and the charm's folder. The error is a diag.Problem.
func (m *Manifest) Render(f File, c Context) (content []byte, wanted bool, err error) {
	vars, err := m.vars(c)
	if err != nil {
		return nil, false, err
	}
	if f.when != nil {
		if holds, err := f.when.Holds(vars); err != nil || !holds {
			return nil, false, located(err, f.line)
		}
	}
	name, err := m.release.render(vars)
	if err != nil {
		return nil, false, err
	}
	release, err := findRelease(name)
	if err != nil {
		return nil, false, located(err, m.release.line)
	}
	load := m.charm.loader(m.folders(release, m.charm.templateEntries()))
	src, err := load(f.Template)
	if err != nil {
		return nil, false, located(err, f.line)
	}
	output, err := jinja.Render(src, load, vars)
	if err != nil {
		return nil, false, located(err, f.line)
	}
	return []byte(output), true, nil
}

// UndefinedInCondition returns a warning if f's condition reads a name that has no
// value, itself or through the manifest's variables, which is how a misspelt name
// shows. Otherwise it returns nil.
func (m *Manifest) UndefinedInCondition(f File, c Context) error {
	if f.when == nil {
		return nil
	}
	vars, computed := c.vars(), map[string][]string{}
	for _, v := range m.variables {
		// Render has reported any error.
		computed[v.name], _ = v.value.Undefined(vars, computed)
		vars[v.name], _ = v.value.Value(vars)
	}
	names, err := f.when.Undefined(vars, computed)
	// This one is built in, and is meant to be undefined while no tree is staged.
	if names = slices.DeleteFunc(names, func(name string) bool { return name == `"policy"` }); len(names) == 0 {
		return located(err, f.line)
	}
	return diag.Problem{File: FileName, Line: f.line,
		Cause: fmt.Sprintf(`%s is no longer written, because its "when" is false: nothing defines %s`, f.Path, strings.Join(names, " or ")),
		Fix:   `check the spelling, or add "| default(false)" if that is meant`}
}

// ServicesFor returns m.Services with each URL, which may be a template, rendered.
func (m *Manifest) ServicesFor(c Context) (map[string]Service, error) {
	vars, err := m.vars(c)
	if err != nil {
		return nil, err
	}
	services := maps.Clone(m.Services)
	for _, name := range slices.Sorted(maps.Keys(services)) {
		s := services[name]
		if s.URL, err = s.url.render(vars); err != nil {
			return nil, err
		}
		if err := checkURL(s.URL); err != nil {
			return nil, located(err, s.url.line)
		}
		services[name] = s
	}
	return services, nil
}

// vars returns the context's variables and the manifest's own.
func (m *Manifest) vars(c Context) (map[string]jinja.Value, error) {
	vars := c.vars()
	for _, v := range m.variables {
		value, err := v.value.Value(vars)
		if err != nil {
			return nil, located(err, v.line)
		}
		vars[v.name] = value
	}
	return vars, nil
}

func (c Context) vars() map[string]jinja.Value {
	application, number, _ := strings.Cut(c.Unit, "/")
	index, _ := strconv.Atoi(number)
	config := jinja.NewDict()
	vars := map[string]jinja.Value{
		"config":    config,
		"relations": relationsValue(c.Related),
		"unit_name": jinja.String(c.Unit),
		"unit": jinja.NewDict().Set("name", jinja.String(c.Unit)).
			Set("application", jinja.String(application)).Set("number", jinja.Int(index)),
	}
	// In order, so that of a-b and a_b the same one always wins.
	for _, name := range slices.Sorted(maps.Keys(c.Config)) {
		config.Set(name, c.Config[name])
		vars[underscored(name)] = c.Config[name]
	}
	for _, name := range slices.Sorted(maps.Keys(c.Values)) {
		vars[underscored(name)] = c.Values[name]
	}
	maps.Copy(vars, c.Extra)
	return vars
}

// relationsValue lists the relations of each endpoint that has any, under its name and with underscores.
func relationsValue(all []unitstate.Related) jinja.Value {
	dict := func(data map[string]string) jinja.Value {
		d := jinja.NewDict()
		for _, key := range slices.Sorted(maps.Keys(data)) {
			d.Set(key, jinja.String(data[key]))
		}
		return d
	}
	byEndpoint := map[string][]jinja.Value{}
	for _, r := range all {
		var units []jinja.Value
		for _, name := range slices.SortedFunc(maps.Keys(r.Units), unitstate.CompareUnits) {
			units = append(units, jinja.NewDict().Set("name", jinja.String(name)).Set("data", dict(r.Units[name])))
		}
		value := jinja.NewDict().Set("id", jinja.String(fmt.Sprintf("%s:%d", r.Endpoint, r.ID))).
			Set("application", jinja.String(r.Application)).Set("data", dict(r.Data)).Set("units", jinja.NewList(units...))
		byEndpoint[r.Endpoint] = append(byEndpoint[r.Endpoint], value)
	}
	relations := jinja.NewDict()
	for _, endpoint := range slices.Sorted(maps.Keys(byEndpoint)) {
		list := jinja.NewList(byEndpoint[endpoint]...)
		relations.Set(endpoint, list).Set(underscored(endpoint), list)
	}
	return relations
}

func (t text) isFixed() bool { return !strings.Contains(t.source, "{") }

func (t text) render(vars map[string]jinja.Value) (string, error) {
	if t.isFixed() {
		return t.source, nil
	}
	output, err := jinja.Render(jinja.Source{Text: t.source}, noTemplates, vars)
	return output, located(err, t.line)
}

// located returns err as a diag.Problem: at its own place if it has one, and
// else at the given line of the manifest. It returns nil for nil.
func located(err error, line int) error {
	var fault *jinja.Error
	var problem diag.Problem
	switch {
	case err == nil:
		return nil
	case errors.As(err, &fault) && fault.File != "":
		return diag.Problem{File: fault.File, Line: fault.Line, Cause: fault.Message}
	case errors.As(err, &problem) && problem.File != "":
		return problem
	}
	return diag.Problem{File: FileName, Line: line, Cause: err.Error()}
}
