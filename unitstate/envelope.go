package unitstate

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
)

// Format is the version of everything in the state folder that this release
// writes. It reads every version up to this one.
const Format = 1

// envelope wraps the state and every record, so that damage and newer formats
// are told from content.
type envelope struct {
	Format int             `json:"format"`
	SHA256 Digest          `json:"sha256"`
	Data   json.RawMessage `json:"data"`
}

// DamagedError is a stored file that is not as it was written.
type DamagedError struct {
	Path, Cause string
}

func (e *DamagedError) Error() string { return fmt.Sprintf("%s is damaged: %s", e.Path, e.Cause) }

func isDamaged(err error) bool {
	_, damaged := errors.AsType[*DamagedError](err)
	return damaged
}

// newerError is a stored file that a later release wrote. Nothing may replace it.
type newerError struct {
	path   string
	format int
}

func (e *newerError) Error() string {
	return fmt.Sprintf("%s has format %d, and this release reads up to %d; upgrade portcullis", e.path, e.format, Format)
}

func isNewer(err error) bool {
	_, newer := errors.AsType[*newerError](err)
	return newer
}

const sealEnd = "}\n"

func sealStart(data []byte) []byte {
	return fmt.Appendf(nil, `{"format":%d,"sha256":%q,"data":`, Format, DigestOf(data))
}

func seal(data []byte) []byte { return slices.Concat(sealStart(data), data, []byte(sealEnd)) }

// unseal returns the data in the file that was read from path.
func unseal(path string, file []byte) ([]byte, error) {
	// Nearly every file is just as seal wrote it, and needs no parsing.
	_, rest, _ := bytes.Cut(file, []byte(`"data":`))
	if data, ok := bytes.CutSuffix(rest, []byte(sealEnd)); ok && bytes.HasPrefix(file, sealStart(data)) {
		return data, nil
	}
	var e envelope
	// A newer format may have changed everything but the way that it starts.
	if _, err := fmt.Fscanf(bytes.NewReader(file), `{"format":%d`, &e.Format); err != nil || e.Format <= Format {
		if err := json.Unmarshal(file, &e); err != nil {
			return nil, &DamagedError{Path: path, Cause: "it is cut short or is not JSON"}
		}
	}
	switch {
	case e.Format > Format:
		return nil, &newerError{path: path, format: e.Format}
	case e.Format < 1 || DigestOf(e.Data) != e.SHA256:
		return nil, &DamagedError{Path: path, Cause: "its checksum does not match"}
	}
	return e.Data, nil
}
