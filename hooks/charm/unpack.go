package charm

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"syscall"

	"portcullis/unitstate/disk"
	"portcullis/unitstate/textfile"
)

// Unpack writes the charm into the empty folder dir. The caller syncs dir, or discards it on error.
func (c *Charm) Unpack(dir string) error {
	err := write(c.path, c.entries, dir)
	if err == nil && c.archive != nil {
		err = c.checkTemplates(dir)
	}
	return err
}

// Install copies a stored charm over a unit's own copy in dir, and returns the
// names that it wrote. Those in earlier, from the last call, go if the charm no
// longer has them; what the unit made itself stays. It can be repeated after a crash.
func Install(stored, dir string, earlier []string) ([]string, error) {
	entries, err := listFolder(stored)
	if err != nil {
		return nil, fmt.Errorf("the stored charm is damaged (%w); store it again with: portcullis refresh APP --path CHARM", err)
	}
	names := make([]string, len(entries))
	for i, e := range entries {
		names[i] = e.name
	}
	slices.Sort(names)
	if err := disk.MkdirAll(dir, 0o755); err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	for _, name := range slices.Backward(earlier) {
		if _, kept := slices.BinarySearch(names, name); !kept {
			_ = root.Remove(name) // a folder stays if the unit has files in it
		}
	}
	if err := write(stored, entries, dir); err != nil {
		return nil, err
	}
	return names, disk.SyncTree(dir)
}

func write(charm string, entries []entry, dir string) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	slices.SortFunc(entries, byName)
	buffer := bufio.NewReaderSize(nil, 64<<10)
	for _, e := range entries {
		if err := e.write(root, buffer); err != nil {
			if fix := disk.Fix(err); fix != "" {
				return fmt.Errorf("cannot copy %q into %s: %w%s", e.name, dir, err, fix)
			}
			return damaged(charm, e.name, err)
		}
	}
	// Each link stays inside by itself, but one may lead through another.
	for _, e := range entries {
		if e.link == "" {
			continue
		}
		if _, err := root.Stat(e.name); err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR) {
			return escapes(charm, e.name)
		}
	}
	return nil
}

// write puts the entry in place of whatever has its name, reading it through buffer.
func (e entry) write(root *os.Root, buffer *bufio.Reader) error {
	if have, err := root.Lstat(e.name); err == nil && (!have.IsDir() || !e.mode.IsDir()) {
		if err := root.RemoveAll(e.name); err != nil {
			return err
		}
	}
	if e.mode.IsDir() {
		return root.MkdirAll(e.name, 0o755)
	}
	if err := root.MkdirAll(path.Dir(e.name), 0o755); err != nil {
		return err
	}
	if e.link != "" {
		return root.Symlink(e.link, e.name)
	}
	source, err := e.open()
	if err != nil {
		return err
	}
	defer source.Close()
	buffer.Reset(struct{ io.Reader }{source})
	content, isScript, err := runnable(buffer)
	if err != nil {
		return err
	}
	mode := fs.FileMode(0o644)
	if isScript || e.mode&0o111 != 0 || e.name == "dispatch" || path.Dir(e.name) == "hooks" {
		mode = 0o755 // archives made on Windows have no such bit
	}
	f, err := root.OpenFile(e.name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = io.Copy(struct{ io.Writer }{f}, content) // with only Read and Write in sight, the one buffer serves
	return errors.Join(err, f.Chmod(mode), f.Close())
}

// runnable returns a file's content, and whether it is a script. One whose "#!"
// line has a byte order mark or a carriage return could never start, so it is
// returned as Linux text. Every other file keeps its bytes, as does a script
// so large that it must carry a payload.
func runnable(buffered *bufio.Reader) (content io.Reader, isScript bool, err error) {
	head, _ := buffered.Peek(buffered.Size()) // a read error comes again below
	first, _, _ := bytes.Cut(head, []byte("\n"))
	marked := slices.ContainsFunc([]string{"\ufeff#!", "\xff\xfe#\x00!\x00"}, func(start string) bool { return bytes.HasPrefix(head, []byte(start)) })
	isScript = marked || bytes.HasPrefix(head, []byte("#!"))
	if !marked && (!isScript || !bytes.HasSuffix(first, []byte("\r"))) {
		return buffered, isScript, nil
	}
	data, err := io.ReadAll(io.LimitReader(buffered, maxScript+1))
	if len(data) > maxScript {
		return io.MultiReader(bytes.NewReader(data), buffered), true, err
	}
	if text, notText := textfile.Decode("", data); notText == nil {
		data = text
	}
	return bytes.NewReader(data), true, err
}
