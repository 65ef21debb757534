package sqlstore

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/postern/postern/internal/model"
)

const isVouched = `d.wanted_until > 0 /*shared: AND d.wanted_until > postern.now() */`

// Heartbeat tells the other nodes that this one has these destinations.
func (s *Store) Heartbeat(ctx context.Context, ids []model.DestinationID) error {
	if !s.Shared() || len(ids) == 0 {
		return nil
	}
	wanted := make(set, len(ids))
	for i, id := range ids {
		wanted[i] = int64(id)
	}
	_, err := write(ctx, s, together, func(t *tx) (int64, error) {
		return t.exec(`UPDATE destinations SET wanted_until = ? WHERE id IN (SELECT id FROM destinations WHERE id`+inSet+` ORDER BY id FOR UPDATE)`,
			t.now+model.HeartbeatTTL.Milliseconds(), wanted)
	})
	return err
}

// RemoveDestination stops queueing for a destination, and returns how many
// pending deliveries and dead letters it dropped. It refuses to drop any
// without force.
func (s *Store) RemoveDestination(ctx context.Context, route model.Route, force bool) (dropped int64, err error) {
	// Large backlogs go in parts, and the destination last: an interruption
	// leaves it listed, with what remains.
	for a := newAct(ctx, "destinations.remove", route.String()); ; {
		before := dropped
		n, err := write(ctx, s, alone, func(t *tx) (int64, error) {
			n, err := t.dropSome(route, force)
			if err != nil {
				return 0, err
			}
			return n, t.audit(a, fmt.Sprintf("dropped %d deliveries", before+n))
		})
		if dropped += n; err != nil || n == 0 {
			return dropped, err
		}
	}
}

func (t *tx) dropSome(route model.Route, force bool) (int64, error) {
	var id int64
	var vouched bool
	_, err := t.row([]any{&id, &vouched}, `
		SELECT d.id, `+isVouched+` FROM destinations d JOIN sources s ON s.id = d.source
		WHERE s.name = ? AND d.name = ? AND d.removed = 0`, clean(route.Source, maxLabel), clean(route.Destination, maxLabel))
	if err != nil {
		return 0, err
	}
	if id == 0 {
		return 0, fmt.Errorf("destination %q of source %q: %w", route.Destination, route.Source, model.ErrNotFound)
	}
	if vouched {
		return 0, model.Refusal(fmt.Sprintf("a node had it in its configuration within the last %s; take it out on every node, and try again after that time", model.HeartbeatTTL))
	}
	heads, err := rowsOf(t, func(rows *sql.Rows) (row queueRow, err error) {
		err = rows.Scan(&row.destination, &row.event, &row.object, &row.attempts)
		return row, err
	}, `
		SELECT * FROM (SELECT destination, event, coalesce(object, 0), attempts FROM queue INDEXED BY queue_due
			WHERE destination = ?1 AND due_at IS NOT NULL AND leased_at IS NULL ORDER BY due_at LIMIT ?2) due
		UNION ALL
		SELECT * FROM (SELECT destination, event, coalesce(object, 0), attempts FROM queue INDEXED BY queue_leased
			WHERE destination = ?1 AND leased_at IS NOT NULL ORDER BY due_at LIMIT ?2) leased`, id, chunkRows)
	if err != nil {
		return 0, err
	}
	for _, row := range heads {
		t.noteOutcome(row, model.Dropped, false)
	}
	if err := t.dequeue(model.DestinationID(id), heads); err != nil {
		return 0, err
	}
	pending := int64(len(heads))
	dead, err := t.exec(`
		UPDATE outcomes SET state = 'dropped' WHERE destination = ?1 AND event IN
			(SELECT event FROM outcomes WHERE destination = ?1 AND state = 'dead' LIMIT ?2)`, id, chunkRows)
	switch {
	case err != nil:
		return 0, err
	case pending+dead > 0 && !force:
		return 0, model.Refusal("it has pending deliveries or dead letters; configure it again to deliver them, or force the removal to drop them")
	case pending+dead == 0:
		clear(t.sources)
		_, err = t.exec(`UPDATE destinations SET removed = 1 WHERE id = ?`, id)
	}
	return pending + dead, err
}
