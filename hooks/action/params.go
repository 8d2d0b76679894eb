package action

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"portcullis/unitstate/diag"
	"portcullis/unitstate/textfile"
	"portcullis/unitstate/yamlnode"
)

// Tree is a JSON object. Its shape is the charm's to decide.
type Tree = map[string]any

// set stores a value under a key such as "a.b", replacing whatever is in the way.
func set(tree Tree, key string, value any) {
	first, rest, nested := strings.Cut(key, ".")
	if !nested {
		tree[key] = value
		return
	}
	inner, ok := tree[first].(Tree)
	if !ok {
		inner = Tree{}
		tree[first] = inner
	}
	set(inner, rest, value)
}

// ReadParams returns the parameters in a YAML file, if one is named, with the
// KEY=VALUE arguments on top. Their values are YAML too, unless asText is set.
func ReadParams(file string, args []string, asText bool) (Tree, error) {
	var problems diag.Problems
	params := Tree{}
	if file != "" {
		text, err := textfile.ReadFile(file, maxFile)
		if err != nil {
			return nil, err
		}
		for _, pair := range yamlnode.Document(file, text, &problems).Pairs() {
			params[pair.Name] = yamlnode.Value(pair.Value)
		}
	}
	for _, arg := range args {
		key, text, _ := strings.Cut(arg, "=")
		if asText || text == "" {
			set(params, key, text)
			continue
		}
		var invalid diag.Problems
		set(params, key, yamlnode.Value(yamlnode.Document(key, []byte(text), &invalid)))
		for _, problem := range invalid {
			problems.Add(diag.Problem{Cause: fmt.Sprintf("parameter %q: %s", key, problem.Cause), Fix: "pass --string-args to take values as text"})
		}
	}
	return params, problems.Err()
}

// Check checks parameters against the action's schema, and returns them with its
// defaults, as JSON. It warns of those that the schema allows but does not name.
func (a Action) Check(params Tree) (complete json.RawMessage, warnings []string, err error) {
	if a.Problem != nil {
		return nil, nil, a.Problem
	}
	schema, err := compile(a.Schema)
	if err != nil {
		return nil, nil, err
	}
	if err := schema.Validate(params); err != nil {
		return nil, nil, fmt.Errorf("validation failed for action %q: %s", a.Name, plainCause(err))
	}
	declared := schema.Schema()
	names := slices.Sorted(maps.Keys(declared.Properties))
	for _, key := range slices.Sorted(maps.Keys(params)) {
		if !slices.Contains(names, key) && declared.AdditionalProperties == nil && declared.PatternProperties == nil {
			warnings = append(warnings, fmt.Sprintf("action %q declares no parameter %q; %s", a.Name, key, diag.Suggest(key, names)))
		}
	}
	complete, err = json.Marshal(withDefaults(declared, params))
	return complete, warnings, err
}

// plainCause rewrites the library's error with names and numbers as the user types them.
// It writes a value that is out of bounds as a fraction, and the bound with six decimals.
func plainCause(err error) string {
	cause := strings.NewReplacer("validating root: ", "", "validating /properties/", "", "/properties/", ".", "<invalid reflect.Value>", "null").Replace(err.Error())
	return regexp.MustCompile(`-?\d+/\d+ is [a-z ]+ -?\d+\.\d{6}`).ReplaceAllStringFunc(cause, func(comparison string) string {
		words := strings.Fields(comparison)
		for i, word := range words {
			if exact, ok := new(big.Rat).SetString(word); ok {
				number, _ := exact.Float64()
				words[i] = strconv.FormatFloat(number, 'f', -1, 64)
			}
		}
		return strings.Join(words, " ")
	})
}

// withDefaults returns a copy of params with the defaults that it lacks, at any
// depth. The library's own way would pass numbers through float64.
func withDefaults(schema *jsonschema.Schema, params Tree) Tree {
	complete := Tree{}
	maps.Copy(complete, params)
	for name, property := range schema.Properties {
		value, given := params[name]
		inner, isTree := value.(Tree)
		switch {
		case !given && property.Default != nil:
			complete[name] = property.Default
		case !given || isTree:
			if inner = withDefaults(property, inner); len(inner) > 0 {
				complete[name] = inner
			}
		}
	}
	return complete
}
