package firewall_test

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/net/dns/dnsmessage"

	"portcullis/integration/scratch"
	"portcullis/render/firewall"
	"portcullis/tools/host"
	"portcullis/unitstate"
	"portcullis/unitstate/policy"
)

// nameServer answers on loopback for every name, as it was last told to.
type nameServer struct {
	conn net.PacketConn

	mu        sync.Mutex
	addresses []string
	faults    map[dnsmessage.Type]dnsmessage.RCode
}

// silence is a fault that sends no answer.
const silence dnsmessage.RCode = 15

func newNameServer(t *testing.T) *nameServer {
	t.Helper()
	conn, err := net.ListenPacket("udp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	server := &nameServer{conn: conn}
	go func() {
		buffer := make([]byte, 1500)
		for {
			n, client, err := conn.ReadFrom(buffer)
			if err != nil {
				return
			}
			var message dnsmessage.Message
			if message.Unpack(buffer[:n]) == nil && server.answer(&message) {
				reply, _ := message.Pack()
				_, _ = conn.WriteTo(reply, client)
			}
		}
	}()
	return server
}

func (s *nameServer) set(forA, forAAAA dnsmessage.RCode, addresses ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.addresses, s.faults = addresses, map[dnsmessage.Type]dnsmessage.RCode{dnsmessage.TypeA: forA, dnsmessage.TypeAAAA: forAAAA}
}

func (s *nameServer) answer(message *dnsmessage.Message) (send bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	question := message.Questions[0]
	message.Response, message.RecursionAvailable, message.RCode = true, true, s.faults[question.Type]
	for _, text := range s.addresses {
		record := dnsmessage.Resource{Header: dnsmessage.ResourceHeader{Name: question.Name, Class: question.Class}}
		switch addr := netip.MustParseAddr(text); {
		case addr.Is4() != (question.Type == dnsmessage.TypeA):
			continue
		case addr.Is4():
			record.Body = &dnsmessage.AResource{A: addr.As4()}
		default:
			record.Body = &dnsmessage.AAAAResource{AAAA: addr.As16()}
		}
		message.Answers = append(message.Answers, record)
	}
	return message.RCode != silence
}

// namesHost is a scratch machine whose only resolver is a nameServer.
type namesHost struct {
	*scratch.Host
	t    *testing.T
	dns  *nameServer
	seen int // how many of its warnings were checked
}

func newNamesHost(t *testing.T) *namesHost {
	t.Helper()
	h := &namesHost{Host: scratch.New(t, host.Options{}), t: t, dns: newNameServer(t)}
	resolver := &net.Resolver{PreferGo: true, StrictErrors: true, Dial: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "udp", h.dns.conn.LocalAddr().String())
	}}
	h.Firewall.Resolver = resolver
	return h
}

func (h *namesHost) load(text string) {
	h.t.Helper()
	path := filepath.Join(h.t.TempDir(), "policy.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		h.t.Fatal(err)
	}
	if _, err := h.Firewall.Load(h.t.Context(), firewall.PolicyFiles{Paths: []string{path}}); err != nil {
		h.t.Fatal(err)
	}
}

func (h *namesHost) sync(ctx context.Context) (generation uint64) {
	h.t.Helper()
	if _, err := h.Upkeep.Sync(ctx, unitstate.Sync); err != nil {
		h.t.Fatal(err)
	}
	state, err := h.Store.Load()
	if err != nil {
		h.t.Fatal(err)
	}
	return state.Commit.Generation
}

func (h *namesHost) newWarnings() string { return strings.Join(h.Console.Warnings()[h.seen:], "\n") }

// want checks the warnings since the last check, and the verdicts on "ADDRESS=VERDICT" pairs.
func (h *namesHost) want(warning string, verdicts ...string) {
	h.t.Helper()
	if got := h.newWarnings(); !strings.Contains(got, warning) || warning == "" && strings.Contains(got, "cannot look up") {
		h.t.Errorf("got warnings %q, want %q", got, warning)
	}
	for _, pair := range verdicts {
		address, want, _ := strings.Cut(pair, "=")
		got, err := h.Enforcer.Explain(h.t.Context(), firewall.Question{Packet: policy.Packet{Direction: policy.Out, Remote: netip.MustParseAddr(address), Protocol: policy.TCP, Port: 443}})
		if err != nil || string(got.Verdict) != want {
			h.t.Errorf("%s: got %s, %v; want %s", address, got.Verdict, err, want)
		}
	}
	h.seen = len(h.Console.Warnings())
}

const mirrorPolicy = `rules:
- {action: allow, direction: out, destination: mirror.test}
- {action: deny, direction: out, destination: 198.51.100.0/24}
`

func TestANameFollowsDNSButNeverBeatsADeny(t *testing.T) {
	t.Parallel()
	h := newNamesHost(t)
	h.dns.set(0, 0, "192.0.2.1", "192.0.2.2", "2001:db8::1")
	h.load(mirrorPolicy)
	h.want("", "192.0.2.1=allow", "2001:db8::1=allow", "192.0.2.3=unmanaged")

	loaded := h.sync(t.Context())
	h.dns.set(0, 0, "2001:db8::1", "192.0.2.2", "192.0.2.1")
	if h.sync(t.Context()) != loaded {
		t.Error("the same addresses in another order were committed")
	}

	h.dns.set(0, 0, "192.0.2.3", "198.51.100.1")
	h.sync(t.Context())
	h.want("", "192.0.2.1=unmanaged", "2001:db8::1=unmanaged", "192.0.2.3=allow", "198.51.100.1=deny")
}

func TestRotatingAnswersTakeOnePlaceInTheHistory(t *testing.T) {
	t.Parallel()
	h := newNamesHost(t)
	h.dns.set(0, 0, "192.0.2.1")
	h.load(mirrorPolicy)
	for _, address := range []string{"192.0.2.2", "192.0.2.3", "192.0.2.4"} {
		h.dns.set(0, 0, address)
		h.sync(t.Context())
		h.want("", address+"=allow")
	}
	var got []string
	for _, state := range h.Store.History() {
		got = append(got, fmt.Sprint(state.Commit.Generation, " ", state.Commit.Reason, " ", state.Firewall.Policy.Names["mirror.test"]))
	}
	if want := []string{"1 firewall load [192.0.2.1]", "2 sync: DNS names changed [192.0.2.4]"}; !slices.Equal(got, want) {
		t.Errorf("the history is %q, want %q", got, want)
	}
}

func TestAFailedLookupKeepsTheLastAddresses(t *testing.T) {
	t.Parallel()
	const kept = "its rules keep its last addresses"
	h := newNamesHost(t)
	h.dns.set(dnsmessage.RCodeNameError, dnsmessage.RCodeNameError)
	h.load(mirrorPolicy)
	h.want(`cannot look up "mirror.test": no such host; its rules match nothing`, "192.0.2.1=unmanaged")

	h.dns.set(0, 0, "192.0.2.1", "2001:db8::1")
	h.sync(t.Context())
	h.want("", "192.0.2.1=allow")

	for _, fault := range []dnsmessage.RCode{dnsmessage.RCodeServerFailure, dnsmessage.RCodeNameError, dnsmessage.RCodeSuccess} {
		h.dns.set(fault, fault)
		h.sync(t.Context())
		h.want(kept, "192.0.2.1=allow", "2001:db8::1=allow")
	}
	h.load(mirrorPolicy + "ports: [80]")
	h.want(kept, "192.0.2.1=allow", "2001:db8::1=allow")

	h.dns.set(0, dnsmessage.RCodeServerFailure, "192.0.2.2")
	h.sync(t.Context())
	h.want(kept, "192.0.2.1=unmanaged", "192.0.2.2=allow", "2001:db8::1=allow")

	h.dns.set(silence, silence)
	impatient, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	h.sync(impatient)
	h.want(kept, "192.0.2.2=allow", "2001:db8::1=allow")
}

func TestAPolicyThatWouldCutOffItsOwnLookupsIsWarnedOf(t *testing.T) {
	t.Parallel()
	h := newNamesHost(t)
	h.dns.set(0, 0, "192.0.2.1")
	h.load(mirrorPolicy + "default-out: deny")
	h.want("allows no DNS", "192.0.2.1=allow", "192.0.2.2=closed")
	h.load(mirrorPolicy + "- {action: allow, direction: out, port: 53}\ndefault-out: deny")
	if strings.Contains(h.newWarnings(), "allows no DNS") {
		t.Error("the policy allows DNS, yet it was warned of")
	}
}
