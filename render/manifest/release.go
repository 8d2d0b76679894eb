package manifest

import (
	"fmt"
	"slices"
	"strings"

	"portcullis/unitstate/diag"
)

// releases returns OpenStack's code names, oldest first.
func releases() []string {
	return strings.Fields(`diablo essex folsom grizzly havana icehouse juno kilo liberty mitaka newton ocata pike
		queens rocky stein train ussuri victoria wallaby xena yoga zed antelope bobcat caracal dalmatian epoxy
		flamingo gazpacho hibiscus`)
}

// findRelease returns the index in releases of a code name, of a number such as
// 2023.1, or of the release in an origin such as cloud:jammy-zed/updates. No
// name means the newest.
func findRelease(typed string) (int, error) {
	names := releases()
	name := strings.ToLower(strings.TrimSpace(typed))
	if name == "" {
		return len(names) - 1, nil
	}
	if origin, ok := strings.CutPrefix(name, "cloud:"); ok {
		_, name, _ = strings.Cut(origin, "-")
		name, _, _ = strings.Cut(name, "/")
	}
	for i, candidate := range names {
		// There are two a year, and diablo was the second of 2011.
		if name == candidate || name == fmt.Sprintf("%d.%d", 2011+(i+1)/2, 1+(i+1)%2) {
			return i, nil
		}
	}
	fix := diag.SuggestOr(name, names, "write a code name such as caracal, or a number such as 2024.1")
	return 0, fmt.Errorf("%q is not an OpenStack release; %s", typed, fix)
}

// folders returns where templates are looked for under a release, in order: its
// own folder, the older ones, the templates folder itself, and the fallbacks.
// Only the release folders among present are listed.
func (m *Manifest) folders(release int, present []string) []string {
	var folders []string
	for _, name := range slices.Backward(releases()[:release+1]) {
		if slices.Contains(present, name) {
			folders = append(folders, templatesDir+"/"+name)
		}
	}
	return append(append(folders, templatesDir), m.fallbacks...)
}
