//go:build integration

package juju_test

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"maps"
	"net"
	"net/http"
	"slices"
	"testing"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"
	"github.com/google/go-cmp/cmp"

	"portcullis/hooks/juju/controller"
	"portcullis/integration/lab/jujuapi"
)

type object = map[string]any

// checkStandIn gives the stand-in controller the real model, as it is at that point of the
// test, and requires the same replies of both, to the user that the plugin made.
func (m model) checkStandIn() {
	t := m.t
	target, user, version := m.login()
	copied := &jujuapi.Model{
		Machines: map[string][]string{"0": {m.address}},
		Applications: map[string]*jujuapi.Application{
			"web": {
				Endpoints: []string{"admin", "site"}, Exposed: map[string]jujuapi.Exposure{"site": {CIDRs: []string{"192.0.2.0/24"}}},
				Units: map[string]*jujuapi.Unit{"web/0": {Machine: "0", Ports: []string{"8080/tcp", "8443/tcp"}}},
			},
			"portcullis": {Endpoints: []string{"juju-info", "peers"}, Units: map[string]*jujuapi.Unit{"portcullis/0": {Principal: "web/0"}}},
		},
		Relations: []jujuapi.Relation{
			{Endpoints: []string{"portcullis:peers"}, Interface: "portcullis-model"},
			{Endpoints: []string{"portcullis:juju-info", "web:juju-info"}, Interface: "juju-info", Container: true},
		},
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	standIn := jujuapi.Start(t, listener, version, copied)
	ourTarget := controller.Target{Addresses: []string{standIn.Address}, ModelUUID: jujuapi.ModelUUID, CACert: standIn.CACert}
	ourUser := controller.User{Name: jujuapi.User, Password: jujuapi.Password}

	// Every value that the stand-in sends is where Juju has one, and of the same type.
	theirs, ours := converse(t, target, user, version), converse(t, ourTarget, ourUser, version)
	theirShape, ourShape := map[string]string{}, map[string]string{}
	describe(theirShape, "", theirs)
	describe(ourShape, "", ours)
	for _, path := range slices.Sorted(maps.Keys(ourShape)) {
		if ourShape[path] != theirShape[path] {
			t.Errorf("%s is %q from the stand-in, and %q from Juju", path, ourShape[path], theirShape[path])
		}
	}
	for _, path := range slices.Sorted(maps.Keys(theirShape)) {
		if ourShape[path] == "" {
			t.Logf("only Juju sends %s", path)
		}
	}
	for name, reply := range ours {
		if got, want := reply.(object)["error-code"], theirs[name].(object)["error-code"]; got != want {
			t.Errorf("%s: the stand-in's error code is %v, and Juju's is %v", name, got, want)
		}
	}
	if diff := cmp.Diff(applications(t, target, user), applications(t, ourTarget, ourUser)); diff != "" {
		t.Errorf("the client reads different models (-Juju +stand-in):\n%s", diff)
	}
}

// login returns what the charm's leader logs in with, and the controller's version.
func (m model) login() (target controller.Target, user controller.User, version string) {
	for _, about := range decode[map[string]struct {
		UUID       string `json:"model-uuid"`
		Controller string `json:"controller-name"`
		Version    string `json:"agent-version"`
	}](m.t, m.juju("show-model", "--format", "json")) {
		details := decode[map[string]struct {
			Details struct {
				Addresses []string `json:"api-endpoints"`
				CACert    string   `json:"ca-cert"`
			}
		}](m.t, m.juju("show-controller", about.Controller, "--format", "json"))[about.Controller].Details
		target, version = controller.Target{Addresses: details.Addresses, ModelUUID: about.UUID, CACert: details.CACert}, about.Version
	}
	config := decode[struct {
		Settings map[string]struct{ Value string }
	}](m.t, m.juju("config", "portcullis", "--format", "json"))
	user.Name = config.Settings["controller-user"].Value
	for _, secret := range decode[map[string]struct {
		Content struct{ Data struct{ Password string } }
	}](m.t, m.juju("show-secret", "portcullis-login", "--reveal", "--format", "json")) {
		user.Password = secret.Content.Data.Password
	}
	return target, user, version
}

// converse returns a controller's whole replies, to good requests and bad ones.
func converse(t *testing.T, target controller.Target, user controller.User, version string) object {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(target.CACert))
	web := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots, ServerName: "juju-apiserver"}}}
	conn, _, err := websocket.Dial(t.Context(), "wss://"+target.Addresses[0]+"/model/"+target.ModelUUID+"/api", &websocket.DialOptions{HTTPClient: web}) //nolint:bodyclose // Dial closes it.
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = conn.CloseNow() }()
	conn.SetReadLimit(controller.MaxSize)
	replies := object{}
	call := func(name, facade string, version int, method string, params object) {
		var reply object
		err := wsjson.Write(t.Context(), conn, object{"request-id": len(replies) + 1, "type": facade, "version": version, "request": method, "params": params})
		if err == nil {
			err = wsjson.Read(t.Context(), conn, &reply)
		}
		if replies[name] = reply; err != nil {
			t.Fatal(name, err)
		}
	}
	call("too early", "Client", 8, "FullStatus", object{})
	call("wrong password", "Admin", 3, "Login", object{"auth-tag": "user-" + user.Name, "credentials": "wrong", "client-version": version})
	call("login", "Admin", 3, "Login", object{"auth-tag": "user-" + user.Name, "credentials": user.Password, "client-version": version})
	call("unknown version", "Client", 99, "FullStatus", object{})
	call("status", "Client", 8, "FullStatus", object{})
	call("spaces", "Spaces", 6, "ListSpaces", object{})
	call("write", "Spaces", 6, "ReloadSpaces", object{})
	return replies
}

// describe notes the type of each value by its path. All of a list's items have one path.
func describe(shape map[string]string, path string, value any) {
	shape[path] = fmt.Sprintf("%T", value)
	switch value := value.(type) {
	case object:
		for key, item := range value {
			describe(shape, path+"."+key, item)
		}
	case []any:
		for _, item := range value {
			describe(shape, path+"[]", item)
		}
	}
}

// applications returns what the product's client makes of a controller's applications and units.
func applications(t *testing.T, target controller.Target, user controller.User) string {
	client, err := controller.Dial(t.Context(), target, user)
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	replies, err := client.Read(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	read, err := replies.Model()
	if err != nil {
		t.Fatal(err)
	}
	return fmt.Sprintf("%+v\n%v", read.Applications, read.Machines["0"].Units)
}
