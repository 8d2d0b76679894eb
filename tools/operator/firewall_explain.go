package operator

import (
	"errors"
	"net/netip"
	"strconv"
	"strings"

	"portcullis/render/firewall"
	"portcullis/render/firewall/trace"
	"portcullis/tools/cmdline"
	"portcullis/tools/host"
	"portcullis/unitstate/diag"
	"portcullis/unitstate/policy"
)

// verdictReport is the JSON and YAML of "firewall explain".
type verdictReport struct {
	Verdict  policy.Verdict `json:"verdict" yaml:"verdict"`
	Rule     string         `json:"rule,omitempty" yaml:"rule,omitempty"`
	Relation string         `json:"relation,omitempty" yaml:"relation,omitempty"`
	Rejected bool           `json:"rejected,omitempty" yaml:"rejected,omitempty"`
	// Mode is given only if it is audit.
	Mode         firewall.Mode `json:"mode,omitempty" yaml:"mode,omitempty"`
	TranslatedTo string        `json:"translated-to,omitempty" yaml:"translated-to,omitempty"`
	ShutBy       *trace.Place  `json:"shut-by,omitempty" yaml:"shut-by,omitempty"`
	Caveats      []string      `json:"caveats,omitempty" yaml:"caveats,omitempty"`
}

func firewallExplainCommand() *cmdline.Command {
	return &cmdline.Command{
		Name:    "explain",
		Args:    "PORT[/PROTOCOL]",
		MinArgs: 1,
		MaxArgs: 1,
		Summary: "Give the verdict on one packet, and its cause",
		Details: `The verdict is deny (a rule refuses it), allow, closed (nothing allows it) or
unmanaged (the host's own firewall decides). No packet is sent.

With --from, the packet is inbound; with only --to, outbound; with --ingress and
--egress, forwarded, unless --direction says otherwise. With --from and just one
of those, it is forwarded too, unless the policy's in or out rules name
interfaces. An inbound or outbound packet takes the interface that the host's
routes give it, unless one is named.

While the firewall is on, it also follows the host's addresses, routes, bridges
and NAT, names anyone else's rule that stops the packet, and warns of whatever
it cannot work out.

The protocol is tcp if left out. For one with no ports, write its name alone, as
in vrrp or icmp (a ping), or its number after port 0, as in 0/47. A bare 47 is
a port, unless the policy names that protocol.`,
		Examples: []string{
			"portcullis firewall explain --from 10.1.1.7 443/tcp",
			"portcullis firewall explain --to 10.0.0.53 53/udp --format json",
			"portcullis firewall explain --from 10.1.1.7 --to 10.2.0.9 --ingress eth0 --egress eth1 icmp",
		},
		Flags: []cmdline.Flag{
			{Name: "from", Value: "ADDRESS", Usage: "The packet's source", Check: parses(parseAddress)},
			{Name: "to", Value: "ADDRESS", Usage: "The packet's destination", Check: parses(parseAddress)},
			{Name: "direction", Value: "DIRECTION", Usage: "The packet's direction, where the other options do not tell", Choices: []string{"in", "out", "forward"}},
			{Name: "ingress", Value: "INTERFACE", Usage: "Where the packet comes in (on firewalld, a zone if it is forwarded)", Check: policy.CheckLink},
			{Name: "egress", Value: "INTERFACE", Usage: "Where the packet goes out (on firewalld, a zone if it is forwarded)", Check: policy.CheckLink},
			cmdline.FormatFlag(),
		},
		Run: host.Run(explain),
	}
}

func explain(c *cmdline.Call, h *host.Host) error {
	packet, err := packetOf(c)
	if err != nil {
		return err
	}
	explanation, err := h.Enforcer.Explain(c.Context, firewall.Question{Packet: packet, Directed: c.IsSet("direction"), OrProtocol: protocolNumbered(c.Args[0])})
	if err != nil {
		return err
	}
	packet = explanation.Packet
	if undecided := explanation.Undecided; len(undecided) > 0 {
		c.Warn("the verdict leaves out rules that depend on more of the packet, such as %q; give %s", undecided[0], missingOptions(packet))
	}
	diag.WarnAll(c, explanation.Caveats)
	if explanation.Verdict == policy.Allowed && explanation.ShutBy != nil {
		c.Warn("the allow is overridden: %s stops the packet", explanation.ShutBy)
	}
	report := verdictReport{
		Verdict: explanation.Verdict, Rule: explanation.Rule, Relation: explanation.Relation,
		Rejected: explanation.Rejected, ShutBy: explanation.ShutBy, Caveats: explanation.Caveats,
	}
	if explanation.Mode == firewall.Audit {
		report.Mode = firewall.Audit
	}
	if t := explanation.Translation; t != nil && packet.Protocol.HasPorts() {
		report.TranslatedTo = t.To.String()
	} else if t != nil {
		report.TranslatedTo = t.To.Addr().String()
	}
	return cmdline.Print(c, report, func(p *cmdline.Page) {
		verdict, colour := string(explanation.Verdict), cmdline.Red
		if explanation.Verdict.Passes() && report.ShutBy == nil {
			colour = cmdline.Green
		}
		if explanation.Rejected {
			verdict += " (rejected)"
		}
		if origin := explanation.Origin.String(); origin != "" {
			explanation.Reason += " (" + origin + ")"
		}
		p.Linef("%s: %s", p.Paint(colour, verdict), explanation.Reason)
		if report.TranslatedTo != "" {
			p.Linef("translated to %s by %s", report.TranslatedTo, explanation.Translation.By)
		}
		if report.ShutBy != nil {
			p.Linef("shut by %s", report.ShutBy)
		}
	})
}

// missingOptions names the options that would tell the rest of a packet.
func missingOptions(packet policy.Packet) string {
	switch {
	case packet.Direction == policy.Forward:
		return "--to, --ingress and --egress"
	case packet.Direction == policy.In && packet.Local.IsValid():
		return "--ingress"
	case packet.Direction == policy.In:
		return "--to"
	case packet.Local.IsValid():
		return "--egress"
	}
	return "--from and --direction out"
}

func parseAddress(text string) (netip.Addr, error) {
	addr, err := netip.ParseAddr(strings.TrimSpace(text))
	if err != nil {
		return addr, errors.New("write one address, such as 10.0.0.1 or fd00::1")
	}
	return addr.Unmap(), nil
}

// packetOf returns the packet that the command line describes.
func packetOf(c *cmdline.Call) (policy.Packet, error) {
	service, err := policy.ParseService(c.Args[0])
	if err != nil {
		return policy.Packet{}, &cmdline.UsageError{Err: err}
	}
	if service.Ports.From != service.Ports.To {
		return policy.Packet{}, cmdline.Usagef("%q is a range, and a packet has one port; pick one of them", c.Args[0])
	}
	if service.Protocol == policy.AnyProtocol {
		service.Protocol = policy.TCP
	}
	from, _ := parseAddress(c.String("from")) // checked already; zero if it was not given
	to, _ := parseAddress(c.String("to"))
	packet := policy.Packet{
		Direction: directionOf(c), Remote: from, Local: to,
		Protocol: service.Protocol, Port: service.Ports.From,
		Ingress: c.String("ingress"), Egress: c.String("egress"),
	}
	switch packet.Direction {
	case policy.In, policy.Forward:
	case policy.Out:
		packet.Remote, packet.Local = to, from
	default:
		return packet, cmdline.Usagef("direction %q is not known; use in, out or forward", c.String("direction"))
	}
	switch {
	case !packet.Remote.IsValid():
		err = cmdline.Usagef("the packet has no remote address; give --from for an inbound or forwarded one, or --to for an outbound one")
	case packet.Local.IsValid() && from.Is4() != to.Is4():
		err = cmdline.Usagef("%s and %s are of different IP versions; give two of the same", from, to)
	case packet.Direction == policy.In && packet.Egress != "":
		err = cmdline.Usagef("an inbound packet has no --egress; remove it, or use --direction forward")
	case packet.Direction == policy.Out && packet.Ingress != "":
		err = cmdline.Usagef("an outbound packet has no --ingress; remove it, or use --direction forward")
	}
	return packet, err
}

// protocolNumbered returns the protocol that a bare number stands for, or AnyProtocol if there is none.
func protocolNumbered(text string) policy.Protocol {
	number, err := strconv.ParseUint(text, 10, 8)
	if err != nil {
		return policy.AnyProtocol
	}
	return policy.ProtocolOf(uint8(number))
}

func directionOf(c *cmdline.Call) policy.Direction {
	switch {
	case c.IsSet("direction"):
		return policy.Direction(strings.ToLower(c.String("direction")))
	case c.IsSet("ingress") || c.IsSet("egress") && c.IsSet("from"):
		return policy.Forward
	case c.IsSet("from"):
		return policy.In
	default:
		return policy.Out
	}
}
