package lockout

import (
	"context"
	"errors"
	"os"
	"strings"

	"portcullis/render/firewall/sockets"
	"portcullis/unitstate/disk"
	"portcullis/unitstate/policy"
)

// UFW reads the rules that were added with the ufw command, and its default.
type UFW struct{ Root disk.Root }

// Name implements FrontEnd.
func (UFW) Name() string { return "ufw" }

// Admits implements FrontEnd.
func (u UFW) Admits(_ context.Context, c sockets.Connection) bool {
	if u.setting("/etc/ufw/ufw.conf", "ENABLED") == "no" {
		return true
	}
	link := interfaceOf(c.Local.Addr())
	for _, rule := range u.rules() {
		if rule.matches(c, link) {
			return rule.Allows
		}
	}
	return u.setting("/etc/default/ufw", "DEFAULT_INPUT_POLICY") == "accept"
}

// Allows implements FrontEnd.
func (u UFW) Allows(context.Context) []Rule { return onlyAllows(u.rules()) }

// read returns one of ufw's files. Under a scratch root that has no copy, it is
// the machine's own, since that is the ufw which filters beside our table.
func (u UFW) read(path string) string {
	text, err := u.Root.ReadFile(path)
	if err != nil {
		text, _ = os.ReadFile(path)
	}
	return string(text)
}

func (u UFW) setting(path, key string) string {
	var value string
	for line := range strings.Lines(u.read(path)) {
		if rest, ok := strings.CutPrefix(strings.TrimSpace(line), key+"="); ok {
			value = strings.ToLower(strings.Trim(rest, `"'`))
		}
	}
	return value
}

// rules returns the rules of both families, each in ufw's order.
func (u UFW) rules() []Rule {
	var rules []Rule
	for _, file := range []string{"/etc/ufw/user.rules", "/etc/ufw/user6.rules"} {
		for line := range strings.Lines(u.read(file)) {
			if rule, ok := parseUFWRule(line); ok {
				rules = append(rules, rule)
			}
		}
	}
	return rules
}

// parseUFWRule reads the line with which ufw records a rule:
//
//	### tuple ### [route:]ACTION PROTOCOL DPORTS DESTINATION SPORTS SOURCE [DAPP SAPP] DIRECTION[_INTERFACE][!out_INTERFACE] [comment=HEX]
func parseUFWRule(line string) (Rule, bool) {
	tuple, ok := strings.CutPrefix(line, "### tuple ### ")
	tuple, _, _ = strings.Cut(tuple, " comment=")
	f := strings.Fields(tuple)
	if !ok || len(f) < 7 {
		return Rule{}, false
	}
	action, routed := strings.CutPrefix(f[0], "route:")
	action, _, _ = strings.Cut(action, "_") // what follows is the level of logging
	rule := Rule{Allows: action == "allow" || action == "limit", Direction: policy.In}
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
	rule.Ports, errs[1] = parseUFWPorts(f[2])
	rule.Destination, errs[2] = policy.ParsePrefix(f[3])
	rule.SourcePorts, errs[3] = parseUFWPorts(f[4])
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

// parseUFWPorts reads "any", or a list such as "20:30,80".
func parseUFWPorts(text string) ([]policy.PortRange, error) {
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
