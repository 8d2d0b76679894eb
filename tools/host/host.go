// Package host wires the parts of Portcullis together for one command: which
// guards and convergers a commit has, and who commits through it.
package host

import (
	"cmp"
	"io"
	"sync"
	"time"

	"portcullis/hooks"
	"portcullis/hooks/adopt"
	"portcullis/hooks/charm"
	"portcullis/hooks/files"
	"portcullis/hooks/follow"
	"portcullis/hooks/juju"
	"portcullis/hooks/juju/listing"
	"portcullis/hooks/lifecycle"
	"portcullis/hooks/report"
	"portcullis/hooks/toollinks"
	"portcullis/hooks/txn"
	"portcullis/hooks/unitdir"
	"portcullis/hooks/upkeep"
	"portcullis/render/firewall"
	"portcullis/render/firewall/undotimer"
	"portcullis/tools/hooktool"
	"portcullis/unitstate/diag"
	"portcullis/unitstate/disk"
	"portcullis/unitstate/environ"
	"portcullis/unitstate/secret"
	"portcullis/unitstate/store"
)

// Options are what a command line decides about a Host.
type Options struct {
	// Root is the folder that stands for the machine, or empty for the real one.
	Root    string
	Console diag.Console
	// Stdout takes the difference that a dry run would make. Hooks write to both.
	// Writing to them must not wait, since locks may be held.
	Stdout, Stderr io.Writer
	Env            environ.Vars
	// DryRun has every change printed instead of made.
	DryRun bool
	Safety firewall.Safety
	// Tools are the names under which hooks find this program on their PATH.
	Tools []string
	// Timeout bounds each hook, and the wait for the hook lock.
	Timeout time.Duration
}

// Host is the parts that act on one machine. It has no behaviour of its own.
type Host struct {
	Store     *store.Store
	Committer *txn.Committer
	Files     *files.Converger
	Enforcer  *firewall.Enforcer

	Runner    *hooks.Runner
	Lifecycle *lifecycle.Manager
	Adopter   *adopt.Adopter
	Follower  *follow.Follower
	Firewall  *firewall.Admin
	Upkeep    upkeep.Upkeep
	Report    report.Reporter
}

// Open returns the host. It creates nothing. The caller must close its Store.
func Open(o Options) (*Host, error) {
	root, err := disk.NewRoot(o.Root)
	if err != nil {
		return nil, err
	}
	dir, err := store.Locate(root, o.Env)
	if err != nil {
		return nil, err
	}
	s, err := store.Open(dir, store.Options{DryRun: o.DryRun, Endpoints: charm.Endpoints, Upgrade: lifecycle.AddPeerRelations, Waiting: func(lock string, holder store.Holder) {
		o.Console.Note("waiting for the %s lock, held by %s", lock, cmp.Or(holder.String(), "another portcullis command"))
	}})
	if err != nil {
		return nil, err
	}

	h := &Host{Store: s}
	h.Files = &files.Converger{Root: root, Store: s, Console: o.Console, Out: o.Stdout}
	h.Enforcer = &firewall.Enforcer{Root: root, Store: s, Console: o.Console, Out: o.Stdout}
	timer := undotimer.Timer{Root: root, Locks: s.Locks, Console: o.Console, Env: o.Env}
	h.Committer = &txn.Committer{
		Store: s, Console: o.Console, Out: o.Stdout,
		Expire: h.Enforcer.Expire, Prefetch: h.Enforcer.Prefetch,
		Guards: []txn.Guard{
			secret.Guard{},
			firewall.LimitsGuard{Enforcer: h.Enforcer},
			&firewall.LockoutGuard{Enforcer: h.Enforcer, Timer: timer, Safety: o.Safety},
		},
		Convergers: []txn.Converger{h.Files, h.Enforcer},
		InUse:      files.InUse,
	}

	agent, dirs := juju.Juju{Root: root, Env: o.Env}, unitdir.Dirs{Store: s, Console: o.Console}
	h.Runner = &hooks.Runner{
		Root: root, Store: s, Committer: h.Committer, Dirs: dirs, Tools: hooktool.Relayed,
		Links:   toollinks.Links{Names: o.Tools, Lean: sync.OnceValue(toollinks.FindLean), Store: s, Juju: agent, Console: o.Console},
		Console: o.Console, Stdout: o.Stdout, Stderr: o.Stderr, Env: o.Env, Timeout: o.Timeout,
	}
	h.Lifecycle = &lifecycle.Manager{Runner: h.Runner, Force: o.Safety.Force, Attached: h.Files.Attached}
	h.Adopter = &adopt.Adopter{Juju: agent, Committer: h.Committer}
	h.Follower = &follow.Follower{Committer: h.Committer, Lister: listing.Lister{Juju: agent, Store: s}}
	h.Firewall = &firewall.Admin{Enforcer: h.Enforcer, Committer: h.Committer, Timer: timer, Safety: o.Safety}
	h.Upkeep = upkeep.Upkeep{Committer: h.Committer, Runner: h.Runner, Adopter: h.Adopter, Follower: h.Follower, Firewall: h.Firewall}
	h.Report = report.Reporter{Root: root, Store: s, Dirs: dirs, Files: h.Files, Firewall: h.Enforcer}
	return h, nil
}
