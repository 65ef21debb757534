// Package traffic counts requests, delivery attempts and the use of keys. Each node adds its counts to the store every
// second, so alerts and charts cover all nodes and survive a restart.
package traffic

import (
	"cmp"
	"context"
	"maps"
	"sync"
	"time"

	"github.com/postern/postern/antireplay"
	"github.com/postern/postern/internal/ingress"
	"github.com/postern/postern/internal/keys"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/scheme"
	"github.com/postern/postern/internal/spec"
)

// The names of the counters. They are stored.
const (
	seriesNew       = "new"
	seriesDuplicate = "duplicate"
	seriesReplay    = "replay"
	// seriesUntimely counts the requests outside the time window, and seriesInvalid all other rejections.
	seriesInvalid  = "invalid"
	seriesUntimely = "untimely"
	// These two are also counted in seriesInvalid.
	seriesExpiredKey = "expired_key"
	seriesUnexpected = "unexpected_value"
	// seriesRecoveredEvent counts the events that a recovery has stored, at the time when their requests arrived.
	seriesRecoveredEvent = "recovered_event"
	// seriesSlow counts the genuine requests that were stored slowly, or not at all.
	seriesSlow = "slow"
	// seriesFailed counts a destination's failed attempts.
	seriesFailed = "failed"
	// keyPrefix is followed by a key's id, and ackPrefix by an upper bound in milliseconds.
	keyPrefix, ackPrefix = "key:", "ack:"
)

// APISubject returns the name under which an API is counted. A source is counted under its own name.
func APISubject(name string) string { return "api:" + name }

// Counters stores the counts of all nodes.
type Counters interface {
	AddCounts(ctx context.Context, update model.CounterUpdate, bucket time.Duration) error
	RecentCounts(ctx context.Context, window time.Duration) (model.RecentCounts, error)
	Bars(ctx context.Context, start, since time.Time, step time.Duration) ([]model.Bar, error)
	FirstCount(ctx context.Context) (time.Time, error)
}

// Parts are what a Meter uses.
type Parts struct {
	Counters Counters
	Events   interface {
		CountReplays(ctx context.Context, counts map[string]int64, at time.Time) error
	}
	// Now reads the store's clock.
	Now      func(context.Context) (time.Time, error)
	KeyOwner func(keys.Holder) model.KeyOwner
	Spec     func() *spec.Gateway
}

// A Meter counts what one node sees. It is safe for concurrent use.
type Meter struct {
	parts Parts
	// flushing keeps the updates in order.
	flushing sync.Mutex

	mu sync.Mutex
	pending
}

// pending is what has been counted since the last flush.
type pending struct {
	counts  map[model.Counter]int64
	streaks map[string]model.FailureStreak
	keys    map[keyName]model.KeyUse
	// replayed counts the replays of up to maxReplayed events, by event id.
	replayed  map[string]int64
	backdated map[model.DatedCounter]int64
}

const maxReplayed = 100

type keyName struct {
	keys.Holder
	id string
}

// NewMeter returns a meter that has counted nothing.
func NewMeter(parts Parts) *Meter {
	m := &Meter{parts: parts}
	m.take()
	return m
}

// Track starts the failure streak of a source. The source's silence is measured from the first such call.
func (m *Meter) Track(source string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.addFailures(source, 0)
}

// Rejected counts a request that failed verification.
func (m *Meter) Rejected(r ingress.Rejected) {
	m.mu.Lock()
	defer m.mu.Unlock()
	source := r.Source.Name
	switch r.Reason {
	case scheme.StaleTimestamp, scheme.FutureTimestamp:
		m.count(source, seriesUntimely)
		return
	case scheme.ExpiredKey:
		m.count(source, seriesExpiredKey)
		if id := r.ExpiredKeyID(); id != "" {
			m.addKeyUse(keyName{keys.Holder{Source: source}, id}, model.KeyUse{LastRefused: r.Request.At})
		}
	case scheme.UnexpectedValue:
		m.count(source, seriesUnexpected)
	case scheme.BadSignature, scheme.UnknownKey:
		// A wrong secret causes these two reasons, and a scanner's requests do not.
		m.addFailures(source, 1)
	default:
	}
	m.count(source, seriesInvalid)
}

// Verified counts a request that passed verification.
func (m *Meter) Verified(v ingress.Verified) {
	source, took := v.Source.Name, time.Since(v.At)
	m.mu.Lock()
	defer m.mu.Unlock()
	if !v.Stored || took > m.parts.Spec().Alerts.SlowAck {
		m.count(source, seriesSlow)
	}
	if !v.Stored {
		return
	}
	m.count(source, ackSeries(took))
	switch v.Result {
	case model.New:
		m.count(source, seriesNew)
		if v.KeyID != "" {
			m.addKeyUse(keyName{keys.Holder{Source: source}, v.KeyID}, usedOnce(v.At))
		}
		m.endStreak(source)
	case model.Duplicate:
		m.count(source, seriesDuplicate)
		m.endStreak(source)
	case model.Replay:
		m.count(source, seriesReplay)
		if len(m.replayed) < maxReplayed || m.replayed[v.ID] > 0 {
			m.replayed[v.ID]++
		}
	}
}

// Recovered counts a rejection that has been recovered as a new event.
func (m *Meter) Recovered(a *model.Arrival) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.addKeyUse(keyName{keys.Holder{Source: a.Source}, a.KeyID}, usedOnce(a.ReceivedAt))
	// The list of events has it at the time of its arrival, so the charts must too.
	counter := model.Counter{Subject: a.Source, Series: seriesRecoveredEvent}
	m.backdated[model.DatedCounter{Counter: counter, At: a.ReceivedAt.Truncate(model.LongestBucket)}]++
	m.endStreak(a.Source)
}

// Attempted counts a delivery attempt.
func (m *Meter) Attempted(route model.Route, delivered bool) {
	subject := route.String()
	m.mu.Lock()
	defer m.mu.Unlock()
	if delivered {
		m.endStreak(subject)
		return
	}
	m.addFailures(subject, 1)
	m.count(subject, seriesFailed)
}

// APIRequest counts a request to an API.
func (m *Meter) APIRequest(api string, v *antireplay.Verdict) {
	subject, key := APISubject(api), keyName{keys.Holder{API: api, Client: v.Client}, v.KeyID}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.countRefusal(subject, v)
	switch v.Reason {
	case "":
		m.count(subject, seriesNew)
		m.addKeyUse(key, usedOnce(v.ReceivedAt))
	case "replay":
		m.count(subject, seriesReplay)
	case "stale_timestamp", "future_timestamp":
		m.count(subject, seriesUntimely)
	case "expired_key":
		m.addKeyUse(key, model.KeyUse{LastRefused: v.ReceivedAt})
		m.count(subject, seriesExpiredKey)
		m.count(subject, seriesInvalid)
	case "unknown_key", "bad_signature":
		m.count(subject, seriesInvalid)
	}
}

func (p *pending) count(subject, series string) {
	p.counts[model.Counter{Subject: subject, Series: series}]++
}

func (p *pending) addFailures(subject string, failures int64) {
	streak := p.streaks[subject]
	streak.Failures += failures
	p.streaks[subject] = streak
}

func (p *pending) endStreak(subject string) {
	p.streaks[subject] = model.FailureStreak{WorkedAt: time.Now()}
}

func usedOnce(at time.Time) model.KeyUse {
	return model.KeyUse{Events: 1, FirstUsed: at, LastUsed: at}
}

func (p *pending) addKeyUse(name keyName, more model.KeyUse) {
	use := p.keys[name]
	if use.Events == 0 || more.Events > 0 && more.FirstUsed.Before(use.FirstUsed) {
		use.FirstUsed = more.FirstUsed
	}
	use.Events += more.Events
	if more.LastUsed.After(use.LastUsed) {
		use.LastUsed = more.LastUsed
	}
	if more.LastRefused.After(use.LastRefused) {
		use.LastRefused = more.LastRefused
	}
	p.keys[name] = use
}

// Flush adds this node's counts to the store. If that fails, they are kept for the next call.
func (m *Meter) Flush(ctx context.Context) error {
	m.flushing.Lock()
	defer m.flushing.Unlock()
	taken := m.take()
	if len(taken.counts)+len(taken.streaks)+len(taken.keys) == 0 {
		return nil
	}
	update := model.CounterUpdate{
		Counts: maps.Clone(taken.counts), Streaks: taken.streaks, Keys: map[model.KeyRef]model.KeyUse{},
		Backdated: taken.backdated,
	}
	for name, use := range taken.keys {
		owner := m.parts.KeyOwner(name.Holder)
		if owner == "" {
			continue
		}
		update.Keys[model.KeyRef{Owner: owner, ID: name.id}] = use
		if use.Events > 0 {
			subject := cmp.Or(name.Source, APISubject(name.API))
			update.Counts[model.Counter{Subject: subject, Series: keyPrefix + name.id}] += use.Events
		}
	}
	if err := m.parts.Counters.AddCounts(ctx, update, bucketFor(m.parts.Spec().Alerts.Window)); err != nil {
		m.putBack(taken)
		return err
	}
	return m.parts.Events.CountReplays(ctx, taken.replayed, time.Now())
}

func (m *Meter) take() pending {
	m.mu.Lock()
	defer m.mu.Unlock()
	taken := m.pending
	m.pending = pending{
		map[model.Counter]int64{}, map[string]model.FailureStreak{}, map[keyName]model.KeyUse{}, map[string]int64{},
		map[model.DatedCounter]int64{},
	}
	return taken
}

// putBack merges counts that could not be written with those that have been counted since.
func (m *Meter) putBack(older pending) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for counter, n := range older.counts {
		m.counts[counter] += n
	}
	for counter, n := range older.backdated {
		m.backdated[counter] += n
	}
	for subject, streak := range older.streaks {
		if newer := m.streaks[subject]; newer.WorkedAt.IsZero() {
			streak.Failures += newer.Failures
			m.streaks[subject] = streak
		}
	}
	for name, use := range older.keys {
		m.addKeyUse(name, use)
	}
}

// bucketFor returns the time span of one stored count. Each possible result divides the steps of the charts.
func bucketFor(window time.Duration) time.Duration {
	for _, size := range []time.Duration{model.LongestBucket, 5 * time.Second, 2 * time.Second} {
		if size <= window/30 {
			return size
		}
	}
	return time.Second
}
