package action

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"time"
	"unicode/utf8"

	"portcullis/hooks/toolapi"
	"portcullis/unitstate/diag"
)

const (
	// MaxResults bounds all that one action passes to action-set and action-log.
	MaxResults = 2 << 20
	// MaxOutput is how much of each of an action's two streams is kept.
	MaxOutput = 16 << 20
)

// The ways in which a task can end.
const (
	Completed = "completed"
	Failed    = "failed"
)

// Task is one run of an action on one unit. Its exported fields are its report, in the form of Juju's.
type Task struct {
	ID      string   `json:"id" yaml:"id"`
	Log     []string `json:"log,omitempty" yaml:"log,omitempty"`
	Message string   `json:"message,omitempty" yaml:"message,omitempty"`
	Results Tree     `json:"results" yaml:"results"`
	Status  string   `json:"status" yaml:"status"`
	Timing  Timing   `json:"timing" yaml:"timing"`
	Unit    string   `json:"unit" yaml:"unit"`

	request        Request
	size           int
	stdout, stderr capture
}

// Timing says when a task was asked for, began and ended.
type Timing struct {
	Completed string `json:"completed" yaml:"completed"`
	Enqueued  string `json:"enqueued" yaml:"enqueued"`
	Started   string `json:"started" yaml:"started"`
}

// Request is an action to run, with its checked parameters.
type Request struct {
	Name   string
	Params json.RawMessage
	// Enqueued is when it was asked for. Every time in the report is in its zone.
	Enqueued time.Time
	// Progress takes each message of action-log as it comes. Writing to it must not wait.
	Progress io.Writer
}

// Start returns a task that begins now.
func Start(id, unit string, request Request) *Task {
	t := &Task{ID: id, Unit: unit, Results: Tree{}, Status: Completed, request: request}
	t.Timing = Timing{Enqueued: request.Enqueued.Truncate(time.Second).String(), Started: t.now().String()}
	return t
}

func (t *Task) now() time.Time {
	return time.Now().In(t.request.Enqueued.Location()).Truncate(time.Second)
}

// Params returns the task's parameters, as JSON.
func (t *Task) Params() json.RawMessage { return t.request.Params }

// Env returns the variables that tell a charm which action to run.
func (t *Task) Env() []string {
	return []string{
		"JUJU_DISPATCH_PATH=actions/" + t.request.Name,
		"JUJU_ACTION_NAME=" + t.request.Name, "JUJU_ACTION_UUID=" + t.ID, "JUJU_ACTION_TAG=action-" + t.ID,
	}
}

// Streams returns where the action's output goes.
func (t *Task) Streams() (stdout, stderr io.Writer) { return &t.stdout, &t.stderr }

// Update takes in a call of action-set, action-log or action-fail.
func (t *Task) Update(update toolapi.ActionUpdate) error {
	size := t.size + len(strings.Join(update.Set, ""))
	if update.Log != nil {
		size += len(*update.Log)
	}
	if size > MaxResults {
		return fmt.Errorf("the action's results and log would be over %s; write large results to a file, and set its path", diag.Size(MaxResults))
	}
	t.size = size
	for _, pair := range update.Set {
		key, value, _ := strings.Cut(pair, "=")
		set(t.Results, key, value)
	}
	if update.Log != nil {
		now := t.now()
		t.Log = append(t.Log, now.String()+" "+*update.Log)
		fmt.Fprintln(t.request.Progress, now.Format(time.TimeOnly), *update.Log)
	}
	if update.Fail != nil {
		t.Status, t.Message = Failed, *update.Fail
	}
	return nil
}

// Finish completes the report. failure is nil if the action's program succeeded and its changes are stored.
func (t *Task) Finish(status int, failure error) {
	if failure != nil {
		if t.Message != "" {
			failure = fmt.Errorf("%s: %w", t.Message, failure)
		}
		t.Status, t.Message = Failed, failure.Error()
	}
	t.Results["return-code"], t.Timing.Completed = status, t.now().String()
	t.stdout.report(t.Results, "stdout")
	t.stderr.report(t.Results, "stderr")
}

// capture keeps the first MaxOutput bytes that are written to it.
type capture struct {
	kept bytes.Buffer
	cut  bool
}

func (c *capture) Write(p []byte) (int, error) {
	room := MaxOutput - c.kept.Len()
	c.kept.Write(p[:min(len(p), room)])
	c.cut = c.cut || len(p) > room
	return len(p), nil
}

func (c *capture) report(results Tree, key string) {
	switch output := c.kept.Bytes(); {
	case len(output) == 0:
	case c.cut:
		results[key] = strings.ToValidUTF8(string(output), "\uFFFD") + "\n[output past " + diag.Size(MaxOutput) + " was dropped]\n"
	case utf8.Valid(output):
		results[key] = strings.ReplaceAll(string(output), "\r\n", "\n")
	default:
		results[key], results[key+"-encoding"] = base64.StdEncoding.EncodeToString(output), "base64"
	}
}
