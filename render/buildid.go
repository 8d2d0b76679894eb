package render

import (
	"crypto/rand"
	"debug/elf"
	"os"
	"sync"
)

// own is worked out on first use.
var own struct {
	once sync.Once
	id   string
}

// BuildID tells this program from every other build, which may render
// differently. It belongs in every FileSet's Input.
func BuildID() string {
	own.once.Do(func() { own.id = buildID("/proc/self/exe") })
	return own.id
}

// buildID identifies the program at path by the hash of its content that the Go
// linker leaves in an ELF note. A program that was linked without one is hashed
// here. One that cannot be read gets an ID that matches no other.
func buildID(path string) string {
	if program, err := elf.Open(path); err == nil {
		defer program.Close()
		if section := program.Section(".note.go.buildid"); section != nil {
			if note, err := section.Data(); err == nil {
				return Fingerprint(note)
			}
		}
	}
	if content, err := os.ReadFile(path); err == nil {
		return Fingerprint(content)
	}
	return rand.Text()
}
