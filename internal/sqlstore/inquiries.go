package sqlstore

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/postern/postern/internal/model"
)

// LeaseReconciliations leases up to limit of those that are due.
func (s *Store) LeaseReconciliations(ctx context.Context, source string, limit int, lease time.Duration) ([]model.ReconcileLease, error) {
	now, err := s.Now(ctx)
	if err != nil {
		return nil, err
	}
	due, err := collect(ctx, s.reader, scanPayment, `SELECT `+paymentColumns+stillStuck+` AND k.due_at <= ? ORDER BY k.due_at, k.object LIMIT ?`,
		source, now.UnixMilli(), limit)
	if len(due) == 0 {
		return nil, err
	}
	return write(ctx, s, together, func(t *tx) (leased []model.ReconcileLease, err error) {
		for _, p := range due {
			inquiry := model.ReconcileLease{Payment: p}
			ours, err := t.row([]any{&inquiry.Attempt}, `
				UPDATE stuck SET attempts = attempts + 1, due_at = ?
				WHERE object = (SELECT object FROM stuck WHERE object = ? AND due_at <= ? /*shared: FOR UPDATE SKIP LOCKED */) RETURNING attempts`,
				t.now+lease.Milliseconds(), p.Cursor, t.now)
			if err != nil {
				return nil, err
			}
			if ours {
				leased = append(leased, inquiry)
			}
		}
		return leased, nil
	})
}

// EndReconciliation ends an inquiry. Unless the finding is final, the next is due after a
// wait. An answer whose lease has passed to another inquiry is ignored.
func (s *Store) EndReconciliation(ctx context.Context, q model.ReconcileLease, f model.ReconcileResult, retryIn time.Duration) error {
	return s.do(ctx, together, &job{run: func(t *tx) error {
		if same, err := t.lockPayment(q.Payment); !same {
			return err
		}
		ours, err := t.exec(`UPDATE stuck SET due_at = ? WHERE object = ? AND attempts = ?`, t.now+retryIn.Milliseconds(), q.Cursor, q.Attempt)
		if ours == 0 {
			return err
		}
		_, err = t.noteFinding(q.Cursor, "", f)
		return err
	}})
}

// Settle gives an open payment a final status on an operator's word. Nothing is
// delivered, and later callbacks for it still are.
func (s *Store) Settle(ctx context.Context, p model.Payment, status string, rank int) error {
	a := newAct(ctx, "payments.settle", p.Source+"/"+p.Name)
	return s.do(ctx, alone, &job{run: func(t *tx) error {
		if same, err := t.lockPayment(p); !same {
			return cmp.Or(err, fmt.Errorf("payment %w", model.ErrNotFound))
		}
		taken, err := t.noteFinding(p.Cursor, a.Name, model.ReconcileResult{Status: status, Rank: rank, Final: true})
		if err != nil {
			return err
		}
		if !taken {
			return model.Refusal("the payment already has a final status")
		}
		return t.audit(a, fmt.Sprintf("from %q to %q", p.Status, status))
	}})
}

// lockPayment reports whether a payment's row is still that payment's. After a
// failover or a restore, its number may have been given to another.
func (t *tx) lockPayment(p model.Payment) (same bool, err error) {
	return t.row([]any{new(int64)}, `
		SELECT id FROM objects WHERE source = `+sourceNamed+` AND id = ?2 AND kind = ?3 AND name = ?4 /*shared: FOR UPDATE */`,
		p.Source, p.Cursor, p.Kind, p.Name)
}

// maxFindings are kept of one payment.
const maxFindings = 50

// noteFinding needs the object's lock. A callback's final status always stands.
func (t *tx) noteFinding(object int64, actor string, f model.ReconcileResult) (taken bool, err error) {
	f.Status = clean(f.Status, maxLabel)
	number, err := t.number(`SELECT coalesce(max(number), 0) + 1 FROM findings WHERE object = ?`, object)
	if err == nil {
		t.insert(insertFinding, object, number, t.now, clean(actor, maxLabel), f.Status, clean(f.Error, maxLabel))
		_, err = t.exec(`DELETE FROM findings WHERE object = ? AND number <= ?`, object, number-maxFindings)
	}
	if err != nil || f.Status == "" {
		return false, err
	}
	changed, err := t.exec(`
		UPDATE objects SET status = ?1, rank = CASE WHEN rank > ?2 THEN rank ELSE ?2 END, final = ?3, updated_at = ?4
		WHERE id = ?5 AND final = 0 AND (rank <= ?2 OR ?2 = 0) AND (status <> ?1 OR ?3 = 1)`, f.Status, f.Rank, asInt(f.Final), t.now, object)
	return changed > 0, err
}

var insertFinding = newInserter(`INSERT OR FAIL INTO findings`, `object, number, at, actor text, status text, error text`, ``)
