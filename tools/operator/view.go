package operator

import (
	"portcullis/tools/cmdline"
	"portcullis/tools/host"
	"portcullis/unitstate"
)

// viewing makes a Command.Run of a function that reports on the state.
func viewing(run func(*cmdline.Call, *host.Host, *unitstate.State) error) func(*cmdline.Call) error {
	return host.Run(func(c *cmdline.Call, h *host.Host) error {
		state, err := h.Runner.View()
		if err != nil {
			return err
		}
		return run(c, h, state)
	})
}

func viewApplication(h *host.Host, name string) (*unitstate.Application, error) {
	state, err := h.Runner.View()
	if err != nil {
		return nil, err
	}
	return state.Application(name)
}

// noteEmpty names the state folder, since an empty report often means the wrong user or root.
func noteEmpty(c *cmdline.Call, h *host.Host, what string) {
	if c.String("format") == cmdline.Tabular {
		c.Note("no %s in %s", what, h.Store.Dir())
	}
}
