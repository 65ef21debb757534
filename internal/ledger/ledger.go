// Package ledger reads stored events into payments, and carries out what apps and operators say about them. Every node
// does this. Start at [Ledger.Run].
package ledger

import (
	"context"
	"sync"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/spec"
	"github.com/postern/postern/internal/telemetry"
)

// A Store keeps payments and orders. Each method that writes also queues the messages that follow, in the same commit.
type Store interface {
	Work(context.Context, model.LedgerSources) (map[string]model.LedgerWork, error)
	Read(context.Context, model.LedgerSources, model.ReadRequest) (model.ReadResult, error)
	EndWaits(ctx context.Context, settings model.LedgerSources, source string) (model.ReadResult, error)
	ApplyPolicy(context.Context, model.LedgerSources, model.ReadRequest) (model.ReadResult, error)
	ScheduleLookups(context.Context, model.LedgerSources, model.ReadRequest) (model.ReadResult, error)
	RegisterOrder(context.Context, model.LedgerSources, model.OrderRegistration) (bool, []model.PaymentChange, error)
	Accept(context.Context, model.LedgerSources, model.PaymentKey, model.Acceptance) ([]model.PaymentChange, error)
	TakeOver(ctx context.Context, source string) error
	Load() float64
	IsDraining() bool
}

// A Settler records an operator's word on a payment or another object.
type Settler interface {
	Settle(context.Context, model.LedgerSources, model.Payment, model.ReconcileResult, model.Settlement) (
		[]model.PaymentChange, error)
}

// A Ledger is one node's access to the payments. It is safe for concurrent use.
type Ledger struct {
	store     Store
	settler   Settler
	spec      func() *spec.Gateway
	telemetry *telemetry.Telemetry

	// wakeups gets a value when a source is added to woken.
	wakeups chan struct{}
	mu      sync.Mutex
	woken   map[string]bool

	// turn is held while a batch is read, so that two callers do not parse the same events. It guards the rest.
	turn       chan struct{}
	progress   map[string]*progress
	polledWith *spec.Gateway
}

// New returns a ledger. Current returns the configuration that is in use.
func New(store Store, settler Settler, current func() *spec.Gateway, t *telemetry.Telemetry) *Ledger {
	return &Ledger{
		store: store, settler: settler, spec: current, telemetry: t,
		wakeups: make(chan struct{}, 1), woken: map[string]bool{}, turn: make(chan struct{}, 1),
		progress: map[string]*progress{},
	}
}

// SettingsOf returns the settings with which a source's events are read.
func SettingsOf(s *spec.Source) *model.LedgerSource {
	settings := &model.LedgerSource{
		Provider: s.Provider(), Scope: s.OrderScope, Policy: s.Review,
		OutcomeOf: s.Scheme.OutcomeOf, OwnObjects: s.Scheme.HasOwnObjects(),
	}
	if s.Scheme.HasPayments() {
		settings.Reports = s.Scheme.Reports
	}
	if s.Lookup != nil {
		settings.Policy.Asks, settings.Policy.Confirm, settings.Policy.AskAfter = true, s.Lookup.Confirm, s.Reconcile.After
		settings.HintsIn = s.Scheme.HintsIn
	}
	return settings
}

// Settings returns the settings of all of a gateway's sources.
func Settings(g *spec.Gateway) model.LedgerSources {
	all := make(model.LedgerSources, len(g.Sources))
	for i, s := range g.Sources {
		all[s.Name] = SettingsOf(&g.Sources[i])
		all[s.Name].InLibrary = g.Role == spec.Library
	}
	return all
}
