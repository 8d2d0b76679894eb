package controller

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"
)

const (
	// serverName is what every controller's certificate is for, whatever its address.
	serverName = "juju-apiserver"
	// dialTimeout bounds the wait for one address, before the next is tried.
	dialTimeout = 5 * time.Second
)

// Target is where a model's controller is.
type Target struct {
	// Addresses are HOST:PORT, and are tried in order.
	Addresses []string
	ModelUUID string
	// CACert is the controller's own CA, as PEM. No other is trusted.
	CACert string
}

// User is a Juju user with read access to the model.
type User struct {
	Name     string `json:"name"`
	Password string `json:"password"`
}

// Reach makes a new connection to the controller, checks its certificate and hangs up.
func (t Target) Reach(ctx context.Context) error {
	return t.first(ctx, func(ctx context.Context, address string, config *tls.Config) error {
		conn, err := (&tls.Dialer{Config: config}).DialContext(ctx, "tcp", address)
		if err == nil {
			_ = conn.Close() // the handshake was the proof
		}
		return err
	})
}

// first calls dial for each address until it succeeds. Its error says what became of every one.
func (t Target) first(ctx context.Context, dial func(ctx context.Context, address string, config *tls.Config) error) error {
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM([]byte(t.CACert)) {
		return errors.New("the controller's CA is not a PEM certificate; copy ca-cert from: juju show-controller")
	}
	causes := make([]string, len(t.Addresses))
	for i, address := range t.Addresses {
		ctx, cancel := context.WithTimeout(ctx, dialTimeout)
		err := dial(ctx, address, &tls.Config{RootCAs: roots, ServerName: serverName, MinVersion: tls.VersionTLS12})
		cancel()
		if err == nil {
			return nil
		}
		causes[i] = fmt.Sprintf("%s (%s)", address, dialFault(err))
	}
	return fmt.Errorf("cannot reach the controller at %s", strings.Join(causes, " or "))
}

func dialFault(err error) string {
	if bad, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fmt.Sprint("its certificate fails the check against the controller's CA: ", bad.Err)
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Sprint("no answer in ", dialTimeout)
	}
	if failed, ok := errors.AsType[*net.OpError](err); ok {
		return failed.Err.Error()
	}
	return err.Error()
}
