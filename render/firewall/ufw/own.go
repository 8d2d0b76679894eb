package ufw

import (
	"context"
	"errors"
	"os"
	"strings"

	"portcullis/render/firewall/lockout"
	"portcullis/render/firewall/sockets"
	"portcullis/unitstate/policy"
)

// The admin's own rules are those that were added with the ufw command, and its default.

// Filter implements lockout.FrontEnd. The first rule that matches decides.
func (b Backend) Filter(ctx context.Context) lockout.Filter {
	rules, off := b.Rules(ctx), b.setting("/etc/ufw/ufw.conf", "ENABLED") == "no"
	byDefault := b.setting("/etc/default/ufw", "DEFAULT_INPUT_POLICY") == "accept"
	return func(peer sockets.Peer, link string) bool {
		for _, rule := range rules {
			if rule.Matches(peer, link) {
				return off || rule.Allows
			}
		}
		return off || byDefault
	}
}

// read returns one of ufw's files. Under a scratch root that has no copy, it is
// the machine's own, since that is the ufw which filters beside our table.
func (b Backend) read(path string) string {
	text, err := b.Root.ReadFile(path)
	if err != nil {
		text, _ = os.ReadFile(path)
	}
	return string(text)
}

func (b Backend) setting(path, key string) string {
	var value string
	for line := range strings.Lines(b.read(path)) {
		if rest, ok := strings.CutPrefix(strings.TrimSpace(line), key+"="); ok {
			value = strings.ToLower(strings.Trim(rest, `"'`))
		}
	}
	return value
}

// Rules implements lockout.FrontEnd. Those of each family are in ufw's order.
func (b Backend) Rules(context.Context) []lockout.Rule {
	var rules []lockout.Rule
	for _, file := range []string{"/etc/ufw/user.rules", "/etc/ufw/user6.rules"} {
		for line := range strings.Lines(b.read(file)) {
			if rule, ok := parseRule(line); ok {
				rules = append(rules, rule)
			}
		}
	}
	return rules
}

// parseRule reads the line with which ufw records a rule:
//
//	### tuple ### [route:]ACTION PROTOCOL DPORTS DESTINATION SPORTS SOURCE [DAPP SAPP] DIRECTION[_INTERFACE][!out_INTERFACE] [comment=HEX]
func parseRule(line string) (lockout.Rule, bool) {
	tuple, ok := strings.CutPrefix(line, "### tuple ### ")
	tuple, _, _ = strings.Cut(tuple, " comment=")
	f := strings.Fields(tuple)
	if !ok || len(f) < 7 {
		return lockout.Rule{}, false
	}
	action, routed := strings.CutPrefix(f[0], "route:")
	action, _, _ = strings.Cut(action, "_") // what follows is the level of logging
	rule := lockout.Rule{Allows: action == "allow" || action == "limit", Direction: policy.In}
	words := []string{action}
	for side := range strings.SplitSeq(f[len(f)-1], "!") {
		direction, link, named := strings.Cut(side, "_")
		if direction == "in" {
			rule.Ingress = link
		} else {
			rule.Direction, rule.Egress = policy.Out, link
		}
		if named {
			words = append(words, direction, "on", link)
		} else if direction != "in" {
			words = append(words, direction)
		}
	}
	if routed {
		rule.Direction, words = policy.Forward, append([]string{"route"}, words...)
	}

	var errs [5]error
	rule.Protocol, errs[0] = policy.ParseProtocol(f[1])
	rule.Ports, errs[1] = parsePorts(f[2])
	rule.Destination, errs[2] = policy.ParsePrefix(f[3])
	rule.SourcePorts, errs[3] = parsePorts(f[4])
	rule.Source, errs[4] = policy.ParsePrefix(f[5])

	if service := strings.TrimSuffix(strings.TrimPrefix(f[2]+"/"+f[1], "any/"), "/any"); service != "any" {
		words = append(words, service)
	}
	if rule.Source.Bits() > 0 {
		words = append(words, "from", f[5])
	}
	if rule.Destination.Bits() > 0 {
		words = append(words, "to", f[3])
	}
	if len(f) >= 9 && f[6] != "-" {
		words = append(words, "("+strings.ReplaceAll(f[6], "%20", " ")+")")
	}
	rule.Text = strings.Join(words, " ")
	return rule, errors.Join(errs[:]...) == nil
}

// parsePorts reads "any", or a list such as "20:30,80".
func parsePorts(text string) ([]policy.PortRange, error) {
	if text == "any" {
		return nil, nil
	}
	var ranges []policy.PortRange
	for item := range strings.SplitSeq(text, ",") {
		r, err := policy.ParsePortRange(strings.Replace(item, ":", "-", 1))
		if err != nil {
			return nil, err
		}
		ranges = append(ranges, r)
	}
	return ranges, nil
}
