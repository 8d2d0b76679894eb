package fleet

import (
	"context"
	"errors"
	"fmt"

	"portcullis/render/firewall"
	"portcullis/render/firewall/backend"
)

// Safety returns the guards that the request asks for.
func (r Request) Safety() firewall.Safety {
	return firewall.Safety{Force: r.Force, ConfirmWithin: r.ConfirmWithin, ID: r.ID}
}

// Receive carries out one request of a push on this host, whose guards must be
// those of request.Safety. The caller adds any warnings to the reply.
func Receive(ctx context.Context, admin *firewall.Admin, request Request) Reply {
	receive := receivePolicy
	if request.Confirm {
		receive = receiveConfirm
	}
	reply, err := receive(ctx, admin, request)
	if err != nil {
		reply.Error = err.Error()
	}
	return reply
}

func receiveConfirm(ctx context.Context, admin *firewall.Admin, request Request) (Reply, error) {
	reason, err := admin.Confirm(ctx, request.ID)
	switch {
	case err == nil:
		return Reply{Status: Changed}, nil
	case reason == "":
		return Reply{Status: Unconfirmed}, err
	}
	return Reply{Status: Failed}, fmt.Errorf("the change is confirmed, but may not outlast a reboot: %w", err)
}

func receivePolicy(ctx context.Context, admin *firewall.Admin, request Request) (Reply, error) {
	if request.ID == "" || request.ConfirmWithin <= 0 {
		return Reply{Status: Failed}, errors.New("the request would leave no way to undo it; use \"firewall push\"")
	}
	pushed, err := admin.Push(ctx, request.Policy, request.Backend, request.ID)
	reply := Reply{Backend: pushed.Backend, Changes: pushed.Changes}
	switch none, noFirewall := errors.AsType[*backend.NotRunningError](err); {
	case noFirewall:
		if reply.Status = Skipped; none.Instead == "" {
			err = fmt.Errorf("%s; start a firewall there with SSH allowed, or push with --backend nftables", none.Cause())
		}
	case pushed.Refused:
		reply.Status = Refused
	case err != nil:
		reply.Status = Failed
	case pushed.Changed:
		reply.Status = Changed
	default:
		reply.Status = Unchanged
	}
	return reply, err
}
