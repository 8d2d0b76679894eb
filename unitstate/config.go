package unitstate

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"portcullis/unitstate/diag"
	"portcullis/unitstate/yamlnode"
)

// OptionType is the type of a config option, as config.yaml names it.
type OptionType string

// The types that a charm can declare. A secret is held as the string of its URI.
const (
	String  OptionType = "string"
	Int     OptionType = "int"
	Float   OptionType = "float"
	Boolean OptionType = "boolean"
	Secret  OptionType = "secret"
)

// Option is a config option that a charm declares.
type Option struct {
	Type OptionType `json:"type"`
	// Default is nil for an option that has none.
	Default json.RawMessage `json:"default,omitempty"`
}

// Parse turns what a user typed into a value of the type, and reports whether it is one.
func (t OptionType) Parse(text string) (json.RawMessage, bool) {
	switch t {
	case Int:
		n, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
		return strconv.AppendInt(nil, n, 10), err == nil
	case Float:
		f, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
		value := strconv.FormatFloat(f, 'g', -1, 64)
		if !strings.ContainsAny(value, ".e") {
			value += ".0" // so that Python and templates read a float
		}
		return json.RawMessage(value), err == nil && !math.IsNaN(f) && !math.IsInf(f, 0)
	case Boolean:
		b, ok := yamlnode.ParseBool(text)
		if !ok {
			parsed, err := strconv.ParseBool(text)
			b, ok = parsed, err == nil
		}
		return strconv.AppendBool(nil, b), ok
	case String, Secret:
		value, err := json.Marshal(text)
		return value, err == nil && utf8.ValidString(text)
	}
	return nil, false
}

// Typed returns a value from a YAML file as it would be typed for Parse. As in
// Juju, a number there may be 0x1f, 0644 or 1_000, and a boolean y or n.
func (t OptionType) Typed(value yamlnode.Node) string {
	text := value.Text()
	var number int64
	switch {
	case value.IsNull():
	case (t == Int || t == Float) && value.Raw().ShortTag() == "!!int" && value.Raw().Decode(&number) == nil:
		return strconv.FormatInt(number, 10)
	case t == Boolean && (strings.EqualFold(text, "y") || strings.EqualFold(text, "n")):
		return strconv.FormatBool(strings.EqualFold(text, "y"))
	}
	return text
}

// ConfigText returns a config value as it would be typed: a string has no quotes.
func ConfigText(value json.RawMessage) string {
	var text string
	if json.Unmarshal(value, &text) == nil {
		return text
	}
	return string(value)
}

// CheckOption returns the named option, or an error that suggests another.
func (c Charm) CheckOption(name string) (Option, error) {
	option, ok := c.Options[name]
	if !ok {
		return option, diag.Problem{
			Cause: fmt.Sprintf("unknown option %q", name),
			Fix:   diag.Suggest(name, slices.Collect(maps.Keys(c.Options))),
		}
	}
	return option, nil
}

// Configure resets some options to their defaults and sets others from text.
// It reports every problem at once, and then changes nothing.
func (a *Application) Configure(set map[string]string, reset []string) error {
	var problems diag.Problems
	config := Config{}
	maps.Copy(config, a.Config)
	for _, name := range reset {
		_, err := a.Charm.CheckOption(name)
		problems.Add(err)
		delete(config, name)
	}
	for _, name := range slices.Sorted(maps.Keys(set)) {
		option, err := a.Charm.CheckOption(name)
		if err != nil {
			problems.Add(err)
			continue
		}
		value, ok := option.Type.Parse(set[name])
		if !ok {
			problems.Add(diag.Problem{
				Cause: fmt.Sprintf("option %q expected %s, got %q", name, option.Type, set[name]),
				Fix:   "give it " + option.Type.Example(),
			})
		}
		config[name] = value
	}
	if len(problems) == 0 {
		a.Config = config
	}
	return problems.Err()
}

// Example says in words what a value of the type is.
func (t OptionType) Example() string {
	switch t {
	case Int:
		return "a whole number"
	case Float:
		return "a number"
	case Boolean:
		return "true or false"
	case String, Secret:
	}
	return "text in UTF-8"
}

// EffectiveConfig returns the options that were set, and the defaults of the rest.
func (a *Application) EffectiveConfig() Config {
	config := Config{}
	for name, option := range a.Charm.Options {
		if option.Default != nil {
			config[name] = option.Default
		}
	}
	maps.Copy(config, a.Config)
	return config
}
