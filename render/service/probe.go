package service

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"strconv"
	"strings"
	"time"
)

// errorPatience is how long a service may go on answering with an error that
// does not mean "still starting". Each second of it is downtime.
const errorPatience = 3 * time.Second

// Probe waits until the URL of a service that was just reloaded answers with a
// status below 400. Redirects are not followed and no proxy is used.
func (m *Systemd) Probe(ctx context.Context, s Service) error {
	if s.URL == "" {
		return nil
	}
	began := time.Now()
	err := awaitURL(ctx, s, func() error {
		st, err := m.state(ctx, s)
		if err != nil {
			return err
		}
		return st.verdict(s, "reload")
	})
	var unhealthy *UnhealthyError
	if errors.As(err, &unhealthy) {
		unhealthy.Output = journal(ctx, s.Unit(), began)
	}
	return err
}

// awaitURL polls s.URL, and gives up as soon as alive returns an error.
func awaitURL(ctx context.Context, s Service, alive func() error) error {
	bounded, cancel := context.WithTimeout(ctx, s.timeout())
	defer cancel()
	var firstError time.Time
	last := "no answer"
	for bounded.Err() == nil {
		status, err := fetchStatus(bounded, s.URL)
		if err := alive(); err != nil {
			return err
		}
		switch {
		case err == nil && status < 400:
			return nil
		case err == nil && (status < 502 || status > 504):
			firstError = cmp.Or(firstError, time.Now())
			if time.Since(firstError) >= min(errorPatience, s.timeout()/2) {
				return &UnhealthyError{Service: s.Name, Cause: fmt.Sprintf("answers %s with status %d", s.URL, status)}
			}
			fallthrough
		case err == nil:
			last = "status " + strconv.Itoa(status)
		case bounded.Err() == nil:
			last = err.Error()
		}
		_ = pause(bounded) // The loop's condition sees the deadline.
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return &UnhealthyError{Service: s.Name, Cause: fmt.Sprintf("did not serve %s in %v (%s)", s.URL, s.timeout(), last)}
}

// fetchStatus makes one request. Linking net/http and crypto/tls would slow
// the start of every hook tool, so HTTP is spoken here and HTTPS left to curl.
func fetchStatus(ctx context.Context, address string) (int, error) {
	u, err := url.Parse(address)
	if err != nil {
		return 0, err
	}
	if u.Scheme == "https" {
		// The question is whether it answers: a certificate rarely names the local address.
		output, err := run(ctx, DefaultTimeout, "curl", "--disable", "--silent", "--show-error", "--insecure", "--globoff",
			"--noproxy", "*", "--output", "/dev/null", "--write-out", "%{http_code}", "--url", address)
		if err != nil {
			return 0, errors.New(cmp.Or(strings.TrimSuffix(output, "\n000"), err.Error()))
		}
		return strconv.Atoi(output)
	}
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), "80")))
	if err != nil {
		return 0, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	_, err = fmt.Fprintf(conn, "GET %s HTTP/1.0\r\nHost: %s\r\nUser-Agent: portcullis\r\n\r\n", u.RequestURI(), u.Host)
	if err != nil {
		return 0, err
	}
	return readStatus(conn)
}

// readStatus reads the status line of an HTTP answer.
func readStatus(answer io.Reader) (int, error) {
	line, _ := bufio.NewReader(io.LimitReader(answer, 256)).ReadString('\n') // A short line is judged below.
	if words := strings.Fields(line); len(words) >= 2 && strings.HasPrefix(words[0], "HTTP/") {
		if status, err := strconv.Atoi(words[1]); err == nil && status >= 200 && status <= 599 {
			return status, nil
		}
	}
	if line == "" {
		return 0, errors.New("the connection closed with no answer")
	}
	return 0, fmt.Errorf("the answer %.40q is not HTTP", line)
}
