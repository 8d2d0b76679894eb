package service

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"strconv"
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
		return st.health(s, "reload")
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

// fetchStatus makes one request, on a new connection so that it cannot reach a
// worker from before the reload.
func fetchStatus(ctx context.Context, address string) (int, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return 0, err
	}
	request.Header.Set("User-Agent", "portcullis")
	client := http.Client{
		// The question is only whether it answers, and a certificate rarely names the local address.
		Transport:     &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{InsecureSkipVerify: true}},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	response, err := client.Do(request)
	if err != nil {
		return 0, errors.Unwrap(err) // The outer error only repeats the URL.
	}
	defer response.Body.Close()
	return response.StatusCode, nil
}
