package firewalld

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"portcullis/render/firewall/backend"
	"portcullis/render/firewall/kernel"
)

// recordPath holds a reloadRecord while a reload is under way. A reboot ends both
// it and the runtime settings that it lists.
const recordPath = "/run/portcullis-firewalld.json"

// maxRuleChanges is how many rules are changed one by one, which disturbs no
// connection. firewalld takes time in the square of their number for that: two
// seconds for this many, and a minute for ten times more. A reload takes one second.
const maxRuleChanges = 100

// tooFarFrom reports whether giving some policies their content calls for a reload.
func (l layout) tooFarFrom(policies map[string]content) bool {
	changes := 0
	for name, wanted := range policies {
		have := l.policies[name].rules
		changes += len(without(have, wanted.rules)) + len(without(wanted.rules, have))
	}
	return changes > maxRuleChanges
}

// canReload reports false if the permanent configuration is broken, as by an edit of the admin's.
func (s *session) canReload() bool {
	check := *s.bus // so that a refusal does not end the session
	check.do(mainPath, "checkPermanentConfig")
	return check.err == nil
}

// reloadRecord lets a later command put back what the reload of a killed one discarded.
type reloadRecord struct {
	// Daemon is the run of firewalld that had these settings.
	Daemon string
	// Ours is what we had at runtime. Only a reload changes that before the record is removed.
	Ours               map[string]string
	Runtime, Permanent snapshot
}

func (s *session) warnAndReload() {
	if tables := iptablesInUse(); len(tables) > 0 && s.err == nil {
		s.Warn("firewalld has to reload, which may empty the iptables tables that hold others' rules (%s); "+
			"Docker and libvirt put theirs back, but check any others with: iptables-save", strings.Join(tables, ", "))
	}
	s.change("daemon", "reload, keeping runtime settings", s.reload)
}

// iptablesInUse names the tables of iptables-nft that hold rules, unless those are firewalld's own.
func iptablesInUse() (tables []string) {
	conn, err := kernel.Open()
	if err != nil {
		return nil
	}
	defer conn.Close()
	chains, _ := conn.Chains(kernel.AnyFamily) // it only serves a warning
	if !slices.ContainsFunc(chains, func(c kernel.Chain) bool { return c.Table.Name == "firewalld" }) {
		return nil
	}
	for _, c := range chains {
		isIP := c.Table.Family == kernel.IPv4 || c.Table.Family == kernel.IPv6
		if isIP && slices.Contains([]string{"filter", "nat", "mangle", "raw", "security"}, c.Table.Name) && !slices.Contains(tables, c.Table.String()) {
			if rules, _ := conn.Rules(c.Table, c.Name); len(rules) > 0 {
				tables = append(tables, c.Table.String())
			}
		}
	}
	return tables
}

// reload is the only way to make firewalld take up or drop a policy or an ipset.
// It would also discard whatever others have set at runtime, which is put back.
func (s *session) reload() {
	// A reload that fails can leave every port open.
	s.do(mainPath, "checkPermanentConfig")
	record := reloadRecord{Daemon: s.daemon, Ours: s.runtime.outline(), Runtime: s.runtimeSnapshot(), Permanent: s.permanentSnapshot()}
	text, _ := json.Marshal(record) // It holds only strings and numbers.
	files := backend.Files{Root: s.root, Err: s.err}
	files.Ensure(recordPath, text, 0o600)
	s.err = files.Err
	s.do(mainPath, "reload")
	now := s.runtimeSnapshot()
	s.restoreAndForget(record.Runtime, now, now)
}

// finishReload does the rest of a reload that was cut short, if there was one.
func (s *session) finishReload() {
	files := backend.Files{Root: s.root, DryRun: s.DryRun}
	text, err := s.root.ReadFile(recordPath)
	var record reloadRecord
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		s.err = err
	case json.Unmarshal(text, &record) == nil && record.Daemon == s.daemon && s.reloadedSince(record):
		s.change("daemon", "put back the runtime settings from before a reload", func() {
			s.restoreAndForget(record.Runtime, record.Permanent, s.runtimeSnapshot())
		})
	case s.err == nil: // None was lost, or whoever restarted firewalld discarded them.
		files.Remove(recordPath)
	}
	s.err = cmp.Or(s.err, files.Err)
}

func (s *session) reloadedSince(record reloadRecord) bool {
	now := newSession(s.bus, s.root, backend.Options{DryRun: true})
	now.read()
	return s.err == nil && !maps.Equal(record.Ours, now.runtime.outline())
}

// outline returns the names of the ipsets and the policies, with each policy's target and a hash of its rules.
func (l layout) outline() map[string]string {
	names := map[string]string{}
	for name := range l.ipsets {
		names[name] = ""
	}
	for name, policy := range l.policies {
		names[name] = fmt.Sprintf("%s %x", policy.target, sha256.Sum256(fmt.Append(nil, slices.Sorted(slices.Values(policy.rules)))))
	}
	return names
}

// restoreAndForget restores the runtime settings, and removes the record unless firewalld
// has stopped answering: what it refuses now, it would refuse again.
func (s *session) restoreAndForget(was, base, now snapshot) {
	if s.err != nil {
		return
	}
	if s.restore(was, base, now); s.ctx.Err() != nil {
		return
	}
	if s.err != nil {
		s.err = fmt.Errorf("some runtime settings of others' were lost in firewalld's reload: %w; set them again", s.err)
	}
	files := backend.Files{Root: s.root}
	files.Remove(recordPath)
	s.err = errors.Join(s.err, files.Err)
}
