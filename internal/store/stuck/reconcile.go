package stuck

import (
	"context"
	"fmt"
	"time"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/store/audit"
	"github.com/postern/postern/internal/store/codec"
	"github.com/postern/postern/internal/store/db"
	"github.com/postern/postern/internal/store/query"
	"github.com/postern/postern/internal/store/routes"
)

// LeaseReconciliations leases up to limit of the stuck payments that are due to be asked about.
func (s *Store) LeaseReconciliations(
	ctx context.Context, source string, limit int, lease time.Duration,
) ([]model.ReconcileLease, error) {
	due, err := db.Read(ctx, s.db, func(q *db.Conn) []model.Payment {
		return query.ReadPayments(q, fromStuck()+` AND k.due_at <= $2 ORDER BY k.due_at, k.object LIMIT $3`,
			source, q.Clock().UnixMilli(), limit)
	})
	if len(due) == 0 {
		return nil, err
	}
	return db.Write(ctx, s.db, db.SharedLock, func(t *db.Tx) (leases []model.ReconcileLease) {
		for _, p := range due {
			l := model.ReconcileLease{Payment: p}
			if t.Query(`
				UPDATE {stuck} SET attempts = attempts + 1, due_at = $1 WHERE object =
				(SELECT object FROM {stuck} WHERE object = $2 AND due_at <= $3`+t.Locking("FOR UPDATE SKIP LOCKED")+`)
				RETURNING attempts`, t.Now+lease.Milliseconds(), p.Cursor, t.Now).One(&l.Attempt) {
				leases = append(leases, l)
			}
		}
		return leases
	})
}

// EndReconciliation records the result of a lease, also as a report about the payment. Unless the result is final, the
// payment is due again after retryIn. It ignores the result of a lease that another one has replaced.
func (s *Store) EndReconciliation(
	ctx context.Context, settings model.LedgerSources, l model.ReconcileLease, r model.ReconcileResult, retryIn time.Duration,
) ([]model.PaymentChange, error) {
	return db.Write(ctx, s.db, db.SharedLock, func(t *db.Tx) []model.PaymentChange {
		_, found := readPayment(t, l.Payment, "")
		if !found || !t.Query(`SELECT 1 FROM {stuck} WHERE object = $1 AND attempts = $2`, l.Cursor, l.Attempt).Exists() {
			return nil
		}
		record := func() {
			p, _ := readPayment(t, l.Payment, t.Locking("FOR UPDATE"))
			t.Exec(`UPDATE {stuck} SET due_at = $1 WHERE object = $2 AND attempts = $3`,
				t.Now+retryIn.Milliseconds(), l.Cursor, l.Attempt)
			p.addFinding(t, "", r)
			if p.isBehind(r) {
				p.setStatus(t, r, max(int64(r.Rank), p.rank))
			}
		}
		if r.Status == "" {
			record()
			return nil
		}
		return s.ledger.ApplyStatus(t, settings, l.Payment, model.GivenStatus{Status: r.Status, Final: r.Final}, record)
	})
}

// Settle gives a payment a final status on an operator's word, whatever its status was. No raw event is delivered for
// that, and later callbacks about the payment are still delivered. Announce is as in [model.Acceptance].
func (s *Store) Settle(
	ctx context.Context, settings model.LedgerSources, payment model.Payment, r model.ReconcileResult, how model.Settlement,
) ([]model.PaymentChange, error) {
	entry := audit.NewEntry(ctx, "payments.settle", payment.Source+"/"+payment.Name)
	return db.Write(ctx, s.db, db.ExclusiveLock, func(t *db.Tx) []model.PaymentChange {
		p, found := readPayment(t, payment, "")
		if !found {
			t.Fail(fmt.Errorf("payment %w", model.ErrNotFound))
		}
		for _, current := range query.ReadPayments(t.Conn, `FROM {objects} o WHERE o.id = $1`, payment.Cursor) {
			if how.IfMatch != "" && how.IfMatch != current.Digest() {
				t.Fail(model.PaymentChanged)
			}
		}
		detail := fmt.Sprintf("from %q to %q", p.status, r.Status)
		if how.Announce {
			detail += ", announced"
		}
		entry.Write(t, detail)
		given := model.GivenStatus{Status: r.Status, Final: true, Actor: entry.Name, Announce: how.Announce}
		return s.ledger.ApplyStatus(t, settings, payment, given, func() {
			p.addFinding(t, entry.Name, r)
			p.setStatus(t, r, int64(r.Rank))
		})
	})
}

// A paymentRow is a payment's row in the table objects.
type paymentRow struct {
	id, rank int64
	status   string
	final    bool
}

// readPayment finds nothing if the row now belongs to another payment, which can happen after a failover or a restore.
func readPayment(t *db.Tx, p model.Payment, locking string) (row paymentRow, found bool) {
	found = t.Query(`
		SELECT id, rank, status, final FROM {objects}
		WHERE source = `+routes.SourceID("$1")+` AND id = $2 AND kind = $3 AND name = $4`+locking,
		p.Source, p.Cursor, p.Kind, p.Name).One(&row.id, &row.rank, &row.status, &row.final)
	return row, found
}

// maxFindings is how many results are kept for one payment.
const maxFindings = 50

// addFinding adds a result to the payment's timeline.
func (p paymentRow) addFinding(t *db.Tx, actor string, r model.ReconcileResult) {
	number := t.Query(`SELECT coalesce(max(number), 0) + 1 FROM {findings} WHERE object = $1`, p.id).Int()
	t.Insert("findings").Int("object", p.id).Int("number", number).Int("at", t.Now).
		Text("actor", db.Label(actor)).Text("status", db.Label(r.Status)).
		Text("error", t.EncodeText(codec.FindingError.At(p.id, number), db.Label(r.Error)))
	t.Exec(`DELETE FROM {findings} WHERE object = $1 AND number <= $2`, p.id, number-maxFindings)
}

// isBehind reports whether a reconciler's result moves the payment on. It never replaces a final status.
func (p paymentRow) isBehind(r model.ReconcileResult) bool {
	isNews := r.Status != "" && (db.Label(r.Status) != p.status || r.Final)
	return isNews && !p.final && (r.Final || !model.IsStale(int64(r.Rank), p.rank))
}

func (p paymentRow) setStatus(t *db.Tx, r model.ReconcileResult, rank int64) {
	t.Exec(`UPDATE {objects} SET status = $1, rank = $2, final = $3, updated_at = $4 WHERE id = $5`,
		db.Label(r.Status), rank, db.Bit(r.Final), t.Now, p.id)
	if r.Final {
		// From now on, an event of a lower rank is stale at every destination.
		t.Upsert("progress", `ON CONFLICT (object, destination) DO UPDATE SET rank = excluded.rank,
			happened_at = excluded.happened_at`).
			Int("object", p.id).Int("destination", 0).Int("rank", int64(r.Rank)).Int("happened_at", t.Now)
	}
}
