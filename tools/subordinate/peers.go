package subordinate

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"portcullis/hooks/juju/controller"
	"portcullis/unitstate/jujumodel"
)

// shared is the application's data in the peer relation, which only the leader
// writes. Each change runs a hook on every unit, so it has no clock that ticks.
// Units of two revisions read it during a refresh: add keys, and change none.
type shared struct {
	// Leader changes at an election, which tells the last leader to stop polling.
	Leader string `json:"leader"`
	// Model is the last one that was read, as encodeModel writes it.
	Model string `json:"model"`
	// Error is why no newer one can be read, and StaleSince, in RFC 3339, is from when.
	Error      string `json:"error"`
	StaleSince string `json:"stale-since"`
}

// report is the service's word to the leader: a model, or why there is none.
type report struct {
	Model string `json:"model,omitempty"`
	Error string `json:"error,omitempty"`
	// Since is when the model was last read or, if it never was, first tried.
	Since time.Time `json:"since,omitzero"`
}

func reportFile(app string) string { return "report-" + app + ".json" }

// with returns the data after a report. A failure keeps the last model.
func (s shared) with(r report) shared {
	if r.Error == "" {
		return shared{Leader: s.Leader, Model: r.Model}
	}
	s.Error, s.StaleSince = r.Error, cmp.Or(s.StaleSince, r.Since.UTC().Format(time.RFC3339))
	return s
}

// share returns the peer relation's data, which the leader first brings up to date.
func (h *hook) share(o options) (data shared, err error) {
	var leader bool
	var ids []string
	if err := errors.Join(h.tools.get(&leader, "is-leader"), h.tools.get(&ids, "relation-ids", "peers")); err != nil {
		return data, err
	}
	last := h.machine.Leaders[h.application()]
	if leader || last.Unit == h.unit {
		delete(h.machine.Leaders, h.application()) // with the password; lead puts it back
	}
	if len(ids) == 0 || h.name == "peers-relation-broken" {
		return data, nil
	}
	if err := h.tools.get(&data, "relation-get", "-r", ids[0], "--app", "-", h.application()); err != nil || !leader {
		return data, err
	}
	next, err := h.lead(o, data, last)
	if err != nil || next == data {
		return data, err
	}
	text, err := json.Marshal(next) // too long for an argument; an empty value deletes its key
	if err != nil {
		return data, err
	}
	return next, h.tools.run(text, "relation-set", "-r", ids[0], "--app", "--file", "-")
}

// lead tells the service what to poll, and returns the data with its newest report.
func (h *hook) lead(o options, data shared, last poll) (shared, error) {
	elected := data.Leader != h.unit || h.name == "leader-elected"
	if data.Leader = h.unit; o.mode() == off {
		return shared{Leader: h.unit}, nil // or an old model would be enforced when the mode changes again
	}
	user, err := o.user(h.tools)
	if err != nil {
		return data.with(report{Error: err.Error(), Since: time.Now()}), nil //nolint:nilerr // Every unit's status shows it.
	}
	interval, _ := controller.ParseInterval(word(o.Interval)) // status shows the error
	next := poll{Unit: h.unit, User: user, Interval: cmp.Or(interval, controller.DefaultInterval), Term: last.Term}
	if elected || last.Unit != h.unit || last.User != user {
		next.Term = rand.Text()
	}
	h.machine.Leaders[h.application()] = next
	// Only now is the report sure to be newer than what any other leader has shared.
	if h.name != modelRead {
		return data, nil
	}
	var r report
	err = h.machine.read(reportFile(h.application()), &r)
	return data.with(r), err
}

// encodeModel returns the model as JSON, gzipped, in base64.
func encodeModel(model *jujumodel.Model) (string, error) {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	err := errors.Join(json.NewEncoder(w).Encode(model), w.Close())
	return base64.StdEncoding.EncodeToString(packed.Bytes()), err
}

func decodeModel(text string) (*jujumodel.Model, error) {
	var model jujumodel.Model
	r, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, strings.NewReader(text)))
	if err == nil {
		var plain []byte
		if plain, err = io.ReadAll(io.LimitReader(r, controller.MaxSize)); err == nil {
			err = json.Unmarshal(plain, &model)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read the model in the peer relation: %w", err)
	}
	return &model, nil
}
