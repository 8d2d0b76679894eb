package probe

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	"portcullis/unitstate/disk"
)

// CacheDir holds Python's answers. It may be deleted at any time. They are
// paths and default rules, so every user may read them.
const CacheDir = "/var/cache/portcullis"

// cacheEntry is a Script's last answer.
type cacheEntry[A any] struct {
	// Key covers the script, the question and the script's Inputs.
	Key string `json:"key"`
	// Stamps are those of the other paths that the script read.
	Stamps map[string]string `json:"stamps"`
	Answer A                 `json:"answer"`
}

func cacheKey(r *Reader, script Script, question []byte) string {
	sum := sha256.New()
	fmt.Fprintf(sum, "%q %q", script.Source, question)
	for _, p := range script.Inputs {
		fmt.Fprintf(sum, " %q %q", p, r.stamps[p])
	}
	return fmt.Sprintf("%x", sum.Sum(nil))
}

// cacheFiles lists where an answer may be kept: for the machine, and then for a
// user who cannot write there.
func (r *Reader) cacheFiles(name string) []string {
	var files []string
	if name == "" {
		return nil
	}
	if dir, err := r.Root.Resolve(CacheDir); err == nil {
		files = append(files, filepath.Join(dir, name+".json"))
	}
	if dir, err := os.UserCacheDir(); err == nil && os.Geteuid() != 0 && !r.Root.Scratch() {
		files = append(files, filepath.Join(dir, "portcullis", name+".json"))
	}
	return files
}

// load returns the stored answer that has e's Key, if what it read is unchanged.
func (e cacheEntry[A]) load(r *Reader, name string) (answer A, ok bool) {
	for _, file := range r.cacheFiles(name) {
		var stored cacheEntry[A]
		data, _ := os.ReadFile(file) // A missing or damaged entry is only a miss.
		current := json.Unmarshal(data, &stored) == nil && stored.Key == e.Key
		for p, stamp := range stored.Stamps {
			if current {
				r.Watch(p)
				current = r.stamps[p] == stamp
			}
		}
		if current {
			return stored.Answer, true
		}
	}
	return answer, false
}

// store keeps e in the first place that takes it. If none does, Python is asked again next time.
func (e cacheEntry[A]) store(r *Reader, name string) {
	data, err := json.Marshal(e)
	if err != nil || r.DryRun {
		return
	}
	for _, file := range r.cacheFiles(name) {
		if _, err := disk.EnsureFile(file, data, disk.Attrs{Mode: 0o644}); err == nil {
			return
		}
	}
}
