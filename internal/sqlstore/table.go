package sqlstore

import (
	"context"
	"database/sql"
	"slices"
	"strings"
)

// A table is one that SQLite holds, as a copy reads it. Both databases give it
// the same columns.
type table struct {
	name    string
	rows    int64
	columns []string
	// key holds the primary key's places among the columns.
	key      []int
	inserter *inserter
}

// tablesOf asks the database, so that a table added later cannot be left behind.
func tablesOf(ctx context.Context, s *Store) ([]*table, error) {
	tables, err := collect(ctx, s.db.Reader, func(rows *sql.Rows) (*table, error) {
		t := new(table)
		return t, rows.Scan(&t.name)
	}, `SELECT substr(name, length('postern_') + 1) FROM sqlite_schema WHERE type = 'table' AND name GLOB 'postern_*' ORDER BY name`)
	// These are the file's own, and the app's.
	tables = slices.DeleteFunc(tables, func(t *table) bool {
		return slices.Contains([]string{"migrations", "journal", "probe", "registrations", "copying", "once"}, t.name)
	})
	for _, t := range tables {
		if err == nil {
			err = t.describe(ctx, s)
		}
	}
	return tables, err
}

func (t *table) describe(ctx context.Context, s *Store) error {
	kinds := map[string]columnKind{"INTEGER": integerColumn, "TEXT": textColumn, "BLOB": bytesColumn}
	declared, err := collect(ctx, s.db.Reader, func(rows *sql.Rows) (string, error) {
		var name, kind string
		var inKey bool
		err := rows.Scan(&name, &kind, &inKey)
		if inKey {
			t.key = append(t.key, len(t.columns))
		}
		t.columns = append(t.columns, name)
		return name + " " + string(kinds[kind]), err
	}, `SELECT name, type, pk > 0 FROM pragma_table_info(?) ORDER BY pk`, "postern_"+t.name)
	if err != nil {
		return err
	}
	t.inserter = newInserter(`INSERT INTO `+t.name, strings.Join(declared, ","), ``)
	t.rows, err = t.count(ctx, s)
	return err
}

func (t *table) count(ctx context.Context, s *Store) (n int64, err error) {
	_, err = one(ctx, s.reader, []any{&n}, `SELECT count(*) FROM `+t.name)
	return n, err
}

func (t *table) keyColumns(suffix string) string {
	names := make([]string, len(t.key))
	for i, place := range t.key {
		names[i] = t.columns[place] + suffix
	}
	return strings.Join(names, ", ")
}

// lastRow returns nil if there is none.
func (t *table) lastRow(ctx context.Context, s *Store) ([]any, error) {
	return t.read(ctx, s, ` ORDER BY `+t.keyColumns(" DESC")+` LIMIT 1`)
}

// One commit of a copy has at most copyRows, and no more once they reach copyBytes.
const (
	copyRows  = 2000
	copyBytes = 2 << 20
)

// rowsAfter returns some rows, laid end to end.
func (t *table) rowsAfter(ctx context.Context, s *Store, last []any) ([]any, error) {
	var where string
	var args []any
	if last != nil {
		where = ` WHERE (` + t.keyColumns("") + `) > (?` + strings.Repeat(", ?", len(t.key)-1) + `)`
		for _, place := range t.key {
			args = append(args, last[place])
		}
	}
	return t.read(ctx, s, where+` ORDER BY `+t.keyColumns("")+` LIMIT ?`, append(args, copyRows)...)
}

func (t *table) read(ctx context.Context, s *Store, rest string, args ...any) (values []any, err error) {
	rows, err := s.reader.QueryContext(ctx, `SELECT `+strings.Join(t.columns, ", ")+` FROM `+t.name+rest, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	cells := make([]any, len(t.columns))
	for i, kind := range t.inserter.kinds {
		cells[i] = map[columnKind]any{integerColumn: new(sql.NullInt64), textColumn: new(string), bytesColumn: new([]byte)}[kind]
	}
	for size := 0; size < copyBytes && rows.Next(); {
		if err := rows.Scan(cells...); err != nil {
			return nil, err
		}
		for _, cell := range cells {
			switch cell := cell.(type) {
			case *sql.NullInt64:
				value, _ := cell.Value() // It never fails.
				values = append(values, value)
			case *string:
				values, size = append(values, *cell), size+len(*cell)
			case *[]byte:
				values, size = append(values, *cell), size+len(*cell)
			}
		}
	}
	return values, rows.Err()
}
