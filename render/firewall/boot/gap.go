package boot

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"portcullis/render/firewall/kernel"
	"portcullis/unitstate/disk"
)

// Gap is a reason why the firewall would not come back at boot, and its fix.
type Gap struct {
	Cause string `json:"cause" yaml:"cause"`
	Fix   string `json:"mend" yaml:"mend"`
	// Command makes the fix, or leads to it.
	Command string `json:"-" yaml:"-"`
}

// FindGap returns what keeps the saved ruleset from being loaded at boot, and
// Install cannot put right, or nil. It changes nothing.
func FindGap(ctx context.Context, root disk.Root) *Gap {
	const untilSync = `so after a reboot nothing is enforced until "portcullis sync" runs`
	nft := findNFT(root)
	if version := nft.version(ctx); isOlder(version, oldestNFT) {
		return &Gap{fmt.Sprintf("nft %s is too old to read the boot file, %s", version, untilSync),
			"install nftables " + oldestNFT + " or later", "apt-get install --only-upgrade nftables"}
	}
	if root.Scratch() {
		return nil
	}
	if _, err := root.Stat(nftProgram(root)); err != nil {
		return &Gap{`the program "nft" is missing, ` + untilSync, "install the nftables package", "apt-get install nftables"}
	}
	// Without privilege nft can check nothing.
	if err := nft.checkSaved(ctx); err != nil && os.Geteuid() == 0 {
		cause, _, _ := strings.Cut(err.Error(), "\n")
		return &Gap{fmt.Sprintf("nft %s cannot load the boot file, %s: %s", nft.version(ctx), untilSync, cause),
			`run "portcullis sync" and, if that does not help, install a newer nftables`, "portcullis sync"}
	}
	if !underSystemd(root) {
		return gapWithoutSystemd(root)
	}
	if unitState(ctx, restoreUnit) == "failed" {
		const restart = "systemctl restart " + restoreUnit
		return &Gap{restoreUnit + " failed when it last ran, as it may at the next boot",
			fmt.Sprintf(`see why with "journalctl -u %s", then run %q`, restoreUnit, restart), restart}
	}
	return nil
}

func gapWithoutSystemd(root disk.Root) *Gap {
	gap := &Gap{"systemd is not running, so nothing restores the firewall at boot", `have the host run "portcullis sync" as it starts`,
		`echo "@reboot root $(command -v portcullis) sync" >/etc/cron.d/portcullis`}
	if !isIncluded(root) {
		return gap
	}
	if kernel.BufferIsLimited() && hasLaterParts() {
		gap.Cause = "systemd is not running, and in a user namespace nftables.conf can restore only a part of a firewall this large"
		return gap
	}
	return nil
}

func hasLaterParts() bool {
	return slices.ContainsFunc(savedFiles(), func(file string) bool {
		text, _ := os.ReadFile(file)
		return bytes.Contains(text, []byte("\n"+LaterPart))
	})
}
