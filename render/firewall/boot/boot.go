// Package boot keeps a saved ruleset in force: a unit loads it before the network
// is up, the distribution's own ruleset includes it so that a reload brings it
// back, and a timer runs "portcullis sync". Only the timer needs our program.
package boot

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"portcullis/render/firewall/backend"
	"portcullis/unitstate/disk"
)

// Extension ends the name of a ruleset file. A stem is its path without that.
const Extension = ".nft"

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

func includeLine(root disk.Root, stem string) (string, error) {
	pattern, err := Pattern(root, stem)
	return `include "` + pattern + `"`, err
}

// Install makes the ruleset file with this stem be loaded. Under a scratch root it only writes files.
func Install(ctx context.Context, files *backend.Files, stem string) {
	installUnits(ctx, files, stem+Extension)
	for _, path := range distributionRulesets() {
		files.Edit(path, "include our ruleset", func(content string, mode fs.FileMode) (string, fs.FileMode, error) {
			line, err := includeLine(files.Root, stem)
			edited := withLine(content, line)
			if err == nil && edited != content && !files.DryRun {
				err = checkLoads(ctx, files.Root, stem+Extension)
			}
			return edited, mode, err
		})
	}
}

// checkLoads has the host's own nft read the file, before the admin's ruleset comes to depend on it.
func checkLoads(ctx context.Context, root disk.Root, path string) error {
	const mostChecked = 1 << 20 // more is only addresses, over which nft would take many seconds
	var size int64
	saved, _ := filepath.Glob(filepath.Join(filepath.Dir(path), "*"+Extension)) // the pattern is well formed
	for _, file := range saved {
		if info, err := os.Stat(file); err == nil {
			size += info.Size()
		}
	}
	nft := backend.FindProgram(root, "nft")
	if nft == "" || root.Scratch() || !slices.Contains(saved, path) || size > mostChecked {
		return nil
	}
	const limit = 5 * time.Minute // nft needs 10 s of a processor for each million addresses
	_, err := backend.RunWithin(ctx, limit, nft, "--check", "--file", path)
	return err
}

// Uninstall undoes Install.
func Uninstall(ctx context.Context, files *backend.Files, stem string) {
	for _, path := range distributionRulesets() {
		files.Edit(path, "stop including our ruleset", func(content string, mode fs.FileMode) (string, fs.FileMode, error) {
			line, err := includeLine(files.Root, stem)
			return withoutLine(content, line), mode, err
		})
	}
	removeUnits(ctx, files)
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
