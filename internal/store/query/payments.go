package query

import (
	"context"
	"fmt"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/payment"
	"github.com/postern/postern/internal/store/db"
	"github.com/postern/postern/internal/store/ledger"
	"github.com/postern/postern/internal/store/record"
	"github.com/postern/postern/internal/store/routes"
)

const paymentState = `CASE WHEN o.final = 1 THEN 'final'
	WHEN EXISTS (SELECT 1 FROM {stuck} WHERE object = o.id) THEN 'stuck' ELSE 'open' END`

// ReadPayments returns the payments that the rest of a query finds, from its FROM clause on. It must call them o.
func ReadPayments(q *db.Conn, from string, args ...any) []model.Payment {
	var p model.Payment
	return withMoney(q, db.All(q.Query(`
		SELECT o.id, (SELECT name FROM {sources} WHERE id = o.source), o.name, o.kind, o.status, `+paymentState+`,
			o.sequence, o.created_at, o.updated_at, o.last_event `+from, args...),
		&p, &p.Cursor, &p.Source, &p.Name, &p.Kind, &p.Status, &p.State,
		&p.Events, db.Time(&p.FirstSeen), db.Time(&p.UpdatedAt), &p.LastEvent))
}

// withMoney adds to each object the payment that is listed under it, or for which it was made.
func withMoney(q *db.Conn, objects []model.Payment) []model.Payment {
	if len(objects) == 0 {
		return objects
	}
	rows, byRow := make([]int64, len(objects)), map[int64]*model.Payment{}
	for i, o := range objects {
		rows[i], byRow[o.Cursor] = o.Cursor, &objects[i]
	}
	var m model.Money
	var copied payment.State
	var object, checksum int64
	var provider, kind, name, text string
	const columns = `, id, provider, kind, name, record, checksum, scope, has_credit = 1, conflict, dated_at, order_id,
		outcome, review FROM {payments}`
	for range q.Query(`SELECT id`+columns+` WHERE id`+q.In("$1")+` UNION ALL
		SELECT listed`+columns+q.IndexedBy("payments_moved")+` WHERE listed`+q.In("$1")+` AND listed <> id`, rows).
		Each(&object, &m.Ref, &provider, &kind, &name, &text, &checksum, &m.Scope, &m.HasCredit, &m.Conflict,
			db.Time(&m.DatedAt), &copied.OrderID, &copied.Outcome, &copied.Review) {
		r, whole := ledger.DecodeRecord(kind, name, text, checksum)
		if !whole {
			// The copies in the columns still say what the payment is. Its amounts are not known.
			r = payment.Record{Kind: r.Kind, ID: r.ID, State: copied}
		}
		m.Data, m.AwaitsAnswer = r.Data(byRow[object].Source, provider), r.AwaitsAnswer()
		if !whole {
			m.Data.Credit = nil
		}
		byRow[object].Money = new(m)
	}
	return objects
}

// readObjects returns the objects in some rows, newest first.
func readObjects(q *db.Conn, rows []int64) []model.Payment {
	if len(rows) == 0 {
		return nil
	}
	return ReadPayments(q, `FROM {objects} o WHERE o.id`+q.In("$1")+` ORDER BY o.id DESC`, rows)
}

// Payments searches the payments, and the objects that are no payments.
func (s *Store) Payments(
	ctx context.Context, f model.PaymentFilter, limits model.SearchLimits,
) (model.SearchResult[model.Payment], error) {
	from, id, stride := `FROM {objects} o`, `o.id`, int64(db.ScanRows)
	needsMoney := moneyWhere(f) != nil
	if f.State == model.PaymentStuck && !needsMoney {
		// Few payments are stuck, so one read can cover many row numbers.
		from, id, stride = `FROM {stuck} k CROSS JOIN {objects} o`, `k.object`, 100*db.ScanRows
	}
	found, err := search[model.Payment]{
		stride: stride,
		all: func(q *db.Conn) span {
			if rows, complete := indexedPayments(q, f); complete {
				return spanOfRows(rows)
			}
			return spanOfTable(q, "{objects}", "id")
		},
		read: func(q *db.Conn, part span, limit int) []model.Payment {
			if needsMoney {
				part = withMatchingMoney(q, f, part)
			}
			w := objectsWhere(q, f)
			w.Add(`o.id = ` + id)
			part.restrict(q, w, id)
			return ReadPayments(q, from+w.String()+` ORDER BY `+id+` DESC LIMIT `+w.Arg(limit), w.Args...)
		},
	}.run(ctx, s, limits)
	return found, db.Wrap("list payments", err)
}

// indexedPayments returns the few rows of objects that a filter can match, or false if no index knows them.
func indexedPayments(q *db.Conn, f model.PaymentFilter) (rows []int64, complete bool) {
	listed := func(index, condition string, args ...any) ([]int64, bool) {
		query := fmt.Sprintf(`SELECT listed FROM {payments}%s WHERE %s LIMIT %d`, q.IndexedBy(index), condition, fewRows+1)
		rows := q.Query(query, args...).Ints()
		return rows, len(rows) <= fewRows
	}
	switch {
	case f.Ref != 0:
		return q.Query(`SELECT coalesce((SELECT listed FROM {payments} WHERE id = $1), $1)`, f.Ref).Ints(), true
	case f.OrderID != "":
		return listed("payments_order", `order_id = $1 AND order_id <> ''`, db.Label(f.OrderID))
	case f.Name != "":
		// An object whose events were all pruned before the store had an index is not in it.
		rows, complete = indexedObjects(q, f.Name)
		return rows, complete && len(rows) > 0 && !hasFormerObject(q, f.Name, rows)
	case f.HasConflict:
		return listed("payments_conflict", `conflict <> ''`)
	case f.InReview || f.Review != "":
		return listed("payments_review", `review <> ''`)
	}
	return nil, false
}

// objectsWhere returns the conditions on "objects o". They are no join, because PostgreSQL would then read all payments for
// each range of objects.
func objectsWhere(q *db.Conn, f model.PaymentFilter) *db.Where {
	ofPayment := func(column string) string {
		return `(SELECT ` + column + ` FROM {payments} WHERE id = coalesce((SELECT id FROM {payments}` +
			q.IndexedBy("payments_moved") + ` WHERE listed = o.id AND listed <> id LIMIT 1), o.id))`
	}
	w := new(db.Where)
	// A row that was made for a payment is hidden once the payment is listed under the provider's own object.
	w.Add(`(o.sequence > 0 OR coalesce((SELECT listed FROM {payments} WHERE id = o.id), o.id) = o.id)`)
	if f.Source != "" {
		w.Add(`o.source = ` + routes.SourceID(w.Arg(db.Label(f.Source))))
	}
	if f.Kind != "" {
		w.Add(w.Arg(db.Label(f.Kind)) + ` IN (o.kind, ` + ofPayment("kind") + `)`)
	}
	w.Label(`o.name`, f.Name)
	w.Label(`o.status`, f.Status)
	w.Label(paymentState, string(f.State))
	w.Period(`coalesce(`+ofPayment("dated_at")+`, o.created_at)`, f.Since, f.Until)
	return w
}

// moneyWhere returns the conditions on "payments p". It is nil if the filter can also match objects that are no payments.
func moneyWhere(f model.PaymentFilter) *db.Where {
	w := new(db.Where)
	w.Label(`p.order_id`, f.OrderID)
	w.Label(`p.scope`, f.OrderScope)
	w.Label(`p.outcome`, string(f.Outcome))
	w.Label(`p.review`, string(f.Review))
	if f.Flag != "" {
		w.Add(`p.flags LIKE ` + w.Arg("%,"+string(f.Flag)+",%"))
	}
	if f.InReview {
		w.Add(`p.review <> ''`)
	}
	if f.HasConflict {
		w.Add(`p.conflict <> ''`)
	}
	if f.PaidTwice {
		w.Add(`p.kind = 'payment' AND p.outcome = 'paid' AND (
			SELECT id FROM {payments} WHERE order_id = p.order_id AND order_id <> '' AND scope = p.scope
			AND kind = 'payment' AND outcome = 'paid' AND id <> p.id LIMIT 1) IS NOT NULL`)
	}
	if w.String() == new(db.Where).String() {
		return nil
	}
	return w
}

// withMatchingMoney narrows a span of objects to those whose payment meets the conditions of [moneyWhere].
func withMatchingMoney(q *db.Conn, f model.PaymentFilter, part span) span {
	var rows []int64
	for column, condition := range map[string]string{"p.id": "p.listed = p.id", "p.listed": "p.listed <> p.id"} {
		w := moneyWhere(f)
		w.Add(condition)
		part.restrict(q, w, column)
		rows = append(rows, q.Query(`SELECT p.listed FROM {payments} p`+w.String(), w.Args...).Ints()...)
	}
	return spanOfRows(rows)
}

// PartOf returns the payment into which an object folds, as a Stripe charge does into its intent. It is nil if there is none.
func (s *Store) PartOf(ctx context.Context, object model.Payment) (*model.Payment, error) {
	payments, err := db.Read(ctx, s.db, func(q *db.Conn) []model.Payment {
		return readObjects(q, q.Query(`SELECT p.listed FROM {terms} t CROSS JOIN {payments} p
			WHERE t.term = $1 AND t.kind = $2 AND t.ref = $3 AND p.id = t.payment AND p.listed <> t.ref LIMIT 2`,
			object.Name, record.TermObject, object.Cursor).Ints())
	})
	if len(payments) != 1 {
		return nil, db.Wrap("find the object's payment", err)
	}
	return &payments[0], nil
}
