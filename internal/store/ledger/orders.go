package ledger

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/payment"
	"github.com/postern/postern/internal/store/audit"
	"github.com/postern/postern/internal/store/db"
)

// An order is a row of the table orders.
type order struct {
	model.OrderKey
	amount           payment.Amount
	source, revision int64
	paymentID        string
}

// An orderBook remembers what a transaction has read about orders.
type orderBook struct {
	// asked holds the order ids and the payment ids that have been looked for.
	askedOrders, askedPayments map[string]bool
	registered                 map[model.OrderKey]*order
	byPayment                  map[string][]*order
	// payments holds the loaded payments that have or have had an order. Once rivalsLoaded is set for an order id, that
	// includes all that hold the order or wait for it.
	payments     map[model.OrderKey][]*account
	rivalsLoaded map[string]bool
}

func newOrderBook() orderBook {
	return orderBook{
		askedOrders: map[string]bool{}, askedPayments: map[string]bool{}, rivalsLoaded: map[string]bool{},
		registered: map[model.OrderKey]*order{}, byPayment: map[string][]*order{}, payments: map[model.OrderKey][]*account{},
	}
}

func (a *account) orderKey() model.OrderKey { return model.OrderKey{Scope: a.scope, ID: a.OrderID} }

func (b *orderBook) note(a *account) {
	if key := a.orderKey(); key.ID != "" && !slices.Contains(b.payments[key], a) {
		b.payments[key] = append(b.payments[key], a)
	}
}

// notYet returns the ids that are not in a set, and adds them to it.
func notYet(set map[string]bool, ids []string) (missing []string) {
	for _, id := range ids {
		if id != "" && !set[id] {
			set[id], missing = true, append(missing, id)
		}
	}
	return missing
}

// loadOrders reads the registrations that have one of the order ids, or that name one of the payment ids.
func (t *tx) loadOrders(orderIDs, paymentIDs []string) {
	book := &t.orders
	var found []string
	read := func(rest string, ids []string) {
		if len(ids) == 0 {
			return
		}
		var o order
		for range t.Query(`SELECT order_id, scope, amount, currency, source, payment_id, revision FROM {orders}`+rest, ids).
			Each(&o.ID, &o.Scope, &o.amount.Value, &o.amount.Currency, &o.source, &o.paymentID, &o.revision) {
			if book.registered[o.OrderKey] == nil {
				book.registered[o.OrderKey] = new(o)
				book.byPayment[o.paymentID] = append(book.byPayment[o.paymentID], new(o))
				found = append(found, o.ID)
			}
		}
	}
	read(` WHERE order_id`+t.In("$1"), notYet(book.askedOrders, orderIDs))
	read(t.IndexedBy("orders_payment")+` WHERE payment_id <> '' AND payment_id`+t.In("$1"),
		notYet(book.askedPayments, paymentIDs))
	if ids := notYet(book.rivalsLoaded, found); len(ids) > 0 {
		t.load("payments_order", `p.order_id <> '' AND p.order_id`+t.In("$1")+`
			AND (p.has_credit = 1 OR p.outcome = $2 OR p.review = $3)`,
			ids, string(payment.Disputed), string(payment.ReviewOrderAlreadyPaid))
	}
}

// rivalsFor returns the payments that pay a registered order or wait for it, among others of that order.
func (t *tx) rivalsFor(key model.OrderKey) []*account {
	t.loadOrders([]string{key.ID}, nil)
	return slices.DeleteFunc(slices.Clone(t.orders.payments[key]), func(a *account) bool { return a.orderKey() != key })
}

// orderOf returns what is known about a payment's order. Named is the order id in the payment's reports. Without one,
// the order is one that was registered with the payment's id.
func (t *tx) orderOf(a *account, named string) payment.Order {
	if a.Kind != payment.KindPayment {
		return payment.Order{}
	}
	key := model.OrderKey{Scope: a.scope, ID: named}
	if named == "" {
		key.ID = t.orderRegisteredWith(a)
	}
	t.loadOrders([]string{key.ID}, nil)
	registered := t.orders.registered[key]
	if registered == nil {
		return payment.Order{}
	}
	pays := func(other *account) bool { return other != a && other.orderKey() == key && other.HoldsOrder() }
	return payment.Order{ID: key.ID, Expected: &registered.amount, PaidByOther: slices.ContainsFunc(t.orders.payments[key], pays)}
}

// orderRegisteredWith returns the id of the order that was registered with a payment's id, or "". If there are several,
// the payment stays with the order that it has, because the app may have shipped that one. Otherwise an order that also
// names the payment's source comes first.
func (t *tx) orderRegisteredWith(a *account) string {
	t.loadOrders(nil, []string{a.ID})
	var withSource, withoutSource string
	for _, o := range t.orders.byPayment[a.ID] {
		switch {
		case o.Scope != a.scope, o.source != 0 && o.source != a.source.ID:
		case o.ID == a.OrderID:
			return o.ID
		case o.source != 0:
			withSource = min(cmp.Or(withSource, o.ID), o.ID)
		default:
			withoutSource = min(cmp.Or(withoutSource, o.ID), o.ID)
		}
	}
	return cmp.Or(withSource, withoutSource)
}

// RegisterOrder records what an app expects, and checks the order's payments again. It refuses to change an order that
// is paid, to register one in a way that would take credit back, and to give one payment to two orders.
func (s *Store) RegisterOrder(
	ctx context.Context, settings model.LedgerSources, r model.OrderRegistration,
) (created bool, changes []model.PaymentChange, err error) {
	entry := audit.NewEntry(ctx, "orders.change", r.ID)
	type result struct {
		created bool
		changes []model.PaymentChange
	}
	done, err := db.Write(ctx, s.parts.DB, db.SharedLock, func(dbTx *db.Tx) result {
		t := s.begin(dbTx, settings)
		created := t.register(r, entry)
		return result{created, t.changes}
	})
	return done.created, done.changes, err
}

func (t *tx) register(r model.OrderRegistration, entry audit.Entry) (created bool) {
	next := order{OrderKey: r.OrderKey, amount: r.Amount, paymentID: r.PaymentID, revision: 1}
	if r.Source != "" {
		next.source = t.sourceNamed(r.Source).ID
	}
	t.loadOrders([]string{r.ID}, nil)
	old := t.orders.registered[r.OrderKey]
	if old != nil && old.amount.Equal(&next.amount) && old.source == next.source && old.paymentID == next.paymentID {
		t.ConfirmReads()
		return false
	}
	const inScope = ` AND p.scope = $2 AND p.kind = 'payment'`
	payments := t.load("payments_order", `p.order_id <> '' AND p.order_id = $1`+inScope, r.ID, r.Scope)
	if old != nil {
		if slices.ContainsFunc(payments, (*account).HasCredit) {
			t.Refuse("the order is paid, so it cannot be changed")
		}
		next.revision = old.revision + 1
		// A first registration is not audited, because there is one for each sale and the audit log is never pruned.
		entry.Write(t.Tx, fmt.Sprintf("from %s %s to %s %s",
			old.amount.Text(), old.amount.Currency, next.amount.Text(), next.amount.Currency))
	}
	if r.PaymentID != "" {
		t.refuseTakenPayment(next)
		payments = append(payments, t.load("payments_name", `p.name = $1 AND p.order_id = ''`+inScope, r.PaymentID, r.Scope)...)
	}
	t.saveOrder(next)

	for _, a := range payments {
		hadCredit := a.HasCredit()
		t.recheck(a, cause{name: fmt.Sprintf("order %x %d", r.ID, next.revision)})
		if hadCredit && a.Review != "" && !a.AwaitsAnswer() {
			t.Refuse("the payment %q has already been credited, and does not fit this order. %s", a.ID, a.Review.Explain())
		}
	}
	t.finish(nil)
	return old == nil
}

// refuseTakenPayment fails the transaction if another order is registered with the same source and payment id.
func (t *tx) refuseTakenPayment(next order) {
	t.loadOrders(nil, []string{next.paymentID})
	for _, o := range t.orders.byPayment[next.paymentID] {
		if o.ID != next.ID && o.Scope == next.Scope && o.source == next.source {
			t.Refuse("the order %q is already registered with this payment_id; to move a payment that is not paid yet, "+
				"first register that order again without payment_id", o.ID)
		}
	}
}

// saveOrder writes a registration, and makes the transaction read it again.
func (t *tx) saveOrder(o order) {
	t.Upsert("orders", `ON CONFLICT (order_id, scope) DO UPDATE SET amount = excluded.amount, currency = excluded.currency,
		source = excluded.source, payment_id = excluded.payment_id, revision = excluded.revision,
		updated_at = excluded.updated_at`).
		Text("order_id", o.ID).Text("scope", o.Scope).Text("amount", o.amount.Text()).Text("currency", o.amount.Currency).
		Int("source", o.source).Text("payment_id", o.paymentID).Int("revision", o.revision).
		Int("created_at", t.Now).Int("updated_at", t.Now)
	clear(t.orders.askedOrders)
	clear(t.orders.askedPayments)
	clear(t.orders.registered)
	clear(t.orders.byPayment)
}
