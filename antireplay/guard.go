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

	"github.com/postern/postern/internal/httpsig"
	"github.com/postern/postern/internal/httpx/body"
)

// Middleware passes on each genuine request once, with its body readable from
// the start and its client's name in the context. The others get 400 for a
// missing or malformed header or a broken body, 401 for time, key or signature, 409 for a replay,
// 413 for size, and 503 if the store cannot say.
//
// The path is checked as it was in the request line, so a router may strip a
// prefix first. The body is checked as sent, and is not inflated.
func (g *Guard) Middleware(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		a := &admission{Verdict: Verdict{ReceivedAt: time.Now()}}
		if a.Err = g.admit(w, r, a); a.Err != nil {
			a.Status, a.Reason = classify(a.Err)
		}
		g.config.Report(r, a.Verdict)
		if a.Err != nil {
			refuse(w, &a.Verdict)
			return
		}
		r = r.WithContext(context.WithValue(r.Context(), clientKey{}, a.key))
		if r.Body = http.NoBody; len(a.body) > 0 {
			a.restored.Reset(a.body)
			r.Body = &a.restored
		}
		r.ContentLength, r.TransferEncoding = int64(len(a.body)), nil
		next.ServeHTTP(w, r)
	})
}

// An admission is one request on its way through the checks.
type admission struct {
	Verdict
	// key is nil if the request names none of ours.
	key      *key
	body     []byte
	signedAt time.Time
	// notAfter is the end that the signer set, if any.
	notAfter time.Time

	// These are here to share one allocation.
	statement statement
	restored  restoredBody
}

type restoredBody struct{ bytes.Reader }

func (*restoredBody) Close() error { return nil }

// A signature is a request's proof in one wire format, read but not yet checked.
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
	// Only now: a forged request must not use up a real one's nonce, or any room.
	err = g.config.Store.Claim(r.Context(), Nonce{
		Audience: g.config.Audience, Client: a.Client, Value: a.Nonce, SignedAt: a.signedAt,
		Expires: a.signedAt.Add(g.config.Window + g.config.MaxDrift), MaxDrift: g.config.MaxDrift,
	})
	if err != nil {
		return err
	}
	// If the claim was slow, the first copy's nonce may have expired meanwhile.
	return g.checkWindow(a, time.Now())
}

func (g *Guard) readSignature(header http.Header, a *admission) (signature, error) {
	switch own := header[headerSignature] != nil; {
	case header["Signature-Input"] == nil:
	case !own && g.profile == nil:
		return nil, refusal{missingHeader, "the request has no " + headerSignature + " header, and this API does not take RFC 9421 signatures"}
	case !own:
		return g.readRFC9421(header, a)
	case g.profile != nil:
		if signatures, err := httpsig.Parse(header); err != nil {
			return nil, refusal{malformedHeader, err.Error()}
		} else if slices.ContainsFunc(signatures, func(s httpsig.Signature) bool { return g.keys[s.KeyID] != nil }) {
			return nil, errSeveral
		}
	}
	return g.readHeaders(header, a)
}

// With two signatures of ours, whoever captured the request could send it once
// under each.
var errSeveral = refusal{malformedHeader, "the request must carry one signature for this API, not several"}

func (g *Guard) authenticate(w http.ResponseWriter, r *http.Request, proof signature, a *admission) (err error) {
	hold := g.budget.Hold(w)
	defer hold.Release()
	switch a.body, err = hold.Read(r, g.config.MaxBody); {
	case errors.Is(err, body.ErrTooLarge), errors.Is(err, body.ErrBusy), errors.Is(err, body.ErrConsumed):
		return err
	case err != nil:
		return refusal{incompleteBody, "the body did not arrive whole"}
	}
	a.BodyBytes, a.BodySHA256 = len(a.body), sha256.Sum256(a.body)
	if a.key == nil {
		return refusal{unknownKey, "no client has a key with that id"}
	}
	a.Client, a.KeyID = a.key.client, a.key.ID
	if err := proof.check(r, a); err != nil {
		return err
	}
	// Taken after the body, so that trickling it cannot stretch the window.
	now := time.Now()
	if !a.key.ActiveAt(now) {
		return refusal{expiredKey, "the signature is genuine, but the key is outside its dates"}
	}
	return g.checkWindow(a, now)
}

func (g *Guard) checkWindow(a *admission, now time.Time) error {
	switch age := now.Sub(a.signedAt); {
	case age > g.config.Window:
		return refusal{staleTimestamp, "signed " + age.Round(time.Second).String() + " ago, and the window is " + g.config.Window.String()}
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
		text = v.Err.Error() // It tells only of the request's form.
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
