package operator

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"syscall"

	"portcullis/hooks/fleet"
	"portcullis/render/firewall/inventory"
	"portcullis/tools/cmdline"
	"portcullis/tools/host"
	"portcullis/unitstate/diag"
)

func firewallPushCommand() *cmdline.Command {
	window := confirmWithinFlag("How long a host waits to be reached again before it undoes its change")
	window.Default = "60s"
	return &cmdline.Command{
		Name:    "push",
		Args:    "INVENTORY",
		MinArgs: 1,
		MaxArgs: 1,
		Summary: "Load and enforce each host's policy, over SSH",
		Details: `It uses your ssh and its configuration, and sudo without a password unless the
user is root. It installs portcullis in /usr/local/bin where that is needed,
and turns the firewall on where it is off.

One host goes first, and the rest follow in parallel if it takes its policy.
Each change is confirmed over a new connection; a host that cannot be reached
again undoes the change by itself. It exits with 1 unless every host has its
policy in force.`,
		Examples: []string{
			"portcullis firewall push inventory.yaml --dry-run",
			"portcullis firewall push inventory.yaml",
			"portcullis firewall push inventory.yaml --host node3 --binary portcullis-arm64",
		},
		Flags: []cmdline.Flag{
			{Name: "host", Value: "NAME", Usage: "Push only to this host; may be repeated, or a list with commas"},
			{Name: "parallel", Value: "N", Default: "10", Usage: "The most hosts to work on at once", Check: checkParallel},
			{Name: "binary", Value: "FILE", Usage: "A build to ship to hosts of its architecture; may be repeated"},
			{Name: "ssh-config", Value: "FILE", Usage: "A configuration file for ssh to read in place of yours"},
			backendFlag("The backend for hosts on which none is found running"),
			{Name: "force", Usage: "Go ahead even if a policy shuts out the push or connected peers"},
			window, cmdline.DryRunFlag(), cmdline.FormatFlag(),
		},
		Run: runPush,
	}
}

func checkParallel(value string) error {
	if n, err := strconv.Atoi(value); err != nil || n < 1 {
		return fmt.Errorf("%q is not a number of hosts; use 1 or more", value)
	}
	return nil
}

func runPush(c *cmdline.Call) error {
	inv, warnings, err := inventory.Read(c.Args[0])
	if err != nil {
		return err
	}
	diag.WarnAll(c, warnings)
	names := c.Lists("host")
	if c.IsSet("host") && len(names) == 0 {
		return cmdline.Usagef("--host is empty; name a host, or leave the flag out to push to all")
	}
	hosts, err := fleet.Hosts(inv, names)
	if err != nil {
		return err
	}
	push := fleet.Push{
		Inventory: inv, SSHConfig: c.String("ssh-config"), Backend: strings.ToLower(c.String("backend")),
		ConfirmWithin: c.Duration("confirm-within"), Force: c.Bool("force"), DryRun: c.Bool("dry-run"),
		Progress: func(host, step string) { c.Note("%s: %s", host, step) },
	}
	push.Parallel, _ = strconv.Atoi(c.String("parallel")) // the flag's Check passed it
	for _, path := range append(c.Strings("binary"), "/proc/self/exe") {
		binary, err := fleet.ReadBinary(path)
		if err != nil {
			return err
		}
		push.Binaries = append(push.Binaries, binary)
	}

	ctx, stop := signal.NotifyContext(c.Context, os.Interrupt, syscall.SIGTERM)
	defer stop()
	results := push.Run(ctx, hosts)
	var failed []string
	for _, result := range results {
		for _, warning := range result.Warnings {
			c.Warn("%s: %s", result.Host, warning)
		}
		if !result.OK() {
			failed = append(failed, result.Host)
		}
	}
	if len(failed) > 0 {
		err = fmt.Errorf("%d of %d hosts did not take the policy; fix the causes, then push again with --host %s",
			len(failed), len(results), strings.Join(failed, ","))
	}
	return errors.Join(cmdline.Print(c, results, func(p *cmdline.Page) { printPush(p, results, push.DryRun) }), err)
}

func printPush(p *cmdline.Page, results []fleet.Result, dryRun bool) {
	p.Table("Host", "Backend", "Result")
	for _, result := range results {
		status, colour := string(result.Status), cmdline.Red
		if result.OK() {
			colour = cmdline.Green
		}
		if dryRun && result.Status == fleet.Changed {
			status = "would change"
		}
		p.Row(result.Host, cmp.Or(result.Backend, "-"), status)
		p.Colour(2, colour)
	}
	for _, result := range results {
		details := result.Changes
		if result.Installed {
			details = append([]string{"+ " + fleet.InstallPath}, details...)
		}
		if result.Error != "" {
			details = append(details, strings.Split(result.Error, "\n")...)
		}
		if len(details) > 0 {
			p.Gap()
			p.Linef("%s:\n  %s", result.Host, strings.Join(details, "\n  "))
		}
	}
}

func firewallReceiveCommand() *cmdline.Command {
	return &cmdline.Command{
		Name:     fleet.ReceiveCommand,
		Summary:  `Answer one request of "firewall push", read from standard input`,
		Examples: []string{"portcullis firewall " + fleet.ReceiveCommand},
		Hidden:   true,
		Run: func(c *cmdline.Call) error {
			return fleet.Serve(c.Stdin, c.Stdout, func(request fleet.Request) fleet.Reply { return receive(c, request) })
		},
	}
}

// receive carries out a request of a push. All that it has to say is in the reply.
func receive(c *cmdline.Call, request fleet.Request) fleet.Reply {
	options, console := host.OptionsOf(c), new(diag.Recorder)
	options.Console, options.Stdout, options.Stderr = console, io.Discard, io.Discard
	options.DryRun, options.Safety = request.DryRun, request.Safety()
	h, err := host.Open(options)
	if err != nil {
		return fleet.Reply{Status: fleet.Failed, Error: err.Error()}
	}
	defer h.Store.Close()
	reply := fleet.Receive(c.Context, h.Firewall, request)
	reply.Warnings = console.Warnings()
	return reply
}
