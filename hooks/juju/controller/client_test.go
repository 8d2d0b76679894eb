package controller

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"portcullis/integration/lab/jujuapi"
	"portcullis/unitstate/disk"
)

func reader() User { return User{jujuapi.User, jujuapi.Password} }

func at(target Target) Locate { return func() (Target, error) { return target, nil } }

func listen(t *testing.T) net.Listener {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	return listener
}

func start(t *testing.T, version string) (*jujuapi.Controller, Target, *Poller) {
	t.Helper()
	c, poller := jujuapi.Start(t, listen(t), version, jujuapi.Sample("10.0.0.1")), &Poller{}
	t.Cleanup(poller.Close)
	return c, Target{Addresses: []string{c.Address}, ModelUUID: jujuapi.ModelUUID, CACert: c.CACert}, poller
}

func wantError(t *testing.T, err error, phrase string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), phrase) || strings.Contains(err.Error(), jujuapi.Password) {
		t.Errorf("got the error %v, want one with %q", err, phrase)
	}
}

func TestEveryJujuIsReadByTheVersionsThatItOffers(t *testing.T) {
	const twice = "Client(%d).FullStatus Spaces(6).ListSpaces Client(%[1]d).FullStatus Spaces(6).ListSpaces"
	for version, want := range map[string]string{
		"2.9.51":    "Admin(3).Login Admin(3).Login " + fmt.Sprintf(twice, 5),
		"3.6.4":     "Admin(3).Login " + fmt.Sprintf(twice, 8),
		"4.0-beta5": "Admin(3).Login Admin(3).Login " + fmt.Sprintf(twice, 8),
	} {
		c, target, poller := start(t, version)
		for range 2 {
			if model, err := poller.Poll(t.Context(), at(target), reader()); err != nil || len(model.Machines) != 3 {
				t.Fatalf("Juju %s: got %+v, %v", version, model, err)
			}
		}
		if got := strings.Join(c.Calls(), " "); got != want {
			t.Errorf("Juju %s was asked %s, want %s", version, got, want)
		}
	}
	_, target, poller := start(t, "5.0.0")
	_, err := poller.Poll(t.Context(), at(target), reader())
	wantError(t, err, "(Juju 5.0.0) offers versions [9] of its Client API")
}

func TestAnotherCAIsNeverToldThePassword(t *testing.T) {
	c, target, poller := start(t, "3.6.4")
	other, _, _ := start(t, "3.6.4")
	target.CACert = other.CACert
	_, err := poller.Poll(t.Context(), at(target), reader())
	wantError(t, err, "fails the check against the controller's CA")
	wantError(t, target.Reach(t.Context()), "fails the check against the controller's CA")
	if calls := c.Calls(); len(calls) > 0 {
		t.Errorf("it was sent %v", calls)
	}
}

func TestBadLogins(t *testing.T) {
	_, target, poller := start(t, "3.6.4")
	_, err := poller.Poll(t.Context(), at(target), User{jujuapi.User, "wrong"})
	wantError(t, err, "juju grant portcullis read MODEL")
	_, err = poller.Poll(t.Context(), at(Target{target.Addresses, "other", target.CACert}), reader())
	wantError(t, err, "it answers 404 Not Found for model other")
	_, err = poller.Poll(t.Context(), at(Target{target.Addresses, target.ModelUUID, "text"}), reader())
	wantError(t, err, "not a PEM certificate")
}

func TestTheNextControllerIsTried(t *testing.T) {
	away, _, _ := start(t, "3.6.4")
	away.SetAway(true)
	c, target, poller := start(t, "3.6.4")
	target.Addresses = []string{away.Address, c.Address}
	if _, err := poller.Poll(t.Context(), at(target), reader()); err != nil || target.Reach(t.Context()) != nil {
		t.Fatal(err)
	}
	c.SetAway(true)
	_, err := poller.Poll(t.Context(), at(target), reader())
	wantError(t, err, "Client.FullStatus is cut off")
	_, err = poller.Poll(t.Context(), at(target), reader())
	wantError(t, err, ") or "+c.Address)
	if wait := poller.Wait(reader(), time.Minute/4); wait <= time.Minute/4 || poller.Wait(User{"new", "user"}, time.Minute) != 0 {
		t.Errorf("after two failures it waits %s, or makes another user wait", wait)
	}
	c.SetAway(false)
	if _, err := poller.Poll(t.Context(), at(target), reader()); err != nil {
		t.Error(err)
	}
}

func TestAControllerThatFailsTheLoginIsPassedOver(t *testing.T) {
	c, target, poller := start(t, "3.6.4")
	target.Addresses = []string{c.Address, c.Address}
	c.RefuseLogins(2)
	_, err := poller.Poll(t.Context(), at(target), reader())
	wantError(t, err, "refuses Admin.Login: upgrade in progress")
	c.RefuseLogins(1)
	if _, err := poller.Poll(t.Context(), at(target), reader()); err != nil {
		t.Error(err)
	}
}

func TestBadReplies(t *testing.T) {
	replace := func(old, with string) func([]byte) []byte {
		return func(reply []byte) []byte { return bytes.ReplaceAll(reply, []byte(old), []byte(with)) }
	}
	c, target, poller := start(t, "3.6.4")
	for phrase, tamper := range map[string]func([]byte) []byte{
		"FullStatus is cut off":        func(reply []byte) []byte { return reply[:len(reply)/2] },
		"FullStatus is empty":          func([]byte) []byte { return nil },
		"is over the limit of 64 MiB":  func([]byte) []byte { return make([]byte, MaxSize+2) },
		"is not JSON":                  replace(`"model"`, `model`),
		"has an unexpected string in":  replace(`"exposed":false`, `"exposed":"no"`),
		"does not answer the request":  replace(`"request-id":`, `"request-id":1`),
		"the status is incomplete":     replace(`"applications"`, `"other"`),
		"has a bad port for web/0":     replace(`"80/tcp"`, `"http"`),
		`has a unit named "--version"`: replace(`"web/0"`, `"--version"`),
		"refuses Client.FullStatus":    replace(`"request-id"`, `"error":"upgrade in progress","request-id"`),
	} {
		c.Tamper(tamper)
		_, err := poller.Poll(t.Context(), at(target), reader())
		wantError(t, err, phrase)
	}
}

func TestPause(t *testing.T) {
	const s = time.Second
	for _, tc := range []struct {
		interval, took time.Duration
		failures       int
		want           time.Duration
	}{
		{5 * s, 0, 0, 5 * s}, {5 * s, s, 0, 4 * s}, {5 * s, 3 * s, 0, 12 * s},
		{5 * s, 0, 1, 5 * s}, {5 * s, 0, 3, 20 * s}, {5 * s, 0, 1000, 60 * s}, {600 * s, 0, 1000, 600 * s}, {5 * s, 120 * s, 1, 480 * s},
	} {
		if got := pause(tc.interval, tc.took, tc.failures); got != tc.want {
			t.Errorf("%+v: got %s", tc, got)
		}
	}
}

func TestReadAgent(t *testing.T) {
	c, want, _ := start(t, "3.6.4")
	root, err := disk.NewRoot(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	_, err = ReadAgent(root)
	wantError(t, err, "no machine agent")
	dir := filepath.Join(root.Dir(), agentsDir, "machine-2-lxd-0")
	_ = os.MkdirAll(dir, 0o755)
	_ = os.WriteFile(dir+"/agent.conf", []byte(c.AgentConf("2/lxd/0")), 0o600)
	if agent, err := ReadAgent(root); err != nil || agent.Machine != "2/lxd/0" || !cmp.Equal(agent.Target, want) {
		t.Errorf("got %+v, %v", agent, err)
	}
}

// modelJSON returns what would be passed on of a model.
func modelJSON(t *testing.T, m *jujuapi.Model) string {
	t.Helper()
	var replies Replies
	text, _ := json.Marshal(map[string]map[string]any{"status": m.FullStatus("3.6.4"), "spaces": m.ListSpaces()})
	if err := json.Unmarshal(text, &replies); err != nil {
		t.Fatal(err)
	}
	model, err := replies.Model()
	if err != nil {
		t.Fatal(err)
	}
	text, _ = json.Marshal(model)
	return string(text)
}

func TestAModelHasOnlyWhatMatters(t *testing.T) {
	m := jujuapi.Sample("10.0.0.1", "fd00::1")
	m.Applications["web"].Exposed = map[string]jujuapi.Exposure{"admin": {Spaces: []string{"office"}}}
	want := `{"name":"cloud","machines":{` +
		`"0":{"addresses":["10.0.0.1","fd00::1"],"units":{"monitor/0":["5666/tcp"],"web/0":["80/tcp","8443/tcp"]}},` +
		`"1":{"addresses":["10.5.0.1","fd05::1"],"units":{"db/0":["5432/tcp"],"monitor/1":["5666/tcp"]}},` +
		`"1/lxd/0":{"addresses":["10.5.1.1"],"units":{"logs/0":null}}},` +
		`"applications":{"db":{"related":["web"]},"logs":{},"monitor":{},` +
		`"web":{"exposure":{"admin":{"expose-to-spaces":["office"]}},"endpoints":["admin","db","site"],"related":["db"]}},` +
		`"spaces":{"office":["192.0.2.0/24","2001:db8::/64"]}}`
	if diff := cmp.Diff(want, modelJSON(t, m)); diff != "" {
		t.Error(diff)
	}

	m.Machines["0"] = []string{"node.example", "fd00::1", "::ffff:10.0.0.1", "127.0.0.1", "0.0.0.0", "10.0.0.0/8", "10.0.0.1"}
	m.Applications["web"].Units["web/0"].Ports = []string{"8443/tcp", "80/tcp"}
	m.Applications["web"].Units["web/1"] = &jujuapi.Unit{} // not placed yet
	m.Spaces["unused"] = []string{"10.9.0.0/16"}
	m.Applications["guard"] = &jujuapi.Application{Units: map[string]*jujuapi.Unit{"guard/0": {Principal: "web/0"}}}
	m.Relations = append(m.Relations, jujuapi.Relation{Endpoints: []string{"guard:peers"}, Interface: PeerInterface})
	if diff := cmp.Diff(want, modelJSON(t, m)); diff != "" {
		t.Errorf("changes that do not matter changed it:\n%s", diff)
	}
}

// Whatever is recorded reads back as the same model.
func FuzzRecording(f *testing.F) {
	f.Add(`{"status":{"machines":{"1":{"ip-addresses":["::1","10.0.0.1"]}},"applications":{"a":{"exposed":true,"units":{"a/0":{"machine":"1","opened-ports":["icmp"]}}}}}}`)
	f.Fuzz(func(t *testing.T, text string) {
		var first, second Recording
		if json.Unmarshal([]byte(text), &first) != nil {
			return
		}
		encoded, err := first.Encode()
		if err != nil || json.Unmarshal(encoded, &second) != nil {
			t.Fatalf("%s does not read back: %v", encoded, err)
		}
		if again, _ := second.Encode(); !bytes.Equal(again, encoded) {
			t.Errorf("%s reads back as %s", encoded, again)
		}
		if model, err := second.Model(); err == nil && len(model.Machines) < len(first.Status.Machines) {
			t.Errorf("%s loses a machine", text)
		}
	})
}
