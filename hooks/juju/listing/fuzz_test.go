package listing

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"portcullis/unitstate/disk"
)

// Each byte is a turn at the machine's lock. Wherever our question's own line
// falls, the unit has run since then exactly if it has a later turn.
func FuzzLockLog(f *testing.F) {
	f.Add([]byte{0, 2}, []byte{3, 4}, true)
	f.Add([]byte{}, []byte{2, 1}, false)
	const hook, command = 0, 1 // the turns of web/1; the rest are of units with like names
	turns := []string{"web/1 uniter (run install hook)", "web/1 uniter (run commands)", "web/10 uniter (run commands)", "my-web/1 uniter (run start hook)", "db/1 uniter (run commands)"}
	top := f.TempDir()
	root, err := disk.NewRoot(top)
	if err != nil || os.MkdirAll(filepath.Dir(top+lockLog), 0o700) != nil {
		f.Fatal("cannot make the log's folder", err)
	}
	f.Fuzz(func(t *testing.T, ahead, later []byte, ownLineIsLate bool) {
		var log []byte
		write := func(some ...byte) {
			for _, turn := range some {
				log = fmt.Appendf(log, "2026-01-02 03:04:05 machine-0: %s, waited 0s, held 1s\n", turns[turn])
			}
			if err := os.WriteFile(top+lockLog, log, 0o600); err != nil {
				t.Fatal(err)
			}
		}
		inRange := func(some []byte) []byte {
			return bytes.Map(func(r rune) rune { return r % rune(len(turns)) }, some)
		}
		ahead, later = bytes.ReplaceAll(inRange(ahead), []byte{command}, nil), inRange(later)

		write(command, hook)
		asked := endOfLog(root)
		if write(ahead...); !ownLineIsLate {
			write(command)
		}
		answered := pastQuestion(root, "web/1", asked)
		if ownLineIsLate {
			write(command)
		}
		write(later...)
		if got, want := ranSince(root, "web/1", answered), bytes.ContainsAny(later, "\x00\x01"); got != want {
			t.Errorf("got %t, want %t, from %+v in:\n%s", got, want, answered, log)
		}
	})
}
