package boot

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"portcullis/render/firewall/backend"
	"portcullis/render/firewall/kernel"
	"portcullis/unitstate/disk"
)

// oldestNFT is the first version that can read the boot files.
const oldestNFT = "0.9.4"

// checkTimeout is generous because a busy host must not pass for a broken ruleset.
const checkTimeout = 5 * time.Minute

// nftProgram returns where nft is, or will be once it is installed.
func nftProgram(root disk.Root) string {
	const usual = "/usr/sbin/nft"
	for _, program := range []string{usual, "/sbin/nft", "/usr/bin/nft", "/usr/local/sbin/nft"} {
		if _, err := root.Stat(program); err == nil {
			return program
		}
	}
	return usual
}

// hostNFT asks the host's own nft what it can load. It changes nothing. If there
// is no nft, it finds fault with nothing.
type hostNFT struct {
	root    disk.Root
	program string
}

func findNFT(root disk.Root) hostNFT { return hostNFT{root, backend.FindProgram(root, "nft")} }

// version returns one such as "1.0.6", or "" if nft does not tell.
func (n hostNFT) version(ctx context.Context) (version string) {
	said, _ := backend.Run(ctx, n.program, "--version")
	_, _ = fmt.Sscanf(said, "nftables v%s", &version)
	return version
}

func (n hostNFT) tooOld(ctx context.Context) bool { return isOlder(n.version(ctx), oldestNFT) }

// isOlder reports false if it cannot read a version.
func isOlder(version, than string) bool {
	numbers := func(text string) []int {
		n := make([]int, 3)
		if count, _ := fmt.Sscanf(text, "%d.%d.%d", &n[0], &n[1], &n[2]); count < 2 {
			return nil
		}
		return n
	}
	return numbers(version) != nil && slices.Compare(numbers(version), numbers(than)) < 0
}

// savedFiles returns the ruleset files of the real machine.
func savedFiles() []string {
	saved, _ := filepath.Glob(filepath.Join(backend.ConfigDir, "*"+Extension)) // the pattern is well formed
	return saved
}

// checkSaved has nft read our ruleset file, if there is one.
func (n hostNFT) checkSaved(ctx context.Context) error {
	const mostChecked = 1 << 20 // more is only addresses, over which nft would take many seconds
	var size int64
	saved := savedFiles()
	for _, file := range saved {
		if info, err := os.Stat(file); err == nil {
			size += info.Size()
		}
	}
	if n.program == "" || n.root.Scratch() || !slices.Contains(saved, Ruleset) || size > mostChecked && !kernel.BufferIsLimited() {
		return nil
	}
	_, err := backend.RunWithin(ctx, checkTimeout, n.program, "--check", "--file", Ruleset)
	return err
}

// accepts reports whether nft could load the file at path, if it had this content.
func (n hostNFT) accepts(ctx context.Context, path, content string) bool {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	command := exec.CommandContext(ctx, n.program, "--check", "--includepath", filepath.Dir(path), "--file", "-")
	command.Stdin, command.WaitDelay = strings.NewReader(content), time.Second
	return n.program == "" || command.Run() == nil
}
