package controller

import (
	"errors"
	"os"
	"path"
	"strings"

	"portcullis/unitstate/diag"
	"portcullis/unitstate/disk"
	"portcullis/unitstate/yamlnode"
)

const agentsDir = "/var/lib/juju/agents"

// ErrNoAgent means that Juju does not manage this machine.
var ErrNoAgent = errors.New("there is no machine agent in " + agentsDir)

// Agent is what the machine's Juju agent knows of its place. The agent's own password is never used.
type Agent struct {
	Target
	// Machine is the ID, such as "2/lxd/0".
	Machine string
}

// ReadAgent reads the machine agent's agent.conf, which Juju keeps up to date.
func ReadAgent(root disk.Root) (Agent, error) {
	dir, err := root.Resolve(agentsDir)
	if err != nil {
		return Agent{}, err
	}
	agents, _ := os.ReadDir(dir) // a missing folder holds none
	for _, agent := range agents {
		id, isMachine := strings.CutPrefix(agent.Name(), "machine-")
		file := path.Join(agentsDir, agent.Name(), "agent.conf")
		if !isMachine {
			continue
		}
		text, err := root.ReadFile(file)
		if errors.Is(err, os.ErrNotExist) {
			continue
		} else if err != nil {
			return Agent{}, diag.Unreadable(file, err)
		}
		var problems diag.Problems
		fields, _ := yamlnode.Document(file, text, &problems).Pick("apiaddresses", "model", "cacert")
		return Agent{Machine: strings.ReplaceAll(id, "-", "/"), Target: Target{
			Addresses: fields["apiaddresses"].Texts(), ModelUUID: strings.TrimPrefix(fields["model"].Text(), "model-"), CACert: fields["cacert"].Text(),
		}}, problems.Err()
	}
	return Agent{}, ErrNoAgent
}
