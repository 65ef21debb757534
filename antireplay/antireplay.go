// Package antireplay accepts each signed API request only once. A server wraps its handler with a [Guard], made by
// [New]. A client signs its requests with [NewTransport].
//
// A request is accepted if its signature is correct, its timestamp is inside the time window, and its nonce is new. So
// an attacker cannot reuse a captured request. A client can still send one payout twice with two nonces. To prevent
// that, have the handler check the Idempotency-Key header, which is signed.
package antireplay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/postern/postern/internal/httpx/body"
	"github.com/postern/postern/keyring"
)

const (
	defaultWindow  = 5 * time.Minute
	defaultDrift   = time.Minute
	longestWindow  = 24 * time.Hour
	longestDrift   = time.Hour
	defaultMaxBody = 1 << 20
	largestBody    = 32 << 20
)

// A Config describes one API. It needs Audience, Clients and Store.
type Config struct {
	// Audience names the API. It is signed, so a request that was signed for another API is rejected here.
	Audience string
	// Clients has each client's keys, by name. Key ids must be unique across clients. A secret needs 16 bytes or more.
	Clients map[string][]keyring.Key
	// Store must be shared by every process that serves the audience.
	Store Store

	// Window is how old a timestamp may be. The default is 5 minutes. MaxDrift is how far the clock of a client or of
	// another node may differ from ours. The default is 1 minute.
	Window, MaxDrift time.Duration
	// MaxBody is the largest body in bytes. The default is 1 MiB.
	MaxBody int

	// RFC9421, if not nil, makes the guard also accept HTTP Message Signatures.
	RFC9421 *RFC9421

	// Report is called for every request, before the request is rejected or reaches the handler. It must not block. The
	// default logs rejected requests with slog.
	Report func(*http.Request, Verdict)
}

// A Nonce is the single-use value of one request. Two nonces are the same if Audience, Client and Value are equal.
type Nonce struct {
	Audience, Client, Value string
	// SignedAt is the request's timestamp.
	SignedAt time.Time
	// Expires is the last instant at which any node could accept the request.
	Expires time.Time
	// MaxDrift is how far in the future an accepted timestamp may be.
	MaxDrift time.Duration
}

// ErrReplay means that a nonce has been claimed before.
var ErrReplay = errors.New("the nonce has been used")

// A Store remembers nonces. It is safe for concurrent use.
type Store interface {
	// Claim records n as used. For one request, at most one call ever returns nil. The other calls return [ErrReplay],
	// or another error if the store is full, is unreachable, or may have lost the nonce. Claim returns within a few
	// seconds even if ctx has no deadline.
	Claim(ctx context.Context, n Nonce) error
}

// A Guard checks the requests of one API. To rotate keys, make a new Guard with the same Store.
type Guard struct {
	config  Config
	keys    map[string]*key
	profile *profile // nil without RFC 9421
	budget  *body.Budget
}

// New returns a Guard, or an error if the configuration is incomplete or unsafe. Its errors never quote a secret.
func New(c Config) (*Guard, error) {
	c.Window = cmp.Or(c.Window, defaultWindow)
	c.MaxDrift = cmp.Or(c.MaxDrift, defaultDrift)
	c.MaxBody = cmp.Or(c.MaxBody, defaultMaxBody)
	if c.Report == nil {
		c.Report = logRefusal
	}
	g := &Guard{config: c, keys: map[string]*key{}, budget: body.NewBudget(2 * largestBody)}
	err := c.check()
	if err == nil && c.RFC9421 != nil {
		g.profile, err = newProfile(*c.RFC9421)
	}
	for _, client := range slices.Sorted(maps.Keys(c.Clients)) {
		err = cmp.Or(err, g.addClient(client, c.Clients[client]))
	}
	if err != nil {
		return nil, fmt.Errorf("antireplay: %w", err)
	}
	return g, nil
}

func (c *Config) check() error {
	switch {
	case !isName(c.Audience):
		return errors.New("the audience must be " + nameRule)
	case c.Store == nil:
		return errors.New("a store is needed; without one, any request could be replayed")
	case len(c.Clients) == 0:
		return errors.New("no client is given")
	case c.Window < time.Second || c.Window > longestWindow:
		return errors.New("the window must be from 1s to 24h")
	case c.MaxDrift < 0 || c.MaxDrift > longestDrift:
		return errors.New("the drift must be positive, and at most 1h")
	case c.MaxBody < 0 || c.MaxBody > largestBody:
		return errors.New("the body limit must be positive, and at most 32 MiB")
	}
	return nil
}

const nameRule = "1 to 256 characters of ASCII, without spaces"

// isName reports whether text is safe to use as a header value and as one line of the signed text.
func isName(text string) bool {
	forbidden := func(r rune) bool { return r <= ' ' || r > '~' }
	return text != "" && len(text) <= 256 && !strings.ContainsFunc(text, forbidden)
}

type clientKey struct{}

// Client returns the name of the client whose request a [Guard] accepted, or "". Pass it the request's context.
func Client(ctx context.Context) string {
	if k, ok := ctx.Value(clientKey{}).(*key); ok {
		return k.client
	}
	return ""
}
