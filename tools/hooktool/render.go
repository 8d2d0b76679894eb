package hooktool

import (
	"encoding/json"
	"strings"

	"portcullis/hooks/toolapi"
	"portcullis/render/manifest"
	"portcullis/tools/cmdline"
	"portcullis/unitstate"
	"portcullis/unitstate/diag"
	"portcullis/unitstate/textfile"
	"portcullis/unitstate/yamlnode"
)

func renderSet(unit caller) *cmdline.Command {
	return &cmdline.Command{
		Name: "render-set", Args: "KEY=VALUE...", MaxArgs: cmdline.Many,
		Summary: "Store values for the unit's templates",
		Details: `The charm's templates see each as a variable, from this hook's success on.
An argument's value is text, and an empty one removes its key. Values in the
file keep their types, lists and mappings included, and null removes a key.
Arguments win over the file. Juju has no such tool.`,
		Examples: []string{"render-set admin_domain_id=3d0ec224 workers=4", "render-set --file - <values.yaml"},
		Flags:    []cmdline.Flag{settingsFileFlag()},
		Run: unit.changing(func(c *cmdline.Call) (toolapi.Change, error) {
			if len(c.Args) == 0 && !c.IsSet("file") {
				return toolapi.Change{}, cmdline.Usagef(`expected "key=value"`)
			}
			change, err := settingsChange(c, toolapi.TemplateValues)
			for key := range change.Settings.Set {
				if err := manifest.ValidKey(key); err != nil {
					return change, &cmdline.UsageError{Err: err}
				}
			}
			if err == nil && c.IsSet("file") {
				err = addTypedValues(c, change.Settings)
			}
			return change, err
		}),
	}
}

// addTypedValues adds the keys of --file that no argument has set.
func addTypedValues(c *cmdline.Call, settings *toolapi.Settings) error {
	file, text, err := textfile.ReadArgument(c.String("file"), c.Stdin, maxSettingsFile)
	if err != nil {
		return err
	}
	var problems diag.Problems
	settings.Typed = unitstate.Config{}
	for _, pair := range yamlnode.Document(file, text, &problems).Pairs() {
		_, given := settings.Set[pair.Name]
		switch err := manifest.ValidKey(pair.Name); {
		case err != nil:
			pair.Key.Fail(err.Error(), "")
		case given:
		case pair.Value.IsNull():
			settings.Delete = append(settings.Delete, pair.Name)
		default:
			settings.Typed[pair.Name] = json.RawMessage(typedJSON(pair.Value))
		}
	}
	return problems.Err()
}

// typedJSON encodes a value so that a template sees it as it was written: a
// mapping keeps its order, and 2.0 stays a float.
func typedJSON(node yamlnode.Node) string {
	var items []string
	switch {
	case node.IsMap():
		for _, pair := range node.Pairs() {
			key, _ := json.Marshal(pair.Name) // any text can be encoded
			items = append(items, string(key)+":"+typedJSON(pair.Value))
		}
		return "{" + strings.Join(items, ",") + "}"
	case node.IsList():
		for _, item := range node.List() {
			items = append(items, typedJSON(item))
		}
		return "[" + strings.Join(items, ",") + "]"
	}
	value := yamlnode.Value(node)
	text, _ := json.Marshal(value) // Value returns only what can be encoded
	_, isFloat := value.(float64)
	if _, tooLarge := value.(uint64); tooLarge || isFloat && !strings.ContainsAny(node.Text(), ".eE") {
		node.Fail(node.Text()+" is not a whole number of 64 bits", "put it in quotes")
	}
	if isFloat && !strings.ContainsAny(string(text), ".e") {
		return string(text) + ".0"
	}
	return string(text)
}
