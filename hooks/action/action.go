// Package action reads the actions that a charm declares, checks their
// parameters, and gathers what a running one reports.
package action

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"

	"portcullis/unitstate/diag"
	"portcullis/unitstate/textfile"
	"portcullis/unitstate/yamlnode"
)

// File is where a packed charm declares its actions.
const File = "actions.yaml"

const maxFile = 4 << 20

// Action is one action that a charm declares.
type Action struct {
	Name, Description string
	// Schema is the JSON Schema of its parameters, as Juju lists it.
	Schema Tree
	// Problem is why it cannot be run as it is declared, or nil.
	Problem error
}

// Read returns a charm's actions by name. read returns nil for a missing file,
// and shown is the charm's path for messages. A fault in one action is that
// action's Problem, and leaves the others usable.
func Read(shown string, read func(name string) ([]byte, error)) (map[string]Action, error) {
	file := File
	text, err := read(file)
	if text == nil && err == nil {
		file = "charmcraft.yaml"
		text, err = read(file)
	}
	if err != nil {
		return nil, err
	}
	var problems diag.Problems
	declared := yamlnode.Document(filepath.Join(shown, file), text, &problems)
	if file != File {
		fields, _ := declared.Pick("actions")
		declared = fields["actions"]
	}
	pairs := declared.Pairs()
	if len(problems) > 0 {
		return nil, problems
	}
	actions := map[string]Action{}
	for _, pair := range pairs {
		problems = nil
		action := readAction(pair)
		action.Problem = problems.Err()
		actions[pair.Name] = action
	}
	return actions, nil
}

// ReadDir is Read for the copy of a charm in a folder.
func ReadDir(shown, dir string) (map[string]Action, error) {
	return Read(shown, func(name string) ([]byte, error) { return textfile.ReadIfThere(filepath.Join(dir, name), maxFile) })
}

func readAction(declared yamlnode.Pair) Action {
	action := Action{Name: declared.Name, Schema: Tree{"type": "object", "title": declared.Name, "properties": Tree{}}}
	if !filepath.IsLocal(action.Name) || strings.ContainsAny(action.Name, "/. \t\n") {
		declared.Key.Fail(fmt.Sprintf("bad action name %q", action.Name), "use lower-case letters, digits and dashes")
	}
	for _, field := range declared.Value.Pairs() {
		switch field.Name {
		case "description":
			action.Description = field.Value.Text()
		case "params":
			if !field.Value.IsNull() {
				action.Schema["properties"] = yamlnode.Value(field.Value)
			}
		case "parallel", "execution-group": // actions run one at a time here
		default:
			action.Schema[field.Name] = yamlnode.Value(field.Value)
		}
	}
	action.Description = cmp.Or(action.Description, "No description")
	action.Schema["description"] = action.Description
	if _, err := compile(action.Schema); err != nil {
		declared.Key.Fail(fmt.Sprintf("invalid params schema for action %q: %v", action.Name, err), "write it as JSON Schema, draft 4")
	}
	return action
}
