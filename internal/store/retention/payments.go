package retention

import (
	"encoding/json"
	"slices"

	"github.com/postern/postern/inbox"
	"github.com/postern/postern/internal/store/db"
	"github.com/postern/postern/internal/store/dedupe"
	"github.com/postern/postern/internal/store/ledger"
	"github.com/postern/postern/internal/store/record"
)

// This file finds the events of a payment or an order.

func (p *plan) addPayments(q *db.Conn) {
	p.payments, p.objects = []int64{}, []int64{}
	if p.Order != nil {
		id, scope := p.Order.ID, db.Label(p.Order.Scope)
		if id != db.Label(id) {
			return // No order has such an id, but one may have what is left of it.
		}
		p.payments = append(p.payments,
			q.Query(`SELECT id FROM {payments} WHERE order_id = $1 AND order_id <> '' AND scope = $2 ORDER BY id`, id, scope).Ints()...)
		p.result.Known = q.Query(`SELECT 1 FROM {orders} WHERE order_id = $1 AND scope = $2`, id, scope).Exists()
	} else if p.Payment.Cursor != 0 {
		p.objects = append(p.objects, p.Payment.Cursor)
		if p.Payment.Money != nil {
			p.payments = append(p.payments, p.Payment.Money.Ref)
		}
	}
	rows := p.addIndexed(q)
	if len(p.objects) == 0 {
		return
	}
	var source, name string
	for range q.Query(`
		SELECT s.name, n.name FROM (SELECT source, name FROM {objects} WHERE id`+q.In("$1")+`
			UNION SELECT source, name FROM {payments} WHERE id`+q.In("$2")+`) n JOIN {sources} s ON s.id = n.source`,
		p.objects, p.payments).Each(&source, &name) {
		p.names[source] = append(p.names[source], name)
	}
	scanEvents(q, `object`+q.In("$3"), []any{p.objects}, func(seq int64, _ []byte) { rows = append(rows, seq) })
	if !p.Before.IsZero() && len(rows) > 0 {
		rows = q.Query(`SELECT seq FROM {events} WHERE seq`+q.In("$1")+` AND received_at <= $2`, rows, p.Before.UnixMilli()).Ints()
	}
	for _, e := range readEvents(q, rows) {
		p.events[e.seq] = e
	}
	p.messages = messagesOf(q, p.payments)
}

// A term is a row of the table terms.
type term struct {
	text      string
	kind, ref int64
}

// addIndexed adds the payments' objects, and returns the events that the ledger has read into those payments.
func (p *plan) addIndexed(q *db.Conn) (rows []int64) {
	if len(p.payments) == 0 {
		return nil
	}
	p.objects = append(p.objects, p.payments...)
	p.objects = append(p.objects, q.Query(`SELECT listed FROM {payments} WHERE id`+q.In("$1"), p.payments).Ints()...)

	var id string
	for _, id := range db.All(q.Query(`SELECT DISTINCT event FROM {entries} WHERE payment`+q.In("$1")+` AND kind = $2`,
		p.payments, ledger.EntryReport), &id, &id) {
		identity, _ := dedupe.ParseID(id)
		if found, ok := dedupe.FindEvent(q, p.index, id); ok {
			rows = append(rows, rowOf(q, found.Ref, identity[:])...)
		}
	}
	// An event that says nothing new has no entry.
	var t term
	for _, t := range db.All(q.Query(`SELECT term, kind, ref FROM {terms} WHERE payment`+q.In("$1"), p.payments),
		&t, &t.text, &t.kind, &t.ref) {
		switch t.kind {
		case record.TermEventID:
			rows = append(rows, q.Query(`SELECT seq FROM {events} WHERE seq = $1 AND event_id = $2`, t.ref, t.text).Ints()...)
		case record.TermObject:
			// A charge belongs to one payment. A standing address has many, whose other events must stay.
			if !p.isShared(q, t) {
				p.objects = append(p.objects, t.ref)
			}
		}
	}
	slices.Sort(p.objects)
	p.objects = slices.Compact(p.objects)
	return rows
}

// isShared reports whether an object also belongs to a payment that is not erased.
func (p *plan) isShared(q *db.Conn, object term) bool {
	return q.Query(`
		SELECT 1 FROM {terms} WHERE term = $1 AND kind = $2 AND ref = $3 AND payment <> 0 AND NOT payment`+q.In("$4")+`
		UNION SELECT 1 FROM {payments} WHERE (id = $3 OR listed <> id AND listed = $3) AND NOT id`+q.In("$4"),
		object.text, object.kind, object.ref, p.payments).Exists()
}

// messagesOf returns the rows of some payments' messages.
func messagesOf(q *db.Conn, payments []int64) []int64 {
	return q.Query(`
		SELECT DISTINCT e.seq FROM {entries} n CROSS JOIN {terms} t CROSS JOIN {events} e
		WHERE n.payment`+q.In("$1")+` AND n.kind = $2 AND t.term = n.event AND t.kind = $3
		AND e.seq = t.ref AND e.is_message = 1 AND e.object = n.payment`,
		payments, ledger.EntryMessage, record.TermMessage).Ints()
}

// messagesAfter returns the rows of the payment messages that an event has caused.
func messagesAfter(q *db.Conn, e *event) []int64 {
	if e.isMessage {
		return nil
	}
	payments := q.Query(`
		SELECT id FROM {payments} WHERE id = $1 UNION SELECT id FROM {payments} WHERE listed <> id AND listed = $1
		UNION SELECT payment FROM {terms} WHERE term = $2 AND kind = $3 AND ref = $4 AND payment <> 0`,
		e.object, e.eventID, record.TermEventID, e.seq).Ints()
	if len(payments) == 0 {
		return nil
	}
	return slices.DeleteFunc(messagesOf(q, payments), func(seq int64) bool {
		var message inbox.PaymentMessage
		stored, _ := record.Read(q, seq)
		return json.Unmarshal(stored.Body, &message) != nil || message.Data.Event != e.id
	})
}
