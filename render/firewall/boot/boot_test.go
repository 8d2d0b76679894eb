package boot

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"portcullis/render/firewall/backend"
	"portcullis/unitstate/disk"
)

func FuzzIncludeLineComesAndGoesWithoutTrace(f *testing.F) {
	const line = `include "/x*.nft"`
	for _, content := range []string{"", "\n", "flush ruleset\n", "no newline", "a\r\nb\r\n", "# " + line + "\n"} {
		f.Add(content)
	}
	f.Fuzz(func(t *testing.T, content string) {
		content = withoutLine(content, line)
		with := withLine(content, line)
		if !strings.HasPrefix(with, content) || !strings.Contains("\n"+with+"\n", "\n"+line+"\n") {
			t.Errorf("%q became %q", content, with)
		}
		if again, without := withLine(with, line), withoutLine(with, line); again != with || without != content {
			t.Errorf("%q: appended twice %q, removed %q", content, again, without)
		}
	})
}

func TestInstallFollowsALinkedRulesetAndKeepsItsMode(t *testing.T) {
	dir := t.TempDir()
	root, err := disk.NewRoot(dir)
	onDisk := filepath.Join(dir, "etc/sysconfig/mine.nft")
	if err = errors.Join(err, os.MkdirAll(filepath.Dir(onDisk), 0o755), os.WriteFile(onDisk, []byte("flush ruleset\n"), 0o700),
		os.Symlink("/etc/sysconfig/mine.nft", filepath.Join(dir, "etc/sysconfig/nftables.conf"))); err != nil {
		t.Fatal(err)
	}
	expect := func(want string) {
		t.Helper()
		got, _ := os.ReadFile(onDisk)
		if info, err := os.Stat(onDisk); err != nil || info.Mode() != 0o700 || string(got) != want {
			t.Errorf("got %q, %v, %v; want %q", got, info, err, want)
		}
	}
	files := &backend.Files{Root: root}
	Install(t.Context(), files)
	expect("flush ruleset\ninclude \"" + root.Dir() + "/etc/portcullis/firewall*.nft\"\n")
	again := &backend.Files{Root: root}
	if Install(t.Context(), again); len(again.Changes) > 0 {
		t.Errorf("a second install made %v", again.Changes)
	}
	Uninstall(t.Context(), files)
	expect("flush ruleset\n")
	if left, _ := os.ReadDir(filepath.Join(dir, unitDir)); len(left) > 0 || files.Err != nil {
		t.Errorf("left %v, with error %v", left, files.Err)
	}
}

func TestTimerKeepsItsProgramWhileThatExists(t *testing.T) {
	dir := t.TempDir()
	root, err := disk.NewRoot(dir)
	installed := filepath.Join(dir, "100% ours")
	if err = errors.Join(err, os.MkdirAll(filepath.Join(dir, unitDir), 0o755), os.WriteFile(installed, nil, 0o755),
		os.WriteFile(filepath.Join(dir, unitDir, syncUnit), []byte("ConditionFileIsExecutable="+escapeSpecifiers(installed)+"\n"), 0o644)); err != nil {
		t.Fatal(err)
	}
	if got, err := timerProgram(root, syncUnit); got != installed || quoteProgram(got) != `"`+dir+`/100%% ours"` {
		t.Errorf("got %q, %v", got, err)
	}
	self, err := os.Executable()
	if err = errors.Join(err, os.Remove(installed)); err != nil {
		t.Fatal(err)
	}
	if got, err := timerProgram(root, syncUnit); got != self {
		t.Errorf("with that gone, got %q, %v", got, err)
	}
}

func TestRootThatNFTCannotNameIsRefused(t *testing.T) {
	for _, name := range []string{`a"b`, "a*", "a\nb", `a\b`, "a[1]"} {
		root, err := disk.NewRoot(filepath.Join(t.TempDir(), name))
		if err != nil {
			t.Fatal(err)
		}
		if pattern, err := Pattern(root, "/x"); err == nil {
			t.Errorf("%q gave %q", name, pattern)
		}
	}
}

func TestVersionsCompareByNumber(t *testing.T) {
	for version, want := range map[string]bool{"0.9.3": true, "0.8": true, "0.9.4": false, "0.9.10": false, "1.0.2": false, "": false, "next": false} {
		if got := isOlder(version, "0.9.4"); got != want {
			t.Errorf("isOlder(%q) = %t", version, got)
		}
	}
}

func FuzzVersionsCompareAsNumbers(f *testing.F) {
	f.Add(uint32(0x000903), uint32(0x000904), "")
	f.Add(uint32(0x000a00), uint32(0x000904), "rc1")
	f.Fuzz(func(t *testing.T, first, second uint32, tag string) {
		version := func(n uint32) string { return fmt.Sprintf("%d.%d.%d-%s", n>>16, n>>8&0xff, n&0xff, tag) }
		if isOlder(version(first), version(second)) != (first < second) {
			t.Errorf("%q is misjudged beside %q", version(first), version(second))
		}
	})
}
