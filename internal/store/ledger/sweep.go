package ledger

import (
	"context"
	"time"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/payment"
	"github.com/postern/postern/internal/store/db"
)

// This file has the periodic work on lookups: overdue orders, old hints and clock changes.

// SweepLookups makes hints for the registered orders whose payment has not appeared in time. It also drops answered
// hints, and repairs the schedule if the clock was set back. Usually it only reads.
func (s *Store) SweepLookups(ctx context.Context, settings model.LedgerSources, source string) error {
	type work struct {
		source               int64
		orders               overdueOrders
		hasAnswered, tooLate bool
	}
	w, err := db.Read(ctx, s.parts.DB, func(q *db.Conn) (w work) {
		now := q.Clock()
		w.source = sourceID(q, source)
		w.orders = findOverdueOrders(q, w.source, settings[source], now)
		w.hasAnswered = q.Query(`SELECT 1 FROM`+answeredHints+` LIMIT 1`, w.source, now.UnixMilli()).Exists()
		q.Query(`SELECT EXISTS (SELECT 1 FROM`+paymentsTooLate+`) OR EXISTS (SELECT 1 FROM`+hintsTooLate+`)`,
			w.source, now.Add(longestWait).UnixMilli()).One(&w.tooLate)
		return w
	})
	if err == nil && (w.orders.until != 0 || w.orders.paymentIDs != nil || w.hasAnswered || w.tooLate) {
		err = s.parts.DB.Do(ctx, db.SharedLock, func(t *db.Tx) {
			if w.tooLate {
				s.begin(t, settings)
			}
			row := lockAPI(t, w.source)
			for _, id := range w.orders.paymentIDs {
				insertHint(t, w.source, payment.Hint{ID: id}, rankOrder)
			}
			if w.orders.until != 0 {
				row.ordersUntil = w.orders.until
				row.save(t)
			}
			t.Exec(`DELETE FROM`+answeredHints, w.source, t.Now)
			if w.tooLate {
				followClock(t, w.source)
			}
		})
	}
	return db.Wrap("sweep the lookups", err)
}

// These select a source's rows by a time. The numbers are rankAnswered, rankUrgent, rankKnown and rankNew.
const (
	answeredHints   = ` {hints} WHERE source = $1 AND rank = 0 AND due_at <= $2`
	paymentsTooLate = ` {payments} WHERE source = $1 AND ask_rank = 1 AND ask_at > 0 AND ask_at > $2`
	hintsTooLate    = ` {hints} WHERE source = $1 AND rank IN (1, 3) AND due_at > $2`
)

// longestWait is more than any lease or wait of an urgent lookup or a hint. A later time was written before the clock was
// set back.
const longestWait = time.Hour + time.Minute

// followClock makes due the urgent lookups that were scheduled before the clock was set back.
func followClock(t *db.Tx, source int64) {
	latest := t.Now + longestWait.Milliseconds()
	t.Exec(`UPDATE {payments} SET ask_at = $3 WHERE id IN (SELECT id FROM`+paymentsTooLate+`)`, source, latest, t.Now)
	t.Exec(`UPDATE {hints} SET due_at = $3 WHERE source = $1 AND name IN (SELECT name FROM`+hintsTooLate+`)`, source, latest, t.Now)
}

// CorrectClock is for a clock that has been seen to go back, by however little. It makes the urgent lookups due, because an
// announcement waits for each. Asking too early is harmless.
func CorrectClock(t *db.Tx) {
	for _, source := range t.Query(`SELECT source FROM {provider_apis} ORDER BY source`).Ints() {
		t.Exec(`UPDATE {payments} SET ask_at = $2 WHERE id IN (SELECT id FROM`+paymentsTooLate+`)`, source, t.Now)
	}
}

// overdueOrders are some registered orders that have neither a payment nor a hint.
type overdueOrders struct {
	paymentIDs []string
	// until, unless it is 0, is the time up to which orders need not be read again.
	until int64
}

// orderLag outlasts any transaction, so that an order which is committed late is not passed over.
const orderLag = 30 * time.Second

func findOverdueOrders(q *db.Conn, source int64, settings *model.LedgerSource, now time.Time) (found overdueOrders) {
	if settings.Policy.AskAfter == 0 {
		return found
	}
	row, _ := readAPI(q, source, "")
	committed, to := now.Add(-orderLag).UnixMilli(), now.Add(-settings.Policy.AskAfter).UnixMilli()
	from := max(min(row.ordersUntil, committed), to-payment.FollowOrders.Milliseconds())
	until := min(to, committed)

	registered := ` FROM {orders} o` + q.IndexedBy("orders_updated") + `
		WHERE payment_id <> '' AND updated_at > $1 AND updated_at <= $2`
	nth := `SELECT updated_at` + registered + ` ORDER BY updated_at LIMIT 1 OFFSET $3`
	if q.Query(nth, from, until, 0).Exists() {
		found.until = until
	}
	if last := q.Query(nth, from, until, db.SweepRows).Int(); last > 0 {
		to, found.until = last, last
	}
	var id string
	found.paymentIDs = db.All(q.Query(`SELECT DISTINCT payment_id`+registered+` AND scope = $3 AND source IN (0, $4)
		AND NOT EXISTS (SELECT 1 FROM {payments} p WHERE p.name = o.payment_id AND p.kind = 'payment'
			AND (p.source = $4 OR o.source = 0 AND p.scope = o.scope AND p.order_id = o.order_id))
		AND NOT EXISTS (SELECT 1 FROM {hints} h WHERE h.source = $4 AND h.request = '' AND h.name = o.payment_id)`,
		from, to, settings.Scope, source), &id, &id)
	return found
}
