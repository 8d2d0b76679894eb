package operator

import (
	"cmp"
	"strings"

	"portcullis/hooks"
	"portcullis/tools/cmdline"
	"portcullis/tools/host"
	"portcullis/unitstate"
)

// intervalKey is Juju's name for the one setting that we have.
const intervalKey = "update-status-hook-interval"

func modelConfigCommand() *cmdline.Command {
	return &cmdline.Command{
		Name: "model-config", Args: "[KEY | KEY=VALUE]", MaxArgs: 1,
		Summary: "Show or set how often update-status runs",
		Details: `The one key is ` + intervalKey + `: a time from 1s to 24h, or "off".
It is 5m by default. The timer needs systemd, and root.`,
		Examples: []string{"portcullis model-config", "portcullis model-config " + intervalKey + "=1m"},
		Flags: []cmdline.Flag{
			{Name: "reset", Value: "KEY", Usage: "Return the key to its default"},
			cmdline.FormatFlag(), cmdline.OutputFlag(), cmdline.DryRunFlag(), modelFlag(),
		},
		Run: viewing(func(c *cmdline.Call, h *host.Host, state *unitstate.State) error {
			arg := strings.Join(c.Args, "")
			key, value, set := strings.Cut(cmp.Or(arg, c.String("reset"), intervalKey), "=")
			switch {
			case arg != "" && c.IsSet("reset"):
				return cmdline.Usagef("cannot use --reset together with %q", arg)
			case key != intervalKey:
				return cmdline.Usagef("unknown key %q; the only one is %s", key, intervalKey)
			case set || c.IsSet("reset"):
				return setInterval(c, h, value)
			}
			return printInterval(c, state)
		}),
	}
}

func setInterval(c *cmdline.Call, h *host.Host, interval string) error {
	if _, err := unitstate.ParseUpdateStatusInterval(interval); err != nil {
		return &cmdline.UsageError{Err: err}
	}
	_, err := h.Committer.Commit(c.Context, unitstate.Change{Kind: unitstate.Note, Reason: "model-config", Edit: func(state *unitstate.State) error {
		state.UpdateStatusInterval = interval
		return nil
	}})
	if err == nil {
		hooks.KeepTimer(c.Context, h.Runner, true)
	}
	return err
}

// modelSetting is a value and where it comes from, with Juju's keys.
type modelSetting struct {
	Value  string `json:"Value" yaml:"value"`
	Source string `json:"Source" yaml:"source"`
}

func printInterval(c *cmdline.Call, state *unitstate.State) error {
	interval := modelSetting{Value: state.UpdateStatusInterval, Source: "model"}
	if interval.Value == "" {
		interval = modelSetting{Value: unitstate.DefaultUpdateStatusInterval, Source: "default"}
	}
	return cmdline.Print(c, map[string]modelSetting{intervalKey: interval}, func(p *cmdline.Page) {
		if len(c.Args) > 0 {
			p.Linef("%s", interval.Value)
			return
		}
		p.Table("Attribute", "From", "Value")
		p.Row(intervalKey, interval.Source, interval.Value)
	})
}
