package subordinate

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"portcullis/hooks/juju/controller"
	"portcullis/render/firewall"
	"portcullis/unitstate/diag"
	"portcullis/unitstate/disk"
)

// dataDir is apart from the state folder, whose history would keep a password.
const dataDir = "/var/lib/portcullis-charm"

// machine is what the charm's units on one machine share. Only hooks write it.
type machine struct {
	dir string

	// Units are in the order in which they came. The first one's application sets the firewall.
	Units []member `json:"units"`
	// Leaders has the poll of each application whose leader is on this machine.
	Leaders map[string]poll `json:"leaders,omitempty"`

	// MadeState is set if there was no state folder before the charm came.
	MadeState bool `json:"made-state,omitempty"`
	// Found is the firewall's mode before the charm took it over. It is empty until then.
	Found firewall.Mode `json:"found,omitempty"`
	// Applied is what the charm has put in force.
	Applied settings `json:"applied,omitzero"`
	// Refused was tried and not proved safe, and is not tried again.
	Refused settings `json:"refused,omitzero"`
	// Proved is safe, and about to be confirmed. It lets the next hook finish what a killed one began.
	Proved proved `json:"proved,omitzero"`
}

// proved is an unconfirmed change, and the settings that it puts in force.
type proved struct {
	ID       string   `json:"id"`
	Settings settings `json:"settings"`
}

// member is a unit of the charm.
type member struct {
	Unit     string `json:"unit"`
	CharmDir string `json:"charm-dir"`
}

// poll is what the service needs to read the model for a leader.
type poll struct {
	Unit     string          `json:"unit"`
	User     controller.User `json:"user"`
	Interval time.Duration   `json:"interval"`
	// Term changes whenever the peer relation may have lost the service's last report.
	Term string `json:"term"`
}

func loadMachine(root disk.Root) (*machine, error) {
	dir, err := root.Resolve(dataDir)
	if err != nil {
		return nil, err
	}
	m := &machine{dir: dir, Leaders: map[string]poll{}}
	if err := m.read("machine.json", m); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	return m, nil
}

func (m *machine) save() error { return m.writeJSON("machine.json", m) }

func (m *machine) path(name string) string { return filepath.Join(m.dir, name) }

// read decodes one of the charm's files into what value points to.
func (m *machine) read(name string, value any) error {
	text, err := os.ReadFile(m.path(name))
	if err != nil {
		return err
	}
	if err := json.Unmarshal(text, value); err != nil {
		return diag.Problem{File: m.path(name), Cause: "it is damaged: " + err.Error(), Fix: "remove it, and the next hook writes it again"}
	}
	return nil
}

func (m *machine) writeJSON(name string, value any) error {
	text, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return m.write(name, text)
}

// write replaces one of the charm's files, if it differs. Only root can read it.
func (m *machine) write(name string, content []byte) error {
	if err := errors.Join(disk.MkdirAll(filepath.Dir(m.dir), 0o755), disk.MkdirAll(m.dir, 0o700), disk.RemoveLeftovers(m.path(name))); err != nil {
		return err
	}
	_, err := disk.EnsureFile(m.path(name), content, disk.Attrs{Mode: 0o600})
	return err
}
