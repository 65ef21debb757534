// Package holds keeps the holds that stop delivery on every node: pauses, quarantines and disabled destinations.
package holds

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/store/audit"
	"github.com/postern/postern/internal/store/db"
	"github.com/postern/postern/internal/store/routes"
	"github.com/postern/postern/internal/store/wake"
)

// A Store starts, lists and lifts holds.
type Store struct {
	db      *db.DB
	signals *wake.Signals
}

// New returns the store in a database.
func New(d *db.DB, signals *wake.Signals) *Store { return &Store{d, signals} }

// Holds returns the holds that are in force.
func (s *Store) Holds(ctx context.Context) ([]model.Hold, error) {
	holds, err := db.Read(ctx, s.db, func(q *db.Conn) []model.Hold { return inForce(q, q.Clock().UnixMilli()) })
	return holds, db.Wrap("read holds", err)
}

func inForce(q *db.Conn, now int64) []model.Hold {
	var h model.Hold
	return db.All(q.Query(`
		SELECT s.name, coalesce(d.name, ''), h.kind, h.since, h.until, h.reason, h.actor
		FROM {holds} h JOIN {sources} s ON s.id = h.source LEFT JOIN {destinations} d ON d.id = h.destination
		WHERE (h.until = 0 OR h.until > $1) AND coalesce(d.removed, 0) = 0 ORDER BY 1, 2, 3`, now),
		&h, &h.Source, &h.Destination, &h.Kind, db.Time(&h.Since), db.Time(&h.Until), &h.Reason, &h.Actor)
}

// holdsOf returns the holds that are in force on a source, or on any of its destinations.
func holdsOf(t *db.Tx, source *routes.SourceRow) []model.Hold {
	return slices.DeleteFunc(inForce(t.Conn, t.Now), func(h model.Hold) bool { return h.Source != source.Name })
}

// Hold starts a hold. With a duration of 0, the hold lasts until it is lifted. It replaces a hold of the same kind only
// if that one would end sooner. Once Hold has returned, no node starts another attempt.
func (s *Store) Hold(
	ctx context.Context, route model.Route, kind model.HoldKind, duration time.Duration, reason string,
) (model.HoldChange, error) {
	actions := map[model.HoldKind]string{model.Paused: "sources.pause", model.Quarantined: "sources.quarantine"}
	entry := audit.NewEntry(ctx, actions[kind], route.String())
	return db.Write(ctx, s.db, db.ExclusiveLock, func(t *db.Tx) (change model.HoldChange) {
		source, destination := find(t, route)
		until, detail := int64(0), reason
		if duration > 0 {
			until = t.Now + duration.Milliseconds()
			detail = strings.TrimSuffix("for "+duration.String()+": "+reason, ": ")
		}
		for _, h := range holdsOf(t, source) {
			if h.Destination == route.Destination && h.Kind == kind {
				change.Earlier = &h
			}
		}
		if earlier := change.Earlier; earlier != nil {
			if earlier.Until.IsZero() || until != 0 && until <= earlier.Until.UnixMilli() {
				return change
			}
			detail = strings.TrimSpace(detail + " (replaces " + describe(*earlier) + ")")
		}
		t.Exec(`
			INSERT INTO {holds} (source, destination, kind, since, until, rearm_at, reason, actor)
			VALUES ($1, $2, $3, $4, $5, 0, $6, $7)
			ON CONFLICT (source, destination, kind) DO UPDATE SET since = $4, until = $5, reason = $6, actor = $7`,
			source.ID, destination, kind, t.Now, until, db.Label(reason), db.Label(entry.Name))
		entry.Write(t, detail)
		change.Changed = true
		return change
	})
}

// describe names a hold for the audit log.
func describe(h model.Hold) string {
	route := model.Route{Source: h.Source, Destination: h.Destination}
	if h.Kind == model.Disabled {
		return fmt.Sprintf("the hold on %s after a 410", route)
	}
	noun := map[model.HoldKind]string{model.Paused: "pause", model.Quarantined: "quarantine"}[h.Kind]
	return fmt.Sprintf("the %s of %s by %s", noun, route, cmp.Or(h.Actor, "an operator"))
}

// find returns a route's source, and the id of its destination. That id is 0 if the route names no destination.
func find(t *db.Tx, route model.Route) (*routes.SourceRow, model.DestinationID) {
	source := routes.Find(t, db.Label(route.Source))
	for _, d := range source.Destinations {
		if d.Name == route.Destination {
			return source, d.ID
		}
	}
	if route.Destination != "" {
		t.Fail(routes.NoSuchDestination(route))
	}
	return source, 0
}

// IsHeld reports whether a destination's deliveries must wait. They must also wait if the id no longer belongs to that
// route, which can happen after a failover.
func IsHeld(t *db.Tx, destination model.DestinationID, route model.Route) bool {
	return !t.Query(`
		SELECT d.id FROM {destinations} d WHERE d.id = $1 AND $2 IN (d.name, d.former_name)
		AND d.source IN ((SELECT id FROM {sources} WHERE name = $3), (SELECT source FROM {former_names} WHERE name = $3))
		AND NOT EXISTS (SELECT 1 FROM {holds} h
			WHERE h.source = d.source AND h.destination IN (0, $1) AND (h.until = 0 OR h.until > $4))`,
		destination, route.Destination, route.Source, t.Now).Exists()
}

// Disable puts a lease's destination on hold until an operator resumes it.
func Disable(t *db.Tx, l *model.Lease, reason string) {
	started := t.Exec(`
		INSERT INTO {holds} AS h (source, destination, kind, since, until, rearm_at, reason, actor)
		SELECT source, id, 'disabled', $1, 0, 0, $2, '' FROM {destinations} WHERE id = $3
		ON CONFLICT (source, destination, kind) DO UPDATE SET since = $1, until = 0, reason = $2 WHERE h.until <> 0`,
		t.Now, db.Label(reason), l.Token.Destination)
	if started > 0 {
		route := model.Route{Source: l.Source, Destination: l.Destination}
		audit.NewEntry(context.Background(), "destinations.disable", route.String()).Write(t, reason+" to "+l.ID)
	}
}

// CorrectClock moves the holds that began in the future, so that they begin now.
func CorrectClock(t *db.Tx) {
	t.Exec(`
		UPDATE {holds} SET until = CASE WHEN until <= 1 THEN until ELSE until - (since - $1) END,
		rearm_at = rearm_at - (since - $1), since = $1 WHERE since > $1`, t.Now)
}
