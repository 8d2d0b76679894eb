package action

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
)

// compile reads a schema of draft 4, which is Juju's, as one of draft 7, which is the library's oldest.
func compile(tree Tree) (*jsonschema.Resolved, error) {
	upgraded, err := toDraft7(tree)
	if err != nil {
		return nil, err
	}
	text, err := json.Marshal(upgraded)
	if err != nil {
		return nil, err
	}
	var schema jsonschema.Schema
	if err := json.Unmarshal(text, &schema); err != nil {
		return nil, err
	}
	schema.Schema = "http://json-schema.org/draft-07/schema#"
	if err := checkTypes(&schema); err != nil {
		return nil, err
	}
	return schema.Resolve(nil)
}

// checkTypes refuses a misspelt type, which the library would take as one that no value has.
func checkTypes(schema *jsonschema.Schema) error {
	if schema == nil {
		return nil
	}
	known := []string{"array", "boolean", "integer", "null", "number", "object", "string"}
	for _, name := range append([]string{schema.Type}, schema.Types...) {
		if name != "" && !slices.Contains(known, name) {
			return fmt.Errorf("unknown type %q; the types are %s", name, strings.Join(known, ", "))
		}
	}
	err := checkTypes(schema.Items)
	for _, name := range slices.Sorted(maps.Keys(schema.Properties)) {
		err = cmp.Or(err, checkTypes(schema.Properties[name]))
	}
	return err
}

// toDraft7 returns a copy of a schema in which an exclusive bound is a number rather
// than a switch. It leaves out the keywords that only describe, as draft 4 sets no
// type for most of those. As in Juju, references are refused: they could loop.
func toDraft7(schema any) (_ any, err error) {
	switch schema := schema.(type) {
	case []any:
		list := slices.Clone(schema)
		for i := range list {
			if list[i], err = toDraft7(list[i]); err != nil {
				return nil, err
			}
		}
		return list, nil
	case Tree:
		tree := Tree{}
		for keyword, value := range schema {
			switch keyword {
			case "$ref", "$dynamicRef":
				err = errors.New("references are not supported")
			case "title", "description", "examples", "format", "deprecated", "readOnly", "writeOnly":
			case "default", "enum", "const":
				tree[keyword] = value
			case "properties", "patternProperties", "dependencies", "definitions":
				tree[keyword], err = eachToDraft7(value)
			default:
				tree[keyword], err = toDraft7(value)
			}
			if err != nil {
				return nil, err
			}
		}
		for bound, exclusive := range map[string]string{"minimum": "exclusiveMinimum", "maximum": "exclusiveMaximum"} {
			if on, isSwitch := tree[exclusive].(bool); on {
				tree[exclusive] = tree[bound]
			} else if isSwitch {
				delete(tree, exclusive)
			}
		}
		return tree, nil
	}
	return schema, nil
}

// eachToDraft7 is toDraft7 for schemas by name, where a name is no keyword.
func eachToDraft7(named any) (_ any, err error) {
	schemas, ok := named.(Tree)
	if !ok {
		return named, nil // the library refuses it
	}
	schemas = maps.Clone(schemas)
	for name, schema := range schemas {
		if schemas[name], err = toDraft7(schema); err != nil {
			return nil, err
		}
	}
	return schemas, nil
}
