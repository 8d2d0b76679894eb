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

// top is the name, in an image, of the path itself.
const top = "."

// image is all that is at one path, by relative name: nothing, a file, a link,
// or a folder with its contents.
type image map[string]entry

type entry struct {
	Mode fs.FileMode `json:"mode,omitempty"` // with its type bits
	UID  int         `json:"uid,omitempty"`  // -1, as GID, for whichever it gets
	GID  int         `json:"gid,omitempty"`
	Data []byte      `json:"-"` // a file's content or a link's target
}

func (e entry) link() bool { return e.Mode&fs.ModeSymlink != 0 }

// meets reports whether e, which was read from disk, is as wanted.
func (e entry) meets(want entry) bool {
	return e.Mode == want.Mode && bytes.Equal(e.Data, want.Data) &&
		(want.UID < 0 || e.UID == want.UID) && (want.GID < 0 || e.GID == want.GID)
}

func (im image) meets(want image) bool { return maps.EqualFunc(im, want, entry.meets) }

// names lists the entries, each folder before what it holds.
func (im image) names() []string {
	names := slices.Sorted(maps.Keys(im))
	if i := slices.Index(names, top); i > 0 {
		names = slices.Insert(slices.Delete(names, i, i+1), 0, top)
	}
	return names
}

// add puts e into a folder's image, below folders like the top one.
func (im image) add(name string, e entry) error {
	if !filepath.IsLocal(name) || filepath.Clean(name) != name {
		return fmt.Errorf("internal error: %q is not a name inside a tree", name)
	}
	if old, ok := im[name]; ok && old.Mode.IsDir() != e.Mode.IsDir() {
		return fmt.Errorf("%q is wanted both as a file and as a folder; rename one", name)
	}
	im[name] = e
	if parent := filepath.Dir(name); parent != top {
		return im.add(parent, im[top])
	}
	return nil
}

// digest identifies the names, modes and contents, but not the owners.
func (im image) digest() string {
	sum := sha256.New()
	for _, name := range im.names() {
		fmt.Fprintf(sum, "%q %o %d\n", name, im[name].Mode, len(im[name].Data))
		sum.Write(im[name].Data)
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

// readImage reads what is at onDisk. Unless tree is set, a folder there is an error.
func readImage(onDisk string, tree bool) (image, error) {
	im := image{}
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
		im[name] = e
		return err
	})
	return im, err
}

// readPlain reads a file that nobody can swap for a link or a pipe meanwhile.
func readPlain(path string) ([]byte, error) {
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, fmt.Errorf("%w%s", err, disk.Fix(err))
	}
	defer f.Close()
	return io.ReadAll(f)
}

// stamp changes whenever what is at onDisk does, and is "" if that cannot be
// read. Inside a tree it costs no reading: any change to a file moves its ctime.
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
