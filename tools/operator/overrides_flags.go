package operator

import (
	"cmp"
	"errors"
	"fmt"

	"portcullis/overrides"
	"portcullis/overrides/archive"
	"portcullis/overrides/enforcer"
	"portcullis/overrides/horizon"
	"portcullis/overrides/validate"
	"portcullis/tools/cmdline"
	"portcullis/tools/host"
	"portcullis/unitstate/diag"
)

// targetFlag is --service, for overridesTarget.
func targetFlag(usage string) cmdline.Flag {
	return cmdline.Flag{Name: "service", Value: "SERVICE", Usage: usage, Check: func(service string) error {
		_, err := overrides.Target(cmp.Or(service, " "))
		return err
	}}
}

func overridesTarget(c *cmdline.Call) string {
	target, _ := overrides.Target(c.String("service")) // the flag's Check passed it
	return target
}

func allowProtectedFlag() cmdline.Flag {
	return cmdline.Flag{Name: "allow-protected", Usage: "Accept overrides of admin_required and cloud_admin"}
}

// withFlag is --with, for policiesToAsk.
func withFlag() cmdline.Flag {
	return cmdline.Flag{Name: "with", Value: "ZIP|DIR", Usage: "Answer as if these were the overrides in force"}
}

// baselineFlags are the flags that overridesBaseline reads, followed by more.
func baselineFlags(more ...cmdline.Flag) []cmdline.Flag {
	return append([]cmdline.Flag{
		{Name: "defaults", Value: "DIR", Usage: "Use this copy of Horizon's conf folder, and nothing on this machine"},
		allowProtectedFlag(),
		targetFlag("Use this service's own policy, as its API enforces it, instead of Horizon's"),
	}, more...)
}

// overridesBaseline returns the policies that the command line asks about, and prints the warnings about them.
func overridesBaseline(c *cmdline.Call) (baseline overrides.Baseline, err error) {
	target := overridesTarget(c)
	if c.IsSet("defaults") {
		baseline, err = overrides.BaselineOf(c.String("defaults"), target)
	} else {
		done := c.Progress("reading the policy in force")
		err = host.Use(host.OptionsOf(c), func(h *host.Host) (err error) {
			if baseline, err = h.Files.OverridesBaseline(target); errors.Is(err, horizon.ErrNotInstalled) {
				err = fmt.Errorf("%w, or name a copy of its conf folder with --defaults DIR", err)
			}
			return err
		})
		done()
	}
	diag.WarnAll(c, baseline.Warnings)
	baseline.AllowProtected = baseline.AllowProtected || c.Bool("allow-protected")
	return baseline, err
}

// validateSource checks the ZIP or folder at source, and prints the warnings.
func validateSource(c *cmdline.Call, source string, opts validate.Options) (validate.Result, error) {
	defer c.Progress("checking " + source)()
	data, err := archive.Load(source)
	if err != nil {
		return validate.Result{}, err
	}
	defer data.Close()
	result, err := validate.Archive(source, data, opts)
	for _, warning := range result.Warnings {
		c.Warn("%v", warning)
	}
	return result, err
}

// policiesToAsk returns the policy in force or, given --with, the one that those
// overrides would leave. Before is what it differs from: the policy with no
// overrides, or the one in force.
func policiesToAsk(c *cmdline.Call) (policies, before enforcer.Policies, err error) {
	baseline, err := overridesBaseline(c)
	if err != nil || !c.IsSet("with") {
		if baseline.Stale != "" {
			c.Warn("%s, so these answers hold only after: portcullis sync", baseline.Stale)
		}
		return baseline.InForce, baseline.Base, err
	}
	result, err := validateSource(c, c.String("with"), baseline.Options)
	return baseline.Base.WithOverrides(result.Files), baseline.InForce, err
}

// userFlags are the flags that policyUser reads, followed by more.
func userFlags(more ...cmdline.Flag) []cmdline.Flag {
	return append([]cmdline.Flag{
		{Name: "domain", Value: "ID", Default: "default", Usage: "The ID of the user's domain"},
		{Name: "implied", Usage: "Add the roles that Keystone implies: admin, manager, member, reader, in that order"},
		{Name: "scope", Value: "SCOPE", Choices: []string{"project", "domain", "system"}, Usage: "What the user's token is scoped to",
			Check: parses(enforcer.ParseScope)},
	}, more...)
}

// policyUser returns the user that the command line describes, with no roles yet.
func policyUser(c *cmdline.Call) enforcer.User {
	scope, _ := enforcer.ParseScope(c.String("scope")) // It is empty unless the flag's Check passed it.
	return enforcer.User{Domain: c.String("domain"), Implied: c.Bool("implied"), Scope: scope}
}
