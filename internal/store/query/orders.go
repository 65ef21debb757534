package query

import (
	"context"
	"fmt"
	"slices"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/payment"
	"github.com/postern/postern/internal/store/db"
)

// maxOrderPayments bounds the payments that an order is shown with. An app may use one order id for all of a customer's.
const maxOrderPayments = 100

// Order returns an order. The error is [model.ErrNotFound] if it is not registered and no payment names it.
func (s *Store) Order(ctx context.Context, key model.OrderKey) (model.Order, error) {
	order, err := db.Read(ctx, s.db, func(q *db.Conn) model.Order { return readOrder(q, key) })
	if err == nil && order.Expected == nil && len(order.Payments) == 0 {
		return order, fmt.Errorf("order %w; it is not registered, and no payment names it", model.ErrNotFound)
	}
	return order, db.Wrap("read order", err)
}

// OrderScopes returns the scopes that have an order with that id, sorted.
func (s *Store) OrderScopes(ctx context.Context, id string) ([]string, error) {
	return db.Read(ctx, s.db, func(q *db.Conn) []string { return readScopes(q, id) })
}

func readScopes(q *db.Conn, id string) []string {
	var scope string
	return db.All(q.Query(`
		SELECT scope FROM {orders} WHERE order_id = $1
		UNION SELECT scope FROM {payments} WHERE order_id = $1 AND order_id <> '' AND kind = 'payment' ORDER BY 1`,
		db.Label(id)), &scope, &scope)
}

func readOrder(q *db.Conn, key model.OrderKey) model.Order {
	order := model.Order{OrderKey: key}
	id, scope := db.Label(key.ID), db.Label(key.Scope)
	if id != key.ID {
		return order // No order has such an id, but one may have what is left of it.
	}
	expected := model.OrderRegistration{OrderKey: key}
	if q.Query(`
		SELECT amount, currency, coalesce((SELECT name FROM {sources} WHERE id = r.source), ''), payment_id, created_at
		FROM {orders} r WHERE order_id = $1 AND scope = $2`, id, scope).
		One(&expected.Amount.Value, &expected.Amount.Currency, &expected.Source, &expected.PaymentID,
			db.Time(&order.RegisteredAt)) {
		order.Expected = &expected
	}

	const payments = ` FROM {payments} WHERE order_id = $1 AND order_id <> '' AND scope = $2 AND kind = $3`
	rows := q.Query(`SELECT listed`+payments+` ORDER BY created_at DESC, id DESC LIMIT $4`,
		id, scope, payment.KindPayment, maxOrderPayments).Ints()
	if len(rows) == maxOrderPayments {
		q.Query(`SELECT count(*) - $4, max(has_credit) = 1`+payments, id, scope, payment.KindPayment, maxOrderPayments).
			One(&order.MorePayments, &order.IsPaid)
	}
	order.Payments = slices.DeleteFunc(readObjects(q, rows), func(p model.Payment) bool { return p.Money == nil })
	slices.SortFunc(order.Payments, func(a, b model.Payment) int {
		return slices.Index(rows, b.Cursor) - slices.Index(rows, a.Cursor)
	})
	for _, p := range order.Payments {
		order.IsPaid = order.IsPaid || p.Money.HasCredit
	}
	return order
}
