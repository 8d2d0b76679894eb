// Package ufw is the backend for a host that runs ufw.
//
// Our table marks the packets that it allows, and one rule at the top of each
// ufw-after chain accepts that mark. Those chains follow the admin's rules, whose
// denies therefore still win. The rule never changes, so a port call only
// looks that it is there. The ufw command is never run: it fails open while it
// reloads, and takes over an admin's rule that has the same match as a new one.
package ufw

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"portcullis/render/firewall/backend"
	"portcullis/render/firewall/kernel"
	"portcullis/unitstate/disk"
)

// Backend is our table, and the rules that make ufw accept what it allows.
type Backend struct {
	Root  disk.Root
	Table backend.Backend
}

// Name implements backend.Backend.
func (Backend) Name() string { return backend.UFW }

// Detect asks the kernel, since "ufw status" speaks only of ufw's files.
func (b Backend) Detect(ctx context.Context) (backend.Presence, error) {
	if backend.FindProgram(b.Root, "ufw") == "" && backend.FindProgram(disk.Root{}, "ufw") == "" {
		return backend.Absent, nil
	}
	rules, err := list(ctx, "iptables")
	switch {
	case err != nil:
		return backend.Absent, err
	case rules.active():
		return backend.Running, nil
	case backend.FindProgram(b.Root, "ufw") == "":
		return backend.Absent, nil
	}
	return backend.Stopped, nil
}

// Check implements backend.Backend.
func (b Backend) Check(ctx context.Context, plan backend.Plan) error {
	if err := b.Table.Check(ctx, plan); err != nil || plan.UnitsOnly {
		return err
	}
	files := &backend.Files{Root: b.Root, DryRun: true}
	installHook(files)
	return files.Err
}

// Converge implements backend.Backend. While ufw is disabled its chains are left alone.
func (b Backend) Converge(ctx context.Context, plan backend.Plan) ([]backend.Change, error) {
	tableOnly := plan.Audit || plan.UnitsOnly && !rulesLost()
	changes, err := b.Table.Converge(ctx, plan)
	if tableOnly || err != nil && len(changes) == 0 {
		return changes, err
	}
	files := &backend.Files{Root: b.Root, DryRun: plan.DryRun}
	files.Ensure(scriptPath, script(plan.Mark), 0o755)
	installHook(files)
	made, rulesErr := ensureRules(ctx, plan.Mark, plan.DryRun)
	if failed := errors.Join(files.Err, rulesErr); failed != nil {
		err = errors.Join(err, backend.Unfinished(fmt.Errorf("denies are in force, but ufw may still drop what is allowed: %w", failed)))
	}
	return slices.Concat(changes, files.Changes, made), err
}

// Remove implements backend.Backend.
func (b Backend) Remove(ctx context.Context, options backend.Options) ([]backend.Change, error) {
	files := &backend.Files{Root: b.Root, DryRun: options.DryRun}
	if !options.Provisional {
		removeHook(files)
		files.Remove(scriptPath)
		files.Prune(backend.ConfigDir)
	}
	changes, err := ensureRules(ctx, 0, options.DryRun)
	return append(changes, files.Changes...), errors.Join(files.Err, err)
}

const comment = "portcullis"

func programs() []string { return []string{"iptables", "ip6tables"} }
func chains() []string   { return []string{"ufw-after-input", "ufw-after-output", "ufw-after-forward"} }

// chainFor returns what ufw calls a chain in the family of a program.
func chainFor(program, chain string) string {
	if program == "ip6tables" {
		return "ufw6" + strings.TrimPrefix(chain, "ufw")
	}
	return chain
}

// acceptRule is written as iptables lists it.
func acceptRule(mark uint32) string {
	return fmt.Sprintf("-m mark --mark %#x/%#[1]x -m comment --comment %s -j ACCEPT", mark, comment)
}

// ruleset holds the rules of each chain of a filter table.
type ruleset map[string][]string

// active reports whether ufw is enabled: disabling it leaves only empty chains.
func (r ruleset) active() bool { return len(r["ufw-before-input"])+len(r["ufw6-before-input"]) > 0 }

// rulesLost reports whether ufw has started again without our rules, as it does
// once after.init has been replaced. It is cheap enough for a port call, and does
// not see iptables-legacy.
func rulesLost() bool {
	conn, err := kernel.Open()
	if err != nil {
		return false
	}
	defer conn.Close()
	filter := kernel.Table{Family: kernel.IPv4, Name: "filter"}
	after, _ := conn.Rules(filter, "ufw-after-input") // a chain that cannot be read is left to sync
	if slices.ContainsFunc(after, isOurs) {
		return false
	}
	before, _ := conn.Rules(filter, "ufw-before-input")
	return len(before) > 0
}

// isOurs looks for our comment in both of the places where versions of iptables-nft put one.
func isOurs(rule kernel.Rule) bool {
	return rule.Comment == comment || bytes.Contains(rule.Code, []byte(comment+"\x00"))
}

// iptables runs one of the machine's own programs, even under a scratch root: it acts on the kernel.
func iptables(ctx context.Context, program string, args ...string) (string, error) {
	return backend.Run(ctx, backend.FindProgram(disk.Root{}, program), append([]string{"-w"}, args...)...)
}

func list(ctx context.Context, program string) (ruleset, error) {
	if backend.FindProgram(disk.Root{}, program) == "" {
		return ruleset{}, nil
	}
	listing, err := iptables(ctx, program, "-S")
	rules := ruleset{}
	for line := range strings.Lines(listing) {
		if appended, ok := strings.CutPrefix(strings.TrimSpace(line), "-A "); ok {
			chain, rule, _ := strings.Cut(appended, " ")
			rules[chain] = append(rules[chain], rule)
		}
	}
	return rules, err
}

// ensureRules leaves each chain with one rule of ours, at its top, or with none if mark is 0.
func ensureRules(ctx context.Context, mark uint32, dryRun bool) ([]backend.Change, error) {
	var changes []backend.Change
	for _, program := range programs() {
		rules, err := list(ctx, program)
		if err != nil && (program == "iptables" || hasIPv6()) {
			return changes, err
		}
		wanted := ""
		if mark != 0 && rules.active() {
			wanted = acceptRule(mark)
		}
		for _, chain := range chains() {
			chain = chainFor(program, chain)
			for _, command := range fix(chain, rules[chain], wanted) {
				if !dryRun {
					if _, err := iptables(ctx, program, strings.Fields(command)...); err != nil {
						return changes, err
					}
				}
				action := "remove a rule of ours"
				if strings.HasPrefix(command, "-I") {
					action = "accept our mark"
				}
				changes = append(changes, backend.Change{Object: "chain " + chain, Action: action})
			}
		}
	}
	return changes, nil
}

// fix returns the commands that leave wanted, if it is not "", as a chain's
// first rule and its only one of ours. Rules are deleted by content and never by
// number, which could by then be somebody else's.
func fix(chain string, rules []string, wanted string) []string {
	ours := slices.DeleteFunc(slices.Clone(rules), func(rule string) bool {
		return !strings.HasPrefix(rule, "-m mark ") || !strings.HasSuffix(rule, " --comment "+comment+" -j ACCEPT")
	})
	if wanted != "" && len(ours) == 1 && rules[0] == wanted {
		return nil
	}
	var commands []string
	for _, rule := range ours {
		commands = append(commands, "-D "+chain+" "+rule)
	}
	if wanted != "" {
		commands = append(commands, "-I "+chain+" 1 "+wanted)
	}
	return commands
}

func hasIPv6() bool {
	_, err := os.Stat("/proc/sys/net/ipv6")
	return err == nil
}
