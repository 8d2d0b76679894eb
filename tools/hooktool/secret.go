package hooktool

import (
	"cmp"
	"errors"
	"strconv"
	"time"

	"portcullis/hooks/toolapi"
	"portcullis/tools/cmdline"
	"portcullis/unitstate"
	"portcullis/unitstate/secret"
)

const (
	missingURI     = "missing secret URI"
	needURIOrLabel = "require either a secret URI or label"
)

func updateFlags() []cmdline.Flag {
	return []cmdline.Flag{
		{Name: "label", Value: "LABEL", Usage: "The owner's name for the secret"},
		{Name: "description", Value: "TEXT", Usage: "What the secret is for"},
		{Name: "expire", Value: "WHEN", Usage: "Run secret-expired after this long, or at this time (RFC 3339)"},
		{Name: "rotate", Value: "POLICY", Usage: "Run secret-rotate hourly, daily, weekly, monthly, quarterly, yearly or never"},
		{Name: "owner", Value: "OWNER", Default: "application", Usage: "Who owns a new secret: application or unit"},
		SecretFileFlag(),
	}
}

// readUpdate reads updateFlags, and the content in args.
func readUpdate(c *cmdline.Call, args []string) (_ *secret.Update, err error) {
	u := &secret.Update{
		Now: secret.Now(), Label: c.String("label"), Description: c.String("description"), Rotation: c.String("rotate"), UnitOwned: c.String("owner") == "unit",
	}
	if u.Expires, err = expiry(c.String("expire"), u.Now); err != nil {
		return nil, err
	}
	if _, err := secret.NextRotation(cmp.Or(u.Rotation, "never"), u.Now); err != nil {
		return nil, &cmdline.UsageError{Err: err}
	}
	if !u.UnitOwned && c.String("owner") != "application" {
		return nil, cmdline.Usagef("secret owner %q not valid", c.String("owner"))
	}
	u.Content, err = SecretContent(c, args)
	return u, err
}

func expiry(when string, now time.Time) (time.Time, error) {
	if when == "" {
		return time.Time{}, nil
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05"} {
		if at, err := time.Parse(layout, when); err == nil && at.UTC().Year() > 0 && at.UTC().Year() < 10000 {
			return at.UTC().Truncate(time.Second), nil
		}
	}
	switch d, err := time.ParseDuration(when); {
	case err != nil:
		return time.Time{}, cmdline.Usagef("expire time or duration %q not valid", when)
	case d <= 0:
		return time.Time{}, cmdline.Usagef("negative expire duration %q not valid", when)
	default:
		return now.Add(d).Truncate(time.Second), nil
	}
}

// secretID returns the ID in the first argument, or "" if there is none.
func secretID(c *cmdline.Call) (string, error) {
	if len(c.Args) == 0 {
		return "", nil
	}
	id, err := secret.ParseURI(c.Args[0])
	if err != nil {
		return "", &cmdline.UsageError{Err: err}
	}
	return id, nil
}

// changingSecret is inSession for a tool that asks for one change to the secret in its first argument.
func changingSecret(unit caller, parse func(*cmdline.Call, toolapi.Session, *secret.Change) error) func(*cmdline.Call) error {
	return unit.inSession(func(c *cmdline.Call, session toolapi.Session) (err error) {
		var change secret.Change
		if change.ID, err = secretID(c); err != nil {
			return err
		}
		if err := parse(c, session, &change); err != nil {
			return err
		}
		_, err = session.Apply(toolapi.Change{Secret: &change})
		return err
	})
}

func secretAdd(unit caller) *cmdline.Command {
	return &cmdline.Command{
		Name: "secret-add", Args: "[key[#base64|#file]=value...]", MaxArgs: cmdline.Many,
		Summary:  "Store a new secret, and print its URI",
		Details:  "Only the leader may add one for the application.\n\n" + SecretContentHelp,
		Examples: []string{"secret-add --label db --rotate monthly password#file=/run/new-password"},
		Flags:    updateFlags(),
		Run: unit.inSession(func(c *cmdline.Call, session toolapi.Session) error {
			if len(c.Args) == 0 && c.String("file") == "" {
				return cmdline.Usagef("missing secret value or filename")
			}
			update, err := readUpdate(c, c.Args)
			if err != nil {
				return err
			}
			id := secret.NewID()
			if _, err := session.Apply(toolapi.Change{Secret: &secret.Change{ID: id, Add: update}}); err != nil {
				return err
			}
			return c.Output([]byte(secret.URI(id) + "\n"))
		}),
	}
}

func secretSet(unit caller) *cmdline.Command {
	return &cmdline.Command{
		Name: "secret-set", Args: "<ID> [key[#base64|#file]=value...]", MinArgs: 1, MaxArgs: cmdline.Many, Missing: missingURI,
		Summary:  "Change a secret's content or settings",
		Details:  "Content replaces all of the old, and makes a new revision unless it is the same.\n\n" + SecretContentHelp,
		Examples: []string{"secret-set secret:9m4e2mr0ui3e8a215n4g password#file=/run/new-password"},
		Flags:    updateFlags(),
		Run: changingSecret(unit, func(c *cmdline.Call, _ toolapi.Session, change *secret.Change) (err error) {
			change.Set, err = readUpdate(c, c.Args[1:])
			return err
		}),
	}
}

// RevisionFlag is --revision, for a command that removes a secret. Revision reads it.
func RevisionFlag() cmdline.Flag {
	return cmdline.Flag{Name: "revision", Value: "N", Usage: "Remove only this revision", Check: func(value string) error {
		if n, err := strconv.Atoi(value); err != nil || n < 1 {
			return errors.New("write a whole number from 1, or leave the option out to remove every revision")
		}
		return nil
	}}
}

// Revision returns the value of RevisionFlag, as secret.Change takes it.
func Revision(c *cmdline.Call) *int {
	n, _ := strconv.Atoi(c.String("revision")) // the flag's Check passed it, or it is not set
	return &n
}

func secretRemove(unit caller) *cmdline.Command {
	return &cmdline.Command{
		Name: "secret-remove", Args: "<ID>", MinArgs: 1, MaxArgs: 1, Missing: missingURI,
		Summary:  "Remove a secret, or one revision of it",
		Details:  "Its values leave the disk when the hook succeeds.",
		Examples: []string{`secret-remove "$JUJU_SECRET_ID" --revision 1`},
		Flags:    []cmdline.Flag{RevisionFlag()},
		Run: changingSecret(unit, func(c *cmdline.Call, _ toolapi.Session, change *secret.Change) error {
			change.Remove = Revision(c)
			return nil
		}),
	}
}

// unitArgument returns --unit, which may be empty.
func unitArgument(c *cmdline.Call) (string, error) {
	if _, _, ok := unitstate.SplitUnit(c.String("unit")); !ok && c.String("unit") != "" {
		return "", cmdline.Usagef("unit %q not valid", c.String("unit"))
	}
	return c.String("unit"), nil
}

func secretGrant(unit caller) *cmdline.Command {
	return &cmdline.Command{
		Name: "secret-grant", Args: "<ID>", MinArgs: 1, MaxArgs: 1, Missing: missingURI,
		Summary:  "Let the other application of a relation read a secret",
		Details:  "The grant ends with the relation.",
		Examples: []string{"secret-grant secret:9m4e2mr0ui3e8a215n4g -r db:2 --unit wiki/0"},
		Flags:    []cmdline.Flag{relationFlag(), {Name: "unit", Value: "UNIT", Usage: "Let only this unit read it"}},
		Run: changingSecret(unit, func(c *cmdline.Call, session toolapi.Session, change *secret.Change) error {
			id, view, err := askRelation(c, session, "")
			if err != nil {
				return err
			}
			target, err := unitArgument(c)
			if target != "" && unitstate.ApplicationOf(target) != view.Application {
				return cmdline.Usagef("cannot specify unit %q in relation to application %q", target, view.Application)
			}
			change.Grant = &unitstate.SecretGrant{Target: cmp.Or(target, view.Application), Relation: &id}
			return err
		}),
	}
}

func secretRevoke(unit caller) *cmdline.Command {
	return &cmdline.Command{
		Name: "secret-revoke", Args: "<ID>", MinArgs: 1, MaxArgs: 1, Missing: missingURI,
		Summary:  "Take back a grant of a secret",
		Examples: []string{"secret-revoke secret:9m4e2mr0ui3e8a215n4g -r db:2"},
		Flags: []cmdline.Flag{
			relationFlag(),
			{Name: "app", Aliases: []string{"application"}, Value: "APP", Usage: "The application that loses it, with its units"},
			{Name: "unit", Value: "UNIT", Usage: "The unit that loses it"},
		},
		Run: changingSecret(unit, func(c *cmdline.Call, session toolapi.Session, change *secret.Change) error {
			target, err := unitArgument(c)
			app := c.String("app")
			switch {
			case err != nil:
				return err
			case app != "" && !unitstate.ValidApplication(app):
				return cmdline.Usagef("application %q not valid", app)
			case app != "" && target != "":
				return cmdline.Usagef("specify only one of application or unit")
			case app != "" && c.IsSet("relation"):
				return cmdline.Usagef("do not specify both relation and app")
			case c.IsSet("relation") || app+target == "" && c.Env.Get("JUJU_RELATION_ID") != "":
				_, view, err := askRelation(c, session, "")
				if err != nil {
					return err
				}
				app = view.Application
			case app+target == "":
				return cmdline.Usagef("missing relation or application or unit")
			}
			change.Revoke = cmp.Or(target, app)
			return nil
		}),
	}
}
