// Package reconcile finds the payments that have had no final status for too long, and asks the user's service or
// function about them. Every node does this, and the store gives each question to one of them.
package reconcile

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"log/slog"
	"strings"
	"time"

	"github.com/postern/postern/inbox"
	"github.com/postern/postern/internal/httpx/httpclient"
	"github.com/postern/postern/internal/job"
	"github.com/postern/postern/internal/ledger"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/spec"
	"github.com/postern/postern/internal/telemetry"
)

// A Store tracks stuck payments.
type Store interface {
	FindStuck(ctx context.Context, rule model.StuckRule) error
	ForgetStuck(ctx context.Context, rule model.StuckRule) error
	LeaseReconciliations(ctx context.Context, source string, limit int, d time.Duration) ([]model.ReconcileLease, error)
	EndReconciliation(
		ctx context.Context, settings model.LedgerSources, l model.ReconcileLease, r model.ReconcileResult, retryIn time.Duration,
	) ([]model.PaymentChange, error)
}

const (
	// concurrency is how many questions one node asks at once for one source.
	concurrency    = 4
	longestBackoff = 6 * time.Hour
)

// A Reconciler is one node's reconciliation job.
type Reconciler struct {
	store     Store
	spec      func() *spec.Gateway
	clients   *httpclient.Pool
	telemetry *telemetry.Telemetry
	asking    job.Group

	// Only Round uses these two.
	searchedAt map[string]time.Time
	rules      map[string]model.StuckRule
}

// New returns a reconciler. Current returns the configuration that is in use.
func New(store Store, current func() *spec.Gateway, clients *httpclient.Pool, t *telemetry.Telemetry) *Reconciler {
	return &Reconciler{
		store: store, spec: current, clients: clients, telemetry: t,
		searchedAt: map[string]time.Time{}, rules: map[string]model.StuckRule{},
	}
}

// Round marks stuck payments, and starts asking about them in the background. Calls must not overlap.
func (r *Reconciler) Round(ctx context.Context) (err error) {
	g := r.spec()
	for _, s := range g.Sources {
		rule := model.StuckRule{Source: s.Name, After: s.Reconcile.After, Unranked: s.Reconcile.Explicit}
		rule.OnlyPayments = s.Scheme.HasPayments() && !s.Scheme.HasOwnObjects()
		// This is done only when the rule changes. Otherwise nodes with different rules would undo each other's work.
		if r.rules[s.Name] != rule {
			if err := r.store.ForgetStuck(ctx, rule); err != nil {
				return err
			}
			r.rules[s.Name] = rule
		}
		if rule.After > 0 && time.Since(r.searchedAt[s.Name]) >= min(rule.After/10, time.Minute) {
			r.searchedAt[s.Name] = time.Now()
			err = errors.Join(err, r.store.FindStuck(ctx, rule))
		}
		if s.Reconcile.Ask != nil || s.Reconcile.Endpoint.URL != "" {
			r.asking.Start(s.Name, func() { r.askAboutDue(ctx, g, &s) })
		}
	}
	return err
}

// Wait returns once the questions that Round has started have ended.
func (r *Reconciler) Wait() { r.asking.Wait() }

// askAboutDue asks about every payment that is due, until a question fails or the configuration changes.
func (r *Reconciler) askAboutDue(ctx context.Context, g *spec.Gateway, s *spec.Source) {
	for more := true; more && g == r.spec(); {
		// A failing store is reported elsewhere, and a lease that is lost to it expires.
		due, _ := r.store.LeaseReconciliations(ctx, s.Name, concurrency, s.Reconcile.Timeout+30*time.Second)
		answered := make(chan bool)
		for _, lease := range due {
			go func() { answered <- r.reconcile(ctx, g, s, lease) }()
		}
		more = len(due) > 0
		for range due {
			more = <-answered && more
		}
	}
}

// reconcile asks about one payment, and records the answer.
func (r *Reconciler) reconcile(ctx context.Context, g *spec.Gateway, s *spec.Source, lease model.ReconcileLease) (answered bool) {
	finding, err := r.ask(ctx, s.Reconcile, inbox.Payment{
		Source: s.Name, Object: lease.Name, Kind: lease.Kind, Status: lease.Status,
		FirstSeen: lease.FirstSeen, UpdatedAt: lease.UpdatedAt, Attempt: lease.Attempt,
	})
	var result model.ReconcileResult
	switch status := strings.TrimSpace(finding.Status); {
	case err != nil:
		result.Error = err.Error()
	case status == "" && finding.Final:
		result.Error = "the answer is final and names no status"
	default:
		result = ledger.Interpret(s, lease.Payment, status)
		if finding.Final && !result.Final {
			result.Rank, result.Final = 0, true
		}
	}
	writeCtx, cancel := job.FinalWrite(ctx)
	defer cancel()
	retryIn := job.Backoff(min(s.Reconcile.After, time.Minute), longestBackoff, lease.Attempt)
	changes, err := r.store.EndReconciliation(writeCtx, ledger.Settings(g), lease, result, retryIn)
	if err != nil {
		return false
	}
	r.telemetry.PaymentsChanged(ctx, changes)
	r.telemetry.Reconciled(ctx, s.Name, lease, result)
	return result.Error == ""
}

func (r *Reconciler) ask(ctx context.Context, settings spec.Reconcile, p inbox.Payment) (inbox.Finding, error) {
	ctx, cancel := context.WithTimeout(ctx, settings.Timeout)
	defer cancel()
	if settings.Ask == nil {
		return askEndpoint(ctx, r.clients, settings.Endpoint, p)
	}
	var finding inbox.Finding
	err := job.Isolate(r.telemetry.Log, func() (err error) {
		finding, err = settings.Ask(ctx, p)
		return err
	}, slog.String("source", p.Source))
	return finding, err
}

// askEndpoint posts payment.reconcile to the user's service, and reads a status from the answer.
func askEndpoint(ctx context.Context, clients *httpclient.Pool, e spec.Endpoint, p inbox.Payment) (inbox.Finding, error) {
	type question struct {
		Source    string    `json:"source"`
		Object    string    `json:"object_id"`
		Kind      string    `json:"object_kind,omitempty"`
		Status    string    `json:"status"`
		FirstSeen time.Time `json:"first_seen_at"`
		UpdatedAt time.Time `json:"updated_at"`
		Attempt   int       `json:"attempt"`
	}
	event := httpclient.Event{Type: "payment.reconcile", Timestamp: time.Now().UTC(), Data: question(p)}
	// Each question has a new id, because a service that drops duplicates must still answer.
	answer, err := clients.Post(ctx, e, "inq_"+rand.Text(), event)
	if err != nil || len(bytes.TrimSpace(answer.Body)) == 0 {
		return inbox.Finding{}, err
	}
	var fields struct {
		Status json.RawMessage `json:"status"`
		Final  bool            `json:"final"`
	}
	var status string
	var number json.Number // Some providers' statuses are numbers.
	err = json.Unmarshal(answer.Body, &fields)
	if err == nil && fields.Status != nil && json.Unmarshal(fields.Status, &status) != nil {
		err = json.Unmarshal(fields.Status, &number)
	}
	if err != nil {
		return inbox.Finding{}, errors.New(`the answer must be empty, or JSON such as {"status": "finished"}`)
	}
	return inbox.Finding{Status: status + number.String(), Final: fields.Final}, nil
}
