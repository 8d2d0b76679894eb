package charm

import (
	"fmt"

	"portcullis/unitstate"
	"portcullis/unitstate/diag"
	"portcullis/unitstate/textfile"
	"portcullis/unitstate/yamlnode"
)

// ReadSettings reads a file of option values, as "juju config --file" takes it:
// under the application's name, or with no such level. A null resets its option.
func ReadSettings(path, app string, options map[string]unitstate.Option) (set map[string]string, reset []string, err error) {
	text, err := textfile.ReadFile(path, maxMetadata)
	if err != nil {
		return nil, nil, err
	}
	var problems diag.Problems
	doc := yamlnode.Document(path, text, &problems)
	pairs, nested := doc.Pairs(), false
	for _, pair := range pairs {
		if pair.Name == app && pair.Value.IsMap() {
			pairs, nested = pair.Value.Pairs(), false
			break
		}
		nested = nested || pair.Value.IsMap()
	}
	if nested {
		return nil, nil, diag.Problem{File: path, Cause: fmt.Sprintf("no settings found for %q", app), Fix: fmt.Sprintf("put them under a %q line", app+":")}
	}
	set = map[string]string{}
	for _, pair := range pairs {
		if pair.Value.IsNull() {
			reset = append(reset, pair.Name)
		} else {
			set[pair.Name] = options[pair.Name].Type.Typed(pair.Value)
		}
	}
	return set, reset, problems.Err()
}
