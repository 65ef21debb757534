// Package verify checks a provider's signature on a callback, for programs that do not need Postern's store. Begin with
// [New], then use [Verifier.Middleware] or [Verifier.Verify].
//
// It stores nothing, so it does not detect retries or replays, and most providers sign no timestamp. To detect them,
// record [Event.Identity] in the transaction that acts on the event, or use the gateway.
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

	// Tolerance replaces the scheme's time window: how far a signed timestamp may be before or after now.
	Tolerance time.Duration
	// ToleranceByType sets a narrower window for the event types that match a pattern, such as "payout.*".
	ToleranceByType map[string]time.Duration
	// PublicURL is the URL that you registered with the provider. Only providers that sign the URL need it.
	PublicURL string
	// Account is the public name of your account, if the provider's signature or API needs one, such as dLocal's login.
	Account string
	// Expect maps a signed field, such as "livemode", to its allowed values. Other values are rejected.
	Expect map[string][]string
	// Some providers sign every customer's events with the same key. [New] then requires an account field in Expect.
	// InsecureAnyAccount removes that requirement, so other customers' events are accepted too.
	InsecureAnyAccount bool

	// MaxBody replaces the scheme's limit on the bytes that Middleware reads.
	MaxBody int
	// Log receives the reason for each request that Middleware rejects. The default is [slog.Default].
	Log *slog.Logger
}

// A Verifier verifies the requests of one sender. It is safe for concurrent use.
type Verifier struct {
	engine  *scheme.Verifier
	maxBody int
	log     *slog.Logger
}

// New fails if the configuration is incomplete or a key does not fit the provider. Its errors never quote a secret.
func New(c Config) (*Verifier, error) {
	settings := scheme.Settings(c)
	s, err := settings.LoadScheme()
	if err != nil {
		return nil, fmt.Errorf("verify: %w", err)
	}
	if s.OnlyHints() {
		return nil, errors.New("verify: this provider's callbacks do not prove a payment, so verifying one is not enough; " +
			"use the gateway, which asks the provider's API")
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
	// Method defaults to POST. URL is needed if the provider uses its query, or signs it and there is no PublicURL.
	Method, URL string
	// At is when the request arrived. The default is now.
	At time.Time
}

func (r *Request) engine() scheme.Request {
	at := r.At
	if at.IsZero() {
		at = time.Now()
	}
	return scheme.Request{Method: cmp.Or(r.Method, http.MethodPost), URL: r.URL, Header: r.Header, Body: r.Body, At: at}
}

// An Error is the final verdict that a request is not accepted. Log it, and send the sender only a plain 401.
type Error struct {
	// Reason is one of the gateway's rejection reasons, such as "bad_signature" or "stale_timestamp".
	Reason string
	Detail string
}

func (e *Error) Error() string { return e.Reason + ": " + e.Detail }

// Verify checks the signature, the key's dates, the time window and the fields in Expect. An error that is not an
// [*Error] means that a key set could not be fetched. Respond to that with 503, so that the sender retries.
func (v *Verifier) Verify(ctx context.Context, r Request) (p Proof, err error) {
	err = p.proof.Verify(ctx, v.engine, new(r.engine()))
	p.valid = err == nil
	if rejection, ok := errors.AsType[*scheme.Rejection](err); ok {
		err = &Error{Reason: string(rejection.Reason), Detail: rejection.Detail}
	}
	return p, err
}

// A Proof is the result of verifying a request. Call [Proof.Event] to read the event.
type Proof struct {
	proof scheme.Proof
	valid bool
}

// An Event is what a verified request reports. A field is empty if the request does not have it.
type Event struct {
	// Identity is the dedupe key, as 64 hex digits. For one sender, it is the same in every callback for an event, and
	// differs between events. A later version of Postern changes it only if different events had the same Identity, and
	// then sets FormerIdentity.
	Identity string
	// FormerIdentity is the Identity that an earlier version gave this request, if that was different. If you recorded
	// it before you upgraded, the request is a retry of that event, or is a different event that the earlier version
	// would have treated as a retry.
	FormerIdentity string
	// ID is the provider's id for the event, for people to read.
	ID   string
	Type string
	// Object is the id of the event's payment.
	Object string
	Status string
	KeyID  string
	// Answer is the body of the success response, if the provider needs a special one.
	Answer string
}

// Event returns the event in the verified request. Do not change the request between Verify and Event.
func (p Proof) Event() Event {
	if !p.valid {
		return Event{}
	}
	return newEvent(p.proof.Event(), &p.proof)
}

func newEvent(e scheme.Event, proof *scheme.Proof) Event {
	event := Event{ID: e.ID, Type: e.Type, Object: e.Object, Status: e.Status, KeyID: proof.KeyID}
	if answer := proof.Answer(); answer != nil {
		event.Answer = answer.Body
	}
	event.Identity = hex.EncodeToString(e.Identity[:])
	if n := len(e.FormerIdentities); n > 0 {
		event.FormerIdentity = hex.EncodeToString(e.FormerIdentities[n-1][:])
	}
	return event
}

// Explain says why Verify rejects r, or returns "" if Verify does not. It names a cause only if undoing that cause
// makes the signature match.
//
// Explain can take a thousand times the work of Verify. Use it for debugging; do not call it on every bad request.
func (v *Verifier) Explain(ctx context.Context, r Request) string {
	return v.engine.Explain(ctx, r.engine(), nil)
}

// Sign returns r as the provider would send it, for testing a receiver. It uses the last secret that is valid at r.At.
// If the provider puts the signature in the body, Sign changes the body. If it uses the query, Sign changes the URL.
func (v *Verifier) Sign(r Request) (Request, error) {
	signed, err := v.engine.Sign(r.engine(), "")
	if err != nil {
		return Request{}, fmt.Errorf("verify: sign: %w", err)
	}
	return Request{Header: signed.Header, Body: signed.Body, Method: signed.Method, URL: signed.URL, At: signed.At}, nil
}
