package manual

import (
	"bytes"
	"embed"
	"fmt"
	"slices"
	"strings"

	"portcullis/tools/cmdline"
	"portcullis/unitstate/diag"
)

//go:embed shells
var scripts embed.FS

// Shells returns the shells that Script knows.
func Shells() []string { return []string{"bash", "zsh", "fish"} }

// Script returns the completion script for a shell. It knows only the programs' names:
// it passes the line to "portcullis manual complete", and reads a Completion.
func Script(top *cmdline.Command, shell string) ([]byte, error) {
	if !slices.Contains(Shells(), shell) {
		return nil, fmt.Errorf("unknown shell %q; %s", shell, diag.SuggestOr(shell, Shells(), "name one of "+strings.Join(Shells(), ", ")))
	}
	script, err := scripts.ReadFile("shells/portcullis." + shell)
	return bytes.ReplaceAll(script, []byte("@TOOLS@"), []byte(strings.Join(Tools(top), " "))), err
}
