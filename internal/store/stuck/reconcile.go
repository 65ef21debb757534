package stuck

import (
	"context"
	"fmt"
	"time"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/store/audit"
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

// EndReconciliation records the result of a lease. Unless the result is final, the payment is due again after retryIn.
// It ignores the result of a lease that another one has replaced.
func (s *Store) EndReconciliation(
	ctx context.Context, l model.ReconcileLease, result model.ReconcileResult, retryIn time.Duration,
) error {
	return s.db.Do(ctx, db.SharedLock, func(t *db.Tx) {
		p, found := lockPayment(t, l.Payment)
		if !found {
			return
		}
		current := t.Exec(`UPDATE {stuck} SET due_at = $1 WHERE object = $2 AND attempts = $3`,
			t.Now+retryIn.Milliseconds(), l.Cursor, l.Attempt)
		if current > 0 {
			p.addFinding(t, "", result)
		}
	})
}

// Settle gives an open payment a final status, on an operator's word. Nothing is delivered for that, and later
// callbacks about the payment are still delivered.
func (s *Store) Settle(ctx context.Context, payment model.Payment, status string, rank int) error {
	entry := audit.NewEntry(ctx, "payments.settle", payment.Source+"/"+payment.Name)
	return s.db.Do(ctx, db.ExclusiveLock, func(t *db.Tx) {
		p, found := lockPayment(t, payment)
		if !found {
			t.Fail(fmt.Errorf("payment %w", model.ErrNotFound))
		}
		if !p.addFinding(t, entry.Name, model.ReconcileResult{Status: status, Rank: rank, Final: true}) {
			t.Refuse("the payment already has a final status")
		}
		entry.Write(t, fmt.Sprintf("from %q to %q", payment.Status, status))
	})
}

// A lockedPayment is a payment's row, which the transaction has locked.
type lockedPayment struct {
	id, rank int64
	status   string
	final    bool
}

// lockPayment finds nothing if the row now belongs to another payment, which can happen after a failover or a restore.
func lockPayment(t *db.Tx, p model.Payment) (row lockedPayment, found bool) {
	found = t.Query(`
		SELECT id, rank, status, final FROM {objects}
		WHERE source = `+routes.SourceID("$1")+` AND id = $2 AND kind = $3 AND name = $4`+t.Locking("FOR UPDATE"),
		p.Source, p.Cursor, p.Kind, p.Name).One(&row.id, &row.rank, &row.status, &row.final)
	return row, found
}

// maxFindings is how many results are kept for one payment.
const maxFindings = 50

// addFinding adds a result to the payment's timeline, and reports whether that changed the payment. It never replaces a
// final status.
func (p lockedPayment) addFinding(t *db.Tx, actor string, result model.ReconcileResult) (changed bool) {
	status, rank := db.Label(result.Status), int64(result.Rank)
	number := t.Query(`SELECT coalesce(max(number), 0) + 1 FROM {findings} WHERE object = $1`, p.id).Int()
	t.Insert("findings").Int("object", p.id).Int("number", number).Int("at", t.Now).
		Text("actor", db.Label(actor)).Text("status", status).Text("error", db.Label(result.Error))
	t.Exec(`DELETE FROM {findings} WHERE object = $1 AND number <= $2`, p.id, number-maxFindings)

	isNews := status != "" && (status != p.status || result.Final)
	if !isNews || p.final || model.IsStale(rank, p.rank) {
		return false
	}
	t.Exec(`UPDATE {objects} SET status = $1, rank = $2, final = $3, updated_at = $4 WHERE id = $5`,
		status, max(rank, p.rank), db.Bit(result.Final), t.Now, p.id)
	return true
}
