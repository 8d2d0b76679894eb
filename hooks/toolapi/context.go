package toolapi

import (
	"cmp"
	"crypto/rand"
	"strings"

	"portcullis/hooks/toolapi/relay"
	"portcullis/unitstate"
	"portcullis/unitstate/environ"
)

const (
	marker = "-portcullis-"
	// storeDigits is how much of the token tells which state folder the hook is of.
	storeDigits = 8
)

// ContextID is a value of JUJU_CONTEXT_ID. Ours end in a token that names the
// hook's socket, so a tool needs nothing else to find its hook.
type ContextID string

// NewContextID returns a fresh context for a hook of the store in dir.
func NewContextID(unit, hook, dir string) ContextID {
	return ContextID(unit + "-" + cmp.Or(hook, "run-commands") + marker + storeMark(dir) + rand.Text())
}

func storeMark(dir string) string { return string(unitstate.DigestOf([]byte(dir))[:storeDigits]) }

func (id ContextID) token() string {
	i := strings.LastIndex(string(id), marker)
	if i < 0 {
		return ""
	}
	// A real Juju's context ends in a number, whatever its unit is called.
	if token := string(id)[i+len(marker):]; len(token) > storeDigits && !strings.ContainsAny(token, "-/") && token != strings.ToLower(token) {
		return token
	}
	return ""
}

// Ours reports whether Portcullis made the context, rather than a real Juju.
func (id ContextID) Ours() bool { return id.token() != "" }

// InJujuHook reports whether the environment is that of a real Juju's hook.
func InJujuHook(env environ.Vars) bool {
	id := ContextID(env.Get("JUJU_CONTEXT_ID"))
	return id != "" && !id.Ours()
}

// Of reports whether the context is of a hook of the store in dir.
func (id ContextID) Of(dir string) bool { return strings.HasPrefix(id.token(), storeMark(dir)) }

// Socket returns the address of the context's socket. It is abstract: it has no
// file to be left behind, and each end checks who the other is.
func (id ContextID) Socket() string { return relay.SocketPrefix + id.token() }

// Unit returns the unit that one of our contexts is for.
func (id ContextID) Unit() string {
	app, rest, _ := strings.Cut(string(id), "/")
	number, _, _ := strings.Cut(rest, "-")
	return app + "/" + number
}
