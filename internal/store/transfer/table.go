package transfer

import (
	"database/sql"
	"slices"
	"strings"

	"github.com/postern/postern/internal/store/db"
)

// A table is one table of the SQLite store. It has the same columns in PostgreSQL.
type table struct {
	name    string
	rows    int64
	columns []column
}

type column struct {
	name string
	// kind is INTEGER, TEXT or BLOB.
	kind  string
	inKey bool
}

// A row has one cell for each column. A cell uses the field for its column's kind.
type row []cell

type cell struct {
	number sql.NullInt64
	bytes  []byte
}

// readTables asks SQLite for the tables, so that a table that is added later cannot be left behind.
func readTables(q *db.Conn) (tables []*table) {
	// These belong to the file itself, or to the app.
	skipped := []string{"migrations", "journal", "probe", "registrations", "copying", "once", "origin"}
	var name string
	for range q.Query(`
		SELECT substr(name, length('postern_') + 1) FROM sqlite_schema
		WHERE type = 'table' AND name GLOB 'postern_*' ORDER BY name`).Each(&name) {
		if !slices.Contains(skipped, name) {
			tables = append(tables, &table{name: name})
		}
	}
	for _, t := range tables {
		var c column
		query := q.Query(`SELECT name, type, pk > 0 FROM pragma_table_info($1) ORDER BY pk`, "postern_"+t.name)
		t.columns = db.All(query, &c, &c.name, &c.kind, &c.inKey)
		t.rows = t.count(q)
	}
	return tables
}

func (t *table) count(q *db.Conn) int64 {
	return q.Query(`SELECT count(*) FROM {` + t.name + `}`).Int()
}

// key lists the columns of the primary key, each followed by a suffix.
func (t *table) key(suffix string) string {
	var names []string
	for _, c := range t.columns {
		if c.inKey {
			names = append(names, c.name+suffix)
		}
	}
	return strings.Join(names, ", ")
}

// lastRow returns one row, or none if the table is empty.
func (t *table) lastRow(q *db.Conn) []row { return t.read(q, ` ORDER BY `+t.key(" DESC")+` LIMIT 1`) }

// One commit of a copy has at most maxRows, and no more once they reach maxBytes.
const (
	maxRows  = 2000
	maxBytes = 2 << 20
)

// rowsAfter returns the next rows after the given ones.
func (t *table) rowsAfter(q *db.Conn, done []row) []row {
	w := new(db.Where)
	if len(done) > 0 {
		var params []string
		for i, last := range done[len(done)-1] {
			switch c := t.columns[i]; {
			case !c.inKey:
			case c.kind == "INTEGER":
				params = append(params, w.Arg(last.number))
			case c.kind == "TEXT":
				params = append(params, w.Arg(string(last.bytes)))
			default:
				params = append(params, w.Arg(last.bytes))
			}
		}
		w.Add(`(` + t.key("") + `) > (` + strings.Join(params, ", ") + `)`)
	}
	rest := w.String() + ` ORDER BY ` + t.key("") + ` LIMIT ` + w.Arg(maxRows)
	return t.read(q, rest, w.Args...)
}

func (t *table) read(q *db.Conn, rest string, args ...any) (rows []row) {
	current := make(row, len(t.columns))
	names, fields := make([]string, len(t.columns)), make([]any, len(t.columns))
	for i, c := range t.columns {
		names[i], fields[i] = c.name, &current[i].bytes
		if c.kind == "INTEGER" {
			fields[i] = &current[i].number
		}
	}
	size := 0
	for range q.Query(`SELECT `+strings.Join(names, ", ")+` FROM {`+t.name+`}`+rest, args...).Each(fields...) {
		rows = append(rows, slices.Clone(current))
		for _, cell := range current {
			size += len(cell.bytes)
		}
		if size >= maxBytes {
			break
		}
	}
	return rows
}

func (t *table) insert(tx *db.Tx, rows []row) {
	for _, row := range rows {
		values := tx.Insert(t.name)
		for i, c := range t.columns {
			switch c.kind {
			case "INTEGER":
				values.NullInt(c.name, row[i].number)
			case "TEXT":
				values.Text(c.name, string(row[i].bytes))
			default:
				values.Blob(c.name, row[i].bytes)
			}
		}
	}
}
