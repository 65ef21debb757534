package apiproxy

import (
	"bytes"
	"context"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/postern/postern/antireplay"
	"github.com/postern/postern/internal/guardprobe"
	"github.com/postern/postern/internal/spec"
	"github.com/postern/postern/keyring"
)

// An Explanation is the guard's verdict on a saved request.
type Explanation struct {
	antireplay.Verdict
	// Signed is the text that the client had to sign. It is empty if the request failed before that was known.
	Signed string
	// Cause names the mistake whose undoing makes a bad signature match, if there is one.
	Cause string
}

// Explain checks a saved request as the API's guard would have at some time. It claims no nonce, and knows only the keys
// in the configuration. All lists every API, because the request may be signed for another.
func Explain(ctx context.Context, api *spec.API, all []spec.API, r *http.Request, at time.Time) (Explanation, error) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return Explanation{}, err
	}
	t := trial{api.Guard, r, body, at}
	t.config.Clients = maps.Clone(t.config.Clients)
	maps.DeleteFunc(t.config.Clients, func(_ string, keys []keyring.Key) bool { return len(keys) == 0 })
	e, err := t.run(ctx)
	if err != nil || e.Reason != badSignature {
		return e, err
	}
	for _, m := range mistakes(t, e, all) {
		undone := t
		undone.request = r.Clone(ctx)
		m.undo(&undone)
		// Signed is set only if the guard got as far as the signature.
		if retried, err := undone.run(ctx); err == nil && retried.Signed != "" && isGenuine(retried.Reason) {
			e.Cause = m.cause
			return e, nil
		}
	}
	e.Cause = mistakeInSigning(t, e)
	return e, nil
}

const badSignature = "bad_signature"

// isGenuine reports whether the guard gives a reason only after a signature has matched.
func isGenuine(reason string) bool {
	return reason == "" || reason == "expired_key" || reason == "stale_timestamp" || reason == "future_timestamp"
}

// A trial is one way to read a saved request.
type trial struct {
	config  antireplay.Config
	request *http.Request
	body    []byte
	at      time.Time
}

func (t trial) run(ctx context.Context) (e Explanation, err error) {
	t.config.Store = everyNonceIsNew{}
	t.config.Report = func(_ *http.Request, v antireplay.Verdict) { e.Verdict = v }
	guard, err := antireplay.New(t.config)
	if err != nil {
		return e, err
	}
	probe := &guardprobe.Probe{At: t.at}
	r := t.request.WithContext(guardprobe.With(ctx, probe))
	r.Body, r.ContentLength = io.NopCloser(bytes.NewReader(t.body)), int64(len(t.body))
	guard.Middleware(http.NotFoundHandler()).ServeHTTP(httptest.NewRecorder(), r)
	e.Signed = probe.Signed
	return e, nil
}

type everyNonceIsNew struct{}

func (everyNonceIsNew) Claim(context.Context, antireplay.Nonce) error { return nil }
