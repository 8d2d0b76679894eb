package wire

import (
	"errors"
	"fmt"
	"io"
	"net"

	"golang.org/x/sys/unix"
)

// Echo sends back whatever reaches a TCP or UDP service, on every address of the
// namespace, until it is closed.
func (ns *Namespace) Echo(service Service) (io.Closer, error) {
	if service.Protocol == UDP {
		return ns.echoUDP(service.Port)
	}
	listener, err := ns.Listen(fmt.Sprintf(":%d", service.Port))
	if err != nil {
		return nil, err
	}
	go func() {
		for {
			conn, err := listener.Accept()
			if errors.Is(err, net.ErrClosed) {
				return
			}
			if err == nil {
				go echo(conn)
			}
		}
	}()
	return listener, nil
}

func echo(conn net.Conn) {
	defer conn.Close()
	_, _ = io.Copy(conn, conn) // Probes end with a reset.
}

func (ns *Namespace) echoUDP(port uint16) (io.Closer, error) {
	var conn *net.UDPConn
	err := ns.Do(func() (err error) {
		conn, err = net.ListenUDP("udp", &net.UDPAddr{Port: int(port)})
		return err
	})
	if err != nil {
		return nil, err
	}
	// Handing a packet's own control message back makes the answer come from the
	// address that was asked.
	raw, err := conn.SyscallConn()
	if err == nil {
		var optionErr error
		err = raw.Control(func(fd uintptr) {
			optionErr = unix.SetsockoptInt(int(fd), unix.SOL_IPV6, unix.IPV6_RECVPKTINFO, 1)
		})
		err = errors.Join(err, optionErr)
	}
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	go func() {
		data, control := make([]byte, 1500), make([]byte, 128)
		for {
			n, controlLen, _, peer, err := conn.ReadMsgUDPAddrPort(data, control)
			if errors.Is(err, net.ErrClosed) {
				return
			}
			if err == nil {
				_, _, _ = conn.WriteMsgUDPAddrPort(data[:n], control[:controlLen], peer) // A firewall may stop it.
			}
		}
	}()
	return conn, nil
}
