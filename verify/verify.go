// Package verify checks a provider's signature on a callback, for programs that
// need no inbox. Begin with [New], then use [Verifier.Middleware] or
// [Verifier.Verify].
//
// It stores nothing, so it lets retries and replays through: most providers sign
// no time at all. Record [Event.Identity] in the transaction that acts on an
// event, or let the gateway do it.
package verify

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"time"

	"github.com/postern/postern/internal/scheme"
	"github.com/postern/postern/keyring"
)

// A Config describes one sender. It needs Provider or Scheme, and a key.
type Config struct {
	// Provider names a preset, such as "stripe".
	Provider string
	// Scheme is YAML in the language of the presets.
	Scheme string
	Keys   []keyring.Key

	// Tolerance replaces the scheme's time window, on both sides of now.
	Tolerance time.Duration
	// PublicURL is the URL as registered, for providers that sign it.
	PublicURL string
	// Expect pins signed fields, such as "livemode", each to one of its values.
	Expect map[string][]string
	// InsecureAnyAccount lifts the need to pin an account where all of a
	// provider's customers share one key.
	InsecureAnyAccount bool

	// MaxBody replaces the scheme's limit on the bytes that Middleware reads.
	MaxBody int
	// Log is told why Middleware refused a request. The default is slog's.
	Log *slog.Logger
}

// A Verifier judges the requests of one sender. It is safe for concurrent use.
type Verifier struct {
	engine  *scheme.Verifier
	maxBody int
	log     *slog.Logger
}

// New refuses a configuration that is incomplete, or whose keys do not fit its
// provider. Its errors quote no secret.
func New(c Config) (*Verifier, error) {
	settings := scheme.Settings(c)
	s, err := settings.Read()
	if err != nil {
		return nil, fmt.Errorf("verify: %w", err)
	}
	engine, err := settings.Verifier(s, true)
	if err != nil {
		return nil, fmt.Errorf("verify: %w", err)
	}
	return &Verifier{engine: engine, maxBody: cmp.Or(c.MaxBody, s.MaxBody), log: c.Log}, nil
}

// A Request is a callback as it arrived.
type Request struct {
	// Header has canonical keys, as net/http makes them.
	Header http.Header
	// Body is the bytes as received, after undoing any Content-Encoding.
	Body []byte
	// Method defaults to POST. URL is needed only if the provider signs it and
	// the configuration has no PublicURL.
	Method, URL string
	// At is when it arrived. The default is now.
	At time.Time
}

func (r *Request) engine() scheme.Request {
	at := r.At
	if at.IsZero() {
		at = time.Now()
	}
	return scheme.Request{Method: cmp.Or(r.Method, http.MethodPost), URL: r.URL, Header: r.Header, Body: r.Body, At: at}
}

// An Error is a final verdict against a request. Log it, and tell the sender
// no more than 401.
type Error struct {
	// Reason is one of the gateway's, such as "bad_signature" or "stale_timestamp".
	Reason string
	Detail string
}

func (e *Error) Error() string { return e.Reason + ": " + e.Detail }

// Verify checks the signature, the key's dates, the time window and the pinned
// fields. An error that is not an [*Error] means that a key set could not be
// fetched: answer 503, so that the sender tries again.
func (v *Verifier) Verify(ctx context.Context, r Request) (p Proof, err error) {
	if err = p.proof.Verify(ctx, v.engine, new(r.engine())); err == nil {
		p.valid = true
	} else if rejection, ok := errors.AsType[*scheme.Rejection](err); ok {
		err = &Error{Reason: string(rejection.Reason), Detail: rejection.Detail}
	}
	return p, err
}

// A Proof stands for a request that verified.
type Proof struct {
	proof scheme.Proof
	valid bool
}

// An Event is what a verified request says. Fields that it lacks are empty.
type Event struct {
	// Identity is equal for all attempts at one event of one sender, and for
	// nothing else. It is 64 hex digits. A later version changes it only where
	// different events had shared one, and then sets FormerIdentity.
	Identity string
	// FormerIdentity is the Identity that an earlier version gave this request, if
	// that was another. If you recorded it before you upgraded, the request is a
	// retry of that event, or an event that the earlier version took for one.
	FormerIdentity string
	// ID is the provider's name for the event, for people to read.
	ID   string
	Type string
	// Object names the payment that the event concerns.
	Object string
	Status string
	KeyID  string
}

// Event reads the event from the request, which must not have changed since.
func (p Proof) Event() Event {
	if !p.valid {
		return Event{}
	}
	return newEvent(p.proof.Event(), p.proof.KeyID)
}

func newEvent(e scheme.Event, keyID string) Event {
	event := Event{Identity: hex.EncodeToString(e.Identity[:]), ID: e.ID, Type: e.Type, Object: e.Object, Status: e.Status, KeyID: keyID}
	if n := len(e.FormerIdentities); n > 0 {
		event.FormerIdentity = hex.EncodeToString(e.FormerIdentities[n-1][:])
	}
	return event
}

// Explain says why Verify refuses r, or returns "" if it does not. It names a
// cause only if undoing that makes the signature match.
//
// It can take a thousand times the work of Verify. Call it on a request that
// you are debugging, not on each that a stranger sends.
func (v *Verifier) Explain(ctx context.Context, r Request) string {
	return v.engine.Explain(ctx, r.engine(), nil)
}

// Sign returns r as the provider would send it, for testing a receiver. It uses
// the last secret that is valid at r.At, and may change the body if that carries
// the signature.
func (v *Verifier) Sign(r Request) (Request, error) {
	signed, err := v.engine.Sign(r.engine(), "")
	if err != nil {
		return Request{}, fmt.Errorf("verify: sign: %w", err)
	}
	return Request{Header: signed.Header, Body: signed.Body, Method: signed.Method, URL: signed.URL, At: signed.At}, nil
}
