package archive_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/klauspost/compress/zip"

	"portcullis/overrides/archive"
)

// raw writes a ZIP whose entries say whatever the headers do, and all hold "text".
func raw(t testing.TB, headers ...zip.FileHeader) []byte {
	t.Helper()
	const crcOfText = 0x3b8ba7c7
	var out bytes.Buffer
	w := zip.NewWriter(&out)
	for _, h := range headers {
		if h.UncompressedSize64 == 0 {
			h.UncompressedSize64 = 4
		}
		h.CompressedSize64, h.CRC32 = 4, h.CRC32^crcOfText
		f, err := w.CreateRaw(&h)
		if err == nil {
			_, err = f.Write([]byte("text"))
		}
		must(t, err)
	}
	must(t, w.Close())
	return out.Bytes()
}

func must(t testing.TB, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func withMode(name string, mode fs.FileMode) zip.FileHeader {
	h := zip.FileHeader{Name: name}
	h.SetMode(mode)
	return h
}

// contents returns "path=text" for each entry, and every error on the way.
func contents(data []byte) ([]string, error) {
	entries, problems, err := archive.Open("p.zip", bytes.NewReader(data))
	problems.Add(err)
	var got []string
	for _, entry := range entries {
		text, err := entry.Read()
		problems.Add(err)
		got = append(got, entry.Path+"="+string(text))
	}
	return got, problems.Err()
}

func TestPathsAreCleanedAndSorted(t *testing.T) {
	got, err := contents(raw(t,
		zip.FileHeader{Name: `z\a`}, zip.FileHeader{Name: "./b//./c"}, zip.FileHeader{Name: "caf\x82"}, zip.FileHeader{Name: `folder\`},
		zip.FileHeader{Name: "__MACOSX/b/c"}, zip.FileHeader{Name: "b/.hidden/c"}, withMode(".link", fs.ModeSymlink)))
	if want := []string{"b/c=text", "caf_=text", "z/a=text"}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestFaultyEntries(t *testing.T) {
	for _, tc := range []struct {
		header zip.FileHeader
		want   string
	}{
		{zip.FileHeader{Name: "a/../b"}, "a/../b: the path leads out"},
		{zip.FileHeader{Name: `..\b`}, "../b: the path leads out"},
		{zip.FileHeader{Name: "/etc/b"}, "/etc/b: the path leads out"},
		{zip.FileHeader{Name: `C:\b`}, "C:/b: the path leads out"},
		{zip.FileHeader{Name: "a\x1b[2J"}, `"a\x1b[2J": the name has a control character`},
		{zip.FileHeader{Name: strings.Repeat("a/", 17) + "b"}, "more than 16 folders deep"},
		{withMode("a", fs.ModeSymlink), "a: it is a link"},
		{withMode("a", fs.ModeNamedPipe), "a: it is not a regular file"},
		{zip.FileHeader{Name: "a", Flags: 1}, "a: it is encrypted"},
		{zip.FileHeader{Name: "a", Method: 12}, "a: it is packed with method 12"},
		{zip.FileHeader{Name: "a", CRC32: 1}, "a: it is damaged"},
		{zip.FileHeader{Name: "a", UncompressedSize64: 2}, "a: it is damaged"},
		{zip.FileHeader{Name: "a", UncompressedSize64: 9}, "a: it is damaged"},
		{zip.FileHeader{Name: ".a", UncompressedSize64: 1 << 63}, "p.zip: it holds more than 128 MiB"},
	} {
		if _, err := contents(raw(t, tc.header)); err == nil || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("got %v, want %s", err, tc.want)
		}
	}
}

func TestFaultyArchives(t *testing.T) {
	half := zip.FileHeader{Name: "a", UncompressedSize64: archive.MaxBytes/2 + 1}
	for want, data := range map[string][]byte{
		"p.zip: it is empty":                    nil,
		"p.zip: it is not a ZIP":                []byte("a: role:b\n"),
		"p.zip: the ZIP is cut short":           raw(t, zip.FileHeader{Name: "a"})[:40],
		"p.zip: it holds more than 128 MiB":     raw(t, half, half),
		"p.zip: it has more than 20000 entries": raw(t, slices.Repeat([]zip.FileHeader{{Name: "a"}}, archive.MaxEntries+1)...),
	} {
		if _, _, err := archive.Open("p.zip", bytes.NewReader(data)); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func load(t *testing.T, source string) []byte {
	t.Helper()
	content, err := archive.Load(source)
	must(t, err)
	defer content.Close()
	data, err := io.ReadAll(content)
	must(t, err)
	return data
}

func TestEqualFoldersPackAlike(t *testing.T) {
	var packed [2][]byte
	for i := range packed {
		dir := t.TempDir()
		file, when := filepath.Join(dir, "compute", "x.yaml"), time.Unix(int64(i)<<30, 0)
		must(t, os.Mkdir(filepath.Dir(file), 0o755), os.WriteFile(file, []byte("text"), 0o600+0o44*fs.FileMode(i)),
			os.Chtimes(file, when, when), os.WriteFile(filepath.Join(dir, fmt.Sprint(".hidden", i)), nil, 0o644))
		packed[i] = load(t, dir)
	}
	if got, err := contents(packed[0]); err != nil || !slices.Equal(got, []string{"compute/x.yaml=text"}) || !bytes.Equal(packed[0], packed[1]) {
		t.Errorf("got %q, %v; the same bytes: %v", got, err, bytes.Equal(packed[0], packed[1]))
	}
}

func TestLinksAndPipesInAFolderAreNotRead(t *testing.T) {
	dir := t.TempDir()
	must(t, os.Symlink(t.TempDir(), filepath.Join(dir, "link")), syscall.Mkfifo(filepath.Join(dir, "pipe"), 0o644))
	if _, err := contents(load(t, dir)); err == nil || !strings.Contains(err.Error(), "link: it is a link") || !strings.Contains(err.Error(), "pipe: it is not a regular file") {
		t.Errorf("got %v", err)
	}
}

func TestLoadRefuses(t *testing.T) {
	wide, deep := t.TempDir(), t.TempDir()
	big := filepath.Join(wide, "big.zip")
	must(t, os.WriteFile(big, nil, 0o644), os.Truncate(big, archive.MaxBytes+1), os.MkdirAll(deep+strings.Repeat("/a", 30), 0o755))
	for source, want := range map[string]string{
		big: "more than 128 MiB", wide: "more than 128 MiB", deep: "nest too deeply", wide + "/absent": "no such file",
	} {
		if _, err := archive.Load(source); err == nil || !strings.HasPrefix(err.Error(), source) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

// No bytes make the reader panic, or return a path that leaves its folder.
func FuzzOpen(f *testing.F) {
	f.Add(raw(f, zip.FileHeader{Name: `./a\b.yaml`}, zip.FileHeader{Name: "../c", Method: zip.Deflate}, withMode("d", fs.ModeSymlink)))
	f.Fuzz(func(t *testing.T, data []byte) {
		entries, _, _ := archive.Open("p.zip", bytes.NewReader(data))
		for _, entry := range entries {
			if !fs.ValidPath(entry.Path) || strings.ContainsAny(entry.Path, "\\\x00\n") {
				t.Errorf("path %q", entry.Path)
			}
			if text, err := entry.Read(); err == nil && len(text) > archive.MaxBytes {
				t.Errorf("read %d bytes", len(text))
			}
		}
	})
}
