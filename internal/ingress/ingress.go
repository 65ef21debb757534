// Package ingress takes a provider's request to a verdict, a commit and an
// answer, in that order.
package ingress

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"math/rand/v2"
	"net/http"
	"net/netip"
	"strings"
	"sync/atomic"
	"time"

	"github.com/postern/postern/internal/httpx"
	"github.com/postern/postern/internal/httpx/body"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/scheme"
	"github.com/postern/postern/internal/telemetry"
)

// commitWait ends before the five seconds that many providers allow, so that
// they see our 503 and not their own timeout.
const commitWait = 4 * time.Second

// An Inbox stores events.
type Inbox interface {
	// Accept returns nil only once the event survives a crash.
	Accept(ctx context.Context, a model.Arrival) (model.Receipt, error)
}

// A Handler serves /hooks/{source}.
type Handler struct {
	inbox     Inbox
	telemetry *telemetry.Telemetry
	budget    *body.Budget
	observer  Observer
	routes    atomic.Pointer[routes]
}

type routes struct {
	sources map[string]*source
	proxies proxies
}

type source struct {
	*Source
	reporter *telemetry.Source
}

// New returns a handler that has no sources yet.
func New(inbox Inbox, t *telemetry.Telemetry, budget *body.Budget, observer Observer) *Handler {
	h := &Handler{inbox: inbox, telemetry: t, budget: budget, observer: observer}
	h.routes.Store(&routes{})
	return h
}

// Configure replaces the sources. Requests under way finish under the old ones.
func (h *Handler) Configure(sources []Source, trustedProxies []netip.Prefix) {
	next := &routes{sources: map[string]*source{}, proxies: newProxies(trustedProxies)}
	for i := range sources {
		s := &source{Source: &sources[i]}
		s.reporter = h.telemetry.Source(s.Provider(), s.Name, s.Verifier.KeyIDs())
		next.sources[s.Name] = s
		if s.RenamedFrom != "" {
			// The provider goes on posting to the old URL until it is told.
			next.sources[s.RenamedFrom] = s
		}
	}
	h.routes.Store(next)
}

// Sender returns a request's true address.
func (h *Handler) Sender(r *http.Request) netip.Addr { return h.routes.Load().proxies.client(r) }

// Sources returns those in force, by name.
func (h *Handler) Sources() map[string]*Source {
	sources := map[string]*Source{}
	for _, s := range h.routes.Load().sources {
		sources[s.Name] = s.Source
	}
	return sources
}

func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// Not http.ServeMux: it redirects unclean paths, and providers count a
	// redirect as a failure, or follow it with a GET.
	name, ok := strings.CutPrefix(r.URL.Path, "/hooks/")
	if !ok {
		name = ""
	}
	h.ServeSource(w, r, strings.TrimSuffix(name, "/"))
}

// ServeSource serves a request to the source of that name.
func (h *Handler) ServeSource(w http.ResponseWriter, r *http.Request, name string) {
	routes := h.routes.Load()
	client, s := routes.proxies.client(r), routes.sources[name]
	if s == nil {
		h.telemetry.Unrouted(r.URL.Path, client.String())
		answerText(w, http.StatusNotFound, "no such source")
		return
	}
	if r.Method == http.MethodHead && s.Verifier.Scheme().AnswersHead && s.allows(client) {
		w.WriteHeader(http.StatusOK)
		return
	}

	report := telemetry.Request{ReceivedAt: time.Now(), RemoteAddr: client.String(), TraceID: newTraceID()}
	hold := h.budget.Hold(w)
	defer hold.Release()
	if err := h.receive(r, s, client, hold, &report); err != nil {
		refuse(w, err, &report)
	} else {
		acknowledge(w, s.Verifier.Scheme().Answer, &report)
	}
	s.reporter.Report(r.Context(), &report)
}

// receive returns nil only once the event is on disk, or for a test notice.
func (h *Handler) receive(r *http.Request, s *source, client netip.Addr, hold *body.Hold, report *telemetry.Request) error {
	if !s.allows(client) {
		return errAddress
	}
	if r.Method != http.MethodPost {
		return errMethod
	}
	report.BodyBytes = int(max(r.ContentLength, 0))
	request, err := httpx.ReadRequest(r, hold, s.MaxBody)
	if err != nil {
		return err
	}
	report.BodyBytes = len(request.Body)

	// A sender that hangs up may never try again, so the work goes on.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), commitWait)
	defer cancel()
	proof, err := s.Verifier.Verify(ctx, request)
	report.KeyID, report.Timestamp, report.SignaturePrefix = proof.KeyID, proof.Timestamp, proof.SignaturePrefix
	if err != nil {
		digest := sha256.Sum256(request.Body)
		report.BodyDigest, report.WebhookID = digest[:], s.Verifier.Scheme().ClaimedID(r.Header)
		if errors.Is(err, scheme.ErrTestNotice) {
			// Another customer can send us one, so it is no evidence about keys or traffic.
			report.Result = telemetry.TestNotice
			return nil
		}
		if rejection, ok := errors.AsType[*scheme.Rejection](err); ok {
			h.observer.Refused(Refusal{
				Source: s.Source, Request: request, Rejection: rejection, Sender: client,
				TraceID: report.TraceID, SentAt: proof.SentAt, KeyID: proof.KeyID,
			})
		}
		return err
	}

	e := proof.Event()
	report.BodyDigest, report.WebhookID = e.BodyDigest[:], cmp.Or(e.DeliveryID, e.ID)
	report.Type, report.Object, report.Status = e.Type, e.Object, e.Status
	receipt, err := h.inbox.Accept(ctx, s.Arrival(&e, request.Body, proof.KeyID, report.ReceivedAt, report.TraceID))
	h.observer.Verified(Proven{
		Source: s.Source, KeyID: proof.KeyID, At: request.At, SignedAt: e.SignedAt, Signed: e.Signed, Stored: err == nil, Receipt: receipt,
	})
	report.ID, report.Suspect = receipt.ID, receipt.Suspect
	report.Result = [...]telemetry.Result{
		model.New: telemetry.Verified, model.Duplicate: telemetry.Duplicate, model.Replay: telemetry.Replay,
	}[receipt.Result]
	return err
}

// newTraceID ignores any traceparent in the request, which nothing signs.
func newTraceID() string {
	var id [16]byte
	binary.BigEndian.PutUint64(id[:8], rand.Uint64())
	binary.BigEndian.PutUint64(id[8:], rand.Uint64())
	return hex.EncodeToString(id[:])
}
