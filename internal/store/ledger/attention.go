package ledger

import (
	"context"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/payment"
	"github.com/postern/postern/internal/store/db"
	"github.com/postern/postern/internal/store/routes"
)

// Attention returns what waits in one source's payments. It names at most limit payments of each list.
func (s *Store) Attention(ctx context.Context, source string, limit int) (model.LedgerAttention, error) {
	attention, err := db.Read(ctx, s.parts.DB, func(q *db.Conn) model.LedgerAttention {
		a := model.LedgerAttention{InReview: map[payment.Review]int{}}
		ofSource := ` FROM {payments} WHERE source = ` + routes.SourceID("$1")
		const needsPerson = ` AND due_at >= 0` // The others only wait for the provider's API.

		var reason payment.Review
		var count int
		for range q.Query(`SELECT review, count(*)`+ofSource+` AND review <> ''`+needsPerson+` GROUP BY review`, source).
			Each(&reason, &count) {
			a.InReview[reason] = count
		}
		var p model.WaitingPayment
		list := func(column, condition string) []model.WaitingPayment {
			query := q.Query(`SELECT listed, kind, name, order_id, outcome, `+column+ofSource+` AND `+column+` <> ''`+condition+`
				ORDER BY id LIMIT $2`, source, limit)
			return db.All(query, &p, &p.Ref, &p.Kind, &p.ID, &p.OrderID, &p.Outcome, &p.Reason)
		}
		a.Reviews, a.Conflicts = list("review", needsPerson), list("conflict", "")
		a.ConflictCount = int(q.Query(`SELECT count(*)`+ofSource+` AND conflict <> ''`, source).Int())

		var receivedAt int64
		if q.Query(`SELECT received_at FROM {events}`+q.IndexedBy("events_unread")+`
			WHERE unread > 0 AND source = `+routes.SourceID("$1")+` AND unread BETWEEN 1 AND 1
			ORDER BY unread, seq LIMIT 1`, source).One(&receivedAt) {
			a.UnreadFor = max(q.Clock().Sub(db.FromMillis(receivedAt)), 0)
		}
		return a
	})
	return attention, db.Wrap("count the payments that wait", err)
}
