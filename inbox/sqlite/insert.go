package sqlite

import (
	"context"
	"errors"
	"strings"

	"github.com/ncruces/go-sqlite3"

	"github.com/postern/postern/internal/store/db"
)

// Inserting is the writer's largest cost. So it uses the driver directly, which saves converting each value twice.

// An insertKey names one prepared INSERT statement.
type insertKey struct {
	table, columns, onConflict string
	count                      int
}

// Insert inserts rows in a few fixed numbers at a time, so that few statements are prepared.
func (t *transaction) Insert(_ context.Context, tables []*db.Rows) error {
	return t.withDriver(func(conn *sqlite3.Conn) error {
		for _, rows := range tables {
			key, done := insertKey{table: rows.Table, columns: rows.ColumnNames(), onConflict: rows.OnConflict}, 0
			for _, key.count = range []int{16, 4, 1} {
				for ; rows.Count-done >= key.count; done += key.count {
					if err := t.insert(conn, key, rows.Columns, done); err != nil {
						return err
					}
				}
			}
		}
		return nil
	})
}

// insert inserts key.count rows, from the one with index first.
func (e *engine) insert(conn *sqlite3.Conn, key insertKey, columns []db.Column, first int) (err error) {
	statement := e.inserts[key]
	if statement == nil {
		values := `(?` + strings.Repeat(`, ?`, len(columns)-1) + `)`
		// OR FAIL saves SQLite a journal for each statement. After any failure, the whole transaction is undone.
		statement, _, err = conn.Prepare(`INSERT OR FAIL INTO postern_` + key.table + ` AS existing (` + key.columns + `)
			VALUES ` + values + strings.Repeat(`, `+values, key.count-1) + ` ` + key.onConflict)
		if err != nil {
			return err
		}
		e.inserts[key] = statement
	}
	param := 0
	for row := first; row < first+key.count; row++ {
		for i := 0; i < len(columns) && err == nil; i++ {
			param++
			switch c := &columns[i]; {
			case c.Texts != nil:
				err = statement.BindText(param, c.Texts[row])
			case c.Blobs != nil:
				err = statement.BindBlob(param, c.Blobs[row])
			case c.Ints[row].Valid:
				err = statement.BindInt64(param, c.Ints[row].Int64)
			}
		}
	}
	if err == nil {
		err = statement.Exec()
	}
	// This frees the bodies, and makes NULL the value of each parameter that the next call does not set.
	return errors.Join(err, statement.ClearBindings())
}
