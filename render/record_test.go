package render

import (
	"encoding/json"
	"errors"
	"fmt"
	"testing"

	"portcullis/unitstate"
)

// storedRecord is in the format that every release must read. Its digests are shortened to words.
const storedRecord = `{
	"owners": {
		"a": {
			"form": {"input": "i", "claims": {"/etc/a": {"digest": "not-a-blob", "uid": 0, "gid": 0}}, "note": "noted"},
			"trial": {
				"phase": "written",
				"before": {"note": "noted-before"},
				"undo": [{"path": "/etc/a", "blob": "undo"}, {"path": "/etc/new"}],
				"reloads": {"web.service": {"service": {"name": "web"}, "was-up": true}, "db.service": {"service": {"name": "db"}, "paid": true}}
			}
		},
		"b": {"hold": {"input": "i", "content": "c", "cause": "it failed", "harmless": true}}
	},
	"originals": {"/etc/a": {"blob": "original"}, "/etc/b": {"blob": "original", "tree": true}, "/etc/new": {}},
	"folders": ["/etc/made"]
}`

func TestAStoredRecordIsReadWithItsDigests(t *testing.T) {
	m := newMachine(t)
	var stored record
	m.must(json.Unmarshal([]byte(storedRecord), &stored))
	m.must(m.open(false).file.Save(stored))

	tracker := m.open(false)
	m.same("the owners of /etc/a", fmt.Sprint(tracker.OwnersOf("/etc/a")), "[a]")
	m.same("pending reloads", fmt.Sprint(tracker.record.pendingUnits()), "[web.service]")
	m.same("the rejection", fmt.Sprint(tracker.Rejection("b")), (&RejectedError{Cause: "it failed", Harmless: true}).Error())
	digests, err := Digests(tracker.store, func(note []byte) ([]unitstate.Digest, error) {
		digests := make([]unitstate.Digest, 1)
		return digests, json.Unmarshal(note, &digests[0])
	})
	m.must(err)
	m.same("digests", fmt.Sprint(digests), "[noted noted-before original undo]")

	if _, err := Digests(tracker.store, func([]byte) ([]unitstate.Digest, error) { return nil, errors.ErrUnsupported }); err == nil {
		t.Error("a note that cannot be read is taken to refer to nothing")
	}
}
