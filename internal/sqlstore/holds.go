package sqlstore

import (
	"context"
	"database/sql"
	"fmt"
	"strings"
	"time"

	"github.com/postern/postern/internal/model"
)

// Holds returns those in force.
func (s *Store) Holds(ctx context.Context) ([]model.Hold, error) {
	now, err := s.Now(ctx)
	if err != nil {
		return nil, fmt.Errorf("read holds: %w", err)
	}
	return collect(ctx, s.reader, func(rows *sql.Rows) (h model.Hold, err error) {
		err = rows.Scan(&h.Source, &h.Destination, &h.Kind, instant{&h.Since}, instant{&h.Until}, &h.Reason)
		return h, err
	}, `
		SELECT s.name, coalesce(d.name, ''), h.kind, h.since, h.until, h.reason
		FROM holds h JOIN sources s ON s.id = h.source LEFT JOIN destinations d ON d.id = h.destination
		WHERE (h.until = 0 OR h.until > ?) AND coalesce(d.removed, 0) = 0 ORDER BY 1, 2, 3`, now.UnixMilli())
}

// isHeld reports whether a destination's deliveries must wait. So they must if
// the id is no longer that route's: after a failover it may be another's.
func (t *tx) isHeld(destination model.DestinationID, route model.Route) (bool, error) {
	free, err := t.row([]any{new(int64)}, `
		SELECT d.id FROM destinations d WHERE d.id = ?1 AND ?4 IN (d.name, d.former_name)
			AND d.source IN ((SELECT id FROM sources WHERE name = ?3), (SELECT source FROM former_names WHERE name = ?3))
			AND NOT EXISTS (SELECT 1 FROM holds h WHERE h.source = d.source AND h.destination IN (0, ?1) AND (h.until = 0 OR h.until > ?2))`,
		int64(destination), t.now, route.Source, route.Destination)
	return !free, err
}

// place returns a route's source, and its destination, or 0 if it names none.
func (t *tx) place(route model.Route) (*source, int64, error) {
	source, err := t.source(clean(route.Source, maxLabel))
	if err != nil || route.Destination == "" {
		return source, 0, err
	}
	for _, d := range source.destinations {
		if d.name == route.Destination {
			return source, int64(d.id), nil
		}
	}
	return nil, 0, fmt.Errorf("destination %q of source %q: %w", route.Destination, route.Source, model.ErrNotFound)
}

// Hold begins a hold, or replaces one of its kind. It lasts until it is lifted
// if the duration is 0. Once it returns, no node starts another attempt.
func (s *Store) Hold(ctx context.Context, route model.Route, kind model.HoldKind, duration time.Duration, reason string) error {
	a := newAct(ctx, map[model.HoldKind]string{model.Paused: "sources.pause", model.Quarantined: "sources.quarantine"}[kind], route.String())
	return s.do(ctx, alone, &job{run: func(t *tx) error {
		source, destination, err := t.place(route)
		if err != nil {
			return err
		}
		until, detail := int64(0), reason
		if duration > 0 {
			until, detail = t.now+duration.Milliseconds(), strings.TrimSuffix("for "+duration.String()+": "+reason, ": ")
		}
		if _, err := t.exec(`
			INSERT INTO holds (source, destination, kind, since, until, rearm_at, reason) VALUES (?, ?, ?, ?, ?, 0, ?)
			ON CONFLICT (source, destination, kind) DO UPDATE SET since = excluded.since, until = excluded.until, reason = excluded.reason`,
			source.id, destination, string(kind), t.now, until, clean(reason, maxLabel)); err != nil {
			return err
		}
		return t.audit(a, detail)
	}})
}

// disable holds a lease's destination until an operator resumes it.
func (t *tx) disable(l *model.Lease, reason string) error {
	began, err := t.exec(`
		INSERT INTO holds AS h (source, destination, kind, since, until, rearm_at, reason)
		SELECT source, id, 'disabled', ?1, 0, 0, ?2 FROM destinations WHERE id = ?3
		ON CONFLICT (source, destination, kind) DO UPDATE SET since = ?1, until = 0, reason = ?2 WHERE h.until <> 0`,
		t.now, clean(reason, maxLabel), int64(rowOf(l).destination))
	if began == 0 {
		return err
	}
	return t.audit(newAct(context.Background(), "destinations.disable", model.Route{Source: l.Source, Destination: l.Destination}.String()), reason+" to "+l.ID)
}

// Lift ends the holds of a kind on a source or, if it names one, a destination.
// It reports whether there was any.
func (s *Store) Lift(ctx context.Context, route model.Route, kind model.HoldKind) (bool, error) {
	a := newAct(ctx, map[model.HoldKind]string{model.Paused: "sources.resume", model.Quarantined: "sources.release"}[kind], route.String())
	return write(ctx, s, alone, func(t *tx) (bool, error) {
		source, destination, err := t.place(route)
		if err != nil {
			return false, err
		}
		// Not the time of now, or a clock that is set back would bring the hold back.
		lifted, err := t.exec(`
			UPDATE holds SET until = 1 WHERE source = ?2 AND (destination = ?3 OR ?3 = 0) AND (until = 0 OR until > ?1)
				AND (kind = ?4 OR kind = 'disabled' AND ?4 = 'paused')`,
			t.now, source.id, destination, string(kind))
		if err != nil || lifted == 0 {
			return false, err
		}
		for _, d := range source.destinations {
			t.queued[d.id] = true
		}
		return true, t.audit(a, "")
	})
}
