// Package report describes a machine: its status, its ports, and what
// doctor finds. It changes nothing and takes no lock.
package report

import (
	"portcullis/hooks/files"
	"portcullis/hooks/unitdir"
	"portcullis/render/firewall"
	"portcullis/unitstate/disk"
	"portcullis/unitstate/store"
)

// Reporter reads one machine.
type Reporter struct {
	Root     disk.Root
	Store    *store.Store
	Dirs     unitdir.Dirs
	Files    *files.Converger
	Firewall *firewall.Enforcer
}
