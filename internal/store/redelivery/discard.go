package redelivery

import (
	"context"
	"fmt"
	"net/http"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/store/audit"
	"github.com/postern/postern/internal/store/db"
	"github.com/postern/postern/internal/store/queue"
	"github.com/postern/postern/internal/store/record"
	"github.com/postern/postern/internal/store/routes"
)

// Discard drops an event's dead letters. They can still be redelivered until the event is pruned.
//
// It also drops the event's deliveries that were last answered with 410 Gone. That answer uses up no retry, so an event
// that the app always answers so would disable the destination again and again.
func (s *Store) Discard(ctx context.Context, e model.EventSummary, reason string) error {
	entry := audit.NewEntry(ctx, "events.discard", e.ID)
	return s.db.Do(ctx, db.ExclusiveLock, func(t *db.Tx) {
		record.CheckListed(t, e)
		dead := t.Exec(`UPDATE {outcomes} SET state = 'dropped' WHERE event = $1 AND state = 'dead'`, e.Cursor)
		gone := readQueueRows(t, `
			FROM {attempts} a CROSS JOIN {queue} q WHERE a.event = $1 AND a.http_status = $2
			AND q.destination = a.destination AND q.event = a.event AND q.attempts = a.number AND q.leased_at IS NULL`,
			e.Cursor, http.StatusGone)
		queue.Drop(t, gone)
		if dead == 0 && len(gone) == 0 {
			t.Refuse("it has no dead letter")
		}
		entry.Write(t, reason)
	})
}

// readQueueRows takes a query from its FROM clause on. It must call the queue q.
func readQueueRows(t *db.Tx, from string, args ...any) []model.QueueRow {
	var row model.QueueRow
	query := t.Query(`SELECT q.destination, q.event, coalesce(q.object, 0), q.attempts `+from, args...)
	return db.All(query, &row, &row.Destination, &row.Event, &row.Object, &row.Attempts)
}

// RemoveDestination stops queueing for a destination, and returns how many pending deliveries and dead letters it
// dropped. Without force, it refuses to drop any.
//
// A large backlog is dropped in parts, and the destination is removed last. So after an interruption, the destination
// is still listed with what remains.
func (s *Store) RemoveDestination(ctx context.Context, route model.Route, force bool) (dropped int64, err error) {
	entry := audit.NewEntry(ctx, "destinations.remove", route.String())
	for {
		before := dropped
		n, err := db.Write(ctx, s.db, db.ExclusiveLock, func(t *db.Tx) int64 {
			n := dropSome(t, route, force)
			entry.Write(t, fmt.Sprintf("dropped %d deliveries", before+n))
			return n
		})
		if n == 0 {
			return dropped, err
		}
		dropped += n
	}
}

// dropSome drops some of a destination's deliveries, or removes the destination if it has none.
func dropSome(t *db.Tx, route model.Route, force bool) (dropped int64) {
	var id, wantedUntil int64
	if !t.Query(`
		SELECT d.id, d.wanted_until FROM {destinations} d JOIN {sources} s ON s.id = d.source
		WHERE s.name = $1 AND d.name = $2 AND d.removed = 0`,
		db.Label(route.Source), db.Label(route.Destination)).One(&id, &wantedUntil) {
		t.Fail(routes.NoSuchDestination(route))
	}
	if wantedUntil > t.Now {
		t.Refuse("a node had it in its configuration within the last %s; "+
			"take it out on every node, and try again after that time", model.HeartbeatTTL)
	}
	due := readQueueRows(t, `FROM {queue} q`+t.IndexedBy("queue_due")+`
		WHERE destination = $1 AND due_at IS NOT NULL AND leased_at IS NULL ORDER BY due_at LIMIT $2`, id, db.ChunkRows)
	leased := readQueueRows(t, `FROM {queue} q`+t.IndexedBy("queue_leased")+`
		WHERE destination = $1 AND leased_at IS NOT NULL ORDER BY due_at LIMIT $2`, id, db.ChunkRows)
	queue.Drop(t, append(due, leased...))
	dead := t.Exec(`
		UPDATE {outcomes} SET state = 'dropped' WHERE destination = $1 AND event IN
		(SELECT event FROM {outcomes} WHERE destination = $1 AND state = 'dead' LIMIT $2)`, id, db.ChunkRows)
	dropped = int64(len(due)+len(leased)) + dead
	if dropped == 0 {
		t.Exec(`UPDATE {destinations} SET removed = 1 WHERE id = $1`, id)
	} else if !force {
		t.Refuse("it has pending deliveries or dead letters; " +
			"configure it again to deliver them, or force the removal to drop them")
	}
	return dropped
}
