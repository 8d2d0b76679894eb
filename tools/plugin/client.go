package plugin

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"

	"portcullis/tools/cmdline"
)

// client runs Juju's client on one model.
type client struct {
	call   *cmdline.Call
	dryRun bool
	// version is the client's, which decides how commands are spelt.
	version version
	about   modelInfo
	// changes are the command lines that have changed the model, or would have.
	changes []string
}

// modelInfo is what "juju show-model" says.
type modelInfo struct {
	// Name is OWNER/MODEL.
	Name       string `json:"name"`
	UUID       string `json:"model-uuid"`
	Type       string `json:"model-type"`
	Controller string `json:"controller-name"`
	Version    string `json:"agent-version"`
	// Users are those with any access to it.
	Users map[string]struct{} `json:"users"`
}

// version is Juju's major and minor number.
type version struct{ major, minor int }

func parseVersion(text string) (v version, err error) {
	if _, err := fmt.Sscanf(text, "%d.%d", &v.major, &v.minor); err != nil {
		return v, fmt.Errorf("cannot read Juju's version in %q", text)
	}
	return v, nil
}

func (v version) atLeast(other version) bool {
	return v.major > other.major || v.major == other.major && v.minor >= other.minor
}

func newClient(c *cmdline.Call) (*client, error) {
	j := &client{call: c, dryRun: c.Bool("dry-run"), changes: []string{}}
	text, err := j.run("", "version")
	if errors.Is(err, exec.ErrNotFound) {
		return nil, errors.New(`there is no "juju" on PATH; run this where you run Juju's client`)
	} else if err != nil {
		return nil, err
	}
	if j.version, err = parseVersion(string(text)); err != nil {
		return nil, err
	}
	args := []string{"show-model"}
	if name := c.String("model"); name != "" {
		args = append(args, name)
	}
	shown, err := read[map[string]modelInfo](j, args...)
	if err != nil {
		return nil, err
	}
	for _, j.about = range shown {
		if j.about.Type == "caas" {
			return nil, fmt.Errorf("%s is a Kubernetes model, which has no machines; name another with -m", j.about.Name)
		}
	}
	if j.about.UUID == "" {
		return nil, errors.New("juju show-model names no model; name one with -m")
	}
	return j, nil
}

// hasSecrets reports whether a user's secret can be made and given to a charm.
func (j *client) hasSecrets() bool {
	agents, err := parseVersion(j.about.Version)
	return err == nil && agents.atLeast(version{3, 3}) && j.version.atLeast(version{3, 3})
}

// inModel returns a command line that names the model in full, so that a "juju
// switch" in another terminal cannot send the rest of a change elsewhere.
func (j *client) inModel(command string, args ...string) []string {
	return slices.Concat([]string{command, "-m", j.about.Controller + ":" + j.about.Name}, args)
}

// inController is inModel for the commands that act on users.
func (j *client) inController(command string, args ...string) []string {
	return slices.Concat([]string{command, "-c", j.about.Controller}, args)
}

// refusal is the error of a client that exited with one.
type refusal struct{ progress, cause string }

func (r refusal) Error() string { return r.cause }

// run returns what the client prints, even if it fails.
func (j *client) run(stdin string, args ...string) ([]byte, error) {
	defer j.call.Progress("juju " + args[0])()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(j.call.Context, "juju", args...)
	cmd.Env, cmd.Stdin, cmd.Stderr = j.call.Env, strings.NewReader(stdin), &stderr
	stdout, err := cmd.Output()
	if _, exited := errors.AsType[*exec.ExitError](err); exited {
		progress, cause, _ := strings.Cut(strings.TrimSpace(stderr.String()), "ERROR ")
		err = refusal{progress, cmp.Or(cause, progress, err.Error())}
	}
	if err != nil {
		err = fmt.Errorf("juju %s: %w", args[0], err)
	}
	return stdout, err
}

// change shows a command that changes something, and runs it unless this is a dry
// run. Passwords go in stdin, which is never shown and which other users cannot see.
func (j *client) change(stdin string, args []string) (string, error) {
	line := "juju " + strings.Join(args, " ")
	j.changes = append(j.changes, line)
	if j.call.String("format") != cmdline.JSON {
		if j.dryRun {
			line = "would run: " + line
		}
		fmt.Fprintln(j.call.Stdout, line)
	}
	if j.dryRun {
		return "", nil
	}
	stdout, err := j.run(stdin, args...)
	return strings.TrimSpace(string(stdout)), err
}

// read runs a command that changes nothing, and decodes its JSON. A list with nothing in it may print none.
func read[T any](j *client, args ...string) (value T, err error) {
	text, err := j.run("", append(args, "--format", "json")...)
	if err != nil || len(bytes.TrimSpace(text)) == 0 {
		return value, err
	}
	if err := json.Unmarshal(text, &value); err != nil {
		return value, fmt.Errorf("cannot read the output of juju %s: %w", args[0], err)
	}
	return value, nil
}
