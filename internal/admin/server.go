// Package admin is the operator's side: health, metrics, and the token-guarded
// API with its client.
package admin

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"github.com/postern/postern/internal/sqlstore"
	"github.com/postern/postern/keyring"
)

// A Store is the part of the inbox that operators reach.
type Store interface {
	Events(ctx context.Context, f sqlstore.Filter, cursor int64, limit int) ([]sqlstore.Summary, error)
	Event(ctx context.Context, id string) (sqlstore.Detail, error)
	Redeliver(ctx context.Context, f sqlstore.Filter, how sqlstore.Redelivery) (sqlstore.Redelivered, error)
	Promote(ctx context.Context, id string, variant int) (string, error)
	Backlogs(ctx context.Context) ([]sqlstore.Backlog, error)
	RemoveDestination(ctx context.Context, route sqlstore.Route, force bool) (int64, error)
}

// A Gateway is the running gateway, whose answers change with each reload.
type Gateway interface {
	// Ready returns nil if events can be stored now.
	Ready(ctx context.Context) error
	Token() keyring.Secret
	// Condition returns "active", "paused", or "" if the route is not configured.
	Condition(route sqlstore.Route) string
}

type server struct {
	store   Store
	gateway Gateway
	log     *slog.Logger
}

// NewHandler returns all that the admin address serves.
func NewHandler(store Store, gateway Gateway, metrics http.Handler, log *slog.Logger) http.Handler {
	s := &server{store: store, gateway: gateway, log: log}
	api := http.NewServeMux()
	api.Handle("GET /api/v1/events", operation(s.listEvents))
	api.Handle("GET /api/v1/events/{id}", operation(s.showEvent))
	api.Handle("POST /api/v1/events/redeliver", operation(s.redeliverSet))
	api.Handle("POST /api/v1/events/{id}/redeliver", operation(s.redeliverOne))
	api.Handle("GET /api/v1/destinations", operation(s.listDestinations))
	api.Handle("DELETE /api/v1/destinations/{source}/{name}", operation(s.removeDestination))

	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
	mux.HandleFunc("GET /readyz", s.ready)
	mux.Handle("GET /metrics", metrics)
	mux.Handle("/api/", s.guard(api))
	return mux
}

func (s *server) ready(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), 900*time.Millisecond) // Probes commonly allow a second.
	defer cancel()
	if err := s.gateway.Ready(ctx); err != nil {
		http.Error(w, "not ready: "+err.Error(), http.StatusServiceUnavailable)
		return
	}
	_, _ = io.WriteString(w, "ok\n")
}

func (s *server) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		kind, given, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		// Digests are compared, so that not even the token's length shows.
		got, want := sha256.Sum256([]byte(given)), sha256.Sum256([]byte(s.gateway.Token().Reveal()))
		if !strings.EqualFold(kind, "Bearer") || given == "" || subtle.ConstantTimeCompare(got[:], want[:]) != 1 {
			w.Header().Set("WWW-Authenticate", "Bearer")
			writeProblem(w, &Problem{Status: http.StatusUnauthorized, Detail: "the admin token is missing or wrong; send Authorization: Bearer TOKEN"})
			return
		}
		next.ServeHTTP(w, r)
	})
}

// A Problem is an error as the API reports it, after RFC 9457.
type Problem struct {
	Title  string `json:"title"`
	Status int    `json:"status"`
	Detail string `json:"detail"`
}

func (p *Problem) Error() string { return p.Detail }

func badRequest(detail string) error { return &Problem{Status: http.StatusBadRequest, Detail: detail} }

// operation turns a function's result into JSON.
func operation[T any](run func(*http.Request) (T, error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := refuseBody(r); err != nil {
			writeProblem(w, err)
			return
		}
		result, err := run(r)
		// A long redelivery may have outlasted the server's own deadline.
		_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(time.Minute))
		if err != nil {
			writeProblem(w, err)
			return
		}
		writeJSON(w, http.StatusOK, "application/json", result)
	})
}

// refuseBody keeps options sent in a body from being ignored, which would turn
// a narrow redelivery into a wide one.
func refuseBody(r *http.Request) error {
	start, _ := io.ReadAll(io.LimitReader(r.Body, 16))
	if text := strings.TrimSpace(string(start)); text != "" && text != "{}" {
		return badRequest("options go in the query string, not in a body")
	}
	return nil
}

// writeProblem is the one map from errors to statuses.
func writeProblem(w http.ResponseWriter, err error) {
	p := Problem{Status: http.StatusServiceUnavailable, Detail: err.Error()}
	if known, ok := errors.AsType[*Problem](err); ok {
		p.Status = known.Status
	} else if _, ok := errors.AsType[sqlstore.Refusal](err); ok {
		p.Status = http.StatusConflict
	} else if errors.Is(err, sqlstore.ErrNotFound) {
		p.Status = http.StatusNotFound
	}
	p.Title = http.StatusText(p.Status)
	writeJSON(w, p.Status, "application/problem+json", p)
}

func writeJSON[T any](w http.ResponseWriter, status int, contentType string, value T) {
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(value) //nolint:errchkjson // The client is gone.
}
