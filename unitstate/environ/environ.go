// Package environ is a process's environment as a value, so that it is passed
// to the code that depends on it.
package environ

import (
	"slices"
	"strings"
)

// Vars is an environment, as "KEY=value" strings.
type Vars []string

// Get returns the value of key, or "" if it is not set.
func (v Vars) Get(key string) string {
	for _, pair := range slices.Backward(v) {
		if name, value, _ := strings.Cut(pair, "="); name == key {
			return value
		}
	}
	return ""
}

// Without returns a copy less the pairs that start with one of the prefixes. It
// is never nil, which os/exec would take for this process's own environment.
func (v Vars) Without(prefixes ...string) Vars {
	return slices.DeleteFunc(append(Vars{}, v...), func(pair string) bool {
		return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(pair, prefix) })
	})
}
