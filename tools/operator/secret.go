package operator

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"portcullis/hooks/lifecycle"
	"portcullis/tools/cmdline"
	"portcullis/tools/hooktool"
	"portcullis/tools/host"
	"portcullis/unitstate"
	"portcullis/unitstate/secret"
)

const missingSecret = "missing secret URI"

func secretCommands() []*cmdline.Command {
	return []*cmdline.Command{addSecretCommand(), updateSecretCommand(), grantSecretCommand(), revokeSecretCommand(), removeSecretCommand(), secretsCommand()}
}

func secretContentFlags(own ...cmdline.Flag) []cmdline.Flag {
	return hookFlags(append(own, cmdline.Flag{Name: "info", Value: "TEXT", Usage: "What the secret is for"}, hooktool.SecretFileFlag(), modelFlag())...)
}

// secretUpdate reads the content and secretContentFlags. name is empty to keep the secret's.
func secretUpdate(c *cmdline.Call, name string) (*secret.Update, error) {
	// A forgotten name must not make one of the first KEY=VALUE, which history would then show.
	if _, err := secret.ParseURI(name); err == nil || strings.Contains(name+c.Args[0], "=") {
		return nil, cmdline.Usagef(`a secret's name comes first, has no "=" and is not a URI`)
	}
	content, err := hooktool.SecretContent(c, c.Args[1:])
	return &secret.Update{Now: secret.Now(), Label: name, Description: c.String("info"), Content: content}, err
}

func changeSecret(c *cmdline.Call, h *host.Host, changes ...secret.Change) error {
	return lifecycle.ChangeSecret(c.Context, h.Runner, c.Command.Name, c.Args[0], changes...)
}

func addSecretCommand() *cmdline.Command {
	return &cmdline.Command{
		Name: "add-secret", Args: "NAME [KEY=VALUE...]", MinArgs: 1, MaxArgs: cmdline.Many, Missing: "secret name needs to be supplied as the first argument",
		Summary:  "Store a secret for charms, and print its URI",
		Details:  "Grant it to an application, and set that application's option to the URI.\n\n" + hooktool.SecretContentHelp,
		Examples: []string{"portcullis add-secret db-login username=wiki password#file=/root/password"},
		Flags:    secretContentFlags(),
		Run: host.Run(func(c *cmdline.Call, h *host.Host) error {
			update, err := secretUpdate(c, c.Args[0])
			if err != nil {
				return err
			}
			if len(update.Content) == 0 {
				return cmdline.Usagef("missing secret value or filename")
			}
			id := secret.NewID()
			if err := changeSecret(c, h, secret.Change{ID: id, Add: update}); err != nil || h.Store.DryRun() {
				return err
			}
			return c.Output([]byte(secret.URI(id) + "\n"))
		}),
	}
}

func updateSecretCommand() *cmdline.Command {
	return &cmdline.Command{
		Name: "update-secret", Args: "NAME|URI [KEY=VALUE...]", MinArgs: 1, MaxArgs: cmdline.Many, Missing: missingSecret,
		Summary: "Give a secret new content, or another name",
		Details: `Content replaces all of the old, and the units that have read the secret run
secret-changed. Old revisions stay on disk until they are removed or pruned.

` + hooktool.SecretContentHelp,
		Examples: []string{"portcullis update-secret db-login --file login.yaml --auto-prune"},
		Flags: secretContentFlags(
			cmdline.Flag{Name: "name", Value: "NAME", Usage: "The secret's new name"},
			cmdline.Flag{Name: "auto-prune", Usage: "From now on, remove each old revision once no unit reads it"},
		),
		Run: host.Run(func(c *cmdline.Call, h *host.Host) error {
			update, err := secretUpdate(c, c.String("name"))
			if err != nil {
				return err
			}
			if c.IsSet("auto-prune") {
				update.AutoPrune = new(c.Bool("auto-prune"))
			} else if len(update.Content) == 0 && update.Label+update.Description == "" {
				return cmdline.Usagef("at least one attribute to update must be specified")
			}
			return changeSecret(c, h, secret.Change{Set: update})
		}),
	}
}

// accessCommand makes one change to a secret for each application in a list.
func accessCommand(name, summary string, change func(app string) secret.Change) *cmdline.Command {
	const missing = "missing secret URI or application name"
	return &cmdline.Command{
		Name: name, Args: "NAME|URI APP[,APP...]", MinArgs: 2, MaxArgs: 2, Missing: missing,
		Summary:  summary,
		Examples: []string{"portcullis " + name + " db-login wiki"},
		Flags:    hookFlags(modelFlag()),
		Run: host.Run(func(c *cmdline.Call, h *host.Host) error {
			var changes []secret.Change
			for _, app := range cmdline.SplitList(c.Args[1]) {
				changes = append(changes, change(app))
			}
			if len(changes) == 0 {
				return cmdline.Usagef(missing)
			}
			return changeSecret(c, h, changes...)
		}),
	}
}

func grantSecretCommand() *cmdline.Command {
	return accessCommand("grant-secret", "Let applications read a secret", func(app string) secret.Change {
		return secret.Change{Grant: &unitstate.SecretGrant{Target: app}}
	})
}

func revokeSecretCommand() *cmdline.Command {
	return accessCommand("revoke-secret", "Stop applications from reading a secret", func(app string) secret.Change { return secret.Change{Revoke: app} })
}

func removeSecretCommand() *cmdline.Command {
	return &cmdline.Command{
		Name: "remove-secret", Args: "NAME|URI", MinArgs: 1, MaxArgs: 1, Missing: missingSecret,
		Summary:  "Remove a secret, or one revision of it",
		Details:  "Its values leave the disk. Neither rollback nor restore can bring them back.",
		Examples: []string{"portcullis remove-secret db-login", "portcullis remove-secret db-login --revision 1"},
		Flags:    hookFlags(hooktool.RevisionFlag(), modelFlag()),
		Run: host.Run(func(c *cmdline.Call, h *host.Host) error {
			return changeSecret(c, h, secret.Change{Remove: hooktool.Revision(c)})
		}),
	}
}

// secretReport is one secret as Juju lists it, with its grants too.
type secretReport struct {
	Revision    int             `json:"revision" yaml:"revision"`
	Expires     time.Time       `json:"expires,omitzero" yaml:"expires,omitempty"`
	Rotation    string          `json:"rotation,omitempty" yaml:"rotation,omitempty"`
	Rotates     time.Time       `json:"rotates,omitzero" yaml:"rotates,omitempty"`
	Owner       string          `json:"owner" yaml:"owner"`
	Description string          `json:"description,omitempty" yaml:"description,omitempty"`
	Name        string          `json:"name,omitempty" yaml:"name,omitempty"`
	Label       string          `json:"label,omitempty" yaml:"label,omitempty"`
	Created     time.Time       `json:"created" yaml:"created"`
	Updated     time.Time       `json:"updated" yaml:"updated"`
	Access      []secret.Access `json:"access,omitempty" yaml:"access,omitempty"`
}

func secretsCommand() *cmdline.Command {
	return &cmdline.Command{
		Name: "secrets", Aliases: []string{"list-secrets"},
		Summary:  "List the operator's secrets and the charms', without their content",
		Examples: []string{"portcullis secrets", "portcullis secrets --format yaml"},
		Flags: []cmdline.Flag{
			{Name: "owner", Value: "OWNER", Usage: "List only those of this application or unit, by its name or by Juju's tag, as in unit-db-0"},
			cmdline.FormatFlag(), cmdline.OutputFlag(), modelFlag(),
		},
		Run: viewing(func(c *cmdline.Call, h *host.Host, state *unitstate.State) error {
			secrets, err := state.Secrets.Load()
			if err != nil {
				return err
			}
			reports := map[string]secretReport{}
			for id, s := range secrets {
				if owner := c.String("owner"); owner != "" && owner != s.Owner && owner != secret.Tag(state, s.Owner) {
					continue
				}
				report := secretReport{
					Revision: s.Newest().Number, Expires: s.Newest().Expires, Rotation: s.Rotation, Rotates: s.Rotates, Owner: s.Owner,
					Description: s.Description, Label: s.Label, Created: s.Created, Updated: s.Updated, Access: secret.AccessTo(state, s),
				}
				if s.Owner == secret.Operator {
					report.Owner, report.Name, report.Label = "<model>", s.Label, ""
				}
				reports[id] = report
			}
			return cmdline.Print(c, reports, func(p *cmdline.Page) {
				if len(reports) == 0 {
					noteEmpty(c, h, "secrets")
					return
				}
				p.Table("ID", "Name", "Owner", "Rotation", "Revision", "Last updated")
				for _, id := range slices.SortedFunc(maps.Keys(reports), func(a, b string) int {
					return cmp.Or(cmp.Compare(reports[a].Owner, reports[b].Owner), cmp.Compare(reports[a].Name, reports[b].Name), cmp.Compare(a, b))
				}) {
					r := reports[id]
					p.Row(id, cmp.Or(r.Name, "-"), r.Owner, cmp.Or(r.Rotation, "never"), strconv.Itoa(r.Revision), r.Updated.Format(time.RFC3339))
				}
			})
		}),
	}
}
