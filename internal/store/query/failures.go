package query

import (
	"context"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/store/codec"
	"github.com/postern/postern/internal/store/db"
	"github.com/postern/postern/internal/store/dedupe"
	"github.com/postern/postern/internal/store/routes"
)

// failureSamples limits the deliveries that LastFailure compares.
const failureSamples = 1000

// LastFailure returns the pending or dead delivery of a destination that failed last, or else zero. It returns
// a damaged event only if it finds no other.
func (s *Store) LastFailure(ctx context.Context, route model.Route, state model.DeliveryState) (model.FailedDelivery, error) {
	deliveries := `0 AS damaged FROM {queue} WHERE attempts > 0`
	if state == model.Dead {
		deliveries = `damaged FROM {outcomes} WHERE state = 'dead'`
	}
	return db.Read(ctx, s.db, func(q *db.Conn) (f model.FailedDelivery) {
		destination := q.Query(`SELECT id FROM {destinations} WHERE name = $1 AND source = `+routes.SourceID("$2"),
			route.Destination, route.Source).Int()
		var identity []byte
		var event, number int64
		errorCell := func() codec.Cell { return codec.AttemptError.At(event, destination, number) }
		q.Query(`
			SELECT (SELECT digest FROM {events} WHERE seq = a.event), a.http_status, a.event, a.number, a.error, d.damaged = 1
			FROM (SELECT event, `+deliveries+` AND destination = $1 LIMIT $2) d CROSS JOIN {attempts} a
			WHERE a.event = d.event AND a.destination = $1 AND a.error <> ''
			ORDER BY d.damaged, a.started_at DESC LIMIT 1`, destination, failureSamples).
			One(&identity, &f.HTTPStatus, &event, &number, q.Text(&f.Error, errorCell), &f.Damaged)
		if len(identity) > 0 { // A damaged store may lack the event's row.
			f.Event = dedupe.FormatID(identity)
		}
		return f
	})
}
