package archive

import (
	"bytes"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/klauspost/compress/zip"

	"portcullis/unitstate/diag"
)

// Load returns the bytes to give to Open: those of the file at source, or a
// ZIP of the folder at source. Folders with the same names and contents give
// the same bytes. Links in a folder are packed as links, never followed, for
// Open to refuse. The error is a diag.Problem.
func Load(source string) ([]byte, error) {
	f, err := os.Open(source)
	if err != nil {
		return nil, diag.Unreadable(source, err)
	}
	defer f.Close()
	info, err := f.Stat()
	switch {
	case err != nil:
		return nil, diag.Unreadable(source, err)
	case info.IsDir():
		return pack(source)
	case info.Size() > MaxBytes:
		return nil, TooLarge(source)
	}
	data := bytes.NewBuffer(make([]byte, 0, info.Size()+bytes.MinRead))
	if _, err := data.ReadFrom(io.LimitReader(f, MaxBytes+1)); err != nil {
		return nil, diag.Unreadable(source, err)
	}
	if data.Len() > MaxBytes {
		return nil, TooLarge(source)
	}
	return data.Bytes(), nil
}

// packer writes a folder into a ZIP, in the order of its names and with no times.
type packer struct {
	source  string
	root    *os.Root
	writer  *zip.Writer
	entries int
	bytes   int64
}

func pack(source string) ([]byte, error) {
	root, err := os.OpenRoot(source)
	if err != nil {
		return nil, diag.Unreadable(source, err)
	}
	defer root.Close()
	var out bytes.Buffer
	p := packer{source: source, root: root, writer: zip.NewWriter(&out)}
	if err := p.folder("."); err != nil {
		return nil, err
	}
	if err := p.writer.Close(); err != nil {
		return nil, diag.Unreadable(source, err)
	}
	return out.Bytes(), nil
}

func (p *packer) folder(dir string) error {
	entries, err := fs.ReadDir(p.root.FS(), dir)
	if err != nil {
		return diag.Unreadable(filepath.Join(p.source, dir), err)
	}
	for _, entry := range entries {
		if ignored(entry.Name()) {
			continue
		}
		if p.entries++; p.entries > MaxEntries {
			return tooMany(p.source)
		}
		name := path.Join(dir, entry.Name())
		switch {
		case !entry.IsDir():
			if err := p.file(name, entry.Type()); err != nil {
				return diag.Unreadable(filepath.Join(p.source, name), err)
			}
		case strings.Count(name, "/") > MaxDepth:
			return diag.Problem{File: filepath.Join(p.source, name), Cause: "the folders nest too deeply", Fix: "move its files up"}
		default:
			if err := p.folder(name); err != nil {
				return err
			}
		}
		if p.bytes > MaxBytes {
			return TooLarge(p.source)
		}
	}
	return nil
}

func (p *packer) file(name string, kind fs.FileMode) error {
	header := &zip.FileHeader{Name: name, Method: zip.Deflate}
	header.SetMode(kind | 0o644)
	w, err := p.writer.CreateHeader(header)
	if err != nil || !kind.IsRegular() {
		return err
	}
	f, err := p.root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer f.Close()
	if info, err := f.Stat(); err == nil && p.bytes+info.Size() > MaxBytes {
		p.bytes += info.Size()
		return nil
	}
	n, err := io.Copy(w, io.LimitReader(f, MaxBytes+1-p.bytes))
	p.bytes += n
	return err
}
