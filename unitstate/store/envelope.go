package store

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"portcullis/unitstate"
)

// The versions that this release writes. It reads every version up to them.
const (
	// Format is that of the state and its history.
	Format       = 2
	recordFormat = 1
)

// envelope wraps the state and every record, so that damage and newer formats
// are told from content.
type envelope struct {
	Format int              `json:"format"`
	SHA256 unitstate.Digest `json:"sha256"`
	Data   json.RawMessage  `json:"data"`
}

// DamagedError is a stored file that is not as it was written.
type DamagedError struct {
	Path, Cause string
	// NoCopy is set where Restore has nothing to replace the file with.
	NoCopy bool
}

func (e *DamagedError) Error() string { return fmt.Sprintf("%s is damaged: %s", e.Path, e.Cause) }

func isDamaged(err error) bool {
	_, damaged := errors.AsType[*DamagedError](err)
	return damaged
}

func withRestore(err error) error {
	if isDamaged(err) {
		return fmt.Errorf("%w; bring back the last good state with: portcullis restore", err)
	}
	return err
}

// newerError is a stored file that a later release wrote. Nothing may replace it.
type newerError struct {
	path           string
	format, newest int
}

func (e *newerError) Error() string {
	return fmt.Sprintf("%s has format %d, and this release reads up to %d; upgrade portcullis", e.path, e.format, e.newest)
}

func isNewer(err error) bool {
	_, newer := errors.AsType[*newerError](err)
	return newer
}

const sealEnd = "}\n"

func sealStart(data []byte, format int) []byte {
	return fmt.Appendf(nil, `{"format":%d,"sha256":%q,"data":`, format, unitstate.DigestOf(data))
}

func seal(data []byte, format int) []byte {
	return slices.Concat(sealStart(data, format), data, []byte(sealEnd))
}

// unseal returns the data in the file that was read from path, and its format,
// which must be no later than newest.
func unseal(path string, file []byte, newest int) (data []byte, format int, err error) {
	// Nearly every file is just as seal wrote it, and needs no parsing.
	_, rest, _ := bytes.Cut(file, []byte(`"data":`))
	if data, ok := bytes.CutSuffix(rest, []byte(sealEnd)); ok && bytes.HasPrefix(file, sealStart(data, newest)) {
		return data, newest, nil
	}
	var e envelope
	// A newer format may have changed everything but the way that it starts.
	if _, err := fmt.Fscanf(bytes.NewReader(file), `{"format":%d`, &e.Format); err != nil || e.Format <= newest {
		if err := json.Unmarshal(file, &e); err != nil {
			return nil, 0, &DamagedError{Path: path, Cause: "it is cut short or is not JSON"}
		}
	}
	switch {
	case e.Format > newest:
		return nil, 0, &newerError{path: path, format: e.Format, newest: newest}
	case e.Format < 1 || unitstate.DigestOf(e.Data) != e.SHA256:
		return nil, 0, &DamagedError{Path: path, Cause: "its checksum does not match"}
	}
	return e.Data, e.Format, nil
}
