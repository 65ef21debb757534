// Package pull serves the consumers that fetch their events: lease, ack and nack, on the public address. It checks their
// tokens and limits their number. Package delivery does the rest. Start at [Handler.ServeHTTP].
package pull

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/delivery"
	"github.com/postern/postern/internal/guessing"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/spec"
	"github.com/postern/postern/internal/telemetry"
	"github.com/postern/postern/keyring"
)

// Parts are the parts of the running gateway that the handler uses. The functions follow each reload.
type Parts struct {
	Spec      func() *spec.Gateway
	Puller    func(model.Route) *delivery.Puller
	ClientIP  func(*http.Request) netip.Addr
	Telemetry *telemetry.Telemetry
	// Others serves every request that is not a consumer's.
	Others http.Handler
}

// A Handler serves /pull/SOURCE/NAME/OPERATION.
type Handler struct {
	parts   Parts
	guesses guessing.Limiter
	// Leases and verdicts are counted apart, so that waiting consumers cannot keep a working one from its ack.
	leases, verdicts requestLimit
}

// New returns the handler for a gateway.
func New(parts Parts) *Handler { return &Handler{parts: parts} }

// A caller is a consumer that has shown a destination's token.
type caller struct {
	route       model.Route
	destination *spec.Destination
	token       keyring.Secret
	puller      *delivery.Puller
}

func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	path, isPull := strings.CutPrefix(r.URL.Path, api.PullPrefix)
	if !isPull || !h.parts.Spec().HasPull() {
		h.parts.Others.ServeHTTP(w, r)
		return
	}
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	if err := h.serve(w, r, strings.Split(strings.TrimSuffix(path, "/"), "/")); err != nil {
		refuse(w, err)
	}
}

// serve returns an error only if it has written nothing.
func (h *Handler) serve(w http.ResponseWriter, r *http.Request, segments []string) error {
	if len(segments) != 3 || !slices.Contains([]string{"lease", "ack", "nack"}, segments[2]) {
		return problemf(http.StatusNotFound, "the path must be /pull/SOURCE/NAME/ followed by lease, ack or nack")
	}
	if r.Method != http.MethodPost {
		w.Header().Set("Allow", http.MethodPost)
		return problemf(http.StatusMethodNotAllowed, "send a POST")
	}
	c, err := h.authenticate(r, model.Route{Source: segments[0], Destination: segments[1]})
	if err != nil {
		return err
	}
	operation, limit := segments[2], &h.verdicts
	if operation == "lease" {
		limit = &h.leases
	}
	admitted := limit.take(c.route)
	if !admitted {
		h.report(r, telemetry.TooManyPullers)
		return &api.Problem{Status: http.StatusTooManyRequests, RetryAfter: 1, Detail: "too many consumers are connected"}
	}
	defer limit.free(c.route)
	c.puller = h.parts.Puller(c.route)
	if c.puller == nil {
		return errors.New("the configuration is being reloaded")
	}
	if operation == "lease" {
		return c.lease(w, r)
	}
	return c.settle(w, r, operation == "ack")
}

// authenticate gives the same answer for an unknown destination as for a wrong token.
func (h *Handler) authenticate(r *http.Request, named model.Route) (caller, error) {
	kind, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	token = strings.TrimSpace(token)
	c := caller{token: keyring.NewSecret(token)}
	c.route, c.destination = h.parts.Spec().PullDestination(named)
	result := guessing.Wrong
	if token != "" && strings.EqualFold(kind, "Bearer") {
		isRight := c.destination != nil && c.destination.Pull.Opens(c.token)
		result = h.guesses.Check(h.parts.ClientIP(r), sha256.Sum256([]byte(named.String()+" "+token)), isRight)
	}
	switch {
	case result == guessing.Right:
		return c, nil
	case result == guessing.TooMany:
		h.report(r, telemetry.TooManyGuesses)
		const detail = "too many wrong tokens have come from this address; try again in a few seconds"
		return c, &api.Problem{Status: http.StatusTooManyRequests, RetryAfter: int(guessing.Pause.Seconds()), Detail: detail}
	case c.destination == nil:
		h.report(r, telemetry.NoDestination)
	default:
		h.report(r, telemetry.WrongToken)
	}
	return c, problemf(http.StatusUnauthorized,
		"the token is missing or wrong, or the path names no pull destination; send Authorization: Bearer TOKEN")
}

func (h *Handler) report(r *http.Request, reason telemetry.PullRefusal) {
	h.parts.Telemetry.PullRefused(reason, r.URL.Path, h.parts.ClientIP(r).String())
}

func problemf(status int, format string, args ...any) error {
	return &api.Problem{Status: status, Detail: fmt.Sprintf(format, args...)}
}

// refuse answers 503 to any error that is not the consumer's. The cause of that is in the gateway's log.
func refuse(w http.ResponseWriter, err error) {
	p, isProblem := errors.AsType[*api.Problem](err)
	if !isProblem {
		p = &api.Problem{Status: http.StatusServiceUnavailable, RetryAfter: 1, Detail: "the gateway cannot do this now; try again"}
	}
	p.Type, p.Title = "about:blank", http.StatusText(p.Status)
	if p.Status == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	if p.RetryAfter > 0 {
		w.Header().Set("Retry-After", strconv.Itoa(p.RetryAfter))
	}
	// A refused consumer must not keep a connection.
	w.Header().Set("Connection", "close")
	w.Header().Set("Content-Type", "application/problem+json")
	w.WriteHeader(p.Status)
	_ = json.NewEncoder(w).Encode(p) //nolint:errchkjson // It fails only if the consumer is gone.
}
