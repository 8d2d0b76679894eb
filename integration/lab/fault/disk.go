package fault

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"portcullis/integration/lab"
)

const (
	filler = "filler"
	// repaired is there once RepairDisks has run.
	repaired = "/run/repaired"
	// RepairDisks is a script that undoes what any Disk has done. A command that runs it is spoiled no later.
	RepairDisks = ": >" + repaired + "; for disk in $(findmnt -no TARGET -S small); do mount -o remount,rw,nr_inodes=9000 $disk; rm -f $disk/" + filler + "; done"
)

// SmallDisk returns a script that moves a folder to a file system of its own, which a Disk can spoil.
func SmallDisk(folder string, megabytes int) string {
	return fmt.Sprintf(`mkdir -p %s /root/disk; mount -t tmpfs -o size=%dm,nr_inodes=9000 small /root/disk
cp -a %[1]s/. /root/disk; mount --bind /root/disk %[1]s; umount /root/disk
`, folder, megabytes)
}

// A Disk is a way for a file system to go wrong.
type Disk struct {
	Name string
	// Advice is what an error must say of it.
	Advice string
	// verbs are the calls that it makes fail.
	verbs []string
	// spoil reports whether it could do so now.
	spoil func(h *Host, mount string, call lab.Call) bool
}

// Disks returns a full disk and a read-only one.
func Disks() []Disk {
	return []Disk{
		{"full", "no space left on device; free some space", []string{"create", "mkdir", "link"}, fill},
		{"read-only", "read-only file system; mount it read-write", []string{"create", "mkdir", "link", "rename", "remove"},
			func(h *Host, mount string, _ lab.Call) bool {
				return h.Try("mount", "-o", "remount,ro", mount).Code == 0 // It cannot while a file is open for writing.
			}},
	}
}

// fill takes every block, so that a file is made and then cannot be
// written. A folder or a link needs no block, so for those it takes every inode too.
func fill(h *Host, mount string, call lab.Call) bool {
	file, err := os.Create(h.Real(mount + "/" + filler))
	h.Must(err)
	for block := make([]byte, 1<<20); err == nil; {
		_, err = file.Write(block)
	}
	if h.Must(file.Close()); !errors.Is(err, syscall.ENOSPC) {
		h.T.Fatalf("filling %s gave %v", mount, err)
	}
	if call.Verb != "create" {
		h.Sh(fmt.Sprintf("mount -o remount,nr_inodes=$(($(stat -fc '%%c - %%d' %s))) %[1]s", mount))
	}
	return true
}

// A Write is a call that a Disk can spoil.
type Write struct {
	// Name tells it from the command's others, and is the same in each run.
	Name string
	// Kind is its place and its verb.
	Kind string
}

// namer returns a function that names each call by what it does, with how often
// the same has come before. Names that change from run to run are made alike.
func namer() func(lab.Call) string {
	varying, seen := regexp.MustCompile(`[0-9a-f]{9,}|[0-9]+`), map[string]int{}
	return func(call lab.Call) string {
		name := varying.ReplaceAllString(call.String(), "N")
		seen[name]++
		return fmt.Sprintf("%s #%d", name, seen[name])
	}
}

// Writes lists the calls of a command that the disk can spoil.
func (d Disk) Writes(calls []lab.Call) (writes []Write) {
	nameOf := namer()
	for _, call := range calls {
		if name := nameOf(call); slices.Contains(d.verbs, call.Verb) && !strings.HasPrefix(call.Path, Store+"/locks/") {
			writes = append(writes, Write{name, Place(call) + " " + call.Verb})
		}
	}
	return writes
}

// Spoil runs a command, and spoils the SmallDisk of one write just before it is
// made, or else that of the next that it can. It returns that disk's folder, or "" if there was none.
func (d Disk) Spoil(h *Host, write Write, args ...string) (out lab.Output, mount string) {
	h.T.Helper()
	mounts, nameOf, due := strings.Fields(h.Sh("rm -f "+repaired+"; findmnt -no TARGET -S small")), namer(), false
	out = h.Intercept(func(call lab.Call) {
		if due = due || nameOf(call) == write.Name; !due || mount != "" || !slices.Contains(d.verbs, call.Verb) {
			return
		}
		i := slices.IndexFunc(mounts, func(mount string) bool { return strings.HasPrefix(call.Path+"/", mount+"/") })
		if _, err := os.Stat(h.Real(repaired)); err != nil && i >= 0 && d.spoil(h, mounts[i], call) {
			mount = mounts[i]
		}
	}, args...)
	return out, mount
}
