package operator

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"

	"portcullis/hooks/follow"
	"portcullis/hooks/juju/controller"
	"portcullis/tools/cmdline"
	"portcullis/tools/host"
	"portcullis/unitstate"
	"portcullis/unitstate/diag"
	"portcullis/unitstate/jujumodel"
	"portcullis/unitstate/textfile"
)

// maxLoginFile bounds the files of a password and a CA certificate.
const maxLoginFile = 1 << 20

// readModel returns the request that the command line describes, and writes any recording.
func readModel(c *cmdline.Call, h *host.Host) (request follow.Request, err error) {
	defer c.Progress("reading the model")()
	state, err := h.Store.Load()
	if err != nil {
		return request, err
	}
	agent, _ := controller.ReadAgent(h.Enforcer.Root) // targetOf reports it, where it matters
	request.Trust = jujumodel.Trust(strings.ToLower(c.String("trust")))
	if request.Machine = cmp.Or(strings.TrimSpace(c.String("machine")), agent.Machine, state.Firewall.Model.Machine); request.Machine == "" {
		return request, cmdline.Usagef("no machine specified, and %v; give its ID with --machine", controller.ErrNoAgent)
	}
	read := readController
	if c.IsSet("from") {
		read = readRecording
	}
	recording, err := read(c, h, state, &request)
	// A model that cannot be used is recorded too, since that is what a bug report needs.
	if path := c.String("record"); path != "" && recording != nil {
		text, writeErr := recording.Encode()
		err = errors.Join(err, cmp.Or(writeErr, os.WriteFile(path, text, 0o600)))
	}
	return request, err
}

func readRecording(c *cmdline.Call, _ *host.Host, state *unitstate.State, request *follow.Request) (*controller.Recording, error) {
	path := c.String("from")
	recording, err := controller.ReadRecording(path)
	if err != nil {
		return nil, err
	}
	if request.Model, err = recording.Model(); err == nil {
		request.Listed, err = recording.Listed()
	}
	if err != nil {
		return nil, diag.Problem{File: path, Cause: err.Error(), Fix: controller.RecordAgain}
	}
	if err := request.Edit(state); err != nil {
		return nil, diag.Problem{File: path, Cause: err.Error()}
	}
	return recording, nil
}

func readController(c *cmdline.Call, h *host.Host, state *unitstate.State, request *follow.Request) (*controller.Recording, error) {
	target, err := targetOf(c, h)
	user, userErr := userOf(c)
	if err := cmp.Or(err, userErr); err != nil {
		return nil, err
	}
	client, err := controller.Dial(c.Context, target, user)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	replies, err := client.Read(c.Context)
	if err != nil {
		return nil, err
	}
	if request.Model, err = replies.Model(); err == nil {
		err = request.Edit(state)
	}
	if err != nil {
		return controller.NewRecording(replies, nil), err
	}
	units := state.Firewall.Model.Units
	if request.Listed, err = h.Follower.List(c.Context, units); err != nil {
		c.Warn("%v; a port whose endpoints are not known is open only to those to whom every endpoint is exposed", err)
	}
	for _, unit := range units {
		if _, answered := request.Listed[unit.Name]; !answered && len(unit.Listed) > 0 {
			request.Listed[unit.Name] = unit.Listed
		}
	}
	return controller.NewRecording(replies, request.Listed), nil
}

// targetOf returns the controller that the flags name. The local agent fills in the rest.
func targetOf(c *cmdline.Call, h *host.Host) (controller.Target, error) {
	agent, agentErr := controller.ReadAgent(h.Enforcer.Root)
	target := agent.Target
	target.ModelUUID = cmp.Or(c.String("model-uuid"), target.ModelUUID)
	if c.IsSet("controller") {
		target.Addresses = c.Lists("controller")
	}
	for _, address := range target.Addresses {
		if _, _, err := net.SplitHostPort(address); err != nil {
			return target, cmdline.Usagef("%q is not HOST:PORT; write a controller's address like 10.0.0.2:17070", address)
		}
	}
	if c.IsSet("ca-cert") {
		pem, err := textfile.ReadFile(c.String("ca-cert"), maxLoginFile)
		if err != nil {
			return target, err
		}
		target.CACert = string(pem)
	}
	if len(target.Addresses) == 0 || target.ModelUUID == "" || target.CACert == "" {
		return target, fmt.Errorf("cannot tell where the controller is: %w; give --controller, --model-uuid and --ca-cert",
			cmp.Or(agentErr, errors.New("the machine's agent.conf does not say")))
	}
	return target, nil
}

func userOf(c *cmdline.Call) (controller.User, error) {
	password, err := textfile.ReadFile(c.String("password-file"), maxLoginFile)
	user := controller.User{Name: c.String("user"), Password: strings.Trim(string(password), "\n")}
	if err == nil && user.Password == "" {
		err = diag.Problem{File: c.String("password-file"), Cause: "it is empty", Fix: "put the user's password in it"}
	}
	return user, err
}
