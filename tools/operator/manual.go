package operator

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"portcullis/tools/cmdline"
	"portcullis/tools/manual"
	"portcullis/unitstate/disk"
)

func completionCommand() *cmdline.Command {
	return &cmdline.Command{
		Name: "completion", Args: "SHELL", MinArgs: 1, MaxArgs: 1, Missing: "no shell specified; name bash, zsh or fish",
		Summary: "Print the completion script for bash, zsh or fish",
		Details: `It completes portcullis and the hook tools: commands and options, and, for a
user who can read the state, its applications, units, endpoints, spaces, option
keys, resources and hooks. The packages install all three scripts. To use one
in this shell only, run: source <(portcullis completion bash)`,
		Examples: []string{
			"portcullis completion bash >~/.local/share/bash-completion/completions/portcullis",
			"portcullis completion zsh >/usr/local/share/zsh/site-functions/_portcullis",
			"portcullis completion fish >~/.config/fish/completions/portcullis.fish",
		},
		Run: func(c *cmdline.Call) error {
			script, err := manual.Script(c.Top, c.Args[0])
			if err != nil {
				return &cmdline.UsageError{Err: err}
			}
			return c.Output(script)
		},
	}
}

// manualGroup is for the build and the completion scripts, not for people.
func manualGroup() *cmdline.Command {
	return &cmdline.Command{
		Name: "manual", Hidden: true, Summary: "Make man pages, the command reference and completions",
		Subcommands: []*cmdline.Command{{
			Name: "man", Args: "DIR", MinArgs: 1, MaxArgs: 1,
			Summary:  "Write the man pages into a folder",
			Examples: []string{"portcullis manual man /usr/local/share/man/man1"},
			Run:      func(c *cmdline.Call) error { return writePages(c.Args[0], manual.ManPages(c.Top)) },
		}, {
			Name:     "markdown",
			Summary:  "Print the command reference",
			Examples: []string{"portcullis manual markdown >docs/reference/commands.md"},
			Run:      func(c *cmdline.Call) error { return c.Output(manual.Markdown(c.Top)) },
		}, {
			Name:     "tools",
			Summary:  "List the hook tools that a package puts on the PATH",
			Examples: []string{"portcullis manual tools"},
			Run:      func(c *cmdline.Call) error { return c.Output([]byte(strings.Join(manual.Tools(c.Top), "\n") + "\n")) },
		}, {
			Name: "complete", Args: "LINE", MinArgs: 1, MaxArgs: 1,
			Summary:  "Print the ways in which a command line may go on",
			Examples: []string{`portcullis manual complete -- "portcullis expose dash"`},
			Run: func(c *cmdline.Call) error {
				return c.Output([]byte(manual.Complete(c.Top, c.Args[0], c.Env).String()))
			},
		}},
	}
}

func writePages(dir string, pages map[string][]byte) error {
	err := os.MkdirAll(dir, 0o755) // man pages are for every user
	for name, page := range pages {
		if err == nil {
			err = os.WriteFile(filepath.Join(dir, name), page, 0o644)
		}
	}
	if err != nil {
		return fmt.Errorf("cannot write the man pages: %w%s", err, disk.Fix(err))
	}
	return nil
}
