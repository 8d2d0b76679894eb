package controller

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/coder/websocket"

	"portcullis/unitstate/diag"
)

const (
	// callTimeout is long, since the status of a large model can take a busy controller a minute.
	callTimeout = 2 * time.Minute
	// firstVersion is the client version to claim before the controller has told its own.
	firstVersion = "3.6.0"
)

// facade is a group of API methods, and those of its versions whose replies we can read.
type facade struct {
	Name     string `json:"name"`
	Versions []int  `json:"versions"`
}

// Client is a connection to one model, logged in. It is not safe for concurrent use.
type Client struct {
	conn    *websocket.Conn
	user    string
	lastID  uint64
	version string // the controller's
	offered []facade
}

// Dial connects to the model and logs in. The caller must close the Client.
func Dial(ctx context.Context, target Target, user User) (*Client, error) {
	c, err := dialAs(ctx, target, user, firstVersion)
	if err != nil || major(c.version) == major(firstVersion) {
		return c, err
	}
	// Juju 2.9 lets a client of another major version read the status, but not the spaces.
	c.Close()
	return dialAs(ctx, target, user, c.version)
}

func major(version string) string {
	number, _, _ := strings.Cut(version, ".")
	return number
}

// dialAs also passes over a controller that answers and then fails the login, as one that is being upgraded may.
func dialAs(ctx context.Context, target Target, user User, version string) (*Client, error) {
	c := &Client{user: user.Name}
	var loginErr error
	err := target.first(ctx, func(dialing context.Context, address string, config *tls.Config) error {
		api := url.URL{Scheme: "wss", Host: address, Path: "/model/" + target.ModelUUID + "/api"}
		// The transport has no proxy and follows no redirect, so the password goes only to this address.
		web := &http.Client{
			Transport:     &http.Transport{TLSClientConfig: config, DisableKeepAlives: true},
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		}
		conn, refusal, err := websocket.Dial(dialing, api.String(), &websocket.DialOptions{HTTPClient: web}) //nolint:bodyclose // Dial closes it.
		if err != nil && refusal != nil {
			return fmt.Errorf("it answers %s for model %s", refusal.Status, target.ModelUUID)
		} else if err != nil {
			return err
		}
		c.conn = conn
		conn.SetReadLimit(MaxSize)
		if loginErr = c.login(ctx, user, version); loginErr != nil {
			c.Close()
		}
		return loginErr
	})
	if err != nil {
		return nil, cmp.Or(loginErr, err)
	}
	return c, nil
}

func (c *Client) login(ctx context.Context, user User, version string) error {
	type credentials struct {
		Tag      string `json:"auth-tag"`
		Password string `json:"credentials"`
		Version  string `json:"client-version"`
	}
	type welcome struct {
		Version string   `json:"server-version"`
		Facades []facade `json:"facades"`
	}
	const adminVersion = 3
	reply, err := call[welcome](ctx, c, "Admin", adminVersion, "Login", credentials{"user-" + user.Name, user.Password, version})
	if err != nil {
		return err
	}
	if len(reply.Facades) == 0 {
		return fmt.Errorf("the controller wants user %q to log in some other way; use a local user with a password", user.Name)
	}
	c.version, c.offered = reply.Version, reply.Facades
	return nil
}

// Close hangs up.
func (c *Client) Close() { _ = c.conn.CloseNow() } // nothing is ever left to send

// Read asks for the model's status and spaces. After an error, close the Client.
func (c *Client) Read(ctx context.Context) (*Replies, error) {
	statusVersion, statusErr := c.newest(facade{"Client", []int{5, 6, 7, 8}})
	spacesVersion, spacesErr := c.newest(facade{"Spaces", []int{6}})
	if err := errors.Join(statusErr, spacesErr); err != nil {
		return nil, err
	}
	status, err := call[Status](ctx, c, "Client", statusVersion, "FullStatus", struct{}{})
	if err != nil {
		return nil, err
	}
	spaces, err := call[Spaces](ctx, c, "Spaces", spacesVersion, "ListSpaces", struct{}{})
	if err != nil {
		return nil, err
	}
	return &Replies{Status: *status, Spaces: *spaces}, nil
}

// newest returns the newest of the known versions that the controller offers.
func (c *Client) newest(known facade) (int, error) {
	var offered []int
	if i := slices.IndexFunc(c.offered, func(f facade) bool { return f.Name == known.Name }); i >= 0 {
		offered = c.offered[i].Versions
	}
	for _, version := range slices.Backward(known.Versions) {
		if slices.Contains(offered, version) {
			return version, nil
		}
	}
	return 0, fmt.Errorf("the controller (Juju %s) offers versions %v of its %s API, and Portcullis knows %v; use Juju 2.9 to 4.0, or a newer Portcullis",
		c.version, offered, known.Name, known.Versions)
}

type request[Params any] struct {
	ID      uint64 `json:"request-id"`
	Facade  string `json:"type"`
	Version int    `json:"version"`
	Method  string `json:"request"`
	Params  Params `json:"params"`
}

type reply[Response any] struct {
	ID       uint64    `json:"request-id"`
	Error    string    `json:"error"`
	Code     string    `json:"error-code"`
	Response *Response `json:"response"`
}

// call makes one request and waits for its reply.
func call[Response, Params any](ctx context.Context, c *Client, facade string, version int, method string, params Params) (*Response, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	c.lastID++
	text, err := json.Marshal(request[Params]{c.lastID, facade, version, method, params})
	if err == nil {
		err = c.conn.Write(ctx, websocket.MessageText, text)
	}
	if err == nil {
		_, text, err = c.conn.Read(ctx)
	}
	subject := fmt.Sprintf("the controller's reply to %s.%s", facade, method)
	switch {
	case errors.Is(err, websocket.ErrMessageTooBig):
		return nil, fmt.Errorf("%s is over the limit of %s", subject, diag.Size(MaxSize))
	case errors.Is(err, context.DeadlineExceeded):
		return nil, fmt.Errorf("%s did not come in %s", subject, callTimeout)
	case err != nil:
		return nil, fmt.Errorf("%s is cut off: %w", subject, err)
	}
	var answer reply[Response]
	if err := json.Unmarshal(text, &answer); err != nil {
		cause, _ := jsonFault(text, err)
		return nil, fmt.Errorf("%s %s", subject, cause)
	}
	switch {
	case answer.Code == "unauthorized access":
		return nil, fmt.Errorf("the controller refuses user %q: %s; check the password, and give access with: juju grant %[1]s read MODEL", c.user, answer.Error)
	case answer.Error != "":
		return nil, fmt.Errorf("the controller refuses %s.%s: %s", facade, method, answer.Error)
	case answer.ID != c.lastID || answer.Response == nil:
		return nil, fmt.Errorf("%s does not answer the request", subject)
	}
	return answer.Response, nil
}
