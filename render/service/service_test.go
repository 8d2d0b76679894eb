package service

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

func wantUnhealthy(t *testing.T, err error, text string) {
	t.Helper()
	var unhealthy *UnhealthyError
	switch {
	case text == "" && err != nil:
		t.Fatalf("got %v, want success", err)
	case text != "" && (!errors.As(err, &unhealthy) || !strings.Contains(err.Error(), text)):
		t.Fatalf("got %v, want an UnhealthyError with %q", err, text)
	}
}

func TestUnitAddsTheMissingType(t *testing.T) {
	for name, want := range map[string]string{
		"apache2": "apache2.service", "apache2.service": "apache2.service",
		"php8.2-fpm": "php8.2-fpm.service", "ssh.socket": "ssh.socket", "wg@wg0": "wg@wg0.service",
	} {
		if got := (Service{Name: name}).Unit(); got != want {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
	}
}

func TestCheck(t *testing.T) {
	for name, c := range map[string]struct {
		check []string
		want  string
	}{
		"none":        {},
		"passes":      {check: []string{"true"}},
		"own words":   {[]string{"sh", "-c", `printf 'line 3: \033bad\nfix it\n' >&2; exit 4`}, "(exit status 4):\n    line 3: bad\n    fix it"},
		"long output": {[]string{"sh", "-c", "seq 100000; false"}, "):\n    99989\n"},
		"missing":     {[]string{"no-such-checker"}, "not found"},
	} {
		t.Run(name, func(t *testing.T) {
			wantUnhealthy(t, new(Systemd).Check(t.Context(), Service{Name: "web", Check: c.check}), c.want)
		})
	}
}

func TestCheckThatHangsIsKilled(t *testing.T) {
	s := Service{Name: "web", Check: []string{"sh", "-c", "sleep 600 & wait"}, Timeout: 50 * time.Millisecond}
	wantUnhealthy(t, new(Systemd).Check(t.Context(), s), "no result in 50ms")
}

func TestCheckSearchesTheSystemFolders(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	wantUnhealthy(t, new(Systemd).Check(t.Context(), Service{Name: "web", Check: []string{"sh", "-c", "env true"}}), "")
}

func TestAnInterruptedCheckIsNotARejection(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := new(Systemd).Check(ctx, Service{Name: "web", Check: []string{"false"}}); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
}

func TestAwaitURL(t *testing.T) {
	var asked atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/redirect":
			http.Redirect(w, r, "/broken", http.StatusFound)
		case "/starting":
			if asked.Add(1) < 3 {
				w.WriteHeader(http.StatusServiceUnavailable)
			}
		case "/broken":
			w.WriteHeader(http.StatusInternalServerError)
		case "/hangs":
			<-r.Context().Done()
		}
	}))
	t.Cleanup(server.Close)
	for path, c := range map[string]struct {
		timeout time.Duration
		want    string
	}{
		"/": {}, "/redirect": {}, "/starting": {},
		"/broken": {2 * time.Second, "status 500"},
		"/hangs":  {100 * time.Millisecond, "in 100ms (no answer)"},
	} {
		t.Run(path, func(t *testing.T) {
			t.Parallel()
			s := Service{Name: "web", URL: server.URL + path, Timeout: c.timeout}
			wantUnhealthy(t, awaitURL(t.Context(), s, func() error { return nil }), c.want)
		})
	}
	t.Run("an answer does not excuse a dead service", func(t *testing.T) {
		dead := func() error { return &UnhealthyError{Service: "web", Cause: "stopped"} }
		wantUnhealthy(t, awaitURL(t.Context(), Service{Name: "web", URL: server.URL}, dead), "stopped")
	})
}

func TestFetchStatusOverTLS(t *testing.T) {
	t.Setenv("PATH", "") // No other program is needed.
	server := httptest.NewTLSServer(http.NotFoundHandler())
	defer server.Close()
	if status, err := fetchStatus(t.Context(), server.URL); status != http.StatusNotFound || err != nil {
		t.Fatalf("got %d, %v", status, err)
	}
}
