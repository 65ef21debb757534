package ledger

import (
	"context"
	"time"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/store/codec"
	"github.com/postern/postern/internal/store/db"
	"github.com/postern/postern/internal/store/routes"
)

// This file keeps what all nodes know about a source's API: its rate limit, and whether it is down.
//
// On PostgreSQL, that row is locked after the ledger. Whoever changes more than one hint locks it first.

// An apiRow is a row of the table provider_apis. Its times are Unix milliseconds.
type apiRow struct {
	source                                  int64
	nextAt, unknownAt, pausedUntil, probeAt int64
	failingSince, failedAt, failures        int64
	denied                                  bool
	error                                   string
	foundAt, ordersUntil                    int64
}

const (
	// longestPause bounds a Retry-After. A later time in the row was written before the clock was set back.
	longestPause = time.Hour
	// longestProbeWait is how soon the end of an outage is noticed.
	longestProbeWait = 15 * time.Second
	// commitLag is how far another node's commit may be ahead of the time that a transaction has read.
	commitLag = 5 * time.Second
	// longestQueue bounds how far ahead the rate limit is booked, as a number of requests.
	longestQueue = 256
)

func readAPI(q *db.Conn, source int64, locking string) (row apiRow, found bool) {
	row.source = source
	found = q.Query(`
		SELECT next_at, unknown_at, paused_until, probe_at, failing_since, failed_at, failures, denied, error, found_at, orders_until
		FROM {provider_apis} WHERE source = $1`+locking, source).
		One(&row.nextAt, &row.unknownAt, &row.pausedUntil, &row.probeAt, &row.failingSince, &row.failedAt, &row.failures,
			&row.denied, &row.error, &row.foundAt, &row.ordersUntil)
	row.error = q.DecodeText(codec.APIError.At(source), row.error)
	return row, found
}

func lockAPI(t *db.Tx, source int64) apiRow {
	row, found := readAPI(t.Conn, source, t.Locking("FOR UPDATE"))
	if !found {
		t.Exec(`INSERT INTO {provider_apis} VALUES ($1, 0, 0, 0, 0, 0, 0, 0, 0, '', 0, 0) ON CONFLICT DO NOTHING`, source)
		row, _ = readAPI(t.Conn, source, t.Locking("FOR UPDATE"))
	}
	row.forgetFuturePause(t.Now)
	return row
}

func (row *apiRow) save(t *db.Tx) {
	t.Exec(`
		UPDATE {provider_apis} SET next_at = $2, unknown_at = $3, paused_until = $4, probe_at = $5, failing_since = $6,
			failed_at = $7, failures = $8, denied = $9, error = $10, orders_until = $11, found_at = $12 WHERE source = $1`,
		row.source, row.nextAt, row.unknownAt, row.pausedUntil, row.probeAt, row.failingSince,
		row.failedAt, row.failures, db.Bit(row.denied), t.EncodeText(codec.APIError.At(row.source), db.Detail(row.error)),
		row.ordersUntil, row.foundAt)
}

// followClock forgets the times that lie too far ahead, because the clock was set back or the rate was raised.
func (row *apiRow) followClock(now int64, interval time.Duration) {
	forget := func(at *int64, limit time.Duration) {
		if *at > now+limit.Milliseconds() {
			*at = now
		}
	}
	row.forgetFuturePause(now)
	forget(&row.nextAt, longestQueue*interval)
	forget(&row.unknownAt, longestQueue*interval+longestProbeWait)
	forget(&row.pausedUntil, longestPause)
	forget(&row.probeAt, longestProbeWait)
}

// forgetFuturePause ends a pause that began before the clock was set back. Nobody knows how much of it is left. If the API
// still wants one, it will say so.
func (row *apiRow) forgetFuturePause(now int64) {
	if row.failedAt > now+commitLag.Milliseconds() {
		row.failedAt, row.failingSince, row.pausedUntil = now, min(row.failingSince, now), 0
	}
}

// retryWait returns a quarter of the time for which something has failed, as the wait before it is tried again.
func retryWait(since, now int64, shortest, longest time.Duration) int64 {
	return min(max((now-since)/4, shortest.Milliseconds()), longest.Milliseconds())
}

func (row *apiRow) scheduleProbe(now int64) {
	row.probeAt = now + retryWait(row.failingSince, now, time.Second/2, longestProbeWait)
}

func (row *apiRow) pause(now int64, length time.Duration) {
	row.pausedUntil = max(row.pausedUntil, now+min(length, longestPause).Milliseconds())
}

// waitAfter returns the wait before one lookup is repeated. In an outage the probes set the pace, so that all catches up
// at once. A lookup that fails while others succeed backs off by itself.
func (row *apiRow) waitAfter(failure *model.LookupFailure, failingSince, now int64) time.Duration {
	if failure.Outage && row.foundAt <= failingSince {
		return time.Second
	}
	return time.Duration(retryWait(failingSince, now, time.Second, longestFailureWait)) * time.Millisecond
}

// note records how a request has ended. Unknown is set if anyone may have chosen its id.
func (row *apiRow) note(t *db.Tx, reply model.Reply, unknown bool) {
	if reply.Found {
		row.foundAt = t.Now
	}
	switch failure := reply.Failure; {
	case failure == nil && row.failures == 0 && !reply.Found:
		return
	case failure == nil:
		// The time of the last failure stays, because it tells whether pausedUntil is from a clock that was ahead.
		row.probeAt, row.failingSince, row.failures, row.denied, row.error = 0, 0, 0, false, ""
	default:
		if row.failures == 0 {
			row.failingSince = t.Now
		}
		row.failedAt, row.denied, row.error = t.Now, failure.Denied, failure.Error
		row.failures++
		row.pause(t.Now, failure.Pause)
		if failure.Outage && unknown {
			// The id may be what has made the API fail, so only the other unknown ids wait.
			row.unknownAt = max(row.unknownAt, t.Now+retryWait(row.failingSince, t.Now, time.Second/2, longestProbeWait))
		} else if failure.Outage {
			row.scheduleProbe(t.Now)
		}
	}
	row.save(t)
}

// Reserve books one request within a source's rate limit, which all nodes share.
func (s *Store) Reserve(ctx context.Context, source string, interval time.Duration) (model.Slot, error) {
	slot, err := db.Write(ctx, s.parts.DB, db.SharedLock, func(t *db.Tx) model.Slot {
		row := lockAPI(t, routes.Find(t, source).ID)
		row.followClock(t.Now, interval)
		if row.pausedUntil > t.Now {
			return model.Slot{Wait: time.Duration(row.pausedUntil-t.Now) * time.Millisecond, Paused: true}
		}
		at := max(row.nextAt, t.Now)
		row.nextAt = at + interval.Milliseconds()
		row.save(t)
		return model.Slot{Wait: time.Duration(at-t.Now) * time.Millisecond}
	})
	return slot, db.Wrap("book a request to the provider", err)
}

// NoteListing records how a request for a page of the provider's list has ended. The failure is nil if the page came.
// A failure counts towards the API's health, and its pause holds back all nodes' requests.
func (s *Store) NoteListing(ctx context.Context, source string, failure *model.LookupFailure) error {
	var reply model.Reply
	if failure != nil {
		// It is no outage for the lookups, which may well work while the list does not.
		reply.Failure = &model.LookupFailure{Error: failure.Error, Denied: failure.Denied, Pause: failure.Pause}
	}
	return db.Wrap("record a request to the provider", s.parts.DB.Do(ctx, db.SharedLock, func(t *db.Tx) {
		row := lockAPI(t, routes.Find(t, source).ID)
		row.note(t, reply, false)
	}))
}

// LookupHealth describes one source's lookups.
func (s *Store) LookupHealth(ctx context.Context, source string) (model.LookupHealth, error) {
	health, err := db.Read(ctx, s.parts.DB, func(q *db.Conn) (h model.LookupHealth) {
		id, now := sourceID(q, source), q.Clock()
		since := func(at int64) time.Duration { return max(now.Sub(db.FromMillis(at)), time.Millisecond) }
		// A failure is forgotten if nothing has needed the API since.
		if row, _ := readAPI(q, id, ""); row.failures > 0 && since(max(row.failedAt, row.pausedUntil)) < 2*longestFailureWait {
			h.FailingFor, h.Failures, h.Denied, h.Error = since(row.failingSince), int(row.failures), row.denied, row.error
		}
		var oldest int64
		q.Query(`SELECT count(*), coalesce(min(dated_at), 0) FROM {payments}`+q.IndexedBy("payments_review")+`
			WHERE source = $1 AND review <> '' AND due_at = $2`, id, awaitsAnswer).One(&h.Unconfirmed, &oldest)
		if h.Unconfirmed > 0 {
			h.UnconfirmedFor = since(oldest)
		}
		fresh := countHints(q, id, rankNew)
		h.Hints = fresh + int(q.Query(`SELECT count(*) FROM {hints} WHERE source = $1 AND rank = $2 AND answers = 0`, id, rankKnown).Int())
		// Each answer makes room for one more hint, so under a flood the count is seldom exactly at the limit.
		h.HintsFull = fresh >= model.MaxNewHints*9/10 || countHints(q, id, rankRetried) >= model.MaxRetriedHints*9/10
		for _, at := range []int64{
			q.Query(`SELECT ask_at FROM {payments} WHERE source = $1 AND ask_rank = $2 AND ask_at > 0
				ORDER BY ask_at LIMIT 1`, id, rankUrgent).Int(),
			q.Query(`SELECT due_at FROM {hints} WHERE source = $1 AND rank = $2 ORDER BY due_at LIMIT 1`, id, rankKnown).Int(),
		} {
			if at > 0 && at < now.UnixMilli() {
				h.OverdueFor = max(h.OverdueFor, since(at))
			}
		}
		return h
	})
	return health, db.Wrap("read the state of lookups", err)
}

// sourceID returns 0 if there is no such source.
func sourceID(q *db.Conn, name string) int64 {
	return q.Query(`SELECT coalesce(`+routes.SourceID("$1")+`, 0)`, name).Int()
}
