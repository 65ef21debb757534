package redelivery

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/store/audit"
	"github.com/postern/postern/internal/store/db"
	"github.com/postern/postern/internal/store/queue"
	"github.com/postern/postern/internal/store/record"
	"github.com/postern/postern/internal/store/routes"
)

// Discard drops an event's dead letters, and its pending deliveries if that is asked for. They can still be redelivered
// until the event is pruned.
//
// It always drops the event's deliveries that were last answered with 410 Gone. That answer uses up no retry, so an
// event that the app always answers so would disable the destination again and again.
func (s *Store) Discard(ctx context.Context, e model.EventSummary, options model.DiscardOptions) error {
	entry := audit.NewEntry(ctx, "events.discard", e.ID).Of(e.Source)
	return s.db.Do(ctx, db.ExclusiveLock, func(t *db.Tx) {
		record.CheckListed(t, e)
		all := slices.DeleteFunc(readDeliveries(t, e.Cursor), func(d listedDelivery) bool {
			return !isAmong(options.Destinations, d.destination)
		})
		var dropped []string
		for _, d := range all {
			switch {
			case d.state == model.Dead:
				t.Exec(`UPDATE {outcomes} SET state = 'dropped' WHERE event = $1 AND destination = $2`, d.Event, d.Destination)
			case d.state != model.Pending || !options.Pending && !d.isGone:
				continue
			case d.isUnderWay:
				t.Refuse("nothing was changed, because an attempt at %s is under way; "+
					"try again when it has ended, and pause that destination if the next one comes too soon", d.destination)
			case d.isDue:
				queue.Drop(t, []model.QueueRow{d.QueueRow})
			default:
				queue.DropWaiting(t, d.QueueRow)
			}
			dropped = append(dropped, fmt.Sprintf("%s for %s", d.state, d.destination))
		}
		if len(dropped) == 0 {
			t.Refuse("nothing was changed, because it has no dead letter%s", whyNoDeadLetter(e, all, options))
		}
		entry.Write(t, strings.TrimSpace(strings.Join(dropped, ", ")+". "+options.Reason))
	})
}

// A listedDelivery is one that the store has a record of.
type listedDelivery struct {
	delivery
	// isDue is false if it waits for another event of its payment. isGone is set if its last answer was 410.
	isDue, isUnderWay, isGone bool
}

func readDeliveries(t *db.Tx, event int64) []listedDelivery {
	var d listedDelivery
	return db.All(t.Query(`
		SELECT e.seq, d.id, d.name, `+record.DeliveryState+`, coalesce(q.object, 0), coalesce(q.attempts, 0),
			q.due_at IS NOT NULL, q.leased_at IS NOT NULL AND coalesce(q.due_at, 0) > $2,
			q.leased_at IS NULL AND EXISTS (SELECT 1 FROM {attempts} a
				WHERE a.event = e.seq AND a.destination = d.id AND a.number = q.attempts AND a.http_status = $3)
		FROM {events} e CROSS JOIN `+record.Deliveries+`
		WHERE e.seq = $1 AND d.source = e.source AND `+record.DeliveryState+` IS NOT NULL ORDER BY d.name`,
		event, t.Now, http.StatusGone), &d,
		&d.Event, &d.Destination, &d.destination, &d.state, &d.Object, &d.Attempts, &d.isDue, &d.isUnderWay, &d.isGone)
}

// whyNoDeadLetter continues the sentence that an event has no dead letter.
func whyNoDeadLetter(e model.EventSummary, deliveries []listedDelivery, options model.DiscardOptions) (why string) {
	if len(options.Destinations) > 0 {
		why = " for " + strings.Join(options.Destinations, " or ")
	}
	has := func(state model.DeliveryState) bool {
		return slices.ContainsFunc(deliveries, func(d listedDelivery) bool { return d.state == state })
	}
	switch {
	case has(model.Pending):
		return why + "; it is pending. To give that up, run: postern events discard " + e.ID + " --pending"
	case e.Suspects > 0 && why == "":
		return "; to discard its suspect duplicates, run: postern events discard " + e.ID + " --suspects"
	case has(model.Dropped):
		return why + "; it has already been discarded"
	case has(model.Delivered):
		return why + "; it has been delivered"
	case has(model.Filtered):
		return why + "; it is filtered, so it was never queued"
	}
	return why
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
