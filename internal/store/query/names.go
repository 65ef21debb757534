package query

import (
	"context"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/store/db"
)

// NamesSQL selects a source's name, a destination's name, and whether that is a former name. It works on every released
// format, so it can run on a store that has not been migrated.
const NamesSQL = `
	SELECT name, '', false FROM {sources}
	UNION SELECT name, '', true FROM {former_names}
	UNION SELECT s.name, d.name, false FROM {destinations} d JOIN {sources} s ON s.id = d.source WHERE d.removed = 0
	UNION SELECT s.name, d.former_name, true FROM {destinations} d JOIN {sources} s ON s.id = d.source
		WHERE d.former_name <> ''
	ORDER BY 1, 2`

// StoredNames returns the names of all sources and destinations that the store has had.
func (s *Store) StoredNames(ctx context.Context) (model.StoredNames, error) {
	names, err := db.Read(ctx, s.db, func(q *db.Conn) (names model.StoredNames) {
		var route model.Route
		var isFormer bool
		for range q.Query(NamesSQL).Each(&route.Source, &route.Destination, &isFormer) {
			names.Add(route, isFormer)
		}
		return names
	})
	return names, db.Wrap("list sources", err)
}

// FormerNames returns the names that a source has had before, unless another source has them now.
func (s *Store) FormerNames(ctx context.Context, source string) ([]string, error) {
	names, err := db.Read(ctx, s.db, func(q *db.Conn) []string {
		var name string
		return db.All(q.Query(`
			SELECT f.name FROM {former_names} f JOIN {sources} s ON s.id = f.source
			WHERE s.name = $1 AND f.name NOT IN (SELECT name FROM {sources})`, db.Label(source)), &name, &name)
	})
	return names, db.Wrap("list a source's former names", err)
}
