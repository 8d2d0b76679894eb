package plugin

import (
	"fmt"

	"portcullis/tools/cmdline"
)

func disableCommand() *cmdline.Command {
	return &cmdline.Command{
		Name: "disable", Summary: "Remove the charm and its rules, and the user and secret that enable made",
		Details:  `Every port is then as open as it was before. A user or secret of your own stays.`,
		Examples: []string{"juju portcullis disable", "juju portcullis disable --dry-run"},
		Flags:    changeFlags(),
		Run:      onModel(func(j *client, m *model) error { return j.finish(outcome{}, "", disable(j, m)) }),
	}
}

// disable never uses --force, with which Juju would skip the hook that removes the rules.
func disable(j *client, m *model) error {
	users, err := j.users()
	if err != nil {
		return err
	}
	secret, err := j.secret()
	if err != nil {
		return err
	}
	var commands [][]string
	for _, app := range m.ours() {
		if command := j.inModel("remove-application", app); m.Applications[app].isAlive() {
			if j.version.atLeast(version{3, 1}) {
				command = append(command, "--no-prompt")
			}
			commands = append(commands, command)
		}
	}
	if secret != "" {
		commands = append(commands, j.inModel("remove-secret", secret))
	}
	for _, user := range users {
		commands = append(commands, j.inController("remove-user", user, "--yes"))
	}
	for _, command := range commands {
		if _, err := j.change("", command); err != nil {
			return err
		}
	}
	var left []string
	if err := j.watch(func(m *model) bool { left = m.ours(); return len(left) == 0 }); err != nil || len(left) == 0 {
		return err
	}
	return fmt.Errorf("%s is still being removed, and a machine keeps its rules until its unit has gone; see: juju status %[1]s", left[0])
}
