package nftables

import (
	"context"
	"fmt"
	"strings"

	"golang.org/x/sys/unix"

	"portcullis/render/firewall/backend"
	"portcullis/render/firewall/kernel"
)

// Check implements backend.Backend.
func (b Backend) Check(_ context.Context, plan backend.Plan) error {
	if plan.UnitsOnly {
		return nil
	}
	p, err := plan.Policy()
	if err != nil {
		return err
	}
	if len(p.Written.ZonePolicies) > 0 {
		zp := p.Written.ZonePolicies[0]
		return backend.Refuse(zp.Origin, `policy %q is for firewalld, which is not this host's backend; write it as a rule with "direction: forward"`, zp.Name)
	}
	return checkInterfaces(p)
}

// CheckSize refuses a plan whose rules would not fit in one transaction, as they
// may not in a user namespace. Once stored, it would keep ports from closing too.
func (b Backend) CheckSize(plan backend.Plan) error {
	if !kernel.BufferIsLimited() {
		return nil
	}
	var size, room int
	_ = b.withLive(func(l *live) error { // Check or Converge reports any other fault
		e, err := l.editFor(&wanted{plan: plan, frame: frame(b.owner(), plan)}, false)
		if err == nil {
			size, room = e.commit.Size(), l.conn.Room(&e.commit)
		}
		return err
	})
	if size <= room {
		return nil
	}
	return fmt.Errorf("the policy's rules come to %d KiB, and in this container the kernel takes %d KiB at once; "+
		"use fewer rules with longer lists, or set net.core.wmem_max to %d on the container's host", size>>10, room>>10, size)
}

func checkInterfaces(p backend.Policy) error {
	for i := range p.Written.Rules {
		rule := &p.Written.Rules[i]
		for _, name := range []string{rule.Ingress, rule.Egress} {
			if _, mapped := p.Links[name]; name != "" && !mapped && !ValidInterface(name) {
				return backend.Refuse(rule.Origin, "%q cannot be the name of an interface; use at most 15 characters", name)
			}
		}
	}
	return nil
}

// ValidInterface reports whether a rule can name an interface so. A last "*" stands for any ending.
func ValidInterface(name string) bool {
	name = strings.TrimSuffix(name, "*")
	return name != "" && len(name) < unix.IFNAMSIZ && !strings.ContainsFunc(name, func(r rune) bool {
		return !isPlain(r) && !strings.ContainsRune("+@", r)
	})
}

func isPlain(r rune) bool {
	return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || strings.ContainsRune("._-", r)
}
