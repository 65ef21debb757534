// Package admin serves the admin address: health checks, metrics, and the admin API, which needs a token. Start at
// routes.go, which lists the operations. The handlers convert the store's values to the types of package api.
package admin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math"
	"net/http"
	"os"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/postern/postern/internal/admin/access"
	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/keys"
	"github.com/postern/postern/internal/lookups"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/nodes"
	"github.com/postern/postern/internal/progress"
	"github.com/postern/postern/internal/rejections"
	"github.com/postern/postern/internal/safetext"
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

func badRequest(detail string) error {
	return &api.Problem{Status: http.StatusBadRequest, Detail: detail}
}

// badParam refuses the value of one parameter. The console shows the detail beside the field of that name.
func badParam(name, detail string) error {
	return &api.Problem{Status: http.StatusBadRequest, Param: name, Detail: detail}
}

// ProblemOf is the only place that maps errors to HTTP statuses.
func (*Server) ProblemOf(err error) api.Problem {
	status, retryAfter, param := http.StatusServiceUnavailable, 0, ""
	later, isLater := errors.AsType[*lookups.TryLater](err)
	known, isProblem := errors.AsType[*api.Problem](err)
	switch {
	case isProblem:
		status, param = known.Status, known.Param
	case isLater:
		retryAfter = max(int(math.Ceil(later.Wait.Seconds())), 1)
	case errors.As(err, new(model.Refusal)):
		status = http.StatusConflict
	case errors.As(err, new(keys.Invalid)), errors.As(err, new(model.Invalid)):
		status = http.StatusBadRequest
	case errors.Is(err, model.ErrNotFound):
		status = http.StatusNotFound
	case errors.Is(err, access.ErrUnknown):
		status = http.StatusUnauthorized
	case errors.Is(err, access.ErrApp):
		status = http.StatusForbidden
	case errors.Is(err, access.ErrGuessing):
		status = http.StatusTooManyRequests
	}
	return api.Problem{
		Type: "about:blank", Title: http.StatusText(status), Status: status, Detail: err.Error(),
		Param: param, RetryAfter: retryAfter,
	}
}

func (s *Server) writeProblem(w http.ResponseWriter, err error) {
	p := s.ProblemOf(err)
	switch p.Status {
	case http.StatusUnauthorized:
		w.Header().Set("WWW-Authenticate", "Bearer")
		p.Detail += "; send Authorization: Bearer TOKEN"
	case http.StatusTooManyRequests:
		w.Header().Set("Retry-After", "6")
	}
	if p.RetryAfter > 0 {
		w.Header().Set("Retry-After", strconv.Itoa(p.RetryAfter))
	}
	setHeaders(w, "application/problem+json")
	w.Header().Del("Content-Disposition")
	w.WriteHeader(p.Status)
	_ = writeLine(w, p) // It fails only if the client is gone.
}

// Store holds the parts of the store that the handlers use.
type Store struct {
	Query      queries
	Events     variants
	Holds      holds
	Redelivery redelivery
	Rejections rejectionLists
	Erase      func(context.Context, model.ErasureRequest) (model.Erasure, error)
	Wipe       func(context.Context) (left string, err error)
	Restores   restores
	Alerts     alerts
	Audit      func(ctx context.Context, f model.AuditFilter, cursor int64, limit int) ([]model.AuditRecord, error)
	Backup     func(ctx context.Context) (*os.File, error)
	Conversion func(ctx context.Context) (model.Conversion, error)
	// Shared is set for PostgreSQL.
	Shared bool
}

type queries interface {
	Events(ctx context.Context, f model.EventFilter, cursor int64, limit int) ([]model.EventSummary, error)
	SearchEvents(context.Context, model.EventFilter, model.SearchLimits) (model.SearchResult[model.EventSummary], error)
	SearchGaps(context.Context, model.EventFilter) (model.SearchGaps, error)
	StoredNames(context.Context) (model.StoredNames, error)
	FormerNames(ctx context.Context, source string) ([]string, error)
	Event(ctx context.Context, id string) (model.EventDetail, error)
	Detail(context.Context, model.EventSummary) (model.EventDetail, error)
	SuspectNumbers(context.Context, model.EventSummary) ([]int64, error)
	Payments(context.Context, model.PaymentFilter, model.SearchLimits) (model.SearchResult[model.Payment], error)
	Timeline(context.Context, model.Payment) ([]model.TimelineEntry, error)
	PartOf(context.Context, model.Payment) (*model.Payment, error)
	Order(context.Context, model.OrderKey) (model.Order, error)
	OrderScopes(ctx context.Context, id string) ([]string, error)
	Find(ctx context.Context, text string) (model.Matches, error)
	Report(context.Context, model.ReportFilter) (model.Report, error)
	Backlogs(context.Context) ([]model.Backlog, error)
	RecentBacklogs(context.Context) ([]model.Backlog, error)
}

type ledger interface {
	CatchUp(context.Context) error
	RegisterOrder(context.Context, model.OrderRegistration) (created bool, err error)
	Accept(context.Context, model.PaymentKey, model.Acceptance) error
	Settle(context.Context, model.Payment, model.Settlement) error
}

type variants interface {
	Promote(ctx context.Context, id string, number int, reread model.Rereader) (model.Promotion, error)
	Dismiss(ctx context.Context, e model.EventSummary, numbers []int64, reason string) (dismissed int, err error)
}

type holds interface {
	Holds(context.Context) ([]model.Hold, error)
	Hold(ctx context.Context, route model.Route, kind model.HoldKind, d time.Duration, reason string) (model.HoldChange, error)
	Lift(ctx context.Context, route model.Route, kind model.HoldKind, digest string) (bool, error)
}

type redelivery interface {
	Redeliver(context.Context, model.EventFilter, model.RedeliverOptions) (model.RedeliverCount, error)
	Discard(context.Context, model.EventSummary, model.DiscardOptions) error
	RemoveDestination(ctx context.Context, route model.Route, force bool) (dropped int64, err error)
}

type rejectionLists interface {
	Rejections(ctx context.Context, f model.RejectionFilter, cursor int64, limit int) ([]model.Rejection, error)
	RejectionGroups(context.Context, model.RejectionFilter) ([]model.RejectionGroup, error)
}

// A handler answers a route. It returns an error only if it has written nothing.
type handler struct {
	mediaType string
	// result is the type of the answer, or of each of its lines.
	result reflect.Type
	run    func(context.Context, query, http.ResponseWriter) error
	// isFiltered is set if the handler leaves out what the role support may not see.
	isFiltered bool
}

// returns makes a handler that answers with a function's result as JSON.
func returns[T any](run func(context.Context, query) (T, error)) handler {
	h := streams[T]("application/json", func(ctx context.Context, q query, w http.ResponseWriter) error {
		result, err := run(ctx, q)
		if err != nil {
			return err
		}
		if q.caller.Support {
			result = forSupport(result)
		}
		_ = writeLine(w, result) // It fails only if the client is gone.
		return nil
	})
	h.isFiltered = true
	return h
}

func streams[T any](mediaType string, run func(context.Context, query, http.ResponseWriter) error) handler {
	return handler{mediaType: mediaType, result: reflect.TypeFor[T](), run: run}
}

// writeLine writes JSON that is safe to show on a terminal.
func writeLine[T any](w http.ResponseWriter, value T) error {
	line, err := json.Marshal(value)
	if err == nil {
		_, err = io.WriteString(deadlineWriter{w}, safetext.JSON(string(line))+"\n")
	}
	return err
}

// A deadlineWriter gives each write a minute, however long the work before it has taken.
type deadlineWriter struct{ http.ResponseWriter }

func (w deadlineWriter) Write(data []byte) (int, error) {
	_ = http.NewResponseController(w.ResponseWriter).SetWriteDeadline(time.Now().Add(time.Minute))
	return w.ResponseWriter.Write(data)
}

func (s *Server) serve(route route) http.HandlerFunc {
	params := paramsOf(route)
	return func(w http.ResponseWriter, r *http.Request) {
		q, err := readRequest(r, route, params)
		if err == nil {
			err = s.checkNamedSource(r.Context(), q)
		}
		if err == nil {
			if route.options&upToDate != 0 {
				s.catchUp(r.Context())
			}
			// The later pages of a list hold older rows, so they need not wait.
			if route.options&readsMoney != 0 && !q.Has("cursor") {
				s.catchUpLedger(r.Context())
			}
			setHeaders(w, route.mediaType)
			err = route.run(withProgress(w, r), q, w)
		}
		if err != nil && q.caller.Support {
			err = s.errorForSupport(err)
		}
		if err != nil {
			s.writeProblem(w, err)
		}
	}
}

// readRequest checks the caller's role, the query string and the body, in that order.
func readRequest(r *http.Request, route route, params []param) (query, error) {
	caller, _ := r.Context().Value(callerKey{}).(access.Caller)
	if caller.App && route.options&forApps == 0 {
		return query{}, access.ErrApp
	}
	if caller.Support {
		if err := checkSupport(r, route, params); err != nil {
			return query{}, err
		}
	}
	if route.needsOperator() && !caller.Operator && !caller.App {
		detail := fmt.Sprintf("the token %q is read-only, and this needs an operator's token", caller.Name)
		if caller.IsPerson() {
			detail = "your role is read-only, and this needs the role operator"
		}
		return query{}, &api.Problem{Status: http.StatusForbidden, Detail: detail}
	}
	q, err := readQuery(r, params)
	if err != nil {
		return q, err
	}
	q.caller = caller
	if route.options&takesOrder != 0 {
		q.order, err = readOrderFields(r.Body)
		return q, err
	}
	if route.options&takesLog != 0 {
		q.savedLog, err = readSavedLog(r.Body)
		return q, err
	}
	if route.options&takesKey != 0 {
		q.key, err = readKey(r.Body)
		return q, err
	}
	// If options in a body were ignored, a narrow redelivery would turn into a wide one.
	start, _ := io.ReadAll(io.LimitReader(r.Body, 16))
	if text := strings.TrimSpace(string(start)); text != "" && text != "{}" {
		return q, badRequest("options go in the query string, not in a body")
	}
	return q, nil
}

func setHeaders(w http.ResponseWriter, mediaType string) {
	w.Header().Set("Content-Type", mediaType)
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
}

// catchUp ignores errors, because what the store already has is still worth showing.
func (s *Server) catchUp(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 4*time.Second)
	defer cancel()
	_ = errors.Join(s.parts.FlushCounts(ctx), s.parts.Rejections.CatchUp(ctx), s.parts.Keys.Refresh(ctx))
}

// catchUpLedger lets a user see the callback that they have just sent. It ignores errors as catchUp does.
func (s *Server) catchUpLedger(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, 4*time.Second)
	defer cancel()
	_ = s.parts.Ledger.CatchUp(ctx)
}

// withProgress returns the request's context. If the client asks for it, progress is reported in interim answers.
func withProgress(w http.ResponseWriter, r *http.Request) context.Context {
	if r.Header.Get(api.ProgressHeader) == "" {
		return r.Context()
	}
	reportedAt := time.Now()
	return progress.WithReporter(r.Context(), func(done, total int64) {
		if time.Since(reportedAt) < 250*time.Millisecond || total <= 0 {
			return
		}
		reportedAt = time.Now()
		_ = http.NewResponseController(w).SetWriteDeadline(reportedAt.Add(time.Minute))
		w.Header().Set(api.ProgressHeader, fmt.Sprint(100*done/total))
		w.WriteHeader(http.StatusProcessing)
		w.Header().Del(api.ProgressHeader)
	})
}
