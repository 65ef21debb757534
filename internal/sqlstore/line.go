package sqlstore

import (
	"database/sql"
	"maps"
	"slices"

	"github.com/postern/postern/internal/model"
)

// This file keeps each object's line: of one destination's queue rows for one
// object, exactly one is due, and the others wait for it.

// A queueRow is a row of queue. Its object is 0 if there is none.
type queueRow struct {
	destination   model.DestinationID
	event, object int64
	attempts      int64
}

var insertQueued = newInserter(`INSERT OR FAIL INTO queue`, `destination, event, object, due_at, attempts`, ``)

// enqueue makes a delivery due now, or has it wait if its object has another.
// That cannot be so for an object's first event.
func (t *tx) enqueue(row queueRow, first bool) {
	if t.queued[row.destination] = true; row.object == 0 || first {
		t.insertQueued(row, t.now)
	} else {
		t.following = append(t.following, row)
	}
}

func (t *tx) insertQueued(row queueRow, dueAt int64) {
	t.insert(insertQueued, int64(row.destination), row.event, orNull(row.object), orNull(dueAt), row.attempts)
}

func (t *tx) placeFollowing() error {
	for destination, rows := range byDestination(t.following, func(row queueRow) model.DestinationID { return row.destination }) {
		ahead, err := t.firstInLine(destination, rows)
		if err != nil {
			return err
		}
		for _, row := range rows {
			dueAt := int64(0)
			if ahead[row.object] == 0 {
				ahead[row.object], dueAt = row.event, t.now
			}
			t.insertQueued(row, dueAt)
		}
	}
	t.following = nil
	return nil
}

// firstInLine maps the rows' objects to their earliest queued event, if any.
func (t *tx) firstInLine(destination model.DestinationID, rows []queueRow) (map[int64]int64, error) {
	first, objects := map[int64]int64{}, objectsOf(rows)
	if len(objects) == 0 {
		return first, nil
	}
	// A range, and not an equality, so that no other index has the order asked for.
	_, err := rowsOf(t, func(rows *sql.Rows) (object int64, err error) {
		var event sql.NullInt64
		if err = rows.Scan(&object, &event); event.Valid {
			first[object] = event.Int64
		}
		return object, err
	}, `
		SELECT o.id, (SELECT event FROM queue INDEXED BY queue_object
			WHERE destination = ? AND object >= o.id AND object <= o.id ORDER BY object, event LIMIT 1)
		FROM objects o WHERE o.id`+inSet, int64(destination), objects)
	return first, err
}

var insertOutcome = newInserter(`INSERT OR FAIL INTO outcomes`, `event, destination, state text, attempts, damaged`, ``)

func (t *tx) noteOutcome(row queueRow, state model.DeliveryState, damaged bool) {
	t.insert(insertOutcome, row.event, int64(row.destination), string(state), row.attempts, asInt(damaged))
}

// dequeue removes due rows, and releases the next event of each one's object.
func (t *tx) dequeue(destination model.DestinationID, rows []queueRow) error {
	if len(rows) == 0 {
		return nil
	}
	if _, err := t.exec(`DELETE FROM queue WHERE destination = ? AND event`+inSet, int64(destination), eventsOf(rows)); err != nil {
		return err
	}
	next, err := t.firstInLine(destination, rows)
	if err == nil && len(next) > 0 {
		_, err = t.exec(`UPDATE queue SET due_at = ? WHERE destination = ? AND event`+inSet,
			t.now, int64(destination), set(slices.Collect(maps.Values(next))))
	}
	return err
}

func eventsOf(rows []queueRow) set {
	events := make(set, len(rows))
	for i, row := range rows {
		events[i] = row.event
	}
	return events
}

func objectsOf(rows []queueRow) (objects set) {
	for _, row := range rows {
		if row.object != 0 {
			objects = append(objects, row.object)
		}
	}
	return objects
}

func byDestination[T any](all []T, of func(T) model.DestinationID) map[model.DestinationID][]T {
	groups := map[model.DestinationID][]T{}
	for _, one := range all {
		groups[of(one)] = append(groups[of(one)], one)
	}
	return groups
}

func sortedIDs[T any](rows map[int64]T) []int64 { return slices.Sorted(maps.Keys(rows)) }
