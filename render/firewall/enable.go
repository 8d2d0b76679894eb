package firewall

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"portcullis/render/firewall/backend"
	"portcullis/render/firewall/boot"
	"portcullis/render/firewall/ufw"
	"portcullis/unitstate"
)

// Settings are what "firewall enable" stores.
type Settings struct {
	// Backend is empty to keep the one in use or, with the firewall off, to choose one.
	Backend string
	// Mark is the bit for the ufw backend to use, or 0 to keep the one it has, or else pick one.
	Mark uint32
	// Mode is empty to keep the one in use or, with the firewall off, to enforce.
	Mode Mode
}

// apply turns the firewall on in state. The settings come from checkSettings.
func (s Settings) apply(state *unitstate.State) error {
	if state.Firewall.Backend = s.Backend; s.Mark != 0 {
		state.Firewall.Mark = s.Mark
	}
	state.Firewall.Audit = state.Firewall.Enabled() && cmp.Or(s.Mode, modeOf(state)) == Audit
	return nil
}

// Enabled is what turning the firewall on did.
type Enabled struct {
	// Changed is set if the stored settings or the host's firewall changed.
	Changed bool   `json:"changed" yaml:"changed"`
	Backend string `json:"backend" yaml:"backend"`
	Mode    Mode   `json:"mode" yaml:"mode"`
}

// Enable turns the firewall on, or repairs it if it is. The result is nil if nothing was stored.
func (a *Admin) Enable(ctx context.Context, settings Settings) (*Enabled, error) {
	e := a.Enforcer
	state, err := e.Store.Load()
	if err != nil {
		return nil, err
	}
	if settings, err = checkSettings(ctx, e, state, settings); err != nil {
		return nil, err
	}
	settings = withMark(ctx, e, state, settings)
	result, err := a.Committer.Commit(ctx, unitstate.Change{Kind: unitstate.SetBackend, Reason: "firewall enable", Edit: settings.apply})
	if err != nil {
		return nil, err
	}
	if result.Err() == nil {
		warnOfBootGap(ctx, e)
	}
	return &Enabled{result.Changed, settings.Backend, modeOf(result.After)}, result.Err()
}

func warnOfBootGap(ctx context.Context, e *Enforcer) {
	if gap := boot.FindGap(ctx, e.Root); gap != nil {
		e.Console.Warn("%s; %s", gap.Cause, gap.Fix)
	}
}

// withMark returns the settings with a bit for the ufw backend, if that is theirs and state has none.
func withMark(ctx context.Context, e *Enforcer, state *unitstate.State, settings Settings) Settings {
	if settings.Backend != backend.UFW {
		return settings
	}
	var mark uint32
	used := ufw.UsedMarks(ctx)
	if settings.Mark, mark = chooseMark(state, settings.Mark, used); mark&used != 0 {
		e.Console.Warn("other rules on this host use bit %#x of the packet mark, which Portcullis sets and clears; "+
			"choose a free bit with: portcullis firewall enable --mark BIT", mark)
	}
	return settings
}

// chooseMark returns the bit to store, or 0 to leave the state as it is, and the
// bit that is then in use. One that was asked for, stored or in use is always kept.
func chooseMark(state *unitstate.State, asked, usedByOthers uint32) (store, inUse uint32) {
	if kept := cmp.Or(asked, state.Firewall.Mark, markOf(state)); kept != 0 {
		return asked, kept
	}
	free := ufw.FreeMark(usedByOthers)
	return free, free
}

// checkSettings returns the settings with their backend chosen, having checked
// that it can enforce state's policy and ranges. It changes nothing. The error
// is a *backend.NotRunningError if the host has no firewall to work with.
func checkSettings(ctx context.Context, e *Enforcer, state *unitstate.State, settings Settings) (Settings, error) {
	if err := e.backends().table.Available(); err != nil {
		return settings, err
	}
	chosen, err := e.Choose(ctx, state, settings.Backend)
	if err != nil {
		return settings, err
	}
	if settings.Backend = chosen.Name(); settings.Mark != 0 && settings.Backend != backend.UFW {
		return settings, fmt.Errorf("only the ufw backend marks packets, and this host's is %s; leave out --mark", settings.Backend)
	}
	enabled := state.Clone()
	if err := settings.apply(enabled); err != nil {
		return settings, err
	}
	return settings, e.backends().check(ctx, chosen, e.plan(enabled, nil))
}

// Choose returns the named backend if the host can use it. With no name it
// returns the one in use or, with the firewall off, the one that suits the host.
func (e *Enforcer) Choose(ctx context.Context, state *unitstate.State, name string) (backend.Backend, error) {
	switch {
	case name == "" && state.Firewall.Enabled():
		return e.backends().named(state.Firewall.Backend)
	case name == "":
		return backend.Choose(ctx, e.Root, e.backends().all())
	}
	chosen, err := e.backends().named(name)
	if err != nil {
		return nil, err
	}
	if name != backend.NFTables {
		presence, err := chosen.Detect(ctx)
		if err == nil && presence != backend.Running {
			err = &backend.NotRunningError{Name: name, Presence: presence}
		}
		return chosen, err
	}
	for _, frontEnd := range []string{backend.Firewalld, backend.UFW} {
		// The table does not depend on the answer, so a failure to get one is ignored.
		if running, _ := e.Running(ctx, frontEnd); running {
			e.Console.Warn("%s is running, and will still drop what only Portcullis allows; to have it let that through, use --backend %[1]s", frontEnd)
		}
	}
	return chosen, nil
}

// Disable turns the firewall off and removes all that it wrote. The policy stays
// stored. It reports whether the firewall was on.
func (a *Admin) Disable(ctx context.Context) (wasOn bool, err error) {
	if isRoots(a.Enforcer) {
		return false, errors.New(rootsAdvice)
	}
	stranded := isStranded(a.Enforcer)
	if stranded && a.Safety.ConfirmWithin > 0 {
		return false, errors.New("this cannot be undone, since the state that the rules came from is gone; leave out --confirm-within")
	} else if stranded {
		if err := claimFootprint(ctx, a); err != nil {
			return false, err
		}
	}
	result, err := a.Committer.Commit(ctx, unitstate.Change{Kind: unitstate.SetBackend, Reason: "firewall disable", Edit: Settings{}.apply})
	if err != nil {
		return false, err
	}
	return stranded || result.Before.Firewall.Enabled(), result.Err()
}

// isStranded reports whether a ruleset is loaded at boot that the state knows
// nothing of, as after the state folder was deleted. No converge removes one,
// since losing the state must not open the host: only Disable does.
func isStranded(e *Enforcer) bool {
	done, err := footprintRecord(e.Store).Load()
	return err == nil && len(done.Backends) == 0 && e.backends().table.Saved()
}

// claimFootprint records that any backend may have written something, so that the next converge removes it.
func claimFootprint(ctx context.Context, a *Admin) error {
	// There may be no state, and the record needs one beside it.
	note := unitstate.Change{Kind: unitstate.Note, Reason: "found the rules of a lost state", AlwaysStore: true, Edit: func(*unitstate.State) error { return nil }}
	if _, err := a.Committer.Commit(ctx, note); err != nil {
		return err
	}
	unlock, err := a.Enforcer.Store.Locks.Lock(ctx, Part)
	if err != nil {
		return err
	}
	defer unlock()
	return footprintRecord(a.Enforcer.Store).Save(unknownFootprint())
}
