package probe

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"portcullis/unitstate/disk"
)

const (
	// systemPython is the interpreter that the distribution's OpenStack runs on.
	systemPython = "/usr/bin/python3"
	// pythonTimeout is far more than importing any service takes.
	pythonTimeout = time.Minute
	nobody        = 65534
)

// Script is a Python program that answers one question.
type Script struct {
	// Name is the name of its answer in the cache. With none, the answer is not cached.
	Name string
	// Source reads the question as JSON from its first argument, and writes a reply to
	// file descriptor 3, which the code that it imports cannot print to by accident.
	Source string
	// Inputs are the files and folders, as for Reader.Watch, whose code it runs.
	Inputs []string
}

// reply is what a Script writes.
type reply[A any] struct {
	Answer A `json:"answer"`
	// Error, unless empty, is why there is no answer.
	Error string `json:"error"`
	// Read are the paths that the answer or the error depends on, beyond the Script's Inputs.
	Read []string `json:"read"`
}

// Ask returns a script's answer to a question, from the cache if nothing that it
// depends on has changed. Either way r then watches all of that.
func Ask[A, Q any](r *Reader, script Script, question Q) (A, error) {
	var got reply[A]
	argument, err := json.Marshal(question)
	if err != nil {
		return got.Answer, err
	}
	r.Watch(script.Inputs...)
	entry := cacheEntry[A]{Key: cacheKey(r, script, argument)}
	if cached, ok := entry.load(r, script.Name); ok {
		return cached, nil
	}
	output, err := runPython(script.Source, string(argument), r.writerOf(script.Inputs))
	if err == nil {
		err = json.Unmarshal(output, &got)
	}
	if err != nil {
		return got.Answer, err
	}
	if r.Watch(got.Read...); got.Error != "" {
		return got.Answer, fmt.Errorf("%.300s", got.Error)
	}
	entry.Answer, entry.Stamps = got.Answer, map[string]string{}
	for _, p := range got.Read {
		entry.Stamps[p] = r.stamps[p]
	}
	entry.store(r, script.Name)
	return got.Answer, nil
}

// writerOf returns whom root must become to run the code in paths, or nil if
// only root can change it. Otherwise whoever can would gain root's rights.
func (r *Reader) writerOf(paths []string) *syscall.Credential {
	if os.Geteuid() != 0 {
		return nil
	}
	for _, p := range paths {
		info, err := r.Root.Stat(p)
		if err != nil {
			continue
		}
		switch owner := disk.AttrsOf(info).Owner; {
		case info.Mode()&0o002 != 0:
			return &syscall.Credential{Uid: nobody, Gid: nobody}
		case info.Mode()&0o020 != 0 && owner.GID != 0:
			return &syscall.Credential{Uid: nobody, Gid: uint32(owner.GID)}
		case !disk.Trusted(owner.UID):
			return &syscall.Credential{Uid: uint32(owner.UID), Gid: uint32(cmp.Or(owner.GID, nobody))}
		}
	}
	return nil
}

func runPython(source, argument string, user *syscall.Credential) ([]byte, error) {
	python, err := exec.LookPath(systemPython)
	if err != nil {
		if python, err = exec.LookPath(path.Base(systemPython)); err != nil {
			return nil, errors.New("python3 is not installed")
		}
	}
	output, err := replyFile()
	if err != nil {
		return nil, err
	}
	defer output.Close()
	ctx, cancel := context.WithTimeout(context.Background(), pythonTimeout)
	defer cancel()
	// -I keeps the caller's environment and folder out of it, and -B leaves no bytecode behind.
	cmd := exec.CommandContext(ctx, python, "-I", "-B", "-", argument)
	var stderr bytes.Buffer
	cmd.Stdin, cmd.Stderr, cmd.ExtraFiles = strings.NewReader(source), &stderr, []*os.File{output}
	cmd.Dir, cmd.Env, cmd.WaitDelay = "/", []string{"PATH=" + disk.SystemPath, "LANG=C.UTF-8"}, time.Second
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: user}
	if err := cmd.Run(); ctx.Err() != nil {
		return nil, fmt.Errorf("python3 gave no answer in %v", pythonTimeout)
	} else if err != nil && !errors.Is(err, exec.ErrWaitDelay) {
		// Python's last line is the exception.
		text := strings.TrimSpace(stderr.String())
		return nil, fmt.Errorf("%.300s", cmp.Or(text[strings.LastIndexByte(text, '\n')+1:], err.Error()))
	}
	return io.ReadAll(io.NewSectionReader(output, 0, maxFileBytes))
}

// replyFile returns a file that lives only in memory.
func replyFile() (*os.File, error) {
	fd, err := unix.MemfdCreate("reply", unix.MFD_CLOEXEC)
	return os.NewFile(uintptr(fd), "reply"), err
}
