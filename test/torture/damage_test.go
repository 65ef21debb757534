//go:build linux

package torture

import (
	"bytes"
	"database/sql"
	"fmt"
	"slices"
	"strings"

	"github.com/postern/postern/internal/testenv"
)

// damage lists what has been damaged. It stays so until the end of the run, through any restore.
type damage struct {
	events             []event
	messages, payments []*order
}

// awaitRow waits until a query finds a number.
func (w *world) awaitRow(query string, args ...any) (n int64) {
	db := w.open(w.inbox)
	testenv.Eventually(w.t, query, func() bool {
		w.tend()
		return db.QueryRowContext(w.t.Context(), w.sql(query), args...).Scan(&n) == nil
	})
	testenv.Check(w.t, db.Close())
	return n
}

// rewrite changes one value in the store. On SQLite, the gateway is down meanwhile.
func rewrite[T string | []byte](w *world, table, column, where string, change func(T) T) {
	edit := func(db *sql.DB) {
		var value T
		ctx := w.t.Context()
		testenv.Check(w.t, db.QueryRowContext(ctx, w.sql(fmt.Sprintf(`SELECT %s FROM %s WHERE %s`, column, table, where))).Scan(&value))
		testenv.Must(db.ExecContext(ctx, w.sql(fmt.Sprintf(`UPDATE %s SET %s = $1 WHERE %s`, table, column, where)), change(value)))(w.t)
		testenv.Check(w.t, db.Close())
	}
	if w.postgres != nil {
		edit(w.open(w.inbox))
	} else {
		w.meddle(w.gateways[0], func() { edit(w.open(w.inbox)) })
	}
}

// spoil makes a payload say something else. One that is encrypted gets a wrong last byte.
func spoil(from, to string) func([]byte) []byte {
	return func(body []byte) []byte {
		if !bytes.Contains(body, []byte(from)) {
			body[len(body)-1] ^= 1
		}
		return bytes.ReplaceAll(body, []byte(from), []byte(to))
	}
}

// damagePayload damages an event that the app has not taken yet.
func (d *dealer) damagePayload() (heal func()) {
	heal, e := d.app.fail(100), event{payment: int(d.payments.Add(1))}
	s := d.newSender(d.random.Uint64(), 0)
	d.do("an event to damage", func() { s.send(d.t.Context(), e) })
	row := d.awaitRow(`SELECT e.seq FROM {queue} q JOIN {events} e ON e.seq = q.event WHERE e.event_id = $1`,
		fmt.Sprintf("evt_%d_0", e.payment))
	rewrite(d.world, "{payloads}", "body", fmt.Sprint("event = ", row), spoil("memo", "demo"))
	d.damage.events = append(d.damage.events, e)
	return heal
}

// The orders of these faults are all worth 55.55 dollars.
func (w *world) newPaidOrder() *order {
	o := w.provider.create(shop, 5555, "usd")
	w.do("an order", func() { w.provider.tell(w.t.Context(), w.provider.move(o, "succeeded", "succeeded")...) })
	return o
}

// paidOrder returns an order that Postern has announced.
func (w *world) paidOrder() *order {
	o := w.newPaidOrder()
	w.awaitRow(`SELECT id FROM {payments} WHERE name = $1 AND has_credit = 1`, o.id)
	return o
}

// damageMessage raises the credit in a payment.paid that no app has taken yet.
func (d *dealer) damageMessage() (heal func()) {
	heal = d.app.fail(100)
	o := d.paidOrder()
	row := d.awaitRow(`SELECT e.seq FROM {queue} q JOIN {events} e ON e.seq = q.event JOIN {payments} p ON p.id = e.object
		WHERE e.type = 'payment.paid' AND p.name = $1`, o.id)
	rewrite(d.world, "{payloads}", "body", fmt.Sprint("event = ", row), spoil("55.55", "95.55"))
	d.damage.messages = append(d.damage.messages, o)
	return heal
}

// damagePayment raises the amounts in a payment's record, or in the API's answer about it. Then a refund comes.
func (d *dealer) damagePayment() (heal func()) {
	o, raise := d.paidOrder(), strings.NewReplacer("55.55", "95.55").Replace
	id := d.awaitRow(`SELECT id FROM {payments} WHERE name = $1`, o.id)
	if (len(d.damage.payments)+int(*seed))%2 == 0 {
		rewrite(d.world, "{payments}", "record", fmt.Sprint("id = ", id), raise)
	} else {
		last := d.awaitRow(`SELECT max(number) FROM {entries} WHERE payment = $1 AND kind = 'report' AND data LIKE '%"answer"%'`, id)
		rewrite(d.world, "{entries}", "data", fmt.Sprintf("payment = %d AND number = %d", id, last), raise)
	}
	d.do("a refund", func() { d.provider.tell(d.t.Context(), d.provider.refund(o, 1000)...) })
	d.damage.payments = append(d.damage.payments, o)
	return func() {}
}

// erase erases an order's payloads. Its repeats must still be recognised, and its refund debited.
func (d *dealer) erase() (heal func()) {
	o := d.paidOrder()
	d.operate("events", "erase", "--order", o.name, "--reason", "torture", "--yes")
	d.do("a refund", func() { d.provider.tell(d.t.Context(), d.provider.refund(o, 1000)...) })
	return func() {}
}

// hideRefund drops every callback about a partial refund. Postern has no cause to ask, so only a sync can find it.
func (d *dealer) hideRefund() (heal func()) {
	o := d.paidOrder()
	d.provider.dropped.Add(int64(len(d.provider.refund(o, 1000))))
	d.record.note(func() { o.needsSync = true })
	return func() {}
}

// repair follows the manual for each thing that a fault has damaged, and for nothing else.
func (w *world) repair() {
	s := w.newSender(*seed, 0)
	for _, e := range w.damage.events {
		w.do("a resent event", func() { s.resend(w.t.Context(), e) })
		w.tally.repaired.Add(1)
	}
	type deadLetter struct {
		ID       string
		ObjectID string `json:"object_id"`
	}
	for _, dead := range listed[deadLetter](w, "events", "list", "--source", "shop", "--state", "dead", "--type", "payment.paid") {
		if slices.ContainsFunc(w.damage.messages, func(o *order) bool { return o.id == dead.ObjectID }) {
			w.bookByHand(dead.ObjectID)
			w.operate("events", "discard", dead.ID)
			w.tally.repaired.Add(1)
		}
	}
	for _, o := range w.damage.payments {
		w.operate("payments", "settle", o.id, "--source", "shop", "--status", "succeeded")
		w.tally.repaired.Add(1)
	}
}

// bookByHand ships an order in each app that has not, and books what Postern shows.
func (w *world) bookByHand(id string) {
	shown := listed[paymentData](w, "payments", "show", id, "--source", "shop")[0]
	w.record.note(func() {
		for app, books := range w.record.apps {
			books.announcements[id] = max(books.announcements[id], 1)
			w.record.hold(app, shown)
		}
	})
}
