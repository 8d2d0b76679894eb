package fleet

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"strings"

	"portcullis/unitstate/build"
	"portcullis/unitstate/textfile"
)

// Binary is a build of portcullis that can be shipped.
type Binary struct {
	content []byte
	sum     string // SHA-256, in hexadecimal
	machine uint16 // ELF's number for its architecture
}

// ReadBinary reads the Linux executable at path.
func ReadBinary(path string) (Binary, error) {
	const byteOrderAt, machineAt, bigEndian = 5, 18, 2
	content, err := textfile.ReadBytes(path, build.MaxProgramSize)
	if err != nil {
		return Binary{}, err
	}
	if len(content) < machineAt+2 || !bytes.HasPrefix(content, []byte("\x7fELF")) {
		return Binary{}, fmt.Errorf("%q is not a Linux executable; name a build of portcullis", path)
	}
	var order binary.ByteOrder = binary.LittleEndian
	if content[byteOrderAt] == bigEndian {
		order = binary.BigEndian
	}
	sum := sha256.Sum256(content)
	return Binary{content: content, sum: hex.EncodeToString(sum[:]), machine: order.Uint16(content[machineAt:])}, nil
}

// fits reports whether b is built for the machine that "uname -m" names.
func (b Binary) fits(machine string) bool {
	switch b.machine {
	case 3:
		return machine == "i386" || machine == "i586" || machine == "i686"
	case 21:
		return machine == "ppc64le"
	case 22:
		return machine == "s390x"
	case 40:
		return strings.HasPrefix(machine, "armv")
	case 62:
		return machine == "x86_64"
	case 183:
		return machine == "aarch64"
	case 243:
		return machine == "riscv64"
	}
	return false
}
