package operator

import (
	"portcullis/hooks"
	"portcullis/tools/cmdline"
	"portcullis/unitstate"
)

// viewing makes a Command.Run of a function that reports on the state.
func viewing(run func(*cmdline.Call, *hooks.Machine, *unitstate.State) error) func(*cmdline.Call) error {
	return cmdline.OnMachine(func(c *cmdline.Call, m *hooks.Machine) error {
		state, err := m.View()
		if err != nil {
			return err
		}
		return run(c, m, state)
	})
}

func viewApplication(m *hooks.Machine, name string) (*unitstate.Application, error) {
	state, err := m.View()
	if err != nil {
		return nil, err
	}
	return state.Application(name)
}

// noteEmpty names the state folder, since an empty report often means the wrong user or root.
func noteEmpty(c *cmdline.Call, m *hooks.Machine, what string) {
	if c.String("format") == cmdline.Tabular {
		c.Note("no %s in %s", what, m.Store.Dir())
	}
}
