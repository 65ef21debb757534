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

	"github.com/postern/postern/internal/body"
	"github.com/postern/postern/internal/scheme"
)

type eventKey struct{}

// FromContext returns the event that [Verifier.Middleware] verified.
func FromContext(ctx context.Context) (Event, bool) {
	e, ok := ctx.Value(eventKey{}).(Event)
	return e, ok
}

// Middleware passes on only the requests that verify, with the body readable
// from its start and inflated if it came gzipped. The handler writes the answer,
// including any special one that the provider needs.
//
// The others get 401, or 413, 415 or 503, and the reason goes to the log. A HEAD
// gets 200 if the provider tests its URL that way. So does a provider's signed
// test notice that Expect would refuse. Neither is passed on.
func (v *Verifier) Middleware(next http.Handler) http.Handler {
	budget := body.NewBudget(2 * scheme.LargestBody)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodHead && v.engine.Scheme().AnswersHead {
			return
		}
		verified, err := v.admit(r, budget.Hold(w))
		if errors.Is(err, scheme.ErrTestNotice) {
			return
		}
		if err != nil {
			status := scheme.HTTPStatus(err)
			cmp.Or(v.log, slog.Default()).WarnContext(r.Context(), "callback refused",
				"provider", v.engine.Scheme().Name, "http_status", status, "remote_addr", r.RemoteAddr, "error", err)
			scheme.Refuse(w, status, err)
			return
		}
		next.ServeHTTP(w, verified)
	})
}

// admit returns a copy of r that holds what was verified. The budget is for
// strangers' bytes, so a slow handler keeps none of it.
func (v *Verifier) admit(r *http.Request, hold *body.Hold) (*http.Request, error) {
	defer hold.Release()
	request, err := scheme.ReadRequest(r, hold, v.maxBody)
	if err != nil {
		return nil, err
	}
	proof, err := v.engine.Verify(r.Context(), request)
	if err != nil {
		return nil, err
	}
	e := proof.Event()
	r = r.Clone(context.WithValue(r.Context(), eventKey{}, newEvent(e, proof.KeyID)))
	r.Body, r.ContentLength = io.NopCloser(bytes.NewReader(request.Body)), int64(len(request.Body))
	r.Header.Set("Content-Length", strconv.Itoa(len(request.Body)))
	r.Header.Del("Content-Encoding")
	if e.ContentType != "" {
		r.Header.Set("Content-Type", e.ContentType)
	}
	return r, nil
}
