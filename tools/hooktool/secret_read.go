package hooktool

import (
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strings"

	"portcullis/hooks/toolapi"
	"portcullis/tools/cmdline"
	"portcullis/unitstate"
	"portcullis/unitstate/secret"
)

// secretOutputFlags are Juju's for the two tools whose default format is YAML.
func secretOutputFlags(label string, own ...cmdline.Flag) []cmdline.Flag {
	return append(own, cmdline.Flag{Name: "label", Value: "LABEL", Usage: label}, cmdline.FormatFlagOf(cmdline.YAML, cmdline.JSON), cmdline.OutputFlag())
}

func secretGet(unit caller) *cmdline.Command {
	return &cmdline.Command{
		Name: "secret-get", Args: "[<ID> [key[#base64]]]", MaxArgs: 2,
		Summary:  "Print a secret's content",
		Details:  "A unit stays on the revision that it first read, and runs secret-changed when there is a newer one.",
		Examples: []string{"secret-get secret:9m4e2mr0ui3e8a215n4g password", "secret-get --label db --refresh --format json"},
		Flags: secretOutputFlags("Find the secret by this name; with an ID, give it this name",
			cmdline.Flag{Name: "peek", Usage: "Read the newest revision, this once"},
			cmdline.Flag{Name: "refresh", Usage: "Read the newest revision, from now on"},
		),
		Run: unit.inSession(func(c *cmdline.Call, session toolapi.Session) (err error) {
			query := secret.Query{Label: c.String("label"), Peek: c.Bool("peek"), Refresh: c.Bool("refresh")}
			switch query.ID, err = secretID(c); {
			case err != nil:
				return err
			case query.ID+query.Label == "":
				return cmdline.Usagef(needURIOrLabel)
			case query.Peek && query.Refresh:
				return cmdline.Usagef("specify one of --peek or --refresh but not both")
			}
			if _, err := session.Apply(toolapi.Change{Secret: &secret.Change{Track: &query}}); err != nil {
				return err
			}
			content, err := session.Secret(query)
			if err != nil {
				return err
			}
			return printSecret(c, content)
		}),
	}
}

func printSecret(c *cmdline.Call, content unitstate.SecretContent) error {
	if keyAt(c, 1) == "" {
		texts := map[string]string{}
		for key, value := range content {
			texts[key] = string(value)
		}
		return cmdline.Print(c, texts, nil)
	}
	key, encode := strings.CutSuffix(c.Args[1], base64Suffix)
	switch value, ok := content[key]; {
	case !ok:
		return fmt.Errorf("secret key value %q not found", key)
	case encode:
		return cmdline.Print(c, base64.StdEncoding.EncodeToString(value), nil)
	default:
		return cmdline.Print(c, string(value), nil)
	}
}

func secretIDs(unit caller) *cmdline.Command {
	return &cmdline.Command{
		Name:     "secret-ids",
		Summary:  "List the secrets that the unit may change",
		Details:  "Those are its own, and its application's if it is the leader.",
		Examples: []string{"secret-ids --format json"},
		Flags:    outputFlags(),
		Run: unit.reading(toolapi.SecretsPart, func(c *cmdline.Call, v toolapi.UnitView) error {
			return printList(c, slices.Sorted(maps.Keys(v.Secrets)))
		}),
	}
}

func secretInfoGet(unit caller) *cmdline.Command {
	return &cmdline.Command{
		Name: "secret-info-get", Args: "[<ID>]", MaxArgs: 1,
		Summary:  "Print the settings and grants of a secret that the unit may change",
		Examples: []string{"secret-info-get --label db --format json"},
		Flags:    secretOutputFlags("Find the secret by its owner's name for it"),
		Run: unit.reading(toolapi.SecretsPart, func(c *cmdline.Call, v toolapi.UnitView) error {
			wanted, err := secretID(c)
			label := c.String("label")
			switch {
			case err != nil:
				return err
			case wanted+label == "":
				return cmdline.Usagef(needURIOrLabel)
			case wanted != "" && label != "":
				return cmdline.Usagef("specify either a secret URI or label but not both")
			}
			for id, info := range v.Secrets {
				if id == wanted || label != "" && info.Label == label {
					return cmdline.Print(c, map[string]secret.Info{id: info}, nil)
				}
			}
			return fmt.Errorf("secret %q not found", wanted+label)
		}),
	}
}
