package oslo

import (
	"portcullis/unitstate/diag"
	"portcullis/unitstate/textfile"
)

// defaultRecord is one rule in a file of defaults.
type defaultRecord struct {
	Name       string         `yaml:"name"`
	Check      string         `yaml:"check_str"`
	Old        *defaultRecord `yaml:"deprecated_rule"`
	Scopes     []string       `yaml:"scope_types"`
	ForRemoval bool           `yaml:"deprecated_for_removal"`
	Operations *[]struct{}    `yaml:"operations"`
}

// ReadDefaults reads a file of Horizon's default_policies folder: a list of
// records, each with a name, a check_str and perhaps a deprecated_rule.
func ReadDefaults(name string, data []byte) ([]Default, error) {
	text, err := textfile.Decode(name, data)
	if err != nil {
		return nil, err
	}
	doc, _, err := parseYAML(name, text)
	if err != nil || doc.IsNull() {
		return nil, err
	}
	var defaults []Default
	for _, item := range doc.List() {
		var r defaultRecord
		if !doc.IsList() || item.Raw().Decode(&r) != nil || r.Name == "" {
			return nil, diag.Problem{File: name, Line: item.Line(), Cause: "it is not a list of rules that each have a name and a check_str",
				Fix: "restore the file from Horizon's package"}
		}
		d := Default{
			Rule:   Rule{Name: r.Name, Text: r.Check, Line: item.Line()},
			Scopes: r.Scopes, ForRemoval: r.ForRemoval, Base: r.Operations != nil && len(*r.Operations) == 0,
		}
		if r.Old != nil {
			d.Old = Rule{Name: r.Old.Name, Text: r.Old.Check, Line: item.Line()}
		}
		defaults = append(defaults, d)
	}
	return defaults, nil
}
