package hooktool

import (
	"errors"
	"time"

	"portcullis/hooks/toolapi"
	"portcullis/tools/cmdline"
	"portcullis/unitstate"
	"portcullis/unitstate/environ"
)

func jujuReboot(unit caller) *cmdline.Command {
	return &cmdline.Command{
		Name:    "juju-reboot",
		Summary: "Record that the unit wants the machine rebooted",
		Details: `Portcullis never reboots a machine. "portcullis status" shows the request until
the next boot. With --now the hook ends at once, its other changes are discarded,
and it runs again from the start after the reboot.`,
		Examples: []string{"juju-reboot", "juju-reboot --now"},
		Flags:    []cmdline.Flag{{Name: "now", Usage: "End the hook, and run it again after the reboot"}},
		Run: unit.inSession(func(c *cmdline.Call, session toolapi.Session) error {
			boot, err := environ.BootID()
			if err != nil {
				return err
			}
			if _, err = session.Apply(toolapi.Change{Reboot: &unitstate.Reboot{Boot: boot, Now: c.Bool("now")}}); err != nil {
				return err
			}
			if _, inHook := session.(toolapi.Client); inHook && c.Bool("now") {
				time.Sleep(5 * time.Second) // the hook is being ended, and its next line must not run meanwhile
			}
			return nil
		}),
	}
}

func credentialGet(unit caller) *cmdline.Command {
	return &cmdline.Command{
		Name:     "credential-get",
		Summary:  "Fail, as this machine is in no cloud",
		Details:  "A charm sees the same failure where Juju does not trust it with the cloud's credentials.",
		Examples: []string{"credential-get --format json"},
		Flags:    outputFlags(),
		Run: unit.reading(toolapi.BasicsPart, func(*cmdline.Call, toolapi.UnitView) error {
			return errors.New("cannot access cloud credentials: there is no cloud, as Portcullis runs charms on this machine alone")
		}),
	}
}
