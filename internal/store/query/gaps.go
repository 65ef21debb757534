package query

import (
	"context"
	"time"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/store/db"
)

// SearchGaps says which payloads a search with a filter cannot read, because the store no longer has them.
func (s *Store) SearchGaps(ctx context.Context, f model.EventFilter) (model.SearchGaps, error) {
	f.Text = ""
	gaps, err := db.Read(ctx, s.db, func(q *db.Conn) (gaps model.SearchGaps) {
		all := spanOfTable(q, "{events}", "seq")
		w := newEventSearch(f).where(q, all)
		w.Add(`e.erased_at <> 0`)
		gaps.Erased = q.Query(`SELECT count(*) FROM {events} e`+q.IndexedBy("events_erased")+w.String(), w.Args...).Int()

		// Missing row numbers prove nothing, because PostgreSQL skips some. Once the dedupe keys of pruned events are
		// forgotten, only the row 0 is left of them.
		var lastPruned int64
		if q.Query(`SELECT event FROM {pruned} ORDER BY event DESC LIMIT 1`).One(&lastPruned) {
			gaps.PrunedBefore = time.Now()
			q.Query(`SELECT received_at FROM {events} WHERE seq > $1 ORDER BY seq LIMIT 1`, lastPruned).
				One(db.Time(&gaps.PrunedBefore))
		}
		return gaps
	})
	if !gaps.PrunedBefore.After(f.Since) {
		gaps.PrunedBefore = time.Time{}
	}
	return gaps, db.Wrap("list events", err)
}
