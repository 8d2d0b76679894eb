package ufw

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"portcullis/render/firewall/backend"
	"portcullis/unitstate/disk"
)

const stock = "#!/bin/sh\nset -e\n"

func rootWithInit(t *testing.T, content string, mode fs.FileMode) (*backend.Files, string) {
	t.Helper()
	root, err := disk.NewRoot(filepath.Join(t.TempDir(), "it's a root"))
	files := &backend.Files{Root: root, Err: err}
	files.Ensure(stockPath, []byte(stock), 0o644)
	files.Ensure(scriptPath, []byte("#!/bin/sh\necho ours $1\n"), 0o755)
	if content != "" {
		files.Ensure(initPath, []byte(content), mode)
	}
	if files.Err != nil {
		t.Fatal(files.Err)
	}
	return files, filepath.Join(root.Dir(), initPath)
}

func TestHookRunsOursAndLeavesTheAdminsCodeAsItWas(t *testing.T) {
	for name, c := range map[string]struct {
		content string
		mode    fs.FileMode
		output  string
	}{
		"stock":        {stock, 0o640, "ours start\n"},
		"missing":      {"", 0, "ours start\n"},
		"in use":       {"#!/usr/bin/env sh\nset -e\necho theirs $1\nexit 0", 0o700, "ours start\ntheirs start\n"},
		"switched off": {"#!/bin/sh\necho theirs $1\n", 0o640, "ours start\n"},
	} {
		t.Run(name, func(t *testing.T) {
			files, path := rootWithInit(t, c.content, c.mode)
			installHook(files)
			made := len(files.Changes)
			if installHook(files); files.Err != nil || len(files.Changes) != made {
				t.Fatalf("a second time: %v, %v", files.Changes[made:], files.Err)
			}
			if output, err := exec.Command(path, "start").CombinedOutput(); string(output) != c.output || err != nil {
				t.Errorf("it printed %q, %v", output, err)
			}
			removeHook(files)
			content, _ := os.ReadFile(path)
			info, err := os.Stat(path)
			if string(content) != c.content || errors.Is(err, fs.ErrNotExist) != (c.content == "") || err == nil && info.Mode() != c.mode {
				t.Errorf("afterwards it is %q, %v, %v", content, info, err)
			}
		})
	}
}

func TestCodeThatIsSwitchedOffLaterStaysOff(t *testing.T) {
	files, path := rootWithInit(t, "#!/bin/sh\necho theirs\n", 0o750)
	installHook(files)
	if err := os.Chmod(path, 0o640); err != nil {
		t.Fatal(err)
	}
	installHook(files)
	if output, err := exec.Command(path, "start").CombinedOutput(); string(output) != "ours start\n" || err != nil {
		t.Errorf("it printed %q, %v", output, err)
	}
}

func TestHookRefusesAnotherLanguageUntilItCallsOurs(t *testing.T) {
	files, _ := rootWithInit(t, "#!/usr/bin/python3\n", 0o750)
	if installHook(files); files.Err == nil || !strings.Contains(files.Err.Error(), scriptPath+" start") {
		t.Errorf("got %v", files.Err)
	}
	files, _ = rootWithInit(t, "#!/usr/bin/python3\nrun('"+scriptPath+"')\n", 0o750)
	files.Changes = nil
	if installHook(files); files.Err != nil || len(files.Changes) > 0 {
		t.Errorf("got %v, %v", files.Changes, files.Err)
	}
}

func TestFixTouchesOnlyOurRules(t *testing.T) {
	ours, old, theirs := acceptRule(0x1000), acceptRule(0x20), "-p tcp -m comment --comment portcullis -j ACCEPT"
	for _, c := range []struct {
		rules  []string
		wanted string
		want   []string
	}{
		{[]string{ours, theirs}, ours, nil},
		{[]string{theirs}, "", nil},
		{[]string{theirs}, ours, []string{"-I c 1 " + ours}},
		{[]string{theirs, ours}, ours, []string{"-D c " + ours, "-I c 1 " + ours}},
		{[]string{old, theirs}, ours, []string{"-D c " + old, "-I c 1 " + ours}},
		{[]string{ours, theirs, old}, "", []string{"-D c " + ours, "-D c " + old}},
	} {
		if got := fix("c", c.rules, c.wanted); !slices.Equal(got, c.want) {
			t.Errorf("%q to %q: got %q", c.rules, c.wanted, got)
		}
	}
}

func FuzzCutBlock(f *testing.F) {
	f.Add("#!/bin/sh\n", "exit 0\n")
	f.Add(blockEnd+"\n", blockStart)
	f.Fuzz(func(t *testing.T, before, after string) {
		if rest, _ := cutBlock(before + block("x") + after); rest != before+after && !strings.Contains(before, blockStart) {
			t.Errorf("got %q", rest)
		}
	})
}
