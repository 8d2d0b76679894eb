package hooktool

import (
	"cmp"
	"slices"

	"portcullis/hooks/toolapi"
	"portcullis/tools/cmdline"
	"portcullis/unitstate"
	"portcullis/unitstate/relation"
)

func relationFlag() cmdline.Flag {
	return cmdline.Flag{Name: "relation", Aliases: []string{"r"}, Value: "ID", Usage: "The relation, as ENDPOINT:N or N; by default, that of the hook"}
}

// askRelation returns the ID and a view of the relation that -r names, or else of
// the hook's. dataOf is as in toolapi.RelationQuery.
func askRelation(c *cmdline.Call, session toolapi.Session, dataOf string) (int, *toolapi.RelationView, error) {
	given := c.Env.Get("JUJU_RELATION_ID")
	if c.IsSet("relation") {
		given = c.String("relation")
	} else if given == "" {
		return 0, nil, cmdline.Usagef("no relation id specified")
	}
	id, err := relation.ParseID(given)
	if err == nil {
		view, failed := session.Relation(toolapi.RelationQuery{ID: id, DataOf: dataOf})
		if view != nil || failed != nil {
			return id, view, failed
		}
		err = relation.ErrNotFound
	}
	spelling := "-r"
	if slices.ContainsFunc(c.Typed, func(arg string) bool { return arg == "--relation" || arg == "--relation="+given }) {
		spelling = "--relation"
	}
	return 0, nil, cmdline.Usagef("invalid value %q for option %s: %v", given, spelling, err)
}

func relationIDs(unit caller) *cmdline.Command {
	return &cmdline.Command{
		Name: "relation-ids", Args: "[<name>]", MaxArgs: 1,
		Summary:  "List the relations on an endpoint",
		Details:  "In a relation hook, the endpoint is the hook's by default. Broken relations are left out.",
		Examples: []string{"relation-ids db --format json"},
		Flags:    outputFlags(),
		Run: unit.reading(toolapi.RelationIDsPart, func(c *cmdline.Call, v toolapi.UnitView) error {
			endpoint := c.Env.Get("JUJU_RELATION")
			if len(c.Args) > 0 {
				endpoint = c.Args[0]
			} else if endpoint == "" {
				return cmdline.Usagef("no endpoint name specified")
			}
			return printList(c, slices.Sorted(slices.Values(v.RelationIDs[endpoint])))
		}),
	}
}

func relationList(unit caller) *cmdline.Command {
	return &cmdline.Command{
		Name:     "relation-list",
		Summary:  "List the remote units in a relation",
		Details:  "A unit is listed from the start of its relation-joined hook until the start of its relation-departed.",
		Examples: []string{"relation-list -r db:2", "relation-list --app"},
		Flags:    outputFlags(relationFlag(), cmdline.Flag{Name: "app", Usage: "Print the remote application instead"}),
		Run: unit.inSession(func(c *cmdline.Call, session toolapi.Session) error {
			_, view, err := askRelation(c, session, "")
			switch {
			case err != nil:
				return err
			case c.Bool("app"):
				return printText(c, view.Application, view.Application)
			}
			return printList(c, slices.Sorted(slices.Values(view.Units)))
		}),
	}
}

func relationGet(unit caller) *cmdline.Command {
	return &cmdline.Command{
		Name: "relation-get", Args: "[<key> [<unit id>]]", MaxArgs: 2,
		Summary: "Print a unit's or an application's relation data",
		Details: `With no key, or "-", it prints them all. In a relation hook it reads the remote
unit by default, or the remote application if the hook is about no unit. Only
the leader may read its own application's data, except among peers.`,
		Examples: []string{"relation-get host", "relation-get -r db:2 - mysql/0", "relation-get -r db:2 --app password mysql"},
		Flags:    outputFlags(relationFlag(), cmdline.Flag{Name: "app", Usage: "Read the application's data"}),
		Run: unit.inSession(func(c *cmdline.Call, session toolapi.Session) error {
			owner, badOwner := dataOwner(c)
			_, view, err := askRelation(c, session, owner)
			if err = cmp.Or(err, badOwner); err != nil {
				return err
			}
			return printSettings(c, view.Data, nil)
		}),
	}
}

// dataOwner returns the unit or application whose data relation-get is to print.
func dataOwner(c *cmdline.Call) (string, error) {
	if len(c.Args) < 2 {
		if remote := c.Env.Get("JUJU_REMOTE_UNIT"); remote != "" && !c.Bool("app") {
			return remote, nil
		}
		if remote := c.Env.Get("JUJU_REMOTE_APP"); remote != "" {
			return remote, nil
		}
		return "", cmdline.Usagef("no unit or application specified")
	}
	name := c.Args[1]
	app, _, isUnit := unitstate.SplitUnit(name)
	switch isApp := unitstate.ValidApplication(name); {
	case c.Bool("app") && (isUnit || isApp):
		return app, nil
	case isUnit:
		return name, nil
	case isApp:
		return "", cmdline.Usagef("expected unit name, got application name %q", name)
	}
	return "", cmdline.Usagef("invalid unit name %q", name)
}

func relationSet(unit caller) *cmdline.Command {
	return &cmdline.Command{
		Name: "relation-set", Args: "<key>=<value> [...]", MaxArgs: cmdline.Many,
		Summary: "Write the unit's or the application's relation data",
		Details: `An empty value removes its key, and arguments win over the file. The other side
runs relation-changed once this hook has succeeded, if the data then differs.`,
		Examples: []string{"relation-set host=10.0.0.9 port=3306", "relation-set -r db:2 --app --file - <data.yaml"},
		Flags: []cmdline.Flag{
			relationFlag(), settingsFileFlag(),
			{Name: "app", Usage: "Write the application's data, which only the leader may"},
			deprecatedFormatFlag(),
		},
		Run: unit.inSession(func(c *cmdline.Call, session toolapi.Session) error {
			id, _, err := askRelation(c, session, "")
			if err != nil {
				return err
			}
			warnOfFormat(c)
			set, err := givenSettings(c)
			if err == nil {
				_, err = session.Apply(toolapi.Change{Relation: &toolapi.RelationData{ID: id, Application: c.Bool("app"), Set: set}})
			}
			return err
		}),
	}
}

func relationModelGet(unit caller) *cmdline.Command {
	return &cmdline.Command{
		Name:     "relation-model-get",
		Summary:  "Print the UUID of the model that holds a related application",
		Examples: []string{"relation-model-get -r db:2 --format json"},
		Flags:    outputFlags(relationFlag()),
		Run: unit.inSession(func(c *cmdline.Call, session toolapi.Session) error {
			_, view, err := askRelation(c, session, "")
			if err != nil {
				return err
			}
			return cmdline.Print(c, map[string]string{"uuid": view.ModelUUID}, nil)
		}),
	}
}

func goalState(unit caller) *cmdline.Command {
	return &cmdline.Command{
		Name:     "goal-state",
		Summary:  "Print the status of the application's units, and of those related to it",
		Details:  "Units are listed as soon as they are added, before they have joined.",
		Examples: []string{"goal-state --format json"},
		Flags:    []cmdline.Flag{cmdline.FormatFlagOf(cmdline.YAML, cmdline.JSON), cmdline.OutputFlag()},
		Run:      unit.reading(toolapi.GoalStatePart, func(c *cmdline.Call, v toolapi.UnitView) error { return cmdline.Print(c, v.GoalState, nil) }),
	}
}
