package disk

import (
	"os"
	"path"
	"slices"
	"strings"
)

// WithoutRevision turns /snap/NAME/REVISION/... into a path that outlasts an
// upgrade of the snap. Any other path is returned as it is.
func WithoutRevision(program string) string {
	for _, mounts := range []string{"/snap/", "/var/lib/snapd/snap/"} {
		if rest, ok := strings.CutPrefix(program, mounts); ok {
			if parts := strings.Split(rest, "/"); len(parts) > 2 {
				return mounts + path.Join(slices.Replace(parts, 1, 2, "current")...)
			}
		}
	}
	return program
}

// Program returns the path of this program, in a form that may be stored.
func Program() (string, error) {
	program, err := os.Executable()
	return WithoutRevision(program), err
}
