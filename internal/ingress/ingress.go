// Package ingress receives callbacks. It verifies each request, stores its event, and only then answers.
// Start at [Handler.ServeHTTP].
package ingress

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"io"
	"math/rand/v2"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/postern/postern/internal/httpx"
	"github.com/postern/postern/internal/httpx/body"
	"github.com/postern/postern/internal/httpx/clientip"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/scheme"
	"github.com/postern/postern/internal/spec"
	"github.com/postern/postern/internal/telemetry"
)

// commitWait is below the five seconds that many providers allow, so that they see our 503 and not their own timeout.
const commitWait = 4 * time.Second

// A Store stores events.
type Store interface {
	// Accept returns nil only once the event survives a crash.
	Accept(ctx context.Context, a model.Arrival) (model.Receipt, error)
}

// A Handler serves /hooks/{source}.
type Handler struct {
	store     Store
	saveHint  HintSaver
	telemetry *telemetry.Telemetry
	budget    *body.Budget
	observer  Observer
	routes    atomic.Pointer[routes]
}

// New returns a handler that has no sources yet.
func New(store Store, saveHint HintSaver, t *telemetry.Telemetry, observer Observer) *Handler {
	// The budget has room for the largest body, both as sent and inflated.
	h := &Handler{store: store, saveHint: saveHint, telemetry: t, budget: body.NewBudget(2 * scheme.MaxBodyLimit), observer: observer}
	h.routes.Store(&routes{})
	return h
}

// Configure replaces the sources. Requests in progress finish with the old ones.
func (h *Handler) Configure(g *spec.Gateway) {
	next := &routes{map[string]*spec.Source{}, map[string]*route{}, clientip.New(g.TrustedProxies, g.ClientIPHeader)}
	for _, s := range g.Sources {
		r := &route{&s, h.telemetry.Source(s.Provider(), s.Name, s.Verifier.KeyIDs())}
		next.byName[s.Name], next.byPath[s.Name] = &s, r
		if s.RenamedFrom != "" {
			// The provider keeps posting to the old URL until it is given the new one.
			next.byPath[s.RenamedFrom] = r
		}
	}
	h.routes.Store(next)
}

// ClientIP returns the address of a request's sender, behind any trusted proxies.
func (h *Handler) ClientIP(r *http.Request) netip.Addr { return h.routes.Load().proxies.Sender(r) }

// Sources returns the current sources by name. The caller must not change the map.
func (h *Handler) Sources() map[string]*spec.Source { return h.routes.Load().byName }

func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// An http.ServeMux would redirect unclean paths. Providers count a redirect as a failure, or follow it with a GET.
	routes := h.routes.Load()
	h.serve(w, r, routes.proxies.Sender(r), routes.underHooks(r))
}

// ServeMounted serves a request under a prefix that a program has chosen.
func (h *Handler) ServeMounted(w http.ResponseWriter, r *http.Request) {
	routes := h.routes.Load()
	h.serve(w, r, routes.proxies.Sender(r), routes.anywhere(r))
}

func (h *Handler) serve(w http.ResponseWriter, r *http.Request, client netip.Addr, s match) {
	if !s.routable() {
		h.telemetry.Unrouted(scheme.WithoutParameters(r.URL.Path), client.String(), s.hint())
		answerText(w, http.StatusNotFound, "no such source")
		return
	}
	if r.Method == http.MethodHead && s.Scheme.AnswersHead && s.allows(client) {
		w.WriteHeader(http.StatusOK)
		return
	}

	report := telemetry.Request{ReceivedAt: time.Now(), RemoteAddr: client.String(), TraceID: newTraceID()}
	hold := h.budget.Hold(w)
	defer hold.Release()
	var proof scheme.Proof
	if err := h.receive(r, s, client, hold, &proof, &report); err != nil {
		refuse(w, s.route, err, &report)
	} else {
		acknowledge(w, proof.Answer(), &report)
	}
	s.reporter.Report(r.Context(), &report)
}

// receive returns nil only once the event is on disk, or if the request is a test notice. It fills in proof.
func (h *Handler) receive(r *http.Request, s match, ip netip.Addr, hold *body.Hold, proof *scheme.Proof,
	report *telemetry.Request,
) error {
	if !s.allows(ip) {
		return errAddress
	}
	if !s.Scheme.Allows(r.Method) {
		return errMethod
	}
	report.BodyBytes = int(max(r.ContentLength, 0))
	request, err := httpx.ReadRequest(r, hold, s.MaxBody)
	if err != nil {
		return err
	}
	s.Verifier.SetTarget(&request, s.rest)
	report.BodyBytes = len(request.Body)

	// A sender that hangs up may never try again, so its request is still stored.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), commitWait)
	defer cancel()
	err = proof.Verify(ctx, s.Verifier, &request)
	report.KeyID, report.Timestamp, report.SignaturePrefix = proof.KeyID, proof.Timestamp, proof.SignaturePrefix
	if err != nil {
		digest := sha256.Sum256(request.Body)
		report.BodyDigest, report.WebhookID = digest[:], s.Scheme.ClaimedID(r.Header)
		if errors.Is(err, scheme.ErrTestNotice) {
			// Any customer of the provider can send us a test notice, so the observer is not told.
			report.Result = telemetry.TestNotice
			return nil
		}
		if rejection, ok := errors.AsType[*scheme.Rejection](err); ok {
			h.observer.Rejected(Rejected{
				Source: s.Source, Request: request, Rejection: rejection, Sender: ip,
				TraceID: report.TraceID, SentAt: proof.SentAt, KeyID: proof.KeyID,
			})
		}
		return err
	}

	if s.Scheme.OnlyHints() {
		return h.receiveHint(ctx, s.route, request, proof, ip, report)
	}

	e := proof.Event()
	report.BodyDigest, report.WebhookID = e.BodyDigest[:], cmp.Or(e.DeliveryID, e.ID)
	report.Type, report.Object, report.Status = e.Type, e.Object, e.Status
	if e.TargetTooLong {
		report.Detail = "its path and query are over 4 KiB, so it is delivered without " + scheme.TargetHeader
	}
	arrival := Arrival(s.Source, &e, request.Body, proof.KeyID, report.ReceivedAt, report.TraceID)
	receipt, err := h.store.Accept(ctx, arrival)
	h.observer.Verified(Verified{
		Source: s.Source, KeyID: proof.KeyID, At: request.At, SignedAt: e.SignedAt, SignedDigest: e.SignedDigest,
		Stored: err == nil, Receipt: receipt,
	})
	if err == nil && receipt.Result == model.Replay && receipt.ID == "" && s.Scheme.JoinsFields() {
		// The earlier request may be the one that was altered, so this one must not be dropped in silence.
		h.observer.Rejected(Rejected{
			Source: s.Source, Request: request, Rejection: errRearranged, Sender: ip, TraceID: report.TraceID, KeyID: proof.KeyID,
		})
	}
	report.ID, report.Suspect, report.Filtered = receipt.ID, receipt.Suspect, receipt.Filtered
	report.Result = [...]telemetry.Result{
		model.New: telemetry.Verified, model.Duplicate: telemetry.Duplicate, model.Replay: telemetry.Replay,
	}[receipt.Result]
	return err
}

func (s *route) allows(client netip.Addr) bool {
	contains := func(network netip.Prefix) bool { return network.Contains(client) }
	return len(s.AllowIPs) == 0 || slices.ContainsFunc(s.AllowIPs, contains)
}

// newTraceID ignores any traceparent in the request, because no signature covers it.
func newTraceID() string {
	var id [16]byte
	binary.BigEndian.PutUint64(id[:8], rand.Uint64())
	binary.BigEndian.PutUint64(id[8:], rand.Uint64())
	return hex.EncodeToString(id[:])
}

var (
	errMethod  = errors.New("the provider does not use that method")
	errAddress = &scheme.Rejection{
		Reason: scheme.IPDenied, Detail: "the address is not in allow_ips; behind a proxy, set trusted_proxies",
	}
	errRearranged = &scheme.Rejection{
		Reason: scheme.UnexpectedValue,
		Detail: "an earlier request has the same signature but other fields, so one of them is altered; " +
			"check this payment at the provider",
	}
)

func acknowledge(w http.ResponseWriter, answer *scheme.Response, report *telemetry.Request) {
	report.HTTPStatus = http.StatusOK
	switch {
	case answer != nil:
		report.HTTPStatus = answer.Status
		w.Header().Set("Content-Type", answer.ContentType)
		w.WriteHeader(answer.Status)
		_, _ = io.WriteString(w, answer.Body)
	case report.Result == telemetry.Verified, report.Result == telemetry.TestNotice, report.Result == telemetry.Hint:
		answerText(w, http.StatusOK, "ok")
	default:
		answerText(w, http.StatusOK, "duplicate")
	}
}

// refuse gives the sender only a status. The exact reason goes into the report.
func refuse(w http.ResponseWriter, s *route, err error, report *telemetry.Request) {
	report.Result, report.Detail, report.HTTPStatus = telemetry.Rejected, err.Error(), httpx.Status(err)
	if rejection, ok := errors.AsType[*scheme.Rejection](err); ok {
		report.Reason, report.Detail = rejection.Reason, rejection.Detail
	}
	if errors.Is(err, errMethod) {
		report.HTTPStatus = http.StatusMethodNotAllowed
		w.Header().Set("Allow", strings.Join(s.Scheme.HTTPMethods(), ", "))
	}
	if report.HTTPStatus == http.StatusServiceUnavailable {
		report.Result = telemetry.Failed
	}
	httpx.Refuse(w, report.HTTPStatus, err)
}

func answerText(w http.ResponseWriter, status int, text string) {
	w.Header()["Content-Type"] = []string{"text/plain; charset=utf-8"}
	w.WriteHeader(status)
	_, _ = io.WriteString(w, text) // The sender may be gone, and will try again.
}
