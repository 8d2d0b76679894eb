package disk

import (
	"fmt"
	"os"
	"path"
	"slices"
	"strings"
)

// SystemPath is the PATH on which a host's programs are usually found.
const SystemPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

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
	if err != nil {
		return "", fmt.Errorf("cannot find this program: %w; mount /proc", err)
	}
	return WithoutRevision(program), nil
}
