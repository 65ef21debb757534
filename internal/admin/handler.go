package admin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"reflect"
	"strings"
	"time"

	"github.com/postern/postern/internal/admin/access"
	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/progress"
	"github.com/postern/postern/internal/safetext"
)

// This file does what all operations have in common: it checks the request, and writes the answer.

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
