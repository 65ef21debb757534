package sqlstore

import (
	"context"
	"crypto/rand"
	"database/sql"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/postern/postern/internal/wildcard"
)

// A DestinationID names a destination across renames.
type DestinationID int64

// A Source is a source and its destinations, as a configuration has them.
type Source struct {
	Name, RenamedFrom string
	Destinations      []Destination
}

// A Destination is what the store must know to queue for it.
type Destination struct {
	Name, RenamedFrom string
	// Types holds patterns. With none, every event is queued.
	Types []string
}

// A Route names one destination of one source.
type Route struct {
	Source      string `json:"source"`
	Destination string `json:"destination"`
}

// Register records a configuration's sources and destinations, all or none.
//
// It forgets nothing: a destination that the configuration lacks is still
// queued for until [Store.RemoveDestination], so that running an old or partial
// configuration cannot skip a delivery.
func (s *Store) Register(ctx context.Context, sources []Source) (map[Route]DestinationID, error) {
	return write(ctx, s, func(t *tx) (map[Route]DestinationID, error) {
		clear(t.sources)
		ids := map[Route]DestinationID{}
		for _, source := range sources {
			sourceID, err := t.registerSource(source, sources)
			if err != nil {
				return nil, fmt.Errorf("source %q: %w", source.Name, err)
			}
			for _, d := range source.Destinations {
				if ids[Route{source.Name, d.Name}], err = t.registerDestination(sourceID, d); err != nil {
					return nil, fmt.Errorf("source %q: destination %q: %w", source.Name, d.Name, err)
				}
			}
		}
		return ids, nil
	})
}

func (t *tx) registerSource(s Source, all []Source) (int64, error) {
	var id int64
	var used bool
	if _, err := t.row([]any{&id, &used}, `SELECT id, used FROM sources WHERE name = ?`, s.Name); err != nil {
		return 0, err
	}
	old, err := t.number(`SELECT id FROM sources WHERE name = ?`, s.RenamedFrom)
	if err == nil && id == 0 && old == 0 {
		old, err = t.renamedAway(s.Name, all)
	}
	switch {
	case err != nil:
		return 0, err
	case old != 0 && used:
		return 0, bothHaveHistory(s.RenamedFrom)
	case old != 0:
		return old, t.renameSource(old, s.Name)
	case id != 0:
		return id, nil
	}
	salt := make([]byte, 16)
	_, _ = rand.Read(salt) // It never fails.
	return t.number(`INSERT INTO sources (name, salt) VALUES (?, ?) RETURNING id`, s.Name, salt)
}

// renamedAway finds the source that once had a name, unless the configuration
// has it under its new one. Then the configuration is from before the rename.
func (t *tx) renamedAway(name string, all []Source) (id int64, err error) {
	var current string
	_, err = t.row([]any{&id, &current}, `SELECT s.id, s.name FROM former_names f JOIN sources s ON s.id = f.source WHERE f.name = ?`, name)
	if slices.ContainsFunc(all, func(s Source) bool { return s.Name == current || s.RenamedFrom == current }) {
		return 0, err
	}
	return id, err
}

// renameSource replaces any source of that name, which must have had no event.
func (t *tx) renameSource(id int64, name string) error {
	for _, query := range []string{
		`DELETE FROM destinations WHERE source = (SELECT id FROM sources WHERE name = ?2 AND id <> ?1)`,
		`DELETE FROM former_names WHERE source = (SELECT id FROM sources WHERE name = ?2 AND id <> ?1)`,
		`DELETE FROM sources WHERE name = ?2 AND id <> ?1`,
		`INSERT INTO former_names (name, source) SELECT name, id FROM sources WHERE id = ?1 AND name <> ?2
			ON CONFLICT (name) DO UPDATE SET source = excluded.source`,
		`UPDATE sources SET name = ?2 WHERE id = ?1`,
	} {
		if _, err := t.exec(query, id, name); err != nil {
			return err
		}
	}
	return nil
}

func bothHaveHistory(old string) error {
	return Refusal(fmt.Sprintf("it has a history of its own, so it cannot take over that of %q; "+
		"remove renamed_from, and configure %[1]q beside it until that has nothing pending", old))
}

func (t *tx) registerDestination(source int64, d Destination) (DestinationID, error) {
	old, err := t.number(`SELECT id FROM destinations WHERE source = ? AND name = ? AND NOT removed`, source, d.RenamedFrom)
	if err != nil {
		return 0, err
	}
	if old != 0 {
		renamed, err := t.exec(`
			UPDATE destinations SET name = ?1
			WHERE id = ?2 AND NOT EXISTS (SELECT 1 FROM destinations WHERE source = ?3 AND name = ?1)`, d.Name, old, source)
		if err != nil {
			return 0, err
		}
		if renamed == 0 {
			return 0, bothHaveHistory(d.RenamedFrom)
		}
	}
	types, err := json.Marshal(append([]string{}, d.Types...))
	if err != nil {
		return 0, err
	}
	id, err := t.number(`
		INSERT INTO destinations (source, name, types) VALUES (?, ?, ?)
		ON CONFLICT (source, name) DO UPDATE SET types = excluded.types, removed = 0
		RETURNING id`, source, d.Name, string(types))
	return DestinationID(id), err
}

// A source is a row of sources with its live destinations.
type source struct {
	id           int64
	salt         []byte
	used         bool
	destinations []destination
}

type destination struct {
	id    DestinationID
	name  string
	types []string
}

func (d destination) takes(eventType string) bool {
	return len(d.types) == 0 || slices.ContainsFunc(d.types, func(pattern string) bool { return wildcard.Match(pattern, eventType) })
}

func (t *tx) source(name string) (*source, error) {
	if s := t.sources[name]; s != nil {
		return s, nil
	}
	found, err := rowsOf(t, func(rows *sql.Rows) (*source, error) {
		s := new(source)
		return s, rows.Scan(&s.id, &s.salt, &s.used)
	}, `SELECT id, salt, used FROM sources WHERE name = ?`, name)
	if err != nil {
		return nil, err
	}
	if len(found) == 0 {
		return nil, fmt.Errorf("source %q: %w", name, ErrNotFound)
	}
	s := found[0]
	s.destinations, err = rowsOf(t, func(rows *sql.Rows) (d destination, err error) {
		var types []byte
		if err := rows.Scan(&d.id, &d.name, &types); err != nil {
			return d, err
		}
		err = json.Unmarshal(types, &d.types)
		return d, err
	}, `SELECT id, name, types FROM destinations WHERE source = ? AND NOT removed`, s.id)
	t.sources[name] = s
	return s, err
}

// A Backlog is the unsettled work of one destination.
type Backlog struct {
	Route
	Pending int64 `json:"pending"`
	Dead    int64 `json:"dead"`
	// Oldest is when the oldest pending event was received.
	Oldest time.Time `json:"oldest_pending,omitzero"`
}

// Backlogs lists every destination that is queued for, configured or not.
func (s *Store) Backlogs(ctx context.Context) ([]Backlog, error) {
	return collect(ctx, s.db.Reader, func(rows *sql.Rows) (b Backlog, err error) {
		var oldest sql.NullInt64
		if err = rows.Scan(&b.Source, &b.Destination, &b.Pending, &b.Dead, &oldest); oldest.Valid {
			b.Oldest = fromMillis(oldest.Int64)
		}
		return b, err
	}, `
		SELECT s.name, d.name,
			(SELECT count(*) FROM queue WHERE destination = d.id),
			(SELECT count(*) FROM outcomes WHERE destination = d.id AND state = 'dead'),
			(SELECT received_at FROM events WHERE seq = (SELECT min(event) FROM queue WHERE destination = d.id))
		FROM destinations d JOIN sources s ON s.id = d.source
		WHERE NOT d.removed ORDER BY 1, 2`)
}

// RemoveDestination stops queueing for a destination, and returns how many
// pending deliveries and dead letters it dropped. It refuses to drop any
// without force.
func (s *Store) RemoveDestination(ctx context.Context, route Route, force bool) (dropped int64, err error) {
	// Large backlogs go in parts, and the destination last: an interruption
	// leaves it listed, with what remains.
	for {
		n, err := write(ctx, s, func(t *tx) (int64, error) { return t.dropSome(route, force) })
		if dropped += n; err != nil || n == 0 {
			return dropped, err
		}
	}
}

func (t *tx) dropSome(route Route, force bool) (int64, error) {
	id, err := t.number(`
		SELECT d.id FROM destinations d JOIN sources s ON s.id = d.source
		WHERE s.name = ? AND d.name = ? AND NOT d.removed`, route.Source, route.Destination)
	if err != nil {
		return 0, err
	}
	if id == 0 {
		return 0, fmt.Errorf("destination %q of source %q: %w", route.Destination, route.Source, ErrNotFound)
	}
	heads, err := rowsOf(t, func(rows *sql.Rows) (row queueRow, err error) {
		err = rows.Scan(&row.destination, &row.event, &row.object, &row.attempts)
		return row, err
	}, `
		DELETE FROM queue WHERE destination = ?1 AND event IN
			(SELECT event FROM queue WHERE destination = ?1 AND due_at IS NOT NULL LIMIT ?2)
		RETURNING destination, event, coalesce(object, 0), attempts`, id, chunkRows)
	if err != nil {
		return 0, err
	}
	for _, row := range heads {
		if err := t.settle(row, Dropped); err != nil {
			return 0, err
		}
	}
	pending := int64(len(heads))
	dead, err := t.exec(`
		UPDATE outcomes SET state = 'dropped' WHERE destination = ?1 AND event IN
			(SELECT event FROM outcomes WHERE destination = ?1 AND state = 'dead' LIMIT ?2)`, id, chunkRows)
	switch {
	case err != nil:
		return 0, err
	case pending+dead > 0 && !force:
		return 0, Refusal("it has pending deliveries or dead letters; configure it again to deliver them, or force the removal to drop them")
	case pending+dead == 0:
		clear(t.sources)
		_, err = t.exec(`UPDATE destinations SET removed = 1 WHERE id = ?`, id)
	}
	return pending + dead, err
}
