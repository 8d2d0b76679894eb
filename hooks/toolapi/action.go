package toolapi

import "errors"

// ErrNoAction refuses the action tools to a hook or a command.
var ErrNoAction = errors.New("not running an action")

// ActionUpdate adds to the report of the running action. It is no part of the
// draft, so the report is there even if the action fails.
type ActionUpdate struct {
	// Set is results as "a.b=value", in order.
	Set  []string `json:"set,omitempty"`
	Log  *string  `json:"log,omitempty"`
	Fail *string  `json:"fail,omitempty"`
}

// ReservedResults returns the keys of an action's results that hold its output.
func ReservedResults() []string {
	return []string{"stdout", "stdout-encoding", "stderr", "stderr-encoding"}
}
