//go:build integration

package kills_test

import (
	"fmt"
	"iter"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"portcullis/integration/lab"
	"portcullis/integration/lab/fault"
)

// A power cut keeps what was synced, and any part of the rest. So it is safe if
// each rename that makes something visible finds all before it synced: the disk
// then holds what a kill at that step would have left, which TestKills covers.
func TestPowerCutOrder(t *testing.T) {
	t.Parallel()
	h, seen := fault.NewHost(t, ""), map[string]int{}
	for n, group := range fault.Jobs() {
		for _, job := range group {
			if job.Prepare != nil {
				job.Prepare(h, n+1)
			}
			h.Run(append([]string{"strace", "-o", "/root/trace", "--follow-forks", "--seccomp-bpf", "--decode-fds=path", "-s", "99999",
				"-e", "trace=openat,write,fchmod,fchown,fsync,renameat,renameat2,mkdirat,symlinkat,unlinkat"}, job.Args(n+1)...)...)
			trace := h.ReadFile("/root/trace")
			for _, wrong := range replay(trace, seen) {
				t.Errorf("%s: %s", job.Name, wrong)
			}
			// The check itself must see a sync that is left out.
			if job.Name == "open-port" && len(replay(regexp.MustCompile(`fsync\(\d+<`+fault.Store+`>`).ReplaceAllString(trace, "fsync(9</elsewhere>"), map[string]int{})) == 0 {
				t.Error("a trace without the folder's sync passes")
			}
		}
	}
	t.Logf("renames checked: %s", fault.Tally(seen))
	for _, place := range []string{"state", "blobs", "charms", "records", "rendered files", "overrides", "boot files"} {
		if seen[place] == 0 {
			t.Errorf("the traces show no rename of %s", place)
		}
	}
}

// cache is what a trace has left unsynced.
type cache struct {
	// contents were written; names were made, moved or removed in their folder.
	contents, names map[string]bool
	// text is what was written to each file, and ledger the last record of files.
	text   map[string]string
	ledger string
	// committed is the text of every state so far.
	committed string
	faults    []string
}

// replay returns what is out of order in a trace, and counts its renames in seen.
func replay(trace string, seen map[string]int) []string {
	c := cache{contents: map[string]bool{}, names: map[string]bool{}, text: map[string]string{}}
	operand := regexp.MustCompile(`\w+<([^>]*)>(?:, "([^"]*)")?`)
	for verb, args := range succeeded(trace) {
		var paths []string
		for _, o := range operand.FindAllStringSubmatch(args, 2) {
			if verb == "write" {
				o[2] = ""
			} else if filepath.IsAbs(o[2]) {
				o[1] = ""
			}
			paths = append(paths, filepath.Join(o[1], o[2]))
		}
		if len(paths) == 0 || !mustLast(paths[0]) {
			continue
		}
		switch path := paths[0]; verb {
		case "write", "fchmod", "fchown":
			c.contents[path], c.text[path] = true, c.text[path]+strings.ReplaceAll(args, `\`, "")
		case "fsync":
			delete(c.contents, path)
			maps.DeleteFunc(c.names, func(name string, _ bool) bool { return filepath.Dir(name) == path })
		case "renameat", "renameat2":
			c.rename(path, paths[1])
			seen[fault.Place(lab.Call{Path: paths[1]})]++
		case "unlinkat":
			c.forget(path)
			// An empty folder that comes back does no harm.
			c.names[path] = !strings.Contains(args, "AT_REMOVEDIR")
		default:
			if verb != "openat" || strings.Contains(args, "O_CREAT") {
				c.names[path] = true
			}
		}
	}
	c.needSynced("the command succeeded", "")
	return c.faults
}

// succeeded yields the name and arguments of each call that succeeded, as it ended.
func succeeded(trace string) iter.Seq2[string, string] {
	whole := regexp.MustCompile(`^(\w+)\((.*)\) += \d`)
	return func(yield func(string, string) bool) {
		begun := map[string]string{}
		for line := range strings.Lines(trace) {
			thread, line, _ := strings.Cut(line, " ")
			line = strings.TrimSpace(line)
			if start, unfinished := strings.CutSuffix(line, " <unfinished ...>"); unfinished {
				begun[thread] = start
				continue
			}
			if _, end, _ := strings.Cut(line, " resumed>"); strings.HasPrefix(line, "<... ") {
				line = begun[thread] + end
			}
			if call := whole.FindStringSubmatch(line); call != nil && !yield(call[1], call[2]) {
				return
			}
		}
	}
}

// mustLast leaves out what is only a second copy, or is made again when needed.
func mustLast(path string) bool {
	name, inStore := strings.CutPrefix(path, fault.Store)
	folder, _, _ := strings.Cut(strings.TrimPrefix(name, "/"), "/")
	return inStore && !slices.Contains([]string{"history", "locks", "log", "tools", "listeners"}, folder) || strings.HasPrefix(path, "/etc")
}

func (c *cache) rename(from, to string) {
	c.needSynced("it replaced "+to, from)
	text := c.text[from]
	switch place := fault.Place(lab.Call{Path: to}); {
	case place == "state":
		c.committed += text
	case strings.HasSuffix(to, "/records/files.json"):
		c.ledger = text
	case place == "blobs" || place == "charms":
		if strings.Contains(c.committed, filepath.Base(to)) {
			c.faults = append(c.faults, fmt.Sprintf("the state referred to %s before that was stored", to))
		}
	case strings.HasPrefix(to, "/etc/shop/") || strings.HasSuffix(to, "zz_shop.py"):
		if !strings.Contains(c.ledger, `"phase":"writing"`) || !strings.Contains(c.ledger, `"reloads":{"shop`) || !strings.Contains(c.ledger, to) {
			c.faults = append(c.faults, fmt.Sprintf("%s changed before its reload was on record", to))
		}
	}
	c.forget(from)
	c.names[from], c.names[to] = true, true
}

// needSynced notes all that is unsynced, but for temporary files other than the one at source.
func (c *cache) needSynced(event, source string) {
	for what, unsynced := range map[string]map[string]bool{"content": c.contents, "name": c.names} {
		for path, dirty := range unsynced {
			inSource := source != "" && (strings.HasPrefix(path, source+"/") || path == source && what == "content")
			if dirty && (inSource || !strings.Contains(path, "/.")) {
				c.faults = append(c.faults, fmt.Sprintf("%s with the %s of %s not synced", event, what, path))
			}
		}
	}
}

func (c *cache) forget(top string) {
	within := func(path string, _ bool) bool { return path == top || strings.HasPrefix(path, top+"/") }
	maps.DeleteFunc(c.contents, within)
	maps.DeleteFunc(c.names, within)
	delete(c.text, top)
}
