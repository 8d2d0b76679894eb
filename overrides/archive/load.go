package archive

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/klauspost/compress/zip"

	"portcullis/unitstate/diag"
	"portcullis/unitstate/spool"
)

// Load returns the content to give to Open: that of the file at source, or a
// ZIP of the folder at source. Folders with the same names and contents give
// the same bytes. Links in a folder are packed as links, never followed, for
// Open to refuse. The error is a diag.Problem.
func Load(source string) (content spool.Content, err error) {
	if info, statErr := os.Stat(source); statErr == nil && info.IsDir() {
		packed, w := io.Pipe()
		defer packed.Close() // which stops pack
		go func() { w.CloseWithError(pack(w, source)) }()
		content, err = spool.Read(packed, MaxBytes)
	} else {
		content, err = spool.Open(source, MaxBytes)
	}
	if errors.Is(err, spool.ErrTooLarge) {
		return content, TooLarge(source)
	} else if _, explained := errors.AsType[diag.Problem](err); err != nil && !explained {
		return content, diag.Unreadable(source, err)
	}
	return content, err
}

// packer writes a folder into a ZIP, in the order of its names and with no times.
type packer struct {
	source  string
	root    *os.Root
	writer  *zip.Writer
	entries int
	bytes   int64
}

func pack(out io.Writer, source string) error {
	root, err := os.OpenRoot(source)
	if err != nil {
		return err
	}
	defer root.Close()
	p := packer{source: source, root: root, writer: zip.NewWriter(out)}
	if err := p.folder("."); err != nil {
		return err
	}
	return p.writer.Close()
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
