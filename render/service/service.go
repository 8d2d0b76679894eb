// Package service makes systemd services read changed files, and checks
// that they are healthy afterwards. Every wait is bounded.
package service

import (
	"cmp"
	"fmt"
	"path"
	"strings"
	"time"
)

// DefaultTimeout applies to a Service that sets none. It is systemd's own limit on a start.
const DefaultTimeout = 90 * time.Second

// Service says how one systemd unit is checked, reloaded and probed.
type Service struct {
	// Name is the unit's name; ".service" may be left out.
	Name string `json:"name"`
	// Check is a command that exits 0 if the files on disk are valid. Optional.
	Check []string `json:"check,omitempty"`
	// Restart asks for a stop and a start instead of a reload.
	Restart bool `json:"restart,omitempty"`
	// URL must answer with a status below 400 after a reload. Optional.
	URL string `json:"url,omitempty"`
	// Timeout bounds the check, the reload and the wait for URL, each. Zero means DefaultTimeout.
	Timeout time.Duration `json:"timeout,omitempty"`
	// IfRunning means that the service is left alone when it is stopped, masked
	// or missing.
	IfRunning bool `json:"if-running,omitempty"`
}

// Unit returns the name as systemd wants it, with its type.
func (s Service) Unit() string {
	switch path.Ext(s.Name) {
	case ".service", ".socket", ".target", ".timer", ".path", ".mount":
		return s.Name
	}
	return s.Name + ".service"
}

func (s Service) timeout() time.Duration { return cmp.Or(s.Timeout, DefaultTimeout) }

// UnhealthyError means that a service does not work with the files that it was given.
// Every other error of this package means that the service could not be asked.
type UnhealthyError struct {
	Service string
	// Cause completes a sentence that starts with the service's name.
	Cause string
	// Output is the end of what the service or its check printed. It may be empty.
	Output string
}

func (e *UnhealthyError) Error() string {
	text := fmt.Sprintf("service %q %s", e.Service, e.Cause)
	if e.Output == "" {
		return text
	}
	return text + ":\n    " + strings.ReplaceAll(e.Output, "\n", "\n    ")
}
