package boot

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"portcullis/render/firewall/backend"
	"portcullis/render/firewall/kernel"
	"portcullis/unitstate/disk"
)

// distributionRulesets are the files that nftables.service loads, on one system or another.
func distributionRulesets() []string {
	return []string{"/etc/nftables.conf", "/etc/sysconfig/nftables.conf"}
}

// HasRuleset reports whether the host has a ruleset of the distribution's.
func HasRuleset(root disk.Root) bool {
	return slices.ContainsFunc(distributionRulesets(), func(path string) bool {
		_, err := root.Stat(path)
		return err == nil
	})
}

// Pattern returns what an include line calls the file with this stem. It is a
// wildcard because nft lets one match nothing, whereas a missing file voids the
// whole ruleset that includes it.
func Pattern(root disk.Root, stem string) (string, error) {
	onDisk := root.Dir() + stem
	if root.Dir() == "/" {
		onDisk = stem
	}
	if strings.ContainsFunc(onDisk, func(r rune) bool { return r < ' ' || strings.ContainsRune(`"\*?[`, r) }) {
		return "", fmt.Errorf(`an nftables file cannot name the folder %q; use a root with none of " \ * ? [ in its path`, root.Dir())
	}
	return onDisk + "*" + Extension, nil
}

func includeLine(root disk.Root) (string, error) {
	pattern, err := Pattern(root, RulesetStem)
	return `include "` + pattern + `"`, err
}

// isIncluded reports whether a ruleset of the distribution's includes ours.
func isIncluded(root disk.Root) bool {
	line, _ := includeLine(root) // a root that cannot be named is in no file
	return slices.ContainsFunc(distributionRulesets(), func(path string) bool {
		content, _ := root.ReadFile(path)
		return withoutLine(string(content), line) != string(content)
	})
}

// addInclude has the distribution's ruleset include ours, unless that would stop
// it from loading. A line that is there already is checked again if recheck is
// set, and always in a user namespace, where either ruleset may have grown too large.
func addInclude(ctx context.Context, files *backend.Files, recheck bool) {
	nft := findNFT(files.Root)
	for _, path := range distributionRulesets() {
		var loadErr error // is reported only once the line has been taken out
		files.Edit(path, "include our ruleset", func(content string, mode fs.FileMode) (string, fs.FileMode, error) {
			line, err := includeLine(files.Root)
			if err != nil {
				return content, mode, err
			}
			with, without := withLine(content, line), withoutLine(content, line)
			readable := true
			if with != content || recheck {
				if readable = !nft.tooOld(ctx); readable && !files.DryRun { // FindGap reports one that is too old
					loadErr = nft.checkSaved(ctx)
					readable = loadErr == nil
				}
			}
			if !readable || kernel.BufferIsLimited() && !nft.accepts(ctx, path, with) && nft.accepts(ctx, path, without) {
				return without, mode, nil
			}
			return with, mode, nil
		})
		files.Err = cmp.Or(files.Err, loadErr)
	}
}

func removeInclude(files *backend.Files) {
	for _, path := range distributionRulesets() {
		files.Sweep(path)
		files.Edit(path, "stop including our ruleset", func(content string, mode fs.FileMode) (string, fs.FileMode, error) {
			line, err := includeLine(files.Root)
			return withoutLine(content, line), mode, err
		})
	}
}

// withLine appends a line unless it is there. withoutLine gives back the same bytes.
func withLine(content, line string) string {
	switch {
	case withoutLine(content, line) != content:
		return content
	case content == "" || strings.HasSuffix(content, "\n"):
		return content + line + "\n"
	}
	return content + "\n" + line
}

func withoutLine(content, line string) string {
	return strings.Join(slices.DeleteFunc(strings.Split(content, "\n"), func(have string) bool {
		return strings.TrimSpace(have) == line
	}), "\n")
}
