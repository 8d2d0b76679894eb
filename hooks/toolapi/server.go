package toolapi

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"time"

	"portcullis/hooks/toolapi/relay"
	"portcullis/unitstate/environ"
)

// Tools runs a relayed call of a tool on a session, as a relay.Handler does.
type Tools func(relay.Call, Session) (code int, served bool)

// Server answers the tools of one hook, one call at a time.
type Server struct {
	id       ContextID
	listener *net.UnixListener
	tools    Tools

	mu      sync.Mutex
	session Session // nil once closed
}

// Serve answers calls to the context from session, until Close. A whole
// command line that is relayed goes to tools, unless that is nil.
func Serve(id ContextID, session Session, tools Tools) (*Server, error) {
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: id.Socket()})
	if err != nil {
		return nil, fmt.Errorf("cannot listen for the hook's tools: %w", err)
	}
	s := &Server{id: id, listener: listener, tools: tools, session: session}
	go s.accept()
	return s, nil
}

// Close refuses all later calls. Every call that a tool saw succeed has reached
// the session by the time it returns.
func (s *Server) Close() {
	_ = s.listener.Close() // it has no file to remove
	s.mu.Lock()
	defer s.mu.Unlock()
	s.session = nil
}

func (s *Server) accept() {
	for {
		conn, err := s.listener.AcceptUnix()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil:
			time.Sleep(10 * time.Millisecond) // out of descriptors, until some calls end
		case sameUser(conn):
			go s.handle(conn)
		default:
			_ = conn.Close()
		}
	}
}

func sameUser(conn *net.UnixConn) bool {
	same := false
	raw, err := conn.SyscallConn()
	return err == nil && raw.Control(func(fd uintptr) { same = relay.CheckPeer(int(fd)) == nil }) == nil && same
}

func (s *Server) handle(conn *net.UnixConn) {
	defer conn.Close()
	in := bufio.NewReader(conn)
	if first, err := in.Peek(1); err == nil && first[0] == relay.Opening {
		relay.Answer(in, conn, s.runTool)
		return
	}
	s.respond(in, conn)
}

func (s *Server) respond(in io.Reader, out io.Writer) {
	var req request
	if json.NewDecoder(in).Decode(&req) != nil {
		return
	}
	if answer, open := s.answer(req); open {
		_ = json.NewEncoder(out).Encode(answer) // a tool that has gone needs no answer
	}
}

// runTool declines a call whose caller has left this hook's context, as a daemon does.
func (s *Server) runTool(call relay.Call) (code int, served bool) {
	if s.tools == nil || environ.Vars(call.Env).Get("JUJU_CONTEXT_ID") != string(s.id) {
		return 0, false
	}
	return s.tools(call, Client{ID: s.id, server: s})
}

func (s *Server) answer(req request) (answer response, open bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var err error
	switch {
	case s.session == nil:
		return answer, false
	case req.Change != nil:
		answer.Warnings, err = s.session.Apply(*req.Change)
	case req.Log != nil:
		err = s.session.Log(req.Log.Level, req.Log.Message)
	case req.Resource != nil:
		answer.Path, err = s.session.Resource(*req.Resource)
	case req.Relation != nil:
		answer.Value, err = encoded(s.session.Relation(*req.Relation))
	case req.Secret != nil:
		answer.Value, err = encoded(s.session.Secret(*req.Secret))
	case req.View != "":
		answer.Value, err = encoded(s.session.View(req.View))
	default:
		answer.Value, err = encoded(s.session.Changes())
	}
	if err != nil {
		answer.Error = err.Error()
	}
	return answer, true
}

func encoded[T any](value T, err error) ([]byte, error) {
	if err != nil {
		return nil, err
	}
	return json.Marshal(value)
}
