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
	"github.com/postern/postern/internal/progress"
	"github.com/postern/postern/internal/safetext"
)

// A handler answers a route. It returns an error only if it has written nothing.
type handler struct {
	mediaType string
	// result is the type of the answer, or of each of its lines.
	result reflect.Type
	run    func(context.Context, query, http.ResponseWriter) error
}

// returns answers with a function's result as JSON.
func returns[T any](run func(context.Context, query) (T, error)) handler {
	return streams[T]("application/json", func(ctx context.Context, q query, w http.ResponseWriter) error {
		result, err := run(ctx, q)
		if err == nil {
			_ = writeLine(w, result) // The client is gone.
		}
		return err
	})
}

func streams[T any](mediaType string, run func(context.Context, query, http.ResponseWriter) error) handler {
	return handler{mediaType, reflect.TypeFor[T](), run}
}

// writeLine writes JSON that is safe to show on a terminal.
func writeLine[T any](w http.ResponseWriter, value T) error {
	line, err := json.Marshal(value)
	if err == nil {
		_, err = io.WriteString(patient{w}, safetext.JSON(string(line))+"\n")
	}
	return err
}

// A patient writer gives each write a minute, however long the work has taken.
type patient struct{ http.ResponseWriter }

func (p patient) Write(data []byte) (int, error) {
	_ = http.NewResponseController(p.ResponseWriter).SetWriteDeadline(time.Now().Add(time.Minute))
	return p.ResponseWriter.Write(data)
}

func (a *API) serve(route route) http.Handler {
	params := paramsOf(route)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx := r.Context()
		q, err := readQuery(r, params)
		switch caller, _ := ctx.Value(callerKey{}).(access.Caller); {
		case route.needsOperator() && !caller.Operator:
			err = &Problem{Status: http.StatusForbidden, Detail: fmt.Sprintf("the token %q is read-only, and this needs an operator's", caller.Name)}
		case err != nil:
		case route.options&takesKey != 0:
			q.key, err = readKey(r.Body)
		default:
			err = refuseBody(r.Body)
		}
		if err == nil {
			if route.options&upToDate != 0 {
				a.catchUp(ctx)
			}
			setHeaders(w, route.mediaType)
			err = route.run(withProgress(ctx, w, r), q, w)
		}
		if err != nil {
			writeProblem(w, err)
		}
	})
}

func setHeaders(w http.ResponseWriter, mediaType string) {
	w.Header().Set("Content-Type", mediaType)
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
}

// refuseBody keeps options sent in a body from being ignored, which would turn
// a narrow redelivery into a wide one.
func refuseBody(body io.Reader) error {
	start, _ := io.ReadAll(io.LimitReader(body, 16))
	if text := strings.TrimSpace(string(start)); text != "" && text != "{}" {
		return badRequest("options go in the query string, not in a body")
	}
	return nil
}

// catchUp may fail: what is in the store is still worth showing.
func (a *API) catchUp(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 4*time.Second)
	defer cancel()
	_ = errors.Join(a.parts.FlushCounts(ctx), a.parts.Rejections.CatchUp(ctx), a.parts.Keys.Refresh(ctx))
}

// progressHeader in a request asks for interim answers, in which it holds the
// percentage that is done.
const progressHeader = "Postern-Progress"

func withProgress(ctx context.Context, w http.ResponseWriter, r *http.Request) context.Context {
	if r.Header.Get(progressHeader) == "" {
		return ctx
	}
	toldAt := time.Now()
	return progress.To(ctx, func(done, total int64) {
		if time.Since(toldAt) < 250*time.Millisecond || total <= 0 {
			return
		}
		toldAt = time.Now()
		_ = http.NewResponseController(w).SetWriteDeadline(toldAt.Add(time.Minute))
		w.Header().Set(progressHeader, fmt.Sprint(100*done/total))
		w.WriteHeader(http.StatusProcessing)
		w.Header().Del(progressHeader)
	})
}
