package operator

import (
	"strings"

	"portcullis/tools/cmdline"
	"portcullis/tools/host"
	"portcullis/unitstate"
	"portcullis/unitstate/expose"
)

// applicationInfo is an application in the form and order of Juju's show-application.
type applicationInfo struct {
	Charm       string            `json:"charm" yaml:"charm"`
	Constraints struct{}          `json:"constraints" yaml:"-"`
	Principal   bool              `json:"principal" yaml:"principal"`
	Exposed     bool              `json:"exposed" yaml:"exposed"`
	Exposure    expose.Settings   `json:"exposed-endpoints,omitempty" yaml:"exposed-endpoints,omitempty"`
	Remote      bool              `json:"remote" yaml:"remote"`
	Life        string            `json:"life" yaml:"life"`
	Bindings    map[string]string `json:"endpoint-bindings" yaml:"endpoint-bindings"`
}

func showApplicationCommand() *cmdline.Command {
	return &cmdline.Command{
		Name: "show-application", Args: "APP...", MinArgs: 1, MaxArgs: cmdline.Many, Missing: "an application name must be supplied",
		Summary:  "Show applications with their exposure",
		Examples: []string{"portcullis show-application dashboard"},
		Flags:    []cmdline.Flag{cmdline.FormatFlagOf(cmdline.YAML, cmdline.JSON, cmdline.Smart), cmdline.OutputFlag(), modelFlag()},
		Run: viewing(func(c *cmdline.Call, _ *host.Host, state *unitstate.State) error {
			if err := checkApplicationNames(c.Args); err != nil {
				return err
			}
			infos := map[string]applicationInfo{}
			for _, name := range c.Args {
				app, err := state.Application(name)
				if err != nil {
					return err
				}
				info := applicationInfo{
					Charm: app.Charm.Name, Principal: !app.Charm.Subordinate, Exposed: len(app.Exposure) > 0, Exposure: app.Exposure,
					Life: "alive", Bindings: map[string]string{expose.AllEndpoints: expose.DefaultSpace},
				}
				for _, endpoint := range app.Charm.Endpoints.Names() {
					info.Bindings[endpoint] = expose.DefaultSpace
				}
				infos[name] = info
			}
			return cmdline.Print(c, infos, nil)
		}),
	}
}

func checkApplicationNames(names []string) error {
	var invalid []string
	for _, name := range names {
		if !unitstate.ValidApplication(name) {
			invalid = append(invalid, name)
		}
	}
	noun := "name"
	if len(invalid) > 1 {
		noun = "names"
	}
	if len(invalid) > 0 {
		return cmdline.Usagef("application %s %s not valid", noun, strings.Join(invalid, ", "))
	}
	return nil
}
