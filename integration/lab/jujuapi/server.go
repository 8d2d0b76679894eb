// Package jujuapi is a stand-in for a Juju controller. It speaks Juju's API over
// real TLS and WebSocket, as far as logging in and reading one model.
package jujuapi

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/coder/websocket"
)

// The model, and the one user who may read it.
const (
	ModelName = "cloud"
	ModelUUID = "6f1c2a54-0d3b-4c7e-9a18-5be0c4d7a921"
	User      = "portcullis"
	Password  = "correct horse"
)

// Controller is a running stand-in.
type Controller struct {
	// Address is HOST:PORT, and CACert is PEM.
	Address, CACert string
	version         string

	mu       sync.Mutex
	model    *Model
	away     bool
	refusals int
	tamper   func(reply []byte) []byte
	calls    []string
	hangUps  []context.CancelFunc
}

// Start serves the model on listener until the test ends, as a Juju of that version would.
func Start(t testing.TB, listener net.Listener, version string, model *Model) *Controller {
	t.Helper()
	ca, certificate, err := newCertificates()
	if err != nil {
		t.Fatal(err)
	}
	c := &Controller{Address: listener.Addr().String(), CACert: ca, version: version, model: model}
	routes := http.NewServeMux()
	routes.HandleFunc("/model/"+ModelUUID+"/api", c.serve)
	server := &http.Server{Handler: routes, ReadHeaderTimeout: time.Minute, ErrorLog: log.New(io.Discard, "", 0)}
	config := &tls.Config{GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.away {
			return nil, net.ErrClosed
		}
		return &certificate, nil
	}}
	go func() { _ = server.Serve(tls.NewListener(listener, config)) }() // it ends with Close
	t.Cleanup(func() {
		c.SetAway(true)
		_ = server.Close()
	})
	return c
}

// Change edits the model.
func (c *Controller) Change(edit func(*Model)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	edit(c.model)
}

// SetAway cuts every connection and fails new ones, or ends that.
func (c *Controller) SetAway(away bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, hangUp := range c.hangUps {
		hangUp()
	}
	c.away, c.hangUps = away, nil
}

// RefuseLogins fails that many of the next logins, as during an upgrade.
func (c *Controller) RefuseLogins(count int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.refusals = count
}

// Tamper passes each reply to Client.FullStatus through a function, or with nil no longer does.
func (c *Controller) Tamper(tamper func(reply []byte) []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.tamper = tamper
}

// Calls returns every request so far, as in "Client(8).FullStatus".
func (c *Controller) Calls() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.calls)
}

// AgentConf returns the agent.conf of a machine in the model.
func (c *Controller) AgentConf(machine string) string {
	return fmt.Sprintf("# format 2.0\ntag: machine-%s\nupgradedToVersion: %s\ncacert: |\n  %s\nmodel: model-%s\napiaddresses:\n- %s\napipassword: the-agent's-own\n",
		strings.ReplaceAll(machine, "/", "-"), c.version, strings.ReplaceAll(strings.TrimSpace(c.CACert), "\n", "\n  "), ModelUUID, c.Address)
}

type request struct {
	ID      uint64 `json:"request-id"`
	Facade  string `json:"type"`
	Version int    `json:"version"`
	Method  string `json:"request"`
	Params  struct {
		Tag      string `json:"auth-tag"`
		Password string `json:"credentials"`
		Version  string `json:"client-version"`
	} `json:"params"`
}

// session is one connection.
type session struct {
	loggedIn      bool
	clientVersion string
}

func (c *Controller) serve(w http.ResponseWriter, r *http.Request) {
	conn, err := websocket.Accept(w, r, &websocket.AcceptOptions{InsecureSkipVerify: true}) // Juju checks no origin
	if err != nil {
		return
	}
	defer func() { _ = conn.CloseNow() }()
	ctx, hangUp := context.WithCancel(r.Context())
	defer hangUp()
	c.mu.Lock()
	c.hangUps = append(c.hangUps, hangUp)
	c.mu.Unlock()
	var s session
	for {
		var asked request
		_, text, err := conn.Read(ctx)
		if err != nil || json.Unmarshal(text, &asked) != nil || conn.Write(ctx, websocket.MessageText, c.reply(&s, asked)) != nil {
			return
		}
	}
}

func (c *Controller) reply(s *session, asked request) []byte {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.calls = append(c.calls, fmt.Sprintf("%s(%d).%s", asked.Facade, asked.Version, asked.Method))
	reply := c.answer(s, asked)
	reply["request-id"] = asked.ID
	text, _ := json.Marshal(reply) // it holds only what JSON can
	if c.tamper != nil && asked.Method == "FullStatus" {
		return c.tamper(text)
	}
	return text
}

func (c *Controller) facades() map[string][]int {
	client := map[string][]int{"2": {1, 2, 3, 4, 5}, "3": {6, 7, 8}, "4": {8}}[c.version[:1]]
	if client == nil {
		client = []int{9}
	}
	return map[string][]int{"Admin": {3}, "Client": client, "Spaces": {6}, "Pinger": {1}}
}

func (c *Controller) answer(s *session, asked request) object {
	refuse := func(code, message string) object {
		return object{"error": message, "error-code": code, "response": object{}}
	}
	switch call := asked.Facade + "." + asked.Method; {
	case !slices.Contains(c.facades()[asked.Facade], asked.Version):
		return refuse("not implemented", fmt.Sprintf("unknown version %d for facade type %q", asked.Version, asked.Facade))
	case call == "Admin.Login" && c.refusals > 0:
		c.refusals--
		return refuse("upgrade in progress", "upgrade in progress")
	case call == "Admin.Login" && (asked.Params.Tag != "user-"+User || asked.Params.Password != Password):
		return refuse("unauthorized access", "invalid entity name or password")
	case call == "Admin.Login":
		*s = session{loggedIn: true, clientVersion: asked.Params.Version}
		return object{"response": c.welcome()}
	case !s.loggedIn:
		return refuse("not implemented", fmt.Sprintf("unknown facade type %q", asked.Facade))
	case call == "Client.FullStatus":
		return object{"response": c.model.FullStatus(c.version)}
	// Juju 2.9 lets a client of another major version read the status and little else.
	case c.version[0] == '2' && s.clientVersion != "" && s.clientVersion[0] != '2':
		return refuse("incompatible client", "client incompatible with server "+c.version)
	case call == "Spaces.ListSpaces":
		return object{"response": c.model.ListSpaces()}
	}
	return refuse("unauthorized access", "permission denied")
}

func (c *Controller) welcome() object {
	var facades []object
	for name, versions := range c.facades() {
		if name != "Admin" {
			facades = append(facades, object{"name": name, "versions": versions})
		}
	}
	return object{
		"server-version": c.version, "facades": facades, "model-tag": "model-" + ModelUUID,
		"controller-tag": "controller-0b8d6e1a-7c52-4f39-8e04-a3d19f6b2c75",
		"user-info":      object{"display-name": "", "identity": "user-" + User, "controller-access": "login", "model-access": "read"},
	}
}
