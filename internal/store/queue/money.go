package queue

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/postern/postern/inbox"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/payment"
	"github.com/postern/postern/internal/store/db"
	"github.com/postern/postern/internal/store/record"
)

// addMoney finishes a lease with what depends on its payment. Only a stale lease needs the store for that.
func (s *Store) addMoney(ctx context.Context, x *exchange, l *model.Lease) (err error) {
	switch {
	case l.Token.Version != 0:
		return s.addMessage(ctx, l)
	case l.Stale && x.request.Reports != nil && !slices.Contains(x.overruled, l):
		l.Stale, err = db.Read(ctx, s.parts.DB, func(q *db.Conn) bool { return !bringsNews(q, l, x.request.Reports) })
		if s.parts.DB.IsDamage(err) {
			return nil // Another event is damaged. In doubt, this one is not stale, so that it is not skipped.
		}
	}
	return err
}

// addMessage decodes a payment message. One that is sent after a later one gets today's credit, because the app books
// whichever credit it has heard last.
func (s *Store) addMessage(ctx context.Context, l *model.Lease) error {
	m := new(inbox.PaymentMessage)
	if err := json.Unmarshal(l.Body, m); err != nil {
		l.Damage = "the stored message cannot be read: " + err.Error()
	}
	l.Payment = m
	if !l.Stale || l.Damage != "" {
		return nil
	}
	found, err := db.Read(ctx, s.parts.DB, func(q *db.Conn) (found bool) {
		m.Data.Credit, found = s.parts.CreditOf(q, l.Token.Object)
		return found
	})
	if err != nil {
		return err
	}
	if !found {
		l.Damage = "its payment is damaged in the store"
	}
	l.Body, err = json.Marshal(m)
	return err
}

// maxCompared bounds the events with which a stale event is compared.
const maxCompared = 50

// bringsNews reports whether an event has a higher total or a new transaction, compared with the latest events of its
// object that the destination has taken.
func bringsNews(q *db.Conn, l *model.Lease, read func([]byte) []payment.Report) bool {
	reports := read(l.Body)
	if !slices.ContainsFunc(reports, func(r payment.Report) bool { return payment.BringsNews(nil, r) }) {
		return false
	}
	known := map[string][]payment.Report{}
	seq := q.Query(`SELECT last_event FROM {objects} WHERE id = $1`, l.Token.Object).Int()
	for compared, steps := 0, 0; compared < maxCompared && steps < db.SweepRows; steps++ {
		var previous int64
		var delivered bool
		if !q.Query(`
			SELECT previous, EXISTS (SELECT 1 FROM {outcomes} WHERE event = e.seq AND destination = $3 AND state = 'delivered')
			FROM {events} e WHERE seq = $1 AND object = $2`, seq, l.Token.Object, l.Token.Destination).One(&previous, &delivered) {
			break
		}
		if delivered {
			compared++
			e, _ := record.Read(q, seq)
			for _, r := range read(e.Body) {
				known[r.ID] = append(known[r.ID], r)
			}
		}
		seq = previous
	}
	return slices.ContainsFunc(reports, func(r payment.Report) bool { return payment.BringsNews(known[r.ID], r) })
}
