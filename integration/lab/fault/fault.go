// Package fault kills Portcullis, or spoils its disk, at a chosen step of its
// work, and tells whether the host is as it should be afterwards.
package fault

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

var (
	seed = flag.Uint64("fault-seed", 1, "the seed of the fault tests")
	only = flag.String("jobs", "", "run only the groups of jobs in which a name matches this pattern")
	// Soak is how many kills to make, or 0 for the short run.
	Soak = flag.Int("soak", 0, "how many kills to make, with the other fault tests sized to match; 0 is the short run")
)

const (
	// Store is a host's state folder.
	Store = "/var/lib/portcullis"
	// StateFile is the state in it.
	StateFile = Store + "/state.json"
	// Secret is the value of one of the shop's options.
	Secret = "hunter2-s3cret"
	// EndUndoTimer is a script that has a systemd host's undo timer act at once, as it would when its time was up.
	EndUndoTimer = "systemctl stop 'portcullis-undo-*.scope'"
	// NoRaceNap stops a build with the race detector from sleeping as it exits.
	NoRaceNap = "GORACE=atexit_sleep_ms=0"
)

// Random returns one of the seed's streams.
func Random(t *testing.T, stream int) *rand.Rand {
	t.Logf("seed %d", *seed)
	return rand.New(rand.NewPCG(*seed, uint64(stream)))
}

// Tally lists counts by name.
func Tally(counts map[string]int) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprint(name, " ", counts[name]))
	}
	return strings.Join(parts, ", ")
}
