package lab

import (
	"context"
	"net"
	"net/netip"
	"strings"
	"sync"
	"time"

	"portcullis/integration/wire"
)

// A Result is what came of a probe.
type Result = wire.Result

// The results, which package wire defines.
const (
	Open    = wire.Open
	Drop    = wire.Drop
	Reject  = wire.Reject
	Refused = wire.Refused
)

// Serve runs echo servers on every address of the machine, through reboots too,
// for services such as "80/tcp" and "53/udp". Without one, "blocked" proves nothing.
func (m *Machine) Serve(services ...string) {
	m.t.Helper()
	for _, text := range services {
		service, err := wire.ParseService(text)
		check(m.t, err)
		if service.Protocol == wire.ICMP {
			continue
		}
		m.everyBoot(func() {
			server, err := m.Net().Echo(service)
			check(m.t, err)
			m.t.Cleanup(func() { check(m.t, server.Close()) })
		})
	}
}

// Address returns the machine's address in the family of another.
func (m *Machine) Address(like string) string {
	if strings.Contains(like, ":") {
		return m.IPv6
	}
	return m.IPv4
}

// AddAddress gives the machine more addresses. The client's are reachable from every host.
func (m *Machine) AddAddress(addresses ...string) {
	m.t.Helper()
	for _, address := range addresses {
		_, err := m.own(address)
		check(m.t, err)
	}
}

// own makes an address the machine's. The empty string is the zero address.
func (m *Machine) own(text string) (netip.Addr, error) {
	if text == "" {
		return netip.Addr{}, nil
	}
	address, err := netip.ParseAddr(text)
	if err != nil || address.IsLoopback() || text == m.Address(text) {
		return address, err
	}
	// On lo, it is never chosen as the source of a packet that names none.
	return address, m.Net().AddAddress("lo", netip.PrefixFrom(address, address.BitLen()))
}

// Inbound probes a service of the machine ("80/tcp", "53/udp" or "icmp") from
// any address in the world, of either family.
func (m *Machine) Inbound(from, service string) Result {
	return m.Client.Probe(from, m.Address(from), service)
}

// Outbound probes, from the machine, a service that the client Serves, at any
// address in the world.
func (m *Machine) Outbound(to, service string) Result {
	if _, err := m.Client.own(to); err != nil {
		return failed(err)
	}
	return m.Probe("", to, service)
}

// Probe sends a probe from the machine, which takes on the source address if
// need be. With no source, the kernel chooses.
func (m *Machine) Probe(from, to, service string) Result {
	var p wire.Probe
	var err error
	if p.From, err = m.own(from); err != nil {
		return failed(err)
	}
	if p.To, err = netip.ParseAddr(to); err != nil {
		return failed(err)
	}
	if p.Service, err = wire.ParseService(service); err != nil {
		return failed(err)
	}
	return m.Net().Probe(p)
}

func failed(err error) Result { return Result("error: " + err.Error()) }

// Expect probes the machine from outside, all at once, and fails the test for
// each result that differs. A key is a source and a service: "10.1.1.1 80/tcp".
func (m *Machine) Expect(want map[string]Result) {
	m.t.Helper()
	var keys []string
	for key := range want {
		keys = append(keys, key)
	}
	got := All(keys, func(key string) Result {
		from, service, _ := strings.Cut(key, " ")
		return m.Inbound(from, service)
	})
	for i, key := range keys {
		if got[i] != want[key] {
			m.t.Errorf("%s, from %s: %s, want %s", m.Name, key, got[i], want[key])
		}
	}
}

// All probes for every item, many at a time, so that the waits for drops overlap.
func All[T any](items []T, probe func(T) Result) []Result {
	results := make([]Result, len(items))
	slots := make(chan struct{}, 64)
	var group sync.WaitGroup
	for i, item := range items {
		slots <- struct{}{}
		group.Go(func() {
			results[i] = probe(item)
			<-slots
		})
	}
	group.Wait()
	return results
}

// Watch starts a probe every 5 ms, without waiting for the last, until stop is
// called. That returns how often each result came.
func (m *Machine) Watch(probe func() Result) (stop func() map[Result]int) {
	var (
		mu     sync.Mutex
		group  sync.WaitGroup
		counts = map[Result]int{}
	)
	ctx, cancel := context.WithCancel(context.Background())
	group.Go(func() {
		for more := true; more; more = ctx.Err() == nil {
			group.Go(func() {
				result := probe()
				mu.Lock()
				defer mu.Unlock()
				counts[result]++
			})
			time.Sleep(5 * time.Millisecond)
		}
	})
	stop = func() map[Result]int {
		cancel()
		group.Wait()
		return counts
	}
	m.t.Cleanup(func() { stop() })
	return stop
}

// Connect opens a lasting TCP connection from the machine. It must succeed.
func (m *Machine) Connect(from, to string, port uint16) net.Conn {
	m.t.Helper()
	source, err := m.own(from)
	check(m.t, err)
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	conn, err := m.Net().Dial(ctx, source, netip.AddrPortFrom(netip.MustParseAddr(to), port))
	check(m.t, err)
	m.t.Cleanup(func() { _ = conn.Close() }) // The test may have closed it.
	return conn
}

// Echoes reports whether a connection to one of Serve's ports still carries data both ways.
func Echoes(conn net.Conn) bool {
	if _, err := conn.Write([]byte{0}); err != nil {
		return false
	}
	// Several short waits outlast a stall of this process, as one long one would not.
	for range 12 {
		if conn.SetReadDeadline(time.Now().Add(50*time.Millisecond)) != nil {
			return false
		}
		if n, _ := conn.Read(make([]byte, 64)); n > 0 {
			return true
		}
	}
	return false
}
