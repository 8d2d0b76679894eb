package unitstate

import (
	"cmp"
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

// Config maps option names to JSON strings, numbers or booleans.
type Config map[string]json.RawMessage

// Options is the config options that a charm declares.
type Options map[string]Option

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

// Check returns the named option, or an error that suggests another.
func (o Options) Check(name string) (Option, error) {
	option, ok := o[name]
	if !ok {
		return option, diag.Problem{
			Cause: fmt.Sprintf("unknown option %q", name),
			Fix:   diag.Suggest(name, slices.Collect(maps.Keys(o))),
		}
	}
	return option, nil
}

// Parse turns what a user typed into a value of the named option.
func (o Options) Parse(name, text string) (json.RawMessage, error) {
	option, err := o.Check(name)
	if err != nil {
		return nil, err
	}
	value, ok := option.Type.Parse(text)
	if !ok {
		return nil, diag.Problem{Cause: fmt.Sprintf("option %q expected %s, got %q", name, option.Type, text), Fix: "give it " + option.Type.Example()}
	}
	return value, nil
}

// LoadConfig returns the options that the charm declares, and the values of
// those that were set. The values are never nil.
func (a *Application) LoadConfig() (Options, Config, error) {
	options, optionsErr := a.Charm.Options.Load()
	config, err := a.Config.Load()
	if config == nil {
		config = Config{}
	}
	return options, config, cmp.Or(optionsErr, err)
}

// Configure resets some options to their defaults and sets others from text.
// It reports every problem at once, and then changes nothing.
func (a *Application) Configure(set map[string]string, reset []string) error {
	options, config, err := a.LoadConfig()
	if err != nil {
		return err
	}
	var problems diag.Problems
	for _, name := range reset {
		_, err := options.Check(name)
		problems.Add(err)
		delete(config, name)
	}
	for _, name := range slices.Sorted(maps.Keys(set)) {
		config[name], err = options.Parse(name, set[name])
		problems.Add(err)
	}
	if len(problems) == 0 {
		a.Config = NewLazy(config)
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

// WithDefaults returns the values that were set, and the defaults of the other options.
func (o Options) WithDefaults(set Config) Config {
	config := Config{}
	for name, option := range o {
		if option.Default != nil {
			config[name] = option.Default
		}
	}
	maps.Copy(config, set)
	return config
}
