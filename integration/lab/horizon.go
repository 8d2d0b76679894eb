package lab

import (
	"archive/zip"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/cookiejar"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// ServeHorizon sets the packaged dashboard up on port 80 of a Horizon host, as an
// administrator with no charm would. Logins outlast a reload. It has one thread,
// since threaded Horizon allows everything for a moment after each start.
func (m *Machine) ServeHorizon() {
	m.t.Helper()
	m.Run(setupPath, "serve_horizon")
}

// WriteZIP makes a ZIP of the given names and contents.
func (m *Machine) WriteZIP(path string, files map[string]string) {
	m.t.Helper()
	var archive strings.Builder
	writer := zip.NewWriter(&archive)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		entry, err := writer.Create(name)
		check(m.t, err)
		_, err = io.WriteString(entry, files[name])
		check(m.t, err)
	}
	check(m.t, writer.Close())
	m.WriteFile(path, archive.String(), 0o644)
}

// A Browser is one user's session with Horizon. Each request is a new connection.
type Browser struct {
	site   *url.URL
	client *http.Client
}

// Browser returns a browser that visits a port of the machine from any address in the world.
func (m *Machine) Browser(from string, port uint16) *Browser {
	m.t.Helper()
	source, err := m.Client.own(from)
	check(m.t, err)
	jar, err := cookiejar.New(nil)
	check(m.t, err)
	server := netip.AddrPortFrom(netip.MustParseAddr(m.Address(from)), port)
	return &Browser{
		site: &url.URL{Scheme: "http", Host: server.String()},
		client: &http.Client{
			Jar:           jar,
			Timeout:       Patience,
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
			Transport: &http.Transport{
				DisableKeepAlives: true,
				DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
					return m.Client.Net().Dial(ctx, source, server)
				},
			},
		},
	}
}

// Get returns a page. Any status but 200 is an error that says "HTTP 500" or the like.
func (b *Browser) Get(path string) (string, error) {
	return b.send(http.MethodGet, path, "", "", http.StatusOK)
}

// Login goes through the login form, as a user with one role.
func (b *Browser) Login(role string) error {
	if _, err := b.Get("/auth/login/"); err != nil {
		return err
	}
	form := url.Values{"username": {role}, "password": {"any"}, "region": {"default"}, "domain": {"Default"}}
	_, err := b.send(http.MethodPost, "/auth/login/", "application/x-www-form-urlencoded", form.Encode(), http.StatusFound)
	return err
}

// Allowed asks Horizon whether the user passes a rule of a service such as "compute".
// Only a deny proves anything: Horizon allows what it does not know or cannot read.
func (b *Browser) Allowed(service, rule string) (bool, error) {
	question := fmt.Sprintf(`{"rules": [[%q, %q]]}`, service, rule)
	body, err := b.send(http.MethodPost, "/api/policy/", "application/json", question, http.StatusOK)
	if err != nil {
		return false, err
	}
	var answer struct{ Allowed *bool }
	if json.Unmarshal([]byte(body), &answer) != nil || answer.Allowed == nil {
		return false, fmt.Errorf("no verdict in %q", body)
	}
	return *answer.Allowed, nil
}

func (b *Browser) send(method, path, contentType, body string, want int) (string, error) {
	request, err := http.NewRequest(method, b.site.String()+path, strings.NewReader(body))
	if err != nil {
		return "", err
	}
	if method == http.MethodPost {
		request.Header.Set("Content-Type", contentType)
		if strings.HasPrefix(path, "/api/") {
			request.Header.Set("X-Requested-With", "XMLHttpRequest")
		}
		for _, cookie := range b.client.Jar.Cookies(b.site) {
			if cookie.Name == "csrftoken" {
				request.Header.Set("X-CSRFToken", cookie.Value)
			}
		}
	}
	response, err := b.client.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != want {
		err = fmt.Errorf("%s %s: HTTP %d: %.200q", method, path, response.StatusCode, page)
	}
	return string(page), err
}
