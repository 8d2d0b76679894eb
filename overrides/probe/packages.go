package probe

import (
	"path"
	"strconv"
	"strings"
)

// PackagesDir is where Debian and Ubuntu install Python's packages.
const PackagesDir = "/usr/lib/python3/dist-packages"

// Packages are the names in PackagesDir.
type Packages []string

// Packages lists PackagesDir, which is empty if it cannot be read.
func (r *Reader) Packages() Packages {
	r.Watch(PackagesDir) // The folder's own time is far cheaper to look at than its list.
	names, _ := r.names(PackagesDir)
	return names
}

// Distribution is an installed Python project.
type Distribution struct {
	// Metadata is its .egg-info or .dist-info folder.
	Metadata string
	// Version holds the leading numbers of its version.
	Version []int
}

// Distribution finds the project of that name. It is the zero Distribution if there is none.
func (p Packages) Distribution(name string) Distribution {
	normal := strings.NewReplacer(".", "_", "-", "_")
	for _, entry := range p {
		project, version, _ := strings.Cut(strings.TrimSuffix(entry, path.Ext(entry)), "-")
		if !strings.HasSuffix(entry, "-info") || !strings.EqualFold(normal.Replace(project), normal.Replace(name)) {
			continue
		}
		found := Distribution{Metadata: path.Join(PackagesDir, entry)}
		version, _, _ = strings.Cut(version, "-") // An egg's name may go on with Python's version.
		for part := range strings.SplitSeq(version, ".") {
			number, err := strconv.Atoi(part)
			if err != nil {
				break
			}
			found.Version = append(found.Version, number)
		}
		return found
	}
	return Distribution{}
}
