package main

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"

	"github.com/klauspost/compress/zip"
	"github.com/rogpeppe/go-internal/testscript"
)

type scriptCommand = func(ts *testscript.TestScript, neg bool, args []string)

func scriptCommands() map[string]scriptCommand {
	return map[string]scriptCommand{
		"exits": exits,
		"zip":   zipFolder,
	}
}

// exits CODE PROGRAM [ARG...] runs the program and requires that exit code.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	want, err := strconv.Atoi(args[0])
	ts.Check(err)
	got := 0
	err = ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		got, err = exit.ExitCode(), nil
	}
	ts.Check(err)
	if got != want {
		ts.Fatalf("exit code %d, want %d", got, want)
	}
}

// zip FILE DIR packs what DIR holds, with its modes and links.
func zipFolder(ts *testscript.TestScript, _ bool, args []string) {
	file, err := os.Create(ts.MkAbs(args[0]))
	ts.Check(err)
	archive, dir := zip.NewWriter(file), ts.MkAbs(args[1])
	ts.Check(filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		info, err := entry.Info()
		ts.Check(err)
		header := &zip.FileHeader{Name: path[len(dir)+1:], Method: zip.Deflate}
		header.SetMode(info.Mode())
		w, err := archive.CreateHeader(header)
		ts.Check(err)
		content, err := os.Readlink(path)
		if err != nil {
			content = ts.ReadFile(path)
		}
		_, err = w.Write([]byte(content))
		return err
	}))
	ts.Check(errors.Join(archive.Close(), file.Close()))
}
