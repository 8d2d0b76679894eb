package operator

import (
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"portcullis/hooks/follow"
	"portcullis/hooks/juju/controller"
	"portcullis/render/firewall"
	"portcullis/tools/cmdline"
	"portcullis/tools/host"
	"portcullis/unitstate/diag"
	"portcullis/unitstate/jujumodel"
)

func followCommand() *cmdline.Command {
	return &cmdline.Command{
		Name:    "follow",
		Summary: "Make the firewall follow a Juju model",
		Details: `The model's machines then reach everything here. Others reach SSH, what "juju
expose" gives them and what the policy allows; all else is closed.

It reads the model once, or with --watch until it is stopped. The machine's ID,
and the controller's addresses, CA and model, come from the machine's Juju agent
unless you give them. The user needs read access to the model and nothing more.
If the model cannot be read, the last rules stay.`,
		Examples: []string{
			"portcullis follow --user portcullis --password-file /root/password",
			"portcullis follow --user portcullis --password-file /root/password --record model.json --dry-run",
			"portcullis follow --from model.json --machine 2/lxd/0 --trust related --dry-run",
			"portcullis follow --stop",
		},
		Flags: guardedFlags(
			cmdline.Flag{Name: "machine", Value: "ID", Usage: "This machine's ID in the model, such as 3 or 2/lxd/0"},
			cmdline.Flag{
				Name: "trust", Value: "WHOM", Choices: []string{string(jujumodel.TrustModel), string(jujumodel.TrustRelated)},
				Usage: "Admit the whole model, or only machines with related units; as last time if left out",
				Check: func(text string) error { _, err := jujumodel.ParseTrust(strings.ToLower(text)); return err },
			},
			cmdline.Flag{Name: "user", Value: "NAME", Usage: "Log in as this Juju user"},
			cmdline.Flag{Name: "password-file", Value: "FILE", Usage: "Read the user's password from this file"},
			cmdline.Flag{Name: "controller", Value: "ADDRESSES", Usage: "The controller's HOST:PORT, or several with commas between"},
			cmdline.Flag{Name: "model-uuid", Value: "UUID", Usage: "The model to read"},
			cmdline.Flag{Name: "ca-cert", Value: "FILE", Usage: "The controller's CA certificate"},
			cmdline.Flag{Name: "watch", Usage: "Keep polling the controller until stopped"},
			cmdline.Flag{
				Name: "poll-interval", Value: "DURATION", Default: controller.DefaultInterval.String(), Usage: "How often --watch polls",
				Check: parses(controller.ParseInterval),
			},
			cmdline.Flag{Name: "from", Value: "FILE", Usage: "Read the model from a recording, not from a controller"},
			cmdline.Flag{Name: "record", Value: "FILE", Usage: "Also write the model to this file, with no credentials; even with --dry-run"},
			cmdline.Flag{Name: "stop", Usage: "Forget the model"},
		),
		Run: func(c *cmdline.Call) error {
			if err := checkFollowFlags(c); err != nil {
				return err
			}
			if c.Bool("stop") {
				return host.Run(stopFollowing)(c)
			}
			return host.Use(host.OptionsOf(c), func(h *host.Host) error { return followModel(c, h) })
		},
	}
}

func checkFollowFlags(c *cmdline.Call) error {
	given := func(flag string) bool { return c.IsSet(flag) || c.Bool(flag) }
	live := []string{"user", "password-file", "controller", "model-uuid", "ca-cert", "watch", "poll-interval"}
	for _, clash := range []struct {
		flag   string
		others []string
	}{
		{"stop", append([]string{"from", "record", "trust"}, live...)},
		{"from", live},
		{"watch", []string{"dry-run", "confirm-within"}},
	} {
		if i := slices.IndexFunc(clash.others, given); i >= 0 && given(clash.flag) {
			return cmdline.Usagef("--%s cannot be used with --%s; leave one of them out", clash.flag, clash.others[i])
		}
	}
	switch {
	case given("poll-interval") && !given("watch"):
		return cmdline.Usagef("--poll-interval has no effect without --watch; add that, or leave it out")
	case !given("stop") && c.String("from") == "" && (c.String("user") == "" || c.String("password-file") == ""):
		return cmdline.Usagef("no model to follow; give --user and --password-file to read it from its controller, or --from FILE")
	}
	return nil
}

func stopFollowing(c *cmdline.Call, h *host.Host) error {
	followed, err := h.Follower.Stop(c.Context)
	switch {
	case err != nil || h.Store.DryRun():
	case followed:
		fmt.Fprintln(c.Stdout, "The model is forgotten; only the policy and this machine's own units now decide.")
	default:
		fmt.Fprintf(c.Stdout, "No model is followed in %s.\n", h.Store.Dir())
	}
	return err
}

func followModel(c *cmdline.Call, h *host.Host) error {
	request, err := readModel(c, h)
	if err != nil {
		return err
	}
	result, err := h.Follower.Follow(c.Context, request)
	if result.After == nil {
		return err
	}
	diag.WarnAll(c, follow.Warnings(result.After))
	if !result.After.Firewall.Enabled() {
		c.Warn("the firewall is %s", firewall.OffAdvice)
	}
	if model := result.After.Firewall.Model; err == nil && !h.Store.DryRun() {
		fmt.Fprintf(c.Stdout, "Following model %q as machine %s, with trust %s.\n", model.Name, model.Machine, model.Trust)
	}
	if err == nil && c.Bool("watch") {
		return watchModel(c, h, request)
	}
	return err
}

func watchModel(c *cmdline.Call, h *host.Host, request follow.Request) error {
	user, err := userOf(c)
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(c.Context, os.Interrupt, syscall.SIGTERM)
	defer stop()
	h.Follower.Watch(ctx, func() (controller.Target, error) { return targetOf(c, h) }, user, c.Duration("poll-interval"), request)
	return nil
}
