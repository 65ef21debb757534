package stuck

import (
	"context"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/store/db"
	"github.com/postern/postern/internal/store/routes"
)

// findPayments is FindStuck for a source whose payments are in the ledger. It needs no cursor, because the open payments
// have an index.
func (s *Store) findPayments(ctx context.Context, rule model.StuckRule, source int64) error {
	for more := true; more; {
		found, err := db.Read(ctx, s.db, func(q *db.Conn) []int64 {
			return q.Query(`
				SELECT p.listed FROM {payments} p`+q.IndexedBy("payments_open")+`
				WHERE p.open = 1 AND p.source = $1 AND p.created_at <= $2
					AND NOT EXISTS (SELECT 1 FROM {stuck} WHERE object = p.listed)
					AND EXISTS (SELECT 1 FROM {objects} WHERE id = p.listed AND source = p.source AND final = 0)
				LIMIT $3`, source, q.Clock().Add(-rule.After).UnixMilli(), db.SweepRows).Ints()
		})
		if err == nil {
			err = s.save(ctx, rule, source, step{stuck: found})
		}
		if err != nil {
			return err
		}
		more = len(found) == db.SweepRows
	}
	return s.forgetOthers(ctx, rule)
}

// forgetOthers takes off the list the objects that have turned out to be no payments. An earlier version may have listed
// them. An object stays if its events were pruned before they could be read.
func (s *Store) forgetOthers(ctx context.Context, rule model.StuckRule) error {
	others, err := db.Read(ctx, s.db, func(q *db.Conn) []int64 {
		return q.Query(`SELECT o.id FROM {stuck} k CROSS JOIN {objects} o
			WHERE k.source = `+routes.SourceID("$1")+` AND o.id = k.object
				AND NOT EXISTS (SELECT 1 FROM {payments} WHERE id = o.id)
				AND NOT EXISTS (SELECT 1 FROM {payments} WHERE listed <> id AND listed = o.id)
				AND EXISTS (SELECT 1 FROM {events} WHERE seq = o.last_event AND object = o.id AND unread = 0 AND erased_at = 0)
			LIMIT $2`, rule.Source, db.SweepRows).Ints()
	})
	if err != nil {
		return err
	}
	return s.unlist(ctx, others)
}
