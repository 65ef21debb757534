// Package admin is the operator's side: health, metrics, and the token-guarded
// API with its client. The commands and the console are both clients of it.
package admin

import (
	"context"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"github.com/postern/postern/internal/admin/access"
	"github.com/postern/postern/internal/keys"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/nodes"
	"github.com/postern/postern/internal/reconcile"
	"github.com/postern/postern/internal/rejections"
	"github.com/postern/postern/internal/spec"
	"github.com/postern/postern/internal/traffic"
)

// Parts are the running gateway, whose answers change with each reload.
type Parts struct {
	Store      Store
	Keys       *keys.Ring
	Meter      *traffic.Meter
	Nodes      *nodes.Reporter
	Reconciler *reconcile.Reconciler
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

// An API is the operations.
type API struct {
	parts Parts
	mux   *http.ServeMux
}

// Prefix starts the path of every operation.
const Prefix = "/api/v1/"

// New returns the API of a gateway.
func New(parts Parts) *API {
	a := &API{parts: parts, mux: http.NewServeMux()}
	for _, r := range a.routes() {
		a.mux.Handle(strings.Replace(r.pattern, " ", " "+Prefix, 1), a.serve(r))
	}
	return a
}

// Handler returns all that the admin address serves. Console gets the other paths.
func (a *API) Handler(console http.Handler) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
	mux.HandleFunc("GET /readyz", a.ready)
	mux.Handle("GET /metrics", a.parts.Metrics)
	mux.HandleFunc("/api/", a.serveBearer)
	mux.Handle("/", console)
	return mux
}

func (a *API) ready(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), 900*time.Millisecond) // Probes commonly allow a second.
	defer cancel()
	if err := a.parts.Ready(ctx); err != nil {
		http.Error(w, "not ready: "+err.Error(), http.StatusServiceUnavailable)
		return
	}
	_, _ = io.WriteString(w, "ok\n")
}

// serveBearer takes no cookie, so no other site can have a browser call the API.
func (a *API) serveBearer(w http.ResponseWriter, r *http.Request) {
	kind, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(kind, "Bearer") {
		token = ""
	}
	caller, err := a.parts.Gate.Admit(r, token)
	if err != nil {
		writeProblem(w, err)
		return
	}
	a.ServeAs(caller, w, r)
}

type callerKey struct{}

// ServeAs serves one operation for a caller who has been admitted.
func (a *API) ServeAs(caller access.Caller, w http.ResponseWriter, r *http.Request) {
	if unrouted, pattern := a.mux.Handler(r); pattern == "" {
		// The mux knows which of 404 and 405 it is, and would say so in plain text.
		answer := newRecorder()
		unrouted.ServeHTTP(answer, r)
		w.Header()["Allow"] = answer.header["Allow"]
		writeProblem(w, &Problem{Status: answer.status, Detail: "there is no such operation; they are listed in " + Prefix + "openapi.json"})
		return
	}
	ctx := model.ActingAs(context.WithValue(r.Context(), callerKey{}, caller), caller.Actor)
	a.mux.ServeHTTP(w, r.WithContext(ctx))
}
