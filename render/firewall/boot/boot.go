// Package boot keeps a saved ruleset in force. A unit loads it before the network
// is up, nftables.service loads it again after each flush, and a timer runs
// "portcullis sync". Only the timer needs our program. The package also has the
// other timer that we give systemd, which runs "portcullis update-status".
package boot

import (
	"context"
	"fmt"

	"portcullis/render/firewall/backend"
)

const (
	// Extension ends the name of a ruleset file. A stem is its path without that.
	Extension = ".nft"
	// Ruleset is the file that is loaded. It includes one other.
	Ruleset = RulesetStem + Extension
	// RulesetStem is its stem.
	RulesetStem = backend.ConfigDir + "/firewall"

	// LaterPart begins each line of a table that is too much for the first
	// transaction. nft takes it for a comment, and the restore script loads it.
	LaterPart = "#+ "

	restoreScript = backend.ConfigDir + "/restore"
)

const restoreScriptText = `#!/bin/sh
# Written by Portcullis. Changes are overwritten.
# It loads the saved firewall. In a user namespace nft can send only so much at
# once, so the files hold further tables as comments, which are loaded one by one.
set -e
nft=%s
ruleset=` + Ruleset + `
[ -e "$ruleset" ] || exit 0
"$nft" -f "$ruleset"
policy=$(sed -n 's,^include ".*/\(.*\)\*\(.*\)"$,\1\2,p' "$ruleset")
awk -v load="$nft -f -" -v prefix='` + LaterPart + `' 'index($0, prefix) == 1 {
	line = substr($0, length(prefix) + 1)
	print line | load
	if (line == "}" && close(load)) exit 1
}' "$ruleset" "${ruleset%%/*}/$policy"
`

// Install makes the ruleset file be loaded. Under a scratch root it only writes files.
func Install(ctx context.Context, files *backend.Files) {
	before := len(files.Changes)
	files.Ensure(restoreScript, fmt.Appendf(nil, restoreScriptText, nftProgram(files.Root)), 0o755)
	installUnits(ctx, files)
	addInclude(ctx, files, len(files.Changes) > before)
}

// Uninstall undoes Install.
func Uninstall(ctx context.Context, files *backend.Files) {
	removeInclude(files)
	removeUnits(ctx, files)
	files.Remove(restoreScript)
}
