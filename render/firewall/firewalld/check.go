package firewalld

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"portcullis/render/firewall/backend"
	"portcullis/unitstate/policy"
)

// Check implements backend.Backend. It asks firewalld only about a policy that names zones.
func (b Backend) Check(ctx context.Context, plan backend.Plan) error {
	if count := len(unitRules(plan.Units)); count > maxRules {
		return fmt.Errorf("the exposed ranges and their sources come to %d rules, and firewalld can take %d; open fewer, wider ranges", count, maxRules)
	}
	if plan.UnitsOnly {
		return nil
	}
	p, err := plan.Policy()
	if err != nil {
		return err
	}
	if _, err := translate(p); err != nil || len(zonesNamed(p.Written))+len(p.Written.ZonePolicies) == 0 {
		return err
	}
	bus, err := b.connect(ctx)
	if err != nil {
		return fmt.Errorf("cannot check the zones that the policy names: %w; try again when firewalld answers", err)
	}
	defer bus.close()
	s := newSession(bus, b.Root, backend.Options{DryRun: true})
	z := s.zones()
	if s.readPolicies(); s.err != nil {
		return s.err
	}
	var problems []error
	unbound := false
	for i := range p.Written.Rules {
		rule := &p.Written.Rules[i]
		if rule.Direction != policy.Forward {
			continue
		}
		problems = append(problems, z.check(rule.Origin, rule.Ingress, ""), z.check(rule.Origin, rule.Egress, ""))
		unbound = unbound || rule.Action == policy.Allow && z.isUnboundDefault(rule.Ingress, rule.Egress)
	}
	for _, zp := range p.Written.ZonePolicies {
		problems = append(problems, checkZonePolicy(zp, z, s.foreign))
		unbound = unbound || z.isUnboundDefault(zp.Ingress, zp.Egress)
	}
	if unbound {
		plan.Warn("no interface is bound to zone %q, and firewalld may forward for a zone only on those that are; "+
			"bind one with: firewall-cmd --permanent --zone=%[1]s --change-interface=NAME", z.defaultZone)
	}
	return errors.Join(problems...)
}

func checkZonePolicy(zp policy.ZonePolicy, z zones, foreign []string) error {
	const longestName = 18
	_, isZone := z.interfaces[zp.Name]
	switch {
	case len(zp.Name) > longestName || strings.ContainsFunc(zp.Name, func(r rune) bool {
		return !strings.ContainsRune("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_", r)
	}):
		return backend.Refuse(zp.Origin, "firewalld cannot call a policy %q; use up to %d letters, digits, - and _", zp.Name, longestName)
	case isZone || slices.Contains(foreign, zp.Name) || strings.HasPrefix(zp.Name, namePrefix):
		return backend.Refuse(zp.Origin, "the name %q is taken in firewalld; rename the policy, or remove what has the name", zp.Name)
	case zp.Ingress == hostZone && zp.Egress == hostZone:
		return backend.Refuse(zp.Origin, "policy %q has HOST on both sides; name a zone or ANY on one", zp.Name)
	}
	return errors.Join(z.check(zp.Origin, zp.Ingress, anyZone, hostZone), z.check(zp.Origin, zp.Egress, anyZone, hostZone))
}
