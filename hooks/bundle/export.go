package bundle

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"portcullis/unitstate"
	"portcullis/unitstate/expose"
)

// Document is one YAML document of an exported bundle.
type Document struct {
	Applications map[string]Exported `yaml:"applications"`
	Relations    [][]string          `yaml:"relations,omitempty"`
}

// Exported is an application, with its keys in Juju's order.
type Exported struct {
	Charm     string                `yaml:"charm,omitempty"`
	Resources map[string]string     `yaml:"resources,omitempty"`
	Units     *int                  `yaml:"num_units,omitempty"`
	Expose    bool                  `yaml:"expose,omitempty"`
	Exposure  expose.Settings       `yaml:"exposed-endpoints,omitempty"`
	Options   map[string]*yaml.Node `yaml:"options,omitempty"`
}

// Export returns the applications as a base document and an overlay, which may
// have none. Only a bare expose is written as "expose: true": any other goes
// whole into the overlay, which an older Juju ignores rather than widens.
func Export(state *unitstate.State, withDefaults bool) (base, overlay Document, err error) {
	if len(state.Applications) == 0 {
		return base, overlay, errors.New("nothing to export as there are no applications")
	}
	base.Applications, overlay.Applications = map[string]Exported{}, map[string]Exported{}
	base.Relations = exportRelations(state)
	for name, app := range state.Applications {
		out := Exported{Charm: app.Charm.Source, Resources: app.ResourceSources, Units: new(len(state.UnitsOf(name))), Options: map[string]*yaml.Node{}}
		// Juju refuses a number for a subordinate, and its relations give it the same units again.
		if *out.Units > 0 && !slices.ContainsFunc(state.UnitsOf(name), func(unit string) bool { return state.Units[unit].Principal == "" }) {
			out.Units = nil
		}
		out.Expose = len(app.Exposure) == 1 && app.Exposure[expose.AllEndpoints].IsWorld()
		if len(app.Exposure) > 0 && !out.Expose {
			overlay.Applications[name] = Exported{Exposure: app.Exposure}
		}
		options, config, err := app.LoadConfig()
		if err != nil {
			return base, overlay, err
		}
		if withDefaults {
			config = options.WithDefaults(config)
		}
		for key, value := range config {
			out.Options[key] = optionNode(value)
		}
		base.Applications[name] = out
	}
	return base, overlay, nil
}

// optionNode writes a value so that any YAML reader, and Read, gets it back.
func optionNode(value json.RawMessage) *yaml.Node {
	text := unitstate.ConfigText(value)
	node := &yaml.Node{Kind: yaml.ScalarNode, Value: text}
	if value[0] != '"' {
		return node
	}
	// The encoder's own choice of style keeps "yes" and "1:30" text for YAML 1.1 too.
	if strings.ContainsAny(text, "\n\t") || node.Encode(text) != nil {
		node = &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text, Style: yaml.DoubleQuotedStyle}
	}
	if strings.HasPrefix(text, includeFile) || strings.HasPrefix(text, includeBase64) {
		node.Style |= yaml.TaggedStyle
	}
	return node
}
