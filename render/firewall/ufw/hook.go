package ufw

import (
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"portcullis/render/firewall/backend"
	"portcullis/unitstate/diag"
)

// ufw empties its chains whenever it starts or reloads, and then runs after.init
// if that is executable. A block in it runs our script, which needs only iptables.
const (
	scriptPath = backend.ConfigDir + "/ufw-after-init"
	initPath   = "/etc/ufw/after.init"
	stockPath  = "/usr/share/ufw/after.init"

	blockStart = `# Begin Portcullis. "portcullis firewall disable" removes these lines.`
	blockEnd   = "# End Portcullis."
	// What the file was like before, so that it can be put back.
	wasMissing       = "# This file did not exist before."
	wasNotExecutable = "# This file was not executable before."
	// The admin's own code, if it was switched off, must not start to run.
	skipTheRest = "exit 0 # Delete this line to have the rest of the file run."
)

func script(mark uint32) []byte {
	text := []byte(`#!/bin/sh
# Written by Portcullis, and run by ` + initPath + `. Changes are overwritten.
# It makes ufw accept the packets that our nftables table has marked as allowed.
[ "$1" = start ] || exit 0
PATH=/usr/sbin:/sbin:/usr/bin:/bin:$PATH
rule='` + acceptRule(mark) + `'
accept() { "$1" -w -C "$2" $rule 2>/dev/null || "$1" -w -I "$2" 1 $rule 2>/dev/null; }
`)
	for _, chain := range chains() {
		for _, program := range programs() {
			text = fmt.Appendln(text, "accept", program, chainFor(program, chain))
		}
	}
	return append(text, "exit 0\n"...)
}

func call(files *backend.Files) string {
	quoted := diag.ShellQuote(path.Join(files.Root.Dir(), scriptPath))
	return fmt.Sprintf(`if [ -x %s ]; then %[1]s "$1"; fi`, quoted)
}

func block(lines ...string) string {
	return blockStart + "\n" + strings.Join(lines, "\n") + "\n" + blockEnd + "\n"
}

// cutBlock returns the file without our block, and the block.
func cutBlock(content string) (rest, ours string) {
	before, after, found := strings.Cut(content, blockStart+"\n")
	inside, after, closed := strings.Cut(after, blockEnd+"\n")
	if !found || !closed {
		return content, ""
	}
	return before + after, inside
}

// installHook puts our block at the top of after.init, ahead of any exit of the admin's.
func installHook(files *backend.Files) {
	if _, err := files.Root.Stat(initPath); err != nil {
		files.Ensure(initPath, []byte("#!/bin/sh\n"+block(wasMissing, call(files))), 0o750)
		return
	}
	files.Edit(initPath, "run "+scriptPath, func(content string, mode fs.FileMode) (string, fs.FileMode, error) {
		const executable = 0o100
		if mode&executable != 0 && (strings.Contains(content, call(files)) || strings.Contains(content, scriptPath) && !isShell(content)) {
			return content, mode, nil
		}
		content, _ = cutBlock(content)
		first, rest, hasLine := strings.Cut(content, "\n")
		if !hasLine || !isShell(first) {
			return "", 0, fmt.Errorf("%s is not a shell script, so ufw cannot be made to restore our rules; have it run %q when its argument is start",
				initPath, scriptPath+" start")
		}
		lines := []string{call(files)}
		if mode&executable == 0 {
			lines = slices.Insert(lines, 0, wasNotExecutable)
			if stock, _ := files.Root.ReadFile(stockPath); string(stock) != content {
				lines = append(lines, skipTheRest)
			}
		}
		return first + "\n" + block(lines...) + rest, mode | executable, nil
	})
}

func isShell(content string) bool {
	first, _, _ := strings.Cut(content, "\n")
	interpreter, ok := strings.CutPrefix(first, "#!")
	return ok && slices.ContainsFunc(strings.Fields(interpreter), func(word string) bool {
		return slices.Contains([]string{"sh", "bash", "dash", "ksh", "zsh"}, path.Base(word))
	})
}

// removeHook undoes installHook. A file that the admin has since added to stays executable.
func removeHook(files *backend.Files) {
	made := false
	files.Sweep(initPath)
	files.Edit(initPath, "stop running "+scriptPath, func(content string, mode fs.FileMode) (string, fs.FileMode, error) {
		rest, ours := cutBlock(content)
		if made = strings.Contains(ours, wasMissing) && rest == "#!/bin/sh\n"; made {
			return content, mode, nil
		}
		stock, _ := files.Root.ReadFile(stockPath)
		if strings.Contains(ours, wasNotExecutable) && (strings.Contains(ours, skipTheRest) || rest == string(stock)) {
			mode &^= 0o111
		}
		return rest, mode, nil
	})
	if made {
		files.Remove(initPath)
	}
}
