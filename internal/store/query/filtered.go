package query

import (
	"context"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/store/db"
	"github.com/postern/postern/internal/store/dedupe"
	"github.com/postern/postern/internal/store/record"
	"github.com/postern/postern/internal/store/routes"
)

// FilteredRun counts the events of a source that a where has left out since any destination last took one. It looks at the
// store's latest [db.ScanRows] events.
func (s *Store) FilteredRun(ctx context.Context, source string) (model.FilteredRun, error) {
	run, err := db.Read(ctx, s.db, func(q *db.Conn) (run model.FilteredRun) {
		after := q.Query(`SELECT coalesce(max(seq), 0) FROM {events}`).Int() - db.ScanRows
		q.Query(`
			SELECT e.seq FROM {events} e WHERE e.seq > $1 AND e.source = `+routes.SourceID("$2")+`
			AND EXISTS (SELECT 1 FROM `+record.Deliveries+` WHERE d.source = e.source AND `+record.DeliveryState+` <> 'filtered')
			ORDER BY e.seq DESC LIMIT 1`, after, source).One(&after)
		var identity []byte
		q.Query(`
			SELECT g.total, (SELECT digest FROM {events} WHERE seq = g.latest)
			FROM (SELECT count(DISTINCT event) AS total, max(event) AS latest FROM {filtered}
				WHERE event > $1 AND wanted LIKE 'where %'
				AND destination IN (SELECT id FROM {destinations} WHERE removed = 0 AND source = `+routes.SourceID("$2")+`)) g`,
			after, source).One(&run.Events, &identity)
		run.Latest = dedupe.FormatID(identity)
		return run
	})
	return run, db.Wrap("count filtered events", err)
}
