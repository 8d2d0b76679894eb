package subordinate

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"portcullis/hooks/follow"
	"portcullis/hooks/juju/controller"
	"portcullis/hooks/lifecycle"
	"portcullis/render/firewall"
	"portcullis/render/firewall/backend"
	"portcullis/tools/host"
	"portcullis/unitstate"
)

// proveWithin is how long a change stays if the hook that made it is cut off before it can prove it.
const proveWithin = 2 * time.Minute

// waitError is trouble that may pass with no help from the operator.
type waitError struct{ error }

func modeOf(state *unitstate.State) firewall.Mode {
	switch {
	case state.Firewall.Enforces():
		return firewall.Enforce
	case state.Firewall.Enabled():
		return firewall.Audit
	}
	return off
}

// apply brings the firewall into line with the options and the model, as far as
// it can, and returns what stood in the way. What fails leaves the last rules.
func (h *hook) apply(o options, data shared) error {
	if unitstate.ApplicationOf(h.machine.Units[0].Unit) != h.application() {
		return nil
	}
	// A change that was undone meanwhile is made again below.
	if err := h.confirm(); h.machine.Proved.ID != "" {
		return err
	}
	if o.mode() == off {
		return h.release()
	}
	state, err := h.host.Store.Load()
	if err != nil {
		return err
	}
	if state.Commit.Generation == 0 { // whatever was applied has gone with the state folder
		h.machine.Applied = settings{}
	}
	request, modelErr := h.request(data, state)
	want, err := o.settings()
	if err == nil && want != h.machine.Applied && (modelErr == nil || state.Firewall.Model.Following()) {
		err = h.change(want, request, state)
	}
	if want != h.machine.Refused {
		h.machine.Refused = settings{}
	}
	// The model is followed even while a change of options is refused.
	if modelErr == nil && h.machine.Applied.Trust != "" {
		request.Trust = h.machine.Applied.Trust
		modelErr = h.host.Follower.FollowChange(h.call.Context, request)
	}
	return cmp.Or(err, modelErr)
}

// request returns the shared model, having checked that this machine can follow it.
func (h *hook) request(data shared, state *unitstate.State) (follow.Request, error) {
	switch {
	case data.Model == "" && data.Error != "":
		return follow.Request{}, errors.New(data.Error)
	case data.Model == "":
		return follow.Request{}, waitError{errors.New("waiting for the leader to read the model")}
	}
	model, err := decodeModel(data.Model)
	if err != nil {
		return follow.Request{}, err
	}
	request := follow.Request{Model: model, Machine: h.call.Env.Get("JUJU_MACHINE_ID")}
	if err := request.Edit(state.Clone()); err != nil {
		return follow.Request{}, waitError{err}
	}
	return request, nil
}

// change puts new settings in force. request has no model if there is none to use.
func (h *hook) change(want settings, request follow.Request, state *unitstate.State) error {
	m := h.machine
	if m.Found == "" {
		if state.Firewall.Enforces() && want.Mode == firewall.Audit {
			return errors.New("the firewall was already enforcing here, and audit mode would open it; set mode=enforce, or run: portcullis firewall enable --audit")
		}
		m.Found = modeOf(state)
		if err := m.save(); err != nil {
			return err
		}
	}
	if want.Mode == firewall.Enforce {
		return h.enforce(want, request, state)
	}
	if state.Firewall.Enforces() { // first, so that no bad policy can stand in the way
		if err := h.enable(h.host, firewall.Audit); err != nil {
			return err
		}
		m.Applied.Mode = firewall.Audit
	}
	return h.commit(h.host, want, request, &m.Applied)
}

// enforce makes the change as one that must be confirmed, and confirms it only
// if a new connection still reaches the controller.
func (h *hook) enforce(want settings, request follow.Request, state *unitstate.State) error {
	m, ctx := h.machine, h.call.Context
	cutOff := errors.New("went back to the last options, since this machine could not prove that it reaches its controller with the new ones")
	if want == m.Refused {
		return cutOff
	}
	if waiting := state.Firewall.Unconfirmed; waiting != nil {
		return waitError{fmt.Errorf("the new options must wait: %s", waiting)}
	}
	agent, err := controller.ReadAgent(h.host.Enforcer.Root)
	if err == nil {
		err = agent.Reach(ctx)
	}
	if err != nil {
		return waitError{fmt.Errorf("the new options must wait until they can be proved: %w", err)}
	}

	// Losing the controller can end this hook, and its retry must not do the same again.
	m.Refused = want
	if err := m.save(); err != nil {
		return err
	}
	options, applied := h.options, m.Applied
	options.Safety.ConfirmWithin = proveWithin
	err = host.Use(options, func(guarded *host.Host) error { return h.commit(guarded, want, request, &applied) })
	if m.Refused = (settings{}); err == nil {
		if lost := agent.Reach(ctx); lost != nil {
			h.options.Console.Warn("with the new options: %v", lost)
			m.Refused, err = want, cutOff
		}
	}
	state, loadErr := h.host.Store.Load()
	if loadErr != nil || state.Firewall.Unconfirmed == nil {
		return cmp.Or(err, loadErr, errors.New("the new options were undone before they could be proved"))
	}
	if err != nil {
		_, result, undoErr := lifecycle.Rollback(ctx, h.host.Committer)
		return errors.Join(err, undoErr, result.Err())
	}
	m.Proved = proved{ID: state.Firewall.Unconfirmed.ID, Settings: applied}
	if err := m.save(); err != nil {
		return err
	}
	return h.confirm()
}

// confirm keeps the proved change, if there is one. It forgets it once it has been kept or undone.
func (h *hook) confirm() error {
	m := h.machine
	if m.Proved.ID == "" {
		return nil
	}
	kept, err := h.host.Firewall.Confirm(h.call.Context, m.Proved.ID)
	if kept != "" {
		m.Applied = m.Proved.Settings
	}
	if state, loadErr := h.host.Store.Load(); kept != "" || loadErr == nil && state.Firewall.Unconfirmed == nil {
		m.Proved = proved{}
	}
	return err
}

// commit stores the policy, the trust and the mode, and notes each in applied when it has.
func (h *hook) commit(through *host.Host, want settings, request follow.Request, applied *settings) error {
	if request.Model == nil && want.Trust != applied.Trust {
		return waitError{errors.New("the new options must wait for a model that this machine can follow")}
	}
	if want.Policy != applied.Policy { // so a policy that was loaded by hand stays until the option is set
		if err := h.loadPolicy(through, want.Policy); err != nil {
			return err
		}
		applied.Policy = want.Policy
	}
	if request.Trust = want.Trust; request.Model != nil {
		if err := through.Follower.FollowChange(h.call.Context, request); err != nil {
			return err
		}
		applied.Trust = want.Trust
	}
	if err := h.enable(through, want.Mode); err != nil {
		return err
	}
	applied.Mode = want.Mode
	return nil
}

func (h *hook) loadPolicy(through *host.Host, text string) error {
	const file = "policy.yaml"
	if err := h.machine.write(file, []byte(cmp.Or(text, "rules: []\n"))); err != nil {
		return err
	}
	if _, err := through.Firewall.Load(h.call.Context, firewall.PolicyFiles{Paths: []string{h.machine.path(file)}}); err != nil {
		return errors.New(strings.ReplaceAll(err.Error(), h.machine.path(file), "option policy"))
	}
	return nil
}

// enable turns the firewall on. Ubuntu has ufw installed and off, which leaves plain nftables.
func (h *hook) enable(through *host.Host, mode firewall.Mode) error {
	_, err := through.Firewall.Enable(h.call.Context, firewall.Settings{Mode: mode})
	if _, none := errors.AsType[*backend.NotRunningError](err); none {
		_, err = through.Firewall.Enable(h.call.Context, firewall.Settings{Mode: mode, Backend: backend.NFTables})
	}
	return err
}

// release gives the firewall back. One that was on before the charm came stays
// on, with its last policy, which may be all that lets its peers in.
func (h *hook) release() (err error) {
	m, ctx := h.machine, h.call.Context
	switch m.Found {
	case "":
		return nil
	case off:
		if _, err = h.host.Firewall.Disable(ctx); err == nil && m.Applied.Policy != "" {
			err = h.loadPolicy(h.host, "")
		}
	default:
		err = h.enable(h.host, m.Found)
	}
	if err == nil {
		_, err = h.host.Follower.Stop(ctx)
	}
	if err == nil {
		m.Found, m.Applied, m.Refused = "", settings{}, settings{}
	}
	return err
}
