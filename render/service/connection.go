package service

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	systemd "github.com/coreos/go-systemd/v22/dbus"
	"github.com/godbus/dbus/v5"
)

const (
	connectTimeout = 4 * time.Second
	callTimeout    = 10 * time.Second
)

// Systemd is this machine's service manager. The zero value is ready, and
// connects when first needed. It is not safe for concurrent use.
type Systemd struct {
	conn   *systemd.Conn
	hangUp context.CancelFunc
	// lost is why systemd cannot be reached. It is kept so that each service does not wait for the same time-out.
	lost error
	// hung are the units whose jobs we gave up waiting for.
	hung []string
}

// Close ends the connection, if there is one.
func (m *Systemd) Close() {
	if m.conn != nil {
		m.conn.Close()
		m.hangUp()
		m.conn = nil
	}
}

// booted reports whether the machine runs systemd at all, by the test that systemd documents.
func booted() bool {
	_, err := os.Stat("/run/systemd/system")
	return err == nil
}

// connect prefers systemd's private socket, which only root may use, because
// that works while the D-Bus daemon is stopped or hangs.
func (m *Systemd) connect(ctx context.Context) error {
	if !booted() {
		return errors.New("systemd is not running on this machine")
	}
	var direct error
	if os.Geteuid() == 0 {
		if direct = m.dial(ctx, systemd.NewSystemdConnectionContext); direct == nil {
			return nil
		}
	}
	err := m.dial(ctx, systemd.NewSystemConnectionContext)
	switch {
	case err == nil:
		return nil
	case direct != nil:
		return fmt.Errorf("cannot reach systemd directly (%w) or through D-Bus (%w)", direct, err)
	}
	return fmt.Errorf("cannot reach systemd through D-Bus (%w)", err)
}

func (m *Systemd) dial(ctx context.Context, open func(context.Context) (*systemd.Conn, error)) error {
	// The context is the connection's lifetime, so it cannot carry the deadline itself.
	life, hangUp := context.WithCancel(ctx)
	timer := time.AfterFunc(connectTimeout, hangUp)
	conn, err := open(life)
	if !timer.Stop() {
		err = fmt.Errorf("no answer in %v", connectTimeout)
	}
	if err != nil {
		hangUp()
		return err
	}
	m.conn, m.hangUp = conn, hangUp
	return nil
}

// call makes one bounded request about s, and puts systemd's refusals in the operator's terms.
func (m *Systemd) call(ctx context.Context, s Service, request func(context.Context) error) error {
	if m.conn == nil && m.lost == nil {
		m.lost = m.connect(ctx)
	}
	if m.lost != nil {
		return m.lost
	}
	bounded, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	err := request(bounded)
	var refusal dbus.Error
	switch {
	case err == nil || ctx.Err() != nil:
		return ctx.Err()
	case errors.As(err, &refusal):
		return explain(s, refusal)
	case bounded.Err() != nil:
		m.lost = fmt.Errorf("systemd gave no answer in %v", callTimeout)
	default:
		m.lost = fmt.Errorf("lost the connection to systemd (%w)", err)
	}
	return m.lost
}

func explain(s Service, refusal dbus.Error) error {
	switch refusal.Name {
	case "org.freedesktop.systemd1.NoSuchUnit":
		return fmt.Errorf("systemd has no unit %q; install it", s.Unit())
	case "org.freedesktop.systemd1.UnitMasked":
		return fmt.Errorf("it is masked; run \"systemctl unmask %s\"", s.Name)
	case "org.freedesktop.DBus.Error.AccessDenied", "org.freedesktop.DBus.Error.InteractiveAuthorizationRequired":
		return errors.New("systemd denied access; become root")
	}
	return fmt.Errorf("systemd refused (%w)", refusal)
}
