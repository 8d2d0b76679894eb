package render

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"portcullis/unitstate/disk"
)

// top is the name, in a snapshot, of the path itself.
const top = "."

// snapshot is all that is at one path, by relative name: nothing, a file, a link,
// or a folder with its contents.
type snapshot map[string]entry

type entry struct {
	Mode fs.FileMode `json:"mode,omitempty"` // with its type bits
	UID  int         `json:"uid,omitempty"`  // -1, as GID, for whichever it gets
	GID  int         `json:"gid,omitempty"`
	Data []byte      `json:"-"` // a file's content or a link's target
}

func (e entry) link() bool { return e.Mode&fs.ModeSymlink != 0 }

// matches reports whether e, which was read from disk, is as wanted.
func (e entry) matches(want entry) bool {
	return e.Mode == want.Mode && bytes.Equal(e.Data, want.Data) &&
		(want.UID < 0 || e.UID == want.UID) && (want.GID < 0 || e.GID == want.GID)
}

func (snap snapshot) matches(want snapshot) bool { return maps.EqualFunc(snap, want, entry.matches) }

// names lists the entries, each folder before what it holds.
func (snap snapshot) names() []string {
	names := slices.Sorted(maps.Keys(snap))
	if i := slices.Index(names, top); i > 0 {
		names = slices.Insert(slices.Delete(names, i, i+1), 0, top)
	}
	return names
}

// add puts e into a folder's snapshot, below folders like the top one.
func (snap snapshot) add(name string, e entry) error {
	if !filepath.IsLocal(name) || filepath.Clean(name) != name {
		return fmt.Errorf("internal error: %q is not a name inside a tree", name)
	}
	if old, ok := snap[name]; ok && old.Mode.IsDir() != e.Mode.IsDir() {
		return fmt.Errorf("%q is wanted both as a file and as a folder; rename one", name)
	}
	snap[name] = e
	if parent := filepath.Dir(name); parent != top {
		return snap.add(parent, snap[top])
	}
	return nil
}

// digest identifies the names, modes and contents, but not the owners.
func (snap snapshot) digest() string {
	sum := sha256.New()
	for _, name := range snap.names() {
		fmt.Fprintf(sum, "%q %o %d\n", name, snap[name].Mode, len(snap[name].Data))
		sum.Write(snap[name].Data)
	}
	return hex.EncodeToString(sum.Sum(nil))
}

// walk calls visit for onDisk and all below it, following no link. A missing one is no error.
func walk(onDisk string, visit func(name, path string, info fs.FileInfo) error) error {
	return filepath.Walk(onDisk, func(path string, info fs.FileInfo, err error) error {
		switch {
		case path == onDisk && (errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)):
			return nil
		case err != nil:
			return err
		case path == onDisk:
			return visit(top, path, info)
		}
		return visit(path[len(onDisk)+1:], path, info)
	})
}

// readSnapshot reads what is at onDisk. Unless tree is set, a folder there is an error.
func readSnapshot(onDisk string, tree bool) (snapshot, error) {
	snap := snapshot{}
	err := walk(onDisk, func(name, path string, info fs.FileInfo) (err error) {
		owner := disk.AttrsOf(info).Owner
		e := entry{Mode: info.Mode(), UID: owner.UID, GID: owner.GID}
		switch {
		case e.Mode.IsRegular():
			e.Data, err = readPlain(path)
		case e.link():
			var target string
			target, err = os.Readlink(path)
			e.Data = []byte(target)
		case !e.Mode.IsDir():
			err = fmt.Errorf("%q is a device, pipe or socket; move it away", path)
		case !tree:
			err = fmt.Errorf("%q is a folder where a file is wanted; move it away", path)
		}
		snap[name] = e
		return err
	})
	return snap, err
}

// readPlain reads a file. If it has just been replaced, a link is not followed and a
// pipe does not block.
func readPlain(path string) ([]byte, error) {
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, fmt.Errorf("%w%s", err, disk.Fix(err))
	}
	defer f.Close()
	return io.ReadAll(f)
}

// stamp returns a value that changes whenever what is at onDisk does, or "" if that
// cannot be read. The files of a tree are not read, since any change to one moves its
// ctime.
func stamp(onDisk string) string {
	sum := sha256.New()
	err := walk(onDisk, func(name, path string, info fs.FileInfo) error {
		st, ok := info.Sys().(*syscall.Stat_t)
		if !ok {
			return errors.ErrUnsupported
		}
		fmt.Fprintf(sum, "%q %o %d:%d %d ", name, st.Mode, st.Uid, st.Gid, st.Size)
		if name != top || !info.Mode().IsRegular() {
			fmt.Fprintln(sum, st.Ino, st.Ctim.Nano())
			return nil
		}
		content, err := readPlain(path)
		sum.Write(content)
		return err
	})
	if err != nil {
		return ""
	}
	return hex.EncodeToString(sum.Sum(nil))
}

// Fingerprint returns a digest that tells one list of parts from any other.
func Fingerprint[T string | []byte](parts ...T) string {
	sum := sha256.New()
	for _, part := range parts {
		fmt.Fprintf(sum, "%d:", len(part))
		sum.Write([]byte(part))
	}
	return hex.EncodeToString(sum.Sum(nil))
}
