package antireplay

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/postern/postern/internal/guardprobe"
	"github.com/postern/postern/internal/httpsig"
	"github.com/postern/postern/internal/httpx/body"
)

// Middleware calls next once for each correctly signed request. The handler can read the whole body, and get the
// client's name from [Client]. Other requests get 400 for a missing or malformed header or an incomplete body, 401 for
// a bad timestamp, key or signature, 409 for a replay, 413 for a large body, and 503 if the store cannot answer.
//
// The path comes from the request line, so a router may strip a prefix first. The body is checked without inflating it.
func (g *Guard) Middleware(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		a := &admission{Verdict: Verdict{ReceivedAt: time.Now()}, probe: guardprobe.From(r.Context())}
		a.Err = g.admit(w, r, a)
		if a.Err != nil {
			a.Status, a.Reason = classify(a.Err)
		}
		g.config.Report(r, a.Verdict)
		if a.Err != nil {
			refuse(w, &a.Verdict)
			return
		}
		r = r.WithContext(context.WithValue(r.Context(), clientKey{}, a.key))
		r.Body = http.NoBody
		if len(a.body) > 0 {
			a.restored.Reset(a.body)
			r.Body = &a.restored
		}
		r.ContentLength, r.TransferEncoding = int64(len(a.body)), nil
		next.ServeHTTP(w, r)
	})
}

// An admission holds the state of one request while it is checked.
type admission struct {
	Verdict
	// key is nil if the request's key id is unknown.
	key      *key
	body     []byte
	signedAt time.Time
	// notAfter is the expiry time that the signer set, if any.
	notAfter time.Time
	// probe is nil unless a saved request is being explained.
	probe *guardprobe.Probe

	// These fields are here so that they need no allocation of their own.
	signedValues signedValues
	restored     restoredBody
}

type restoredBody struct{ bytes.Reader }

func (*restoredBody) Close() error { return nil }

// A signature is a request's signature in either wire format. It has been parsed but not yet verified.
type signature interface {
	check(r *http.Request, a *admission) error
}

func (g *Guard) admit(w http.ResponseWriter, r *http.Request, a *admission) error {
	proof, err := g.readSignature(r.Header, a)
	if err != nil {
		return err
	}
	if err := g.authenticate(w, r, proof, a); err != nil {
		return err
	}
	// Claim the nonce only after authentication. A forged request must not use up a real nonce or fill the store.
	err = g.config.Store.Claim(r.Context(), Nonce{
		Audience: g.config.Audience, Client: a.Client, Value: a.Nonce, SignedAt: a.signedAt,
		Expires: a.signedAt.Add(g.config.Window + g.config.MaxDrift), MaxDrift: g.config.MaxDrift,
	})
	if err != nil {
		return err
	}
	// Check the time again. If the claim was slow, the original request's nonce may have expired in the meantime.
	return g.checkWindow(a, a.probe.Now())
}

func (g *Guard) readSignature(header http.Header, a *admission) (signature, error) {
	switch own := header[headerSignature] != nil; {
	case header["Signature-Input"] == nil:
	case !own && g.profile == nil:
		return nil, refusal{missingHeader, "the request has no " + headerSignature + " header, " +
			"and this API does not take RFC 9421 signatures"}
	case !own:
		return g.readRFC9421(header, a)
	case g.profile != nil:
		signatures, err := httpsig.Parse(header)
		if err != nil {
			return nil, refusal{malformedHeader, err.Error()}
		}
		if slices.ContainsFunc(signatures, func(s httpsig.Signature) bool { return g.keys[s.KeyID] != nil }) {
			return nil, errSeveral
		}
	}
	return g.readHeaders(header, a)
}

// If a request could carry two signatures for this API, an attacker could send it once with each signature.
var errSeveral = refusal{malformedHeader, "the request must carry one signature for this API, not several"}

func (g *Guard) authenticate(w http.ResponseWriter, r *http.Request, proof signature, a *admission) (err error) {
	hold := g.budget.Hold(w)
	defer hold.Release()
	a.body, err = hold.Read(r, g.config.MaxBody)
	switch {
	case errors.Is(err, body.ErrTooLarge), errors.Is(err, body.ErrBusy), errors.Is(err, body.ErrConsumed):
		return err
	case err != nil:
		return refusal{incompleteBody, "the body is incomplete"}
	}
	a.BodyBytes, a.BodySHA256 = len(a.body), sha256.Sum256(a.body)
	if a.key == nil {
		return refusal{unknownKey, "no client has a key with that id"}
	}
	a.Client, a.KeyID = a.key.client, a.key.ID
	if err := proof.check(r, a); err != nil {
		return err
	}
	// Read the clock after the body, so that a slow upload cannot extend the time window.
	now := a.probe.Now()
	if !a.key.ActiveAt(now) {
		return refusal{expiredKey, "the signature is genuine, but the key has expired or is not valid yet"}
	}
	return g.checkWindow(a, now)
}

func (g *Guard) checkWindow(a *admission, now time.Time) error {
	switch age := now.Sub(a.signedAt); {
	case age > g.config.Window:
		ago := age.Round(time.Second).String()
		return refusal{staleTimestamp, "signed " + ago + " ago, and the window is " + g.config.Window.String()}
	case age < -g.config.MaxDrift:
		return refusal{futureTimestamp, "signed " + age.Abs().Round(time.Second).String() + " ahead of our clock"}
	case !a.notAfter.IsZero() && now.After(a.notAfter):
		return refusal{staleTimestamp, "the signature's own expiry has passed"}
	}
	return nil
}

// target returns the path and query as they were in the request line.
func target(r *http.Request) string {
	if strings.HasPrefix(r.RequestURI, "/") {
		return r.RequestURI
	}
	if absolute, err := url.ParseRequestURI(r.RequestURI); err == nil {
		return absolute.RequestURI()
	}
	return r.URL.RequestURI()
}

func refuse(w http.ResponseWriter, v *Verdict) {
	text := strings.ToLower(http.StatusText(v.Status))
	switch v.Status {
	case http.StatusBadRequest:
		text = v.Err.Error() // This is safe to show: it describes only the request's format.
	case http.StatusConflict:
		text = "replay"
	case http.StatusServiceUnavailable:
		w.Header().Set("Retry-After", "1")
	}
	if errors.Is(v.Err, body.ErrBusy) {
		// Otherwise net/http would first wait for the rest of the body.
		w.Header().Set("Connection", "close")
	}
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.WriteHeader(v.Status)
	_, _ = io.WriteString(w, text)
}
