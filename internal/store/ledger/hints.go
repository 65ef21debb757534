package ledger

import (
	"context"
	"time"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/payment"
	"github.com/postern/postern/internal/store/db"
	"github.com/postern/postern/internal/store/routes"
)

// This file keeps the ids that are to be looked up, and that may have no payment yet.

// The ranks of a hint. The migration explains them.
const (
	rankAnswered = iota
	rankKnown
	rankOrder
	rankNew
	rankRetried
)

// hintGap is the least time between two lookups of one id, however often it is named.
const hintGap = 2 * time.Second

// A hintRow is a row of the table hints.
type hintRow struct {
	source                      int64
	request, name, account      string
	rank, dueAt, lease, answers int64
	again                       bool
	failingSince                int64
	askedAt, createdAt          int64
}

const whereHint = ` WHERE source = $1 AND request = $2 AND name = $3`

func readHint(q *db.Conn, source int64, h payment.Hint, locking string) (row hintRow, found bool) {
	row = hintRow{source: source, request: h.Request, name: h.ID}
	found = q.Query(`SELECT account, rank, due_at, lease, again, answers, failing_since, asked_at, created_at
		FROM {hints}`+whereHint+locking, source, h.Request, h.ID).
		One(&row.account, &row.rank, &row.dueAt, &row.lease, &row.again, &row.answers, &row.failingSince, &row.askedAt, &row.createdAt)
	return row, found
}

func (row *hintRow) save(t *db.Tx) {
	t.Exec(`UPDATE {hints} SET account = $4, rank = $5, due_at = $6, lease = $7, again = $8, answers = $9,
		failing_since = $10, asked_at = $11`+whereHint, row.source, row.request, row.name,
		row.account, row.rank, row.dueAt, row.lease, db.Bit(row.again), row.answers, row.failingSince, row.askedAt)
}

func insertHint(t *db.Tx, source int64, h payment.Hint, rank int64) (inserted bool) {
	return t.Exec(`INSERT INTO {hints} VALUES ($1, $2, $3, $4, $5, $6, 0, 0, 0, 0, 0, $6) ON CONFLICT DO NOTHING`,
		source, h.Request, h.ID, h.Account, rank, t.Now) > 0
}

func countHints(q *db.Conn, source, rank int64) int {
	return int(q.Query(`SELECT count(*) FROM {hints}`+q.IndexedBy("hints_due")+` WHERE source = $1 AND rank = $2`, source, rank).Int())
}

// namedAgain returns the row after its id has been named once more.
func (row hintRow) namedAgain(known bool, now int64) hintRow {
	if known || row.rank == rankAnswered {
		row.rank = rankKnown
	}
	switch {
	case row.lease != 0:
		// The answer that is on its way may be older than the change which this hint is about.
		row.again = true
	default:
		row.answers, row.dueAt = 0, min(row.dueAt, max(now, min(row.askedAt, now)+hintGap.Milliseconds()))
	}
	return row
}

// addHint saves a hint, or merges it with an equal one.
func addHint(t *db.Tx, source int64, h payment.Hint, known bool) {
	rank := int64(rankNew)
	if known {
		rank = rankKnown
	}
	for !t.Failed() {
		if row, found := readHint(t.Conn, source, h, t.Locking("FOR UPDATE")); found {
			row = row.namedAgain(known, t.Now)
			row.save(t)
			return
		}
		if insertHint(t, source, h, rank) {
			return
		}
	}
}

// isKnown reports whether a hint names a payment that is stored or that an order has registered.
func isKnown(q *db.Conn, source int64, h payment.Hint) (known bool) {
	q.Query(`SELECT EXISTS (SELECT 1 FROM {payments}`+q.IndexedBy("payments_name")+` WHERE name = $2 AND source = $1)
		OR EXISTS (SELECT 1 FROM {orders}`+q.IndexedBy("orders_payment")+`
			WHERE payment_id <> '' AND payment_id = $2 AND source IN (0, $1))`, source, h.ID).One(&known)
	return known || h.MayBeOrder && q.Query(`SELECT 1 FROM {payments}`+q.IndexedBy("payments_order")+`
		WHERE order_id <> '' AND order_id = $2 AND source = $1 LIMIT 1`, source, h.ID).Exists()
}

// FamiliarIDs returns those of the ids that [Store.SaveHint] may take even if it has no room for unknown ones.
func (s *Store) FamiliarIDs(ctx context.Context, source string, ids []string) ([]string, error) {
	familiar, err := db.Read(ctx, s.parts.DB, func(q *db.Conn) []string {
		var id string
		in, ofSource := q.In("$2"), ` AND source = `+routes.SourceID("$1")
		return db.All(q.Query(`SELECT name FROM {hints} WHERE name`+in+ofSource+`
			UNION ALL SELECT name FROM {payments}`+q.IndexedBy("payments_name")+` WHERE name`+in+ofSource+`
			UNION ALL SELECT DISTINCT order_id FROM {payments}`+q.IndexedBy("payments_order")+`
				WHERE order_id <> '' AND order_id`+in+ofSource+`
			UNION ALL SELECT DISTINCT payment_id FROM {orders}`+q.IndexedBy("orders_payment")+`
				WHERE payment_id <> '' AND payment_id`+in, source, ids), &id, &id)
	})
	return familiar, db.Wrap("screen hints", err)
}

// SaveHint records that a callback has named an id. A nil error means that the id will be looked up, even after a
// crash. If the id is unknown, and either full is set or the store has no room, the error is [model.ErrTooManyHints].
func (s *Store) SaveHint(ctx context.Context, source string, h payment.Hint, full bool) error {
	type state struct{ known, merged, refused bool }
	// A flood must not take turns from the requests that have something to write.
	found, err := db.Read(ctx, s.parts.DB, func(q *db.Conn) (found state) {
		id := sourceID(q, source)
		row, exists := readHint(q, id, h, "")
		found.known = isKnown(q, id, h)
		if exists {
			found.merged = row == row.namedAgain(found.known, q.Clock().UnixMilli())
		} else if !found.known {
			found.refused = full || countHints(q, id, rankNew) >= model.MaxNewHints ||
				countHints(q, id, rankRetried) >= model.MaxRetriedHints
		}
		return found
	})
	switch {
	case err != nil || found.merged:
	case found.refused:
		return model.ErrTooManyHints
	default:
		err = s.parts.DB.Do(ctx, db.SharedLock, func(t *db.Tx) { addHint(t, routes.Find(t, source).ID, h, found.known) })
	}
	return db.Wrap("save a hint", err)
}

// longestFailureWait is the longest wait before a lookup that has failed is repeated.
const longestFailureWait = 5 * time.Minute

// hintHorizon is how long a hint is kept whose lookups fail, once the API has described other payments since.
const hintHorizon = 72 * time.Hour

// end schedules what follows a lookup of the hint. Concluded is set if the answer was news that ended its payment.
func (row *hintRow) end(t *db.Tx, api apiRow, reply model.Reply, concluded bool, policy payment.Policy) {
	again := row.again
	row.lease, row.again = 0, false
	wait, keep := time.Duration(0), true
	switch failure := reply.Failure; {
	case reply.Postponed:
	case failure != nil:
		if row.failingSince == 0 {
			row.failingSince = t.Now
		}
		othersWork, horizon := api.foundAt > row.failingSince, hintHorizon
		if row.rank == rankNew && (othersWork || !failure.Outage) {
			row.rank = rankRetried
		}
		if row.rank == rankRetried {
			horizon = time.Hour
		}
		row.askedAt, wait = t.Now, api.waitAfter(failure, row.failingSince, t.Now)
		keep = api.foundAt < row.failingSince+horizon.Milliseconds()
	default:
		row.failingSince, row.askedAt = 0, t.Now
		wait, keep = row.answered(reply.Found, concluded, again, policy, t.Now)
	}
	if !keep {
		t.Exec(`DELETE FROM {hints}`+whereHint, row.source, row.request, row.name)
		return
	}
	row.dueAt = t.Now + wait.Milliseconds()
	row.save(t)
}

// answered returns the wait before the next lookup. An API may be behind its own callback, so an answer that brings no
// end is asked for again. Afterwards an open payment has a schedule of its own.
func (row *hintRow) answered(found, concluded, again bool, policy payment.Policy, now int64) (wait time.Duration, keep bool) {
	if row.rank == rankOrder {
		overdue := time.Duration(now-row.createdAt) * time.Millisecond
		return payment.FollowUpWait(policy.AskAfter, overdue), !found && policy.AskAfter > 0 && overdue < payment.FollowOrders
	}
	waits := []time.Duration{10 * time.Second, 2 * time.Minute, time.Hour}
	if found {
		row.rank, waits = rankKnown, waits[:2]
	} else if row.rank == rankNew {
		row.rank = rankRetried
	}
	row.answers++
	switch {
	case again:
		row.answers = 0
		return hintGap, true
	case !concluded && row.answers <= int64(len(waits)):
		return waits[row.answers-1], true
	}
	row.rank = rankAnswered
	return hintGap, found
}
