package relay

import (
	"errors"
	"fmt"
	"os"
	"syscall"
)

// SocketPrefix starts the address of every hook's socket.
const SocketPrefix = "@portcullis/"

// ErrNoRunner means that nothing listens at a hook's socket.
var ErrNoRunner = errors.New("the hook has ended")

// Dial connects to the socket of a hook that this user runs.
func Dial(address string) (*os.File, error) {
	// A plain blocking socket: one call does not repay starting Go's poller.
	fd, err := syscall.Socket(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, fmt.Errorf("cannot reach the hook: %w", err)
	}
	for err = syscall.EINTR; errors.Is(err, syscall.EINTR); {
		err = syscall.Connect(fd, &syscall.SockaddrUnix{Name: address})
	}
	if err != nil {
		err = ErrNoRunner
	} else if err = CheckPeer(fd); err == nil {
		return os.NewFile(uintptr(fd), "hook"), nil
	}
	_ = syscall.Close(fd) // Nothing was written.
	return nil, err
}

// CheckPeer refuses the other end of a socket unless it runs as the same user.
func CheckPeer(fd int) error {
	peer, err := syscall.GetsockoptUcred(fd, syscall.SOL_SOCKET, syscall.SO_PEERCRED)
	if err != nil {
		return fmt.Errorf("cannot tell who runs the hook: %w", err)
	}
	if int(peer.Uid) != os.Geteuid() {
		return fmt.Errorf("the hook runs as user %d, and takes calls from no other; call the tool as that user", peer.Uid)
	}
	return nil
}
