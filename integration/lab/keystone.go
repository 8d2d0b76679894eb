package lab

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"
)

// KeystoneURL is where a Horizon host finds the stand-in for Keystone. Any
// password works there, and a user has the one role that is its name.
const KeystoneURL = "http://127.0.0.1:5000/v3"

const (
	keystoneDomain  = `{"id": "default", "name": "Default"}`
	keystoneProject = `{"id": "p1", "name": "demo", "enabled": true, "domain_id": "default", "domain": ` + keystoneDomain + `}`
)

func (m *Machine) serveKeystone() {
	m.t.Helper()
	listener, err := m.Net().Listen("127.0.0.1:5000")
	check(m.t, err)
	mux := http.NewServeMux()
	mux.HandleFunc("POST /v3/auth/tokens", issueToken)
	mux.HandleFunc("GET /", func(w http.ResponseWriter, r *http.Request) {
		switch path := strings.TrimSuffix(r.URL.Path, "/"); {
		case path == "/v3":
			reply(w, http.StatusOK, `{"version": {"id": "v3.14", "status": "stable", "links": [{"rel": "self", "href": %q}]}}`, KeystoneURL)
		case strings.HasSuffix(path, "/projects"):
			reply(w, http.StatusOK, `{"projects": [%s]}`, keystoneProject)
		default:
			refuse(w, http.StatusNotFound, "the stand-in has no "+path)
		}
	})
	server := &http.Server{Handler: mux}
	go func() { _ = server.Serve(listener) }() // It returns only when closed.
	m.t.Cleanup(func() { check(m.t, server.Close()) })
}

// issueToken answers a password with an unscoped token, and either with a project's.
func issueToken(w http.ResponseWriter, r *http.Request) {
	var request struct {
		Auth struct {
			Identity struct {
				Password struct{ User struct{ Name string } }
				Token    struct{ ID string }
			}
			Scope json.RawMessage
		}
	}
	if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
		refuse(w, http.StatusBadRequest, err.Error())
		return
	}
	identity, scope := request.Auth.Identity, string(request.Auth.Scope)
	user := identity.Password.User.Name + strings.TrimPrefix(identity.Token.ID, "token-")

	var scoped string
	if strings.Contains(scope, `"project"`) {
		var endpoints []string
		for _, kind := range []string{"public", "internal", "admin"} {
			endpoints = append(endpoints,
				fmt.Sprintf(`{"id": %[1]q, "interface": %[1]q, "region": "R1", "region_id": "R1", "url": %q}`, kind, KeystoneURL))
		}
		scoped = fmt.Sprintf(`, "project": %s, "roles": [{"id": %[2]q, "name": %[2]q}],
			"catalog": [{"id": "ks", "type": "identity", "name": "keystone", "endpoints": [%s]}]`,
			keystoneProject, user, strings.Join(endpoints, ","))
	} else if strings.HasPrefix(scope, "{") {
		refuse(w, http.StatusUnauthorized, "the stand-in scopes tokens only to projects")
		return
	}
	const layout = "2006-01-02T15:04:05.000000Z"
	now := time.Now().UTC()
	w.Header().Set("X-Subject-Token", "token-"+user)
	reply(w, http.StatusCreated, `{"token": {"methods": ["password"], "issued_at": %q, "expires_at": %q,
		"user": {"id": %q, "name": %q, "domain": %s}%s}}`,
		now.Format(layout), now.Add(2*time.Hour).Format(layout), "id-"+user, user, keystoneDomain, scoped)
}

func refuse(w http.ResponseWriter, status int, why string) {
	reply(w, status, `{"error": {"code": %d, "message": %q}}`, status, why)
}

func reply(w http.ResponseWriter, status int, format string, args ...any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	fmt.Fprintf(w, format, args...)
}
