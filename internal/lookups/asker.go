// Package lookups asks providers' APIs about payments. Every node does this. The store decides what is due, gives each
// question to one node, and keeps the rate limit. Start at [Asker.Run].
package lookups

import (
	"context"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/postern/postern/internal/job"
	"github.com/postern/postern/internal/ledger"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/payment"
	"github.com/postern/postern/internal/providerapi"
	"github.com/postern/postern/internal/spec"
	"github.com/postern/postern/internal/telemetry"
)

// A Store keeps hints and schedules lookups. Package store/ledger documents the methods.
type Store interface {
	SaveHint(ctx context.Context, source string, h payment.Hint, full bool) error
	FamiliarIDs(ctx context.Context, source string, ids []string) ([]string, error)
	SweepLookups(ctx context.Context, settings model.LedgerSources, source string) error
	LeaseQuestions(context.Context, model.LedgerSources, model.QuestionRequest) ([]model.Question, error)
	EndQuestion(context.Context, model.LedgerSources, model.Question, model.Reply) ([]model.PaymentChange, error)
	Reserve(ctx context.Context, source string, interval time.Duration) (model.Slot, error)
	NumberAnswer(ctx context.Context, q model.Question, name, digest string) (returns int64, current bool, err error)
	AskNow(context.Context, model.LedgerSources, model.PaymentKey) (time.Time, error)
	LookupSince(context.Context, model.PaymentKey, time.Time) (*model.LookupNote, error)
	Sync(context.Context, model.LedgerSources, model.SyncPage) (model.SyncResult, error)
	NoteListing(ctx context.Context, source string, failure *model.LookupFailure) error
}

// Parts are what an [Asker] needs.
type Parts struct {
	Store Store
	// Now reads the store's clock.
	Now func(context.Context) (time.Time, error)
	// Accept stores an answer that is an event. WakeLedger then has it read.
	Accept     func(context.Context, model.Arrival) (model.Receipt, error)
	WakeLedger func(source string)
	// Spec returns the configuration that is in use.
	Spec func() *spec.Gateway
	// HTTP must follow no redirect.
	HTTP      *http.Client
	Telemetry *telemetry.Telemetry
}

const (
	// concurrency is how many questions one node asks one API at once. Unknown ids get only some of these places, so
	// that slow answers about made-up ids cannot hold up the others.
	concurrency        = 8
	unknownConcurrency = 3

	// The store is asked for work every busyPoll until busyTime after the last sign of any, and otherwise every idlePoll.
	busyPoll, busyTime = 50 * time.Millisecond, 3 * time.Second
	idlePoll           = time.Second
)

// An Asker is one node's lookups. It is safe for concurrent use.
type Asker struct {
	parts   Parts
	sources sync.Map // from a source's name to its *queue
	asking  sync.WaitGroup
}

// New returns an asker. It asks nothing until Run.
func New(parts Parts) *Asker { return &Asker{parts: parts} }

// A queue is what a node remembers about one source, also across reloads.
type queue struct {
	name string
	// wakeups gets a value when there may be work, or room for it.
	wakeups chan struct{}
	// inFlight counts this node's questions, and unknown those of them that are about unknown ids.
	inFlight, unknown atomic.Int64
	// pausedUntil and fullUntil are Unix milliseconds. Until then, the API wants no request, and the store has no room
	// for unknown hints.
	pausedUntil, fullUntil atomic.Int64
	// saving limits how many hints use the store at once, so that a flood leaves it to the other sources.
	saving chan struct{}
	screen screen

	mu sync.Mutex
	// client was made for these settings. It keeps an OAuth 2 token.
	client   *providerapi.Client
	settings *spec.Lookup
}

func (a *Asker) queueOf(source string) *queue {
	found, ok := a.sources.Load(source)
	if !ok {
		found, _ = a.sources.LoadOrStore(source, &queue{name: source, wakeups: make(chan struct{}, 1), saving: make(chan struct{}, 4)})
	}
	q, _ := found.(*queue)
	return q
}

// Client returns a client for a source that has a lookup.
func Client(s *spec.Source, client *http.Client) *providerapi.Client {
	return &providerapi.Client{API: s.Scheme.API, Access: s.Access(), HTTP: client, Timeout: s.Lookup.Timeout}
}

func (a *Asker) clientOf(s *spec.Source) *providerapi.Client {
	q := a.queueOf(s.Name)
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.settings != s.Lookup {
		q.client, q.settings = Client(s, a.parts.HTTP), s.Lookup
	}
	return q.client
}

// Wake says that a source may soon have something to look up. It does not block.
func (a *Asker) Wake(source string) {
	select {
	case a.queueOf(source).wakeups <- struct{}{}:
	default:
	}
}

// Run asks the questions that are due until ctx ends. Each source has a loop of its own, so none waits for another.
func (a *Asker) Run(ctx context.Context) {
	var loops job.Group
	job.EverySecond(ctx, func() {
		for _, s := range a.parts.Spec().Sources {
			if s.Lookup != nil {
				loops.Start(s.Name, func() { a.serve(ctx, a.queueOf(s.Name)) })
			}
		}
	})
	loops.Wait()
	a.asking.Wait()
}

// serve returns when ctx ends, or when the source no longer has a lookup.
func (a *Asker) serve(ctx context.Context, q *queue) {
	var busyUntil, searchedAt time.Time
	failing := false
	a.parts.Telemetry.InitLookups(q.name)
	for ctx.Err() == nil {
		g := a.parts.Spec()
		s := g.Source(q.name)
		if s == nil || s.Lookup == nil {
			return
		}
		settings := ledger.Settings(g)
		started, err := a.start(ctx, q, s, settings)
		if err == nil && time.Since(searchedAt) >= idlePoll {
			searchedAt = time.Now()
			err = a.parts.Store.SweepLookups(ctx, settings, s.Name)
		}
		if err != nil && !failing && ctx.Err() == nil {
			a.parts.Telemetry.Log.Error("scheduling lookups failed, and will be tried again", "source", s.Name, "error", err)
		}
		failing = err != nil

		if started {
			busyUntil = time.Now().Add(busyTime)
		}
		if time.Now().Before(busyUntil) && !failing {
			job.Sleep(ctx, min(busyPoll, max(s.Lookup.Interval, busyPoll/10)))
			continue
		}
		select {
		case <-ctx.Done():
		case <-time.After(idlePoll):
		case <-q.wakeups:
			busyUntil = time.Now().Add(busyTime)
			job.Sleep(ctx, busyPoll/10)
		}
	}
}

// start leases as many questions as there is room for, and asks each in the background.
func (a *Asker) start(ctx context.Context, q *queue, s *spec.Source, settings model.LedgerSources) (started bool, err error) {
	room := concurrency - int(q.inFlight.Load())
	if room == 0 {
		return true, nil
	}
	// One lookup may need a token and two more requests, and each waits for the rate limit.
	lease := 3*s.Lookup.Timeout + 4*concurrency*s.Lookup.Interval
	questions, err := a.parts.Store.LeaseQuestions(ctx, settings, model.QuestionRequest{
		Source: s.Name, Limit: room, UnknownLimit: unknownConcurrency - int(q.unknown.Load()),
		Interval: s.Lookup.Interval, Lease: lease,
	})
	for _, question := range questions {
		q.count(question, 1)
		a.asking.Go(func() {
			defer q.count(question, -1)
			a.answer(ctx, s, question, lease)
		})
	}
	return len(questions) > 0, err
}

func (q *queue) count(question model.Question, change int64) {
	q.inFlight.Add(change)
	if question.Unknown {
		q.unknown.Add(change)
	}
}
