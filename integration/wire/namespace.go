// Package wire builds virtual networks out of network namespaces and sends real
// packets across them. It runs no other program, and works for an unprivileged
// user inside a user namespace, so the demo and the labs both stand on it.
package wire

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"runtime"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

const threadNamespace = "/proc/thread-self/ns/net"

// A Namespace is a network stack of its own. It lasts until it is closed and
// the last socket and process in it have gone.
type Namespace struct {
	file  *os.File
	flows atomic.Uint32
}

// NewNamespace returns a namespace that holds only a working loopback.
func NewNamespace() (*Namespace, error) {
	ns := new(Namespace)
	err := elsewhere(func() error { return unix.Unshare(unix.CLONE_NEWNET) }, func() (err error) {
		if ns.file, err = os.Open(threadNamespace); err != nil {
			return err
		}
		return linkUp("lo")
	})
	if err != nil {
		return nil, fmt.Errorf("cannot make a network namespace: %w", err)
	}
	return ns, nil
}

// NamespaceOf returns the namespace that a process is in.
func NamespaceOf(pid int) (*Namespace, error) {
	file, err := os.Open(fmt.Sprintf("/proc/%d/ns/net", pid))
	return &Namespace{file: file}, err
}

// Close lets go of the namespace.
func (ns *Namespace) Close() error { return ns.file.Close() }

// Do calls f inside the namespace. The sockets that f opens and the processes
// that it starts stay there; the goroutines that it starts are not inside.
func (ns *Namespace) Do(f func() error) error {
	return elsewhere(func() error { return unix.Setns(int(ns.file.Fd()), unix.CLONE_NEWNET) }, f)
}

// elsewhere calls f on a thread that enter has moved to another namespace.
func elsewhere(enter, f func() error) error {
	done := make(chan error)
	go func() {
		runtime.LockOSThread()
		home, err := os.Open(threadNamespace)
		if err != nil {
			done <- err
			return
		}
		defer home.Close()
		if err = enter(); err == nil {
			err = f()
		}
		// A thread that cannot go home stays locked, and so dies with the goroutine.
		if unix.Setns(int(home.Fd()), unix.CLONE_NEWNET) == nil {
			runtime.UnlockOSThread()
		}
		done <- err
	}()
	return <-done
}

// Sysctl sets kernel parameters under /proc/sys/net, such as "ipv4/ip_forward".
func (ns *Namespace) Sysctl(settings map[string]string) error {
	return ns.Do(func() (err error) {
		for name, value := range settings {
			err = errors.Join(err, os.WriteFile("/proc/sys/net/"+name, []byte(value), 0o644))
		}
		return err
	})
}

// Dial makes a TCP connection from the namespace. The kernel chooses the source
// if from is the zero address.
func (ns *Namespace) Dial(ctx context.Context, from netip.Addr, to netip.AddrPort) (conn net.Conn, err error) {
	err = ns.Do(func() error {
		var dialer net.Dialer
		if from.IsValid() {
			dialer.LocalAddr = net.TCPAddrFromAddrPort(netip.AddrPortFrom(from, 0))
		}
		conn, err = dialer.DialContext(ctx, "tcp", to.String())
		return err
	})
	return conn, err
}

// Listen listens for TCP connections in the namespace, on an address such as ":80".
func (ns *Namespace) Listen(address string) (listener net.Listener, err error) {
	err = ns.Do(func() error {
		listener, err = net.Listen("tcp", address)
		return err
	})
	return listener, err
}
