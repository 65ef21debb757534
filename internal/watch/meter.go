package watch

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/postern/postern/antireplay"
	"github.com/postern/postern/internal/ingress"
	"github.com/postern/postern/internal/keys"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/rejections"
	"github.com/postern/postern/internal/scheme"
)

// The series of a source or an API. The names are stored.
const (
	seriesNew       = "new"
	seriesDuplicate = "duplicate"
	seriesReplay    = "replay"
	// seriesInvalid is refusals for any reason but time, and seriesUntimely the rest.
	seriesInvalid  = "invalid"
	seriesUntimely = "untimely"
	// These are also counted among those above, but for what was not stored.
	seriesExpiredKey = "expired_key"
	seriesUnexpected = "unexpected_value"
	seriesSlow       = "slow"
	// seriesFailed is a destination's only one.
	seriesFailed = "failed"
	// These start the series of a key's new events, and of acknowledgements that
	// took up to some milliseconds.
	keySeries, ackPrefix = "key:", "ack:"
)

func apiSubject(name string) string { return "api:" + name }

// A meter gathers what a node observes between two flushes.
type meter struct {
	// verified is set once any request has been judged here.
	verified atomic.Bool

	mu sync.Mutex
	readings
}

type keyName struct {
	keys.Holder
	id string
}

type readings struct {
	counts  map[model.Counter]int64
	streaks map[string]model.FailureStreak
	keys    map[keyName]model.KeyUse
	// replays has each source's distinct ones.
	replays map[string]map[[sha256.Size]byte]bool
	// replayed counts those of some events, by id.
	replayed map[string]int64
}

// maxReplayed events have their replays counted in one flush.
const maxReplayed = 100

func (m *meter) take() readings {
	m.mu.Lock()
	defer m.mu.Unlock()
	taken := m.readings
	m.readings = readings{
		map[model.Counter]int64{}, map[string]model.FailureStreak{}, map[keyName]model.KeyUse{},
		map[string]map[[sha256.Size]byte]bool{}, map[string]int64{},
	}
	return taken
}

// giveBack keeps readings that could not be written, for the next try.
func (m *meter) giveBack(older readings) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for counter, n := range older.counts {
		m.counts[counter] += n
	}
	for subject, streak := range older.streaks {
		if newer := m.streaks[subject]; newer.WorkedAt.IsZero() {
			m.streaks[subject] = model.FailureStreak{WorkedAt: streak.WorkedAt, Failures: streak.Failures + newer.Failures}
		}
	}
	for name, use := range older.keys {
		m.use(name, use)
	}
}

// use needs the lock.
func (m *meter) use(name keyName, more model.KeyUse) {
	use := m.keys[name]
	if use.Events == 0 || more.Events > 0 && more.FirstUsed.Before(use.FirstUsed) {
		use.FirstUsed = more.FirstUsed
	}
	if use.Events += more.Events; more.LastUsed.After(use.LastUsed) {
		use.LastUsed = more.LastUsed
	}
	if more.LastRefused.After(use.LastRefused) {
		use.LastRefused = more.LastRefused
	}
	m.keys[name] = use
}

// refusedAsExpired notes that a sender still signs with a key that is outside its dates.
func (m *meter) refusedAsExpired(name keyName, at time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.use(name, model.KeyUse{LastRefused: at})
}

func once(at time.Time) model.KeyUse {
	return model.KeyUse{Events: 1, FirstUsed: at, LastUsed: at}
}

func (m *meter) streak(subject string, failures int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	streak := m.streaks[subject]
	streak.Failures += failures
	m.streaks[subject] = streak
}

func (m *meter) count(subject, series string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.counts[model.Counter{Subject: subject, Series: series}]++
}

// Refused observes a request that verification refused.
func (w *Watch) Refused(r ingress.Refusal) {
	m, source := &w.meter, r.Source.Name
	m.verified.Store(true)
	switch r.Reason {
	case scheme.StaleTimestamp, scheme.FutureTimestamp:
		m.count(source, seriesUntimely)
		w.clocks.refused(&r)
		return
	case scheme.ExpiredKey:
		m.count(source, seriesExpiredKey)
		if id := rejections.ExpiredKey(r); id != "" {
			m.refusedAsExpired(keyName{keys.Holder{Source: source}, id}, r.Request.At)
		}
	case scheme.UnexpectedValue:
		m.count(source, seriesUnexpected)
	case scheme.BadSignature, scheme.UnknownKey:
		// These are what a wrong secret causes, and a scanner does not.
		m.streak(source, 1)
	default:
	}
	m.count(source, seriesInvalid)
}

// A request that was signed less than echoTime before it came may be the
// provider's own second attempt, which in one second is equal to its first.
const echoTime = 2 * time.Second

// Verified observes a request whose signature holds.
func (w *Watch) Verified(p ingress.Proven) {
	m, source, now := &w.meter, p.Source.Name, time.Now()
	plan, replay := w.plan.Load(), p.Stored && p.Result == model.Replay
	var age time.Duration
	if replay {
		age = p.At.Sub(p.SignedAt) - w.clocks.usualOffset(source)
	} else if p.Stored {
		w.clocks.accepted(&p)
	}
	m.verified.Store(true)
	m.mu.Lock()
	defer m.mu.Unlock()
	if !p.Stored || plan != nil && now.Sub(p.At) > plan.Thresholds.SlowAck {
		m.counts[model.Counter{Subject: source, Series: seriesSlow}]++
	}
	if !p.Stored {
		return
	}
	series := [...]string{model.New: seriesNew, model.Duplicate: seriesDuplicate, model.Replay: seriesReplay}[p.Result]
	m.counts[model.Counter{Subject: source, Series: series}]++
	m.counts[model.Counter{Subject: source, Series: ackSeries(now.Sub(p.At))}]++
	if replay && (len(m.replayed) < maxReplayed || m.replayed[p.ID] > 0) {
		m.replayed[p.ID]++
	}
	if p.Result == model.New {
		m.use(keyName{keys.Holder{Source: source}, p.KeyID}, once(p.At))
	}
	switch {
	case !replay:
		m.streaks[source] = model.FailureStreak{WorkedAt: now}
	case !p.SignedAt.IsZero() && age < echoTime:
	case m.replays[source] == nil:
		m.replays[source] = map[[sha256.Size]byte]bool{p.Signed: true}
	case len(m.replays[source]) < MaxTripwire:
		m.replays[source][p.Signed] = true
	}
}

// Recovered observes a rejection that has been admitted as a new event.
func (w *Watch) Recovered(a *model.Arrival) {
	m := &w.meter
	m.mu.Lock()
	defer m.mu.Unlock()
	m.use(keyName{keys.Holder{Source: a.Source}, a.KeyID}, once(a.ReceivedAt))
	m.streaks[a.Source] = model.FailureStreak{WorkedAt: time.Now()}
}

// Attempted observes an attempt at a delivery.
func (w *Watch) Attempted(route model.Route) func(taken bool) {
	m, subject := &w.meter, route.String()
	return func(taken bool) {
		if !taken {
			m.streak(subject, 1)
			m.count(subject, seriesFailed)
			return
		}
		m.mu.Lock()
		defer m.mu.Unlock()
		m.streaks[subject] = model.FailureStreak{WorkedAt: time.Now()}
	}
}

// Judged observes a request to an API.
func (w *Watch) Judged(api string, v *antireplay.Verdict) {
	m, subject := &w.meter, apiSubject(api)
	switch v.Reason {
	case "":
		m.count(subject, seriesNew)
		m.mu.Lock()
		defer m.mu.Unlock()
		m.use(keyName{keys.Holder{API: api, Client: v.Client}, v.KeyID}, once(v.ReceivedAt))
	case "replay":
		m.count(subject, seriesReplay)
	case "stale_timestamp", "future_timestamp":
		m.count(subject, seriesUntimely)
	case "expired_key":
		m.refusedAsExpired(keyName{keys.Holder{API: api, Client: v.Client}, v.KeyID}, v.ReceivedAt)
		m.count(subject, seriesExpiredKey)
		m.count(subject, seriesInvalid)
	case "unknown_key", "bad_signature":
		m.count(subject, seriesInvalid)
	}
}

// Flush adds what this node has observed to the store's counts, and quarantines
// any source whose tripwire that crosses.
func (w *Watch) Flush(ctx context.Context) error {
	w.flushing.Lock()
	defer w.flushing.Unlock()
	plan, taken := w.plan.Load(), w.meter.take()
	if len(taken.counts)+len(taken.streaks)+len(taken.keys) == 0 {
		return nil
	}
	tally := model.CounterUpdate{Counts: maps.Clone(taken.counts), Streaks: taken.streaks, Keys: map[model.KeyRef]model.KeyUse{}}
	for name, use := range taken.keys {
		owner := w.Keys.Owner(name.Holder)
		if owner == "" {
			continue
		}
		tally.Keys[model.KeyRef{Owner: owner, ID: name.id}] = use
		if use.Events > 0 {
			tally.Counts[model.Counter{Subject: cmp.Or(name.Source, apiSubject(name.API)), Series: keySeries + name.id}] += use.Events
		}
	}
	// A write that a shutdown cut short could still be made, and then again.
	deadline, bounded := ctx.Deadline()
	ctx, cancel := lastWrite(ctx)
	defer cancel()
	if bounded {
		ctx, cancel = context.WithDeadline(ctx, deadline)
		defer cancel()
	}
	err := w.store.AddCounts(ctx, tally, plan.Thresholds.bucket())
	if err != nil {
		w.meter.giveBack(taken)
		return err
	}
	for _, s := range plan.Sources {
		if replayed := taken.replays[s.Name]; len(replayed) > 0 && s.Quarantine.Replays > 0 {
			// The quarantine is Postern's own act, whoever asked for this flush.
			began, failure := w.store.NoteReplays(model.ActingAs(ctx, model.Actor{}), s.Name, slices.Collect(maps.Keys(replayed)), s.Quarantine)
			if err = errors.Join(err, failure); began {
				w.telemetry.Log.Warn("a burst of replays has put a source in quarantine", "source", s.Name, "cooldown", s.Quarantine.Cooldown.String())
			}
		}
	}
	return errors.Join(err, w.store.CountReplays(ctx, taken.replayed, time.Now()))
}
