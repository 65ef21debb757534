package sqlstore

import (
	"database/sql"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/wildcard"
)

// registerSources records sources with their destinations, and adds each source's
// salt to salts. KnownSalts are those that this process has met before.
func (t *tx) registerSources(sources []model.RegisteredSource, knownSalts, salts map[string][]byte) (map[model.Route]model.DestinationID, error) {
	clear(t.sources)
	ids := map[model.Route]model.DestinationID{}
	for _, source := range sources {
		sourceID, err := t.registerSource(source, sources, knownSalts[source.Name])
		if err != nil {
			return nil, fmt.Errorf("source %q: %w", source.Name, err)
		}
		for _, d := range source.Destinations {
			if ids[model.Route{Source: source.Name, Destination: d.Name}], err = t.registerDestination(sourceID, d, source.Destinations); err != nil {
				return nil, fmt.Errorf("source %q: destination %q: %w", source.Name, d.Name, err)
			}
		}
		var salt []byte
		if _, err := t.row([]any{&salt}, `SELECT salt FROM sources WHERE id = ?`, sourceID); err != nil {
			return nil, err
		}
		salts[source.Name] = salt
	}
	return ids, nil
}

func (t *tx) registerSource(s model.RegisteredSource, all []model.RegisteredSource, knownSalt []byte) (int64, error) {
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
	salt, err := t.newSalt(s, knownSalt)
	if err != nil {
		return 0, err
	}
	return t.number(`INSERT INTO sources (name, salt) VALUES (?, ?) RETURNING id`, s.Name, salt)
}

// renamedAway finds the source that once had a name, unless the configuration
// has it under its new one. Then the configuration is from before the rename.
func (t *tx) renamedAway(name string, all []model.RegisteredSource) (id int64, err error) {
	var current string
	_, err = t.row([]any{&id, &current}, `SELECT s.id, s.name FROM former_names f JOIN sources s ON s.id = f.source WHERE f.name = ?`, name)
	if slices.ContainsFunc(all, func(s model.RegisteredSource) bool { return s.Name == current || s.RenamedFrom == current }) {
		return 0, err
	}
	return id, err
}

// renameSource replaces any source of that name, which must have had no event.
func (t *tx) renameSource(id int64, name string) error {
	const replaced = ` WHERE source = (SELECT id FROM sources WHERE name = ?2 AND id <> ?1)`
	for _, query := range []string{
		`DELETE FROM destinations` + replaced, `DELETE FROM former_names` + replaced, `DELETE FROM holds` + replaced,
		`DELETE FROM stuck_cursors` + replaced, `UPDATE rejections SET source = ?1` + replaced,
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
	return model.Refusal(fmt.Sprintf("it has a history of its own, so it cannot take over that of %q; "+
		"remove renamed_from, and configure %[1]q beside it until that has nothing pending", old))
}

func (t *tx) registerDestination(source int64, d model.RegisteredDestination, all []model.RegisteredDestination) (model.DestinationID, error) {
	old, err := t.number(`SELECT id FROM destinations WHERE source = ? AND name = ? AND removed = 0`, source, d.RenamedFrom)
	if err == nil && old == 0 {
		// A configuration from before a rename must not start a second queue.
		var current string
		_, err = t.row([]any{&old, &current}, `
			SELECT id, name FROM destinations WHERE source = ?1 AND former_name = ?2 AND removed = 0
				AND NOT EXISTS (SELECT 1 FROM destinations WHERE source = ?1 AND name = ?2)`, source, d.Name)
		if slices.ContainsFunc(all, func(d model.RegisteredDestination) bool { return d.Name == current || d.RenamedFrom == current }) {
			old = 0
		}
	}
	if err != nil {
		return 0, err
	}
	if old != 0 {
		renamed, err := t.exec(`
			UPDATE destinations SET name = ?1, former_name = name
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
	return model.DestinationID(id), err
}

// sourceNamed is the id of the source whose name is, or was, argument 1.
const sourceNamed = `coalesce((SELECT id FROM sources WHERE name = ?1), (SELECT source FROM former_names WHERE name = ?1))`

// A source is a row of sources with its live destinations.
type source struct {
	id           int64
	salt         []byte
	used         bool
	destinations []destination
}

type destination struct {
	id    model.DestinationID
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
	// Another node may have renamed it.
	s := new(source)
	found, err := rowsOf(t, func(rows *sql.Rows) (d destination, err error) {
		var types []byte
		if err := rows.Scan(&s.id, &s.salt, &s.used, &d.id, &d.name, &types); err != nil || d.id == 0 {
			return d, err
		}
		err = json.Unmarshal(types, &d.types)
		s.destinations = append(s.destinations, d)
		return d, err
	}, `
		SELECT s.id, s.salt, s.used, coalesce(d.id, 0), coalesce(d.name, ''), d.types
		FROM sources s LEFT JOIN destinations d ON d.source = s.id AND d.removed = 0
		WHERE s.id = `+sourceNamed, name)
	if err != nil {
		return nil, err
	}
	if len(found) == 0 {
		return nil, fmt.Errorf("source %q: %w", name, model.ErrNotFound)
	}
	t.sources[name] = s
	return s, nil
}
