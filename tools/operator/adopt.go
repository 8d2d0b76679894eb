package operator

import (
	"portcullis/tools/cmdline"
	"portcullis/tools/host"
)

func adoptCommand() *cmdline.Command {
	return &cmdline.Command{
		Name:    "adopt",
		Summary: "Follow the ports of a unit that a real Juju runs",
		Details: `Run it inside the unit's Juju context. It records the unit, its endpoints and
the ports that Juju lists for it; "portcullis sync" lists them again. Juju does
not tell a unit its exposure, so give it with "portcullis expose".`,
		Examples: []string{"juju exec -a openstack-dashboard -- portcullis adopt"},
		Flags:    guardedFlags(),
		Run:      host.Run(func(c *cmdline.Call, h *host.Host) error { return h.Adopter.Adopt(c.Context) }),
	}
}
