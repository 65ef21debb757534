// Package admin serves the admin address: health checks, metrics, and the admin API, which needs a token. Start at
// routes.go, which lists the operations. The handlers convert the store's values to the types of package api.
package admin

import (
	"context"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"github.com/postern/postern/internal/admin/access"
	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/keys"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/nodes"
	"github.com/postern/postern/internal/rejections"
	"github.com/postern/postern/internal/spec"
	"github.com/postern/postern/internal/traffic"
)

// Parts are the parts of the running gateway that the handlers use. The functions follow each reload.
type Parts struct {
	Store      Store
	Keys       *keys.Ring
	Meter      *traffic.Meter
	Nodes      *nodes.Reporter
	Ledger     ledger
	Lookups    asker
	Rejections *rejections.Keeper
	Sources    func() map[string]*spec.Source
	// Ready returns nil if events can be stored now.
	Ready func(context.Context) error
	Spec  func() *spec.Gateway
	// FlushCounts stores what this node has counted so far.
	FlushCounts func(context.Context) error
	Gate        *access.Gate
	Metrics     http.Handler
	Log         *slog.Logger
}

// A Server serves the operations of the admin API.
type Server struct {
	parts Parts
	store Store
	mux   *http.ServeMux
}

// New returns the server for a gateway.
func New(parts Parts) *Server {
	s := &Server{parts: parts, store: parts.Store, mux: http.NewServeMux()}
	for _, r := range s.routes() {
		s.mux.Handle(strings.Replace(r.pattern, " ", " "+api.Prefix, 1), s.serve(r))
	}
	return s
}

// Handler returns all that the admin address serves. The console gets the paths that nothing else serves.
func (s *Server) Handler(console http.Handler) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
	mux.HandleFunc("GET /readyz", s.ready)
	mux.Handle("GET /metrics", s.parts.Metrics)
	mux.HandleFunc("/api/", s.serveBearer)
	mux.HandleFunc(api.PullPrefix, func(w http.ResponseWriter, _ *http.Request) {
		const detail = "this is the admin address; consumers pull from the public one"
		s.writeProblem(w, &api.Problem{Status: http.StatusNotFound, Detail: detail})
	})
	mux.Handle("/", console)
	return mux
}

func (s *Server) ready(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), 900*time.Millisecond) // Probes commonly allow a second.
	defer cancel()
	if err := s.parts.Ready(ctx); err != nil {
		http.Error(w, "not ready: "+err.Error(), http.StatusServiceUnavailable)
		return
	}
	_, _ = io.WriteString(w, "ok\n")
}

// serveBearer accepts no cookie, so that another site cannot make a browser call the API.
func (s *Server) serveBearer(w http.ResponseWriter, r *http.Request) {
	kind, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(kind, "Bearer") {
		token = ""
	}
	caller, err := s.parts.Gate.Authenticate(r, token)
	if err != nil {
		s.writeProblem(w, err)
		return
	}
	s.ServeAs(caller, w, r)
}

type callerKey struct{}

// ServeAs serves one operation for a caller who is already authenticated.
func (s *Server) ServeAs(caller access.Caller, w http.ResponseWriter, r *http.Request) {
	r = withRoutableIDs(r)
	if unrouted, pattern := s.mux.Handler(r); pattern == "" && caller.App {
		s.writeProblem(w, access.ErrApp)
		return
	} else if pattern == "" {
		// The mux chooses between 404 and 405, and sets Allow. Its plain text is replaced by a Problem.
		answer := &statusOnly{ResponseWriter: w}
		unrouted.ServeHTTP(answer, r)
		const detail = "there is no such operation; they are listed in " + api.Prefix + "openapi.json"
		s.writeProblem(w, &api.Problem{Status: answer.status, Detail: detail})
		return
	}
	ctx := model.ActingAs(context.WithValue(r.Context(), callerKey{}, caller), caller.Actor)
	s.mux.ServeHTTP(w, r.WithContext(ctx))
}

// statusOnly records the status of an answer, and sends nothing.
type statusOnly struct {
	http.ResponseWriter
	status int
}

func (s *statusOnly) WriteHeader(status int)       { s.status = status }
func (*statusOnly) Write(data []byte) (int, error) { return len(data), nil }
