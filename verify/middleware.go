package verify

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"strconv"

	"github.com/postern/postern/internal/httpx"
	"github.com/postern/postern/internal/httpx/body"
	"github.com/postern/postern/internal/scheme"
)

type eventKey struct{}

// FromContext returns the event that [Verifier.Middleware] verified.
func FromContext(ctx context.Context) (Event, bool) {
	e, ok := ctx.Value(eventKey{}).(Event)
	return e, ok
}

// Middleware passes on only the requests that verify. The handler can read the body from its start, inflated if it
// came gzipped. If the provider calls with GET, the body is the query. The handler writes the answer, which is
// [Event.Answer] if the provider needs a special one.
//
// Other requests get 401, 413, 415 or 503, and the reason goes to the log. Two kinds get 200 and are not passed on:
// a HEAD, if the provider tests its URL that way, and a provider's signed test notice that Expect would refuse.
func (v *Verifier) Middleware(next http.Handler) http.Handler {
	budget := body.NewBudget(2 * scheme.MaxBodyLimit)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodHead && v.engine.Scheme().AnswersHead {
			return
		}
		verified, err := v.admit(r, budget.Hold(w))
		if errors.Is(err, scheme.ErrTestNotice) {
			return
		}
		if err != nil {
			status := httpx.Status(err)
			cmp.Or(v.log, slog.Default()).WarnContext(r.Context(), "callback refused",
				"provider", v.engine.Scheme().Name, "http_status", status, "remote_addr", r.RemoteAddr, "error", err)
			httpx.Refuse(w, status, err)
			return
		}
		next.ServeHTTP(w, verified)
	})
}

// admit verifies r, and returns a copy of it that holds the verified body and event. The budget limits only unverified
// bytes, so it is released before the handler runs.
func (v *Verifier) admit(r *http.Request, hold *body.Hold) (*http.Request, error) {
	defer hold.Release()
	request, err := httpx.ReadRequest(r, hold, v.maxBody)
	if err != nil {
		return nil, err
	}
	proof, err := v.engine.Verify(r.Context(), request)
	if err != nil {
		return nil, err
	}
	e, verified := proof.Event(), proof.Body()
	r = r.Clone(context.WithValue(r.Context(), eventKey{}, newEvent(e, &proof)))
	r.Body, r.ContentLength = io.NopCloser(bytes.NewReader(verified)), int64(len(verified))
	r.Header.Set("Content-Length", strconv.Itoa(len(verified)))
	r.Header.Del("Content-Encoding")
	if e.ContentType != "" {
		r.Header.Set("Content-Type", e.ContentType)
	}
	return r, nil
}
