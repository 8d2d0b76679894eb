// Package environ is a process's environment as a value, so that it is passed
// to the code that depends on it.
package environ

import (
	"fmt"
	"os"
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

// BootID returns the kernel's ID of the present boot.
func BootID() (string, error) {
	id, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	if err != nil {
		return "", fmt.Errorf("cannot tell which boot this is: %w; mount /proc", err)
	}
	return strings.TrimSpace(string(id)), nil
}
