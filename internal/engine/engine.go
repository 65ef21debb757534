// Package engine assembles the parts of a gateway, for the library and for the binary. It opens no listener, and links
// no database driver or broker. Start at [New].
package engine

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/postern/postern/inbox"
	"github.com/postern/postern/internal/admin"
	"github.com/postern/postern/internal/admin/access"
	"github.com/postern/postern/internal/admin/console"
	"github.com/postern/postern/internal/alerting"
	"github.com/postern/postern/internal/delivery"
	"github.com/postern/postern/internal/delivery/funcdest"
	"github.com/postern/postern/internal/delivery/httpdest"
	"github.com/postern/postern/internal/httpx/httpclient"
	"github.com/postern/postern/internal/ingress"
	"github.com/postern/postern/internal/job"
	"github.com/postern/postern/internal/keys"
	"github.com/postern/postern/internal/ledger"
	"github.com/postern/postern/internal/lookups"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/nodes"
	"github.com/postern/postern/internal/pull"
	"github.com/postern/postern/internal/quarantine"
	"github.com/postern/postern/internal/reconcile"
	"github.com/postern/postern/internal/rejections"
	"github.com/postern/postern/internal/spec"
	"github.com/postern/postern/internal/store"
	"github.com/postern/postern/internal/telemetry"
	"github.com/postern/postern/internal/traffic"
)

// An Engine receives, stores and delivers events, and raises alerts.
type Engine struct {
	Ingress    *ingress.Handler
	Rejections *rejections.Keeper
	Meter      *traffic.Meter

	store      *store.Store
	options    Options
	log        *slog.Logger
	client     *http.Client
	services   httpclient.Pool
	keys       *keys.Ring
	dispatcher *delivery.Dispatcher
	nodes      *nodes.Reporter
	quarantine *quarantine.Detector
	reconciler *reconcile.Reconciler
	Ledger     *ledger.Ledger
	lookups    *lookups.Asker
	evaluator  *alerting.Evaluator
	notifier   *alerting.Notifier

	// id tells this engine apart from others in the process that use the same store.
	id          string
	configuring sync.Mutex
	running     atomic.Pointer[running]
	stopping    atomic.Bool
}

// Options are what differs between the library and the binary.
type Options struct {
	Telemetry *telemetry.Telemetry
	// Accept stores verified events. It is the store, or a cache in front of the store.
	Accept ingress.Store
	// Senders returns a sender for each destination, in order. It is called once a configuration can no longer fail.
	Senders func([]*spec.Destination) []delivery.Sender
	// Rejected, unless it is nil, is told of each request that fails verification. It must not block.
	Rejected func(ingress.Rejected)
}

// ForLibrary returns an engine whose destinations are Go functions and HTTP apps.
func ForLibrary(opened inbox.Store, log *slog.Logger) (*Engine, error) {
	s, err := store.Of(opened)
	if err != nil {
		return nil, err
	}
	var e *Engine
	senders := func(destinations []*spec.Destination) (all []delivery.Sender) {
		for _, d := range destinations {
			if d.URL != "" {
				all = append(all, httpdest.Sender{Destination: d, Client: e.services.Get(d.Endpoint())})
			} else {
				all = append(all, funcdest.Sender{Destination: d, Store: s.Queue, Log: log})
			}
		}
		return all
	}
	e = New(s, Options{Telemetry: telemetry.New(log), Accept: s.Events, Senders: senders})
	return e, nil
}

// New returns an engine that has no configuration yet. Call Configure before anything else.
func New(s *store.Store, o Options) *Engine {
	t := o.Telemetry
	t.WatchBacklog(s.Query.Backlogs)
	e := &Engine{store: s, options: o, log: t.Log, client: httpclient.New(), id: rand.Text()}
	e.Ledger = ledger.New(s.Ledger, s.Stuck, e.Spec, t)
	e.lookups = lookups.New(lookups.Parts{
		Store: s.Ledger, Now: s.Now, Accept: s.Events.Accept, WakeLedger: e.Ledger.Wake, Spec: e.Spec, HTTP: e.client, Telemetry: t,
	})
	e.Ingress = ingress.New(o.Accept, e.lookups.SaveHint, t, observer{e})
	e.Rejections = rejections.New(rejectionStore{s.Rejections, e}, s.Events, e.lookups.SaveHint, e.Ingress.Sources, t)
	e.nodes = nodes.New(nodes.Parts{
		Cluster: s.Cluster, Now: s.Now, Spec: e.Spec, Gauges: t.Gauges,
		Keys:         func() ([]string, int64) { return e.keys.Masters(), e.keys.Revision() },
		OpenBreakers: func() []string { return e.dispatcher.OpenBreakers() },
	})
	e.keys = keys.New(keyStore{s.Keys, s.Restores}, e.nodes.Others, e.Ingress.Configure, t.Log)
	e.Meter = traffic.NewMeter(traffic.Parts{
		Counters: s.Counters, Events: s.Events, Now: s.Now, KeyOwner: e.keys.Owner, Spec: e.Spec,
	})
	e.dispatcher = delivery.New(s.Queue, e.Meter.Attempted)
	e.quarantine = quarantine.New(s.Holds, e.nodes.UsualAge, t.Log)
	e.reconciler = reconcile.New(s.Stuck, e.Spec, &e.services, t)
	e.notifier = alerting.NewNotifier(s.Alerts, e.Spec, &e.services, t)
	e.evaluator = alerting.NewEvaluator(alerting.Parts{
		Alerts: s.Alerts, Query: s.Query, Telemetry: t, Spec: e.Spec, Nodes: e.nodes.All, Keys: e.keys.List,
		Now: s.Now, Holds: s.Holds.Holds, RecentCounts: s.Counters.RecentCounts, LastLoss: s.Audit.LastLoss,
		RejectionBytes: s.Rejections.RejectionBytes, StuckPayments: s.Stuck.StuckPayments,
		OpenRestore: s.Restores.OpenRestore, ReturnedPayloads: s.Retention.ReturnedPayloads,
		Attention: s.Ledger.Attention, LookupHealth: s.Ledger.LookupHealth, Rejections: s.Rejections.Rejections,
		LastReplacement: e.keys.LastReplacement,
	})
	return e
}

// observer passes the result of each verification to the parts that use it.
type observer struct{ *Engine }

func (e observer) Verified(v ingress.Verified) {
	e.nodes.Verified(v)
	e.Meter.Verified(v)
	e.quarantine.Verified(v)
	if v.Stored && v.Result == model.New {
		e.Ledger.Wake(v.Source.Name)
		if v.Source.Lookup != nil {
			e.lookups.Wake(v.Source.Name)
		}
	}
}

func (e observer) Rejected(r ingress.Rejected) {
	e.nodes.Rejected(r)
	e.Meter.Rejected(r)
	e.Rejections.Keep(r)
	if e.options.Rejected != nil {
		e.options.Rejected(r)
	}
}

// Log returns the gateway's log.
func (e *Engine) Log() *slog.Logger { return e.log }

// Run delivers and runs the background jobs until stop ends. Attempts in progress may then finish until abort ends.
func (e *Engine) Run(stop, abort context.Context) {
	context.AfterFunc(stop, func() { e.stopping.Store(true) })
	var parts sync.WaitGroup
	parts.Go(func() { e.dispatcher.Run(stop, abort) })
	parts.Go(func() { e.store.Cluster.Watch(stop, e.log) })
	parts.Go(func() { e.Rejections.Run(stop) })
	parts.Go(func() { e.Ledger.Run(stop) })
	parts.Go(func() { e.lookups.Run(stop) })
	parts.Go(func() { e.runMaintenance(stop) })
	parts.Go(func() { e.runWipes(stop) })
	parts.Go(func() { e.runHeartbeats(stop) })
	parts.Go(func() { e.runStoreChecks(stop) })
	parts.Go(func() { e.repeat(stop, "refreshing keys and reporting this node", e.refreshAndReport) })
	parts.Go(func() { e.repeat(stop, "recording traffic", e.flushCounts) })
	parts.Go(func() { e.repeat(stop, "evaluating alerts", e.evaluator.Round) })
	parts.Go(func() { e.repeat(stop, "reconciling payments", e.reconciler.Round) })
	parts.Go(func() { e.repeat(stop, "encrypting the stored payloads", e.convertPayloads) })
	parts.Go(func() { e.repeat(stop, "preparing the duplicate check", e.store.WarmIndex) })
	parts.Go(func() { job.EverySecond(stop, func() { e.notifier.Round(stop) }) })
	parts.Wait()
	e.reconciler.Wait()
	e.notifier.Wait()
}

// repeat runs a job each second. Of several failures in a row, it logs the first.
func (e *Engine) repeat(ctx context.Context, what string, run func(context.Context) error) {
	failing := false
	job.EverySecond(ctx, func() {
		err := run(ctx)
		if err != nil && !failing && ctx.Err() == nil {
			e.log.Error(what+" failed, and will be tried again", "error", err)
		}
		failing = err != nil
	})
}

func (e *Engine) refreshAndReport(ctx context.Context) error {
	if err := e.keys.Refresh(ctx); err != nil {
		return err
	}
	return e.nodes.ReportIfDue(ctx)
}

// flushCounts stores the counts and the replays that this node has seen. A shutdown does not cancel it, because a
// cancelled write might still commit, and then be repeated. It does keep to the deadline of ctx.
func (e *Engine) flushCounts(ctx context.Context) error {
	writeCtx, cancel := job.FinalWrite(ctx)
	defer cancel()
	if deadline, ok := ctx.Deadline(); ok {
		writeCtx, cancel = context.WithDeadline(writeCtx, deadline)
		defer cancel()
	}
	return errors.Join(e.Meter.Flush(writeCtx), e.quarantine.Flush(writeCtx, e.Spec().Sources))
}

// closeWait is how long an unreachable store may delay a shutdown.
const closeWait = 2 * time.Second

// Close stores the last counts and rejections, and tells the other nodes that this one has stopped. No event depends
// on it. Call it once Run has returned and all requests have ended.
func (e *Engine) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), closeWait)
	defer cancel()
	if err := e.Rejections.Flush(ctx); err != nil {
		e.log.Error("rejected requests cannot be kept", "error", err)
	}
	if e.flushCounts(ctx) == nil {
		_ = e.nodes.Leave(ctx) // Otherwise this node's report expires.
	}
	e.client.CloseIdleConnections()
	e.services.KeepOnly(nil)
	e.options.Telemetry.Flush()
}

// Public returns the handler for the public address: providers' callbacks, and consumers that pull.
func (e *Engine) Public() http.Handler {
	return pull.New(pull.Parts{
		Spec: e.Spec, Puller: e.dispatcher.Puller, ClientIP: e.Ingress.ClientIP, Telemetry: e.options.Telemetry, Others: e.Ingress,
	})
}

// Admin returns the handler for the admin address.
func (e *Engine) Admin(tokens func() []access.Token) http.Handler {
	s := e.store
	gate := access.NewGate(access.Parts{
		Tokens: tokens, OIDC: func() *spec.OIDC { return e.Spec().OIDC }, Sender: e.adminSender(), Store: s.Audit, Log: e.log,
	})
	api := admin.New(admin.Parts{
		Store: admin.Store{
			Query: s.Query, Events: s.Events, Holds: s.Holds, Redelivery: s.Redelivery, Rejections: s.Rejections,
			Erase: e.erase, Wipe: s.Retention.Wipe, Restores: s.Restores, Alerts: s.Alerts, Audit: s.Audit.Audit,
			Backup: s.Backup, Conversion: s.Encryption.Progress, Shared: s.Cluster.Shared(),
		},
		Keys: e.keys, Meter: e.Meter, Nodes: e.nodes, Ledger: e.Ledger, Lookups: e.lookups,
		Rejections: e.Rejections, Sources: e.Ingress.Sources, Spec: e.Spec, FlushCounts: e.flushCounts,
		Ready: e.ready, Gate: gate, Metrics: e.options.Telemetry.Handler(), Log: e.log,
	})
	return api.Handler(console.New(api, gate, s.Audit))
}

func (e *Engine) ready(ctx context.Context) error {
	if e.stopping.Load() {
		return errors.New("shutting down")
	}
	return e.store.Ready(ctx)
}
