package fault

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/google/go-cmp/cmp"

	"portcullis/unitstate"
	"portcullis/unitstate/disk"
	"portcullis/unitstate/store"
)

// A Stage is a committed state, and the machine once it has converged on it.
type Stage struct {
	State string
	Shape map[string]string
}

// Shows ends the test unless the host is at that stage.
func (h *Host) Shows(want Stage, story string) {
	h.T.Helper()
	got := h.Stage()
	if diff := cmp.Diff(want.State, got.State) + cmp.Diff(want.Shape, got.Shape); diff != "" {
		h.T.Fatalf("%s (-want +got):\n%s", story, diff)
	}
}

// Stage returns the present one, less what differs between like hosts.
func (h *Host) Stage() Stage {
	h.T.Helper()
	state := h.State()
	state.Commit, state.ModelUUID = unitstate.Commit{}, ""
	for _, unit := range state.Units {
		unit.Failure = nil // A hook that met the fault is noted as failed, if there is room.
	}
	// A secret's ID and times differ between the hosts, so it is given by its label and values.
	secrets, err := state.Secrets.Load()
	h.Must(err)
	var values []string
	for id, secret := range secrets {
		for _, revision := range secret.Revisions {
			content, err := state.SecretValues.Load(id, revision.Number)
			h.Must(err)
			values = append(values, fmt.Sprintf("\n%s %d %s", secret.Label, revision.Number, content))
		}
	}
	slices.Sort(values)
	state.Secrets = unitstate.Lazy[unitstate.Secrets]{}
	text, err := json.MarshalIndent(state, "", " ")
	h.Must(err)
	// Which unit of a relation goes first depends on which is resolved.
	text = regexp.MustCompile(`"(joined|changed)": \d+`).ReplaceAll(text, []byte(`"$1": true`))
	return Stage{State: string(text) + strings.Join(values, ""), Shape: h.Shape()}
}

// Shape describes the kernel's ruleset, what the services have loaded, and
// every file that is not as it was before Portcullis came.
func (h *Host) Shape() map[string]string {
	h.T.Helper()
	found, now := h.kernel(), h.scan()
	for path, entry := range now {
		if entry.text != h.pristine[path].text {
			found[path] = entry.text
		}
	}
	for path := range h.pristine {
		if _, stays := now[path]; !stays {
			found[path] = "removed"
		}
	}
	return found
}

// staged is the part of a machine that is the sets which no rule uses.
// They are filled ahead of the one transaction that puts them in force.
const staged = "kernel, staged"

// kernel describes the ruleset, in an order that does not depend on how it came about.
func (h *Host) kernel() map[string]string {
	h.T.Helper()
	ruleset := h.Run("nft", "--stateless", "list", "ruleset")
	parts := regexp.MustCompile(`(?ms)^\t(set|chain) (\S+) \{.*?^\t\}\n`).FindAllStringSubmatch(ruleset, -1)
	slices.SortFunc(parts, slices.Compare)
	found := map[string]string{}
	for _, part := range parts {
		key := "kernel"
		if part[1] == "set" && !strings.Contains(ruleset, "@"+part[2]) || part[2] == "owner_id" {
			key = staged
		}
		if strings.Contains(part[0], "gc-interval") { // Its elements expire, on each host in its own time.
			part[0], _, _ = strings.Cut(strings.TrimSuffix(part[0], "\t}\n"), "\t\telements = ")
		}
		found[key] += part[0]
	}
	return found
}

type entry struct {
	changed time.Time
	text    string
}

// scan reads every place where Portcullis might leave a file, but for its own folder.
func (h *Host) scan() map[string]entry {
	h.T.Helper()
	entries := map[string]entry{}
	for _, top := range []string{"/etc", "/tmp", "/var/tmp", "/run/shop", "/run/portcullis"} {
		h.Walk(top, func(path string, info fs.FileInfo) {
			found := entry{changed: info.ModTime(), text: fmt.Sprintln(info.Mode(), *disk.AttrsOf(info).Owner)}
			if old := h.pristine[path]; old.changed.Equal(found.changed) && strings.HasPrefix(old.text, found.text) {
				found = old
			} else if target, err := os.Readlink(h.Real(path)); err == nil {
				found.text += target
			} else if content, err := os.ReadFile(h.Real(path)); err == nil {
				found.text += string(content)
			}
			entries[path] = found
		})
	}
	return entries
}

// Walk visits all that is under top, by the paths that the host knows.
func (h *Host) Walk(top string, visit func(path string, info fs.FileInfo)) {
	h.T.Helper()
	root := h.Real("")
	h.Must(filepath.Walk(root+top, func(path string, info fs.FileInfo, err error) error {
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		} else if err == nil && info.Name() != filler {
			visit(strings.TrimPrefix(path, root), info)
		}
		return err
	}))
}

// Leftovers lists what has no business in the state folder.
func (h *Host) Leftovers() (found []string) {
	h.T.Helper()
	s, err := store.Open(h.Real(Store), store.Options{})
	h.Must(err)
	state := h.State()
	mentions, err := json.Marshal(append(s.History(), state))
	h.Must(err)
	h.Walk(Store+"/records", func(path string, _ fs.FileInfo) {
		record, _ := os.ReadFile(h.Real(path)) // The folder itself holds no text.
		mentions = append(mentions, record...)
	})
	known := regexp.MustCompile(`^(state\.json|listeners|(locks|records|history|log|tools|damaged|units|blobs|charms|secrets)(/.*)?)$`)
	h.Walk(Store, func(path string, info fs.FileInfo) {
		name := strings.TrimPrefix(path, Store+"/")
		wanted := known.MatchString(name) && !strings.HasPrefix(info.Name(), ".") || path == Store
		switch filepath.Dir(name) {
		case "blobs", "charms":
			wanted = wanted && bytes.Contains(mentions, []byte(info.Name()))
		case "secrets":
			secrets, err := state.Secrets.Load()
			h.Must(err)
			wanted = slices.Contains(secrets.Files(), info.Name())
		case "units":
			wanted = state.Units[strings.Replace(strings.TrimPrefix(info.Name(), "unit-"), "-", "/", 1)] != nil
		}
		if !wanted {
			found = append(found, name)
		}
	})
	return found
}
