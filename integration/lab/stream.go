package lab

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"sync"
	"syscall"
	"time"
)

// Stream sends datagrams from an address to a port of the machine, thousands each
// second, until stop is called. That fails the test unless all arrived, or none.
// They are never answered, so each is judged as a new connection; and they are
// counted rather than timed, so one that is lost shows and a busy machine does not.
func (m *Machine) Stream(from string, port uint16) (stop func(wantAll bool)) {
	m.t.Helper()
	return m.StreamTo(from, m.Address(from), port)
}

// StreamTo is Stream to any address that the machine takes packets for.
func (m *Machine) StreamTo(from, address string, port uint16) (stop func(wantAll bool)) {
	m.t.Helper()
	m.Client.AddAddress(from)
	to := net.UDPAddrFromAddrPort(netip.AddrPortFrom(netip.MustParseAddr(address), port))
	var sender, receiver *net.UDPConn
	if err := errors.Join(
		m.Net().Do(func() (err error) { receiver, err = net.ListenUDP("udp", to); return err }),
		m.Client.Net().Do(func() (err error) {
			sender, err = net.ListenUDP("udp", &net.UDPAddr{IP: net.ParseIP(from)})
			return err
		}),
	); err != nil {
		m.t.Fatal(err)
	}
	raw, err := receiver.SyscallConn()
	if err != nil {
		m.t.Fatal(err)
	}
	var sent, arrived int
	collect := func() {
		_ = raw.Control(func(fd uintptr) { // it fails only once the socket is closed
			for buffer := make([]byte, 1); ; arrived++ {
				if _, _, err := syscall.Recvfrom(int(fd), buffer, syscall.MSG_DONTWAIT); err != nil {
					return
				}
			}
		})
	}
	ctx, cancel := context.WithCancel(m.t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		for round := 0; round < 10 || ctx.Err() == nil; round++ {
			time.Sleep(time.Millisecond)
			for range 3 {
				if _, err := sender.WriteToUDP([]byte{0}, to); err == nil {
					sent++
				}
			}
			collect()
		}
	})
	return func(wantAll bool) {
		m.t.Helper()
		defer sender.Close()
		defer receiver.Close()
		cancel()
		running.Wait()
		for deadline := time.Now().Add(2 * time.Second); wantAll && arrived < sent && time.Now().Before(deadline); time.Sleep(time.Millisecond) {
			collect()
		}
		if sent < 30 || wantAll && arrived != sent || !wantAll && arrived != 0 {
			m.t.Errorf("from %s to port %d: %d of %d datagrams arrived", from, port, arrived, sent)
		}
	}
}
