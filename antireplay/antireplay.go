// Package antireplay admits each signed API request once. A server wraps its
// handler with a [Guard], made by [New]; a client signs with [NewTransport].
//
// A request is admitted if its signature is genuine, its timestamp is inside the
// window, and its nonce is new. That stops a captured request from being used
// again. It does not stop a client from sending one payout twice under two
// nonces: for that, have the handler honour Idempotency-Key, which is signed.
package antireplay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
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
	// Audience names the API. It is signed, so that a request for another API
	// does not pass here.
	Audience string
	// Clients has each client's keys, by its name. Key ids are unique across
	// clients, and a secret has at least 16 bytes.
	Clients map[string][]keyring.Key
	// Store must be shared by every process that serves the audience.
	Store Store

	// Window is how old a timestamp may be: 5 minutes by default. MaxDrift is
	// how far a client's clock, or another node's, may be from ours: 1 minute.
	Window, MaxDrift time.Duration
	// MaxBody is 1 MiB by default.
	MaxBody int

	// RFC9421, if not nil, admits HTTP Message Signatures as well.
	RFC9421 *RFC9421

	// Report is told of every request, before it is answered or passed on, and
	// must not block. The default logs refusals with slog.
	Report func(*http.Request, Verdict)
}

// A Nonce is one request's claim to be new. Audience, Client and Value together
// name it.
type Nonce struct {
	Audience, Client, Value string
	// SignedAt is the request's timestamp.
	SignedAt time.Time
	// Expires is the last instant at which any node could accept the request.
	Expires time.Time
	// MaxDrift is how far ahead of the clock an admitted timestamp may be.
	MaxDrift time.Duration
}

// ErrReplay means that a nonce has been claimed before.
var ErrReplay = errors.New("the nonce has been used")

// A Store remembers nonces. It is safe for concurrent use.
type Store interface {
	// Claim records n. Of all claims of one request, at most one returns nil,
	// ever. The others return [ErrReplay], or another error if the store is
	// full, cannot be reached, or may have forgotten. It returns within a few
	// seconds even if ctx has no deadline.
	Claim(ctx context.Context, n Nonce) error
}

// A Guard judges the requests of one API. To rotate keys, make a new one with
// the same Store.
type Guard struct {
	config  Config
	keys    map[string]*key
	profile *profile // nil without RFC 9421
	budget  *body.Budget
}

// New refuses a configuration that is incomplete or unsafe. Its errors quote no
// secret.
func New(c Config) (*Guard, error) {
	c.Window, c.MaxDrift, c.MaxBody = cmp.Or(c.Window, defaultWindow), cmp.Or(c.MaxDrift, defaultDrift), cmp.Or(c.MaxBody, defaultMaxBody)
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

// isName holds for text that can stand in a header, and on a line of what is signed.
func isName(text string) bool {
	for i := range len(text) {
		if text[i] <= ' ' || text[i] > '~' {
			return false
		}
	}
	return text != "" && len(text) <= 256
}

type clientKey struct{}

// Client returns the name of the client that a [Guard] admitted, or "".
func Client(ctx context.Context) string {
	if k, ok := ctx.Value(clientKey{}).(*key); ok {
		return k.client
	}
	return ""
}
