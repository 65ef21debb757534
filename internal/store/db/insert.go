package db

import (
	"database/sql"
	"fmt"
	"slices"
	"strings"
)

// Rows holds the rows that wait to be inserted into one table. Inserting many at once halves SQLite's work, and saves
// PostgreSQL a round trip for each. They are inserted before the transaction's next statement or its commit.
//
// Each row must name the same columns in the same order:
//
//	t.Insert("pruned").Int("event", seq).Int("body_check", check)
type Rows struct {
	Table string
	// OnConflict is empty, or a whole ON CONFLICT clause. It may refer to the stored row as "existing".
	OnConflict string
	// MustBeNew makes a conflict an [ErrConflict].
	MustBeNew bool
	Columns   []Column
	Count     int

	// next is the index of the column that gets the next value.
	next int
}

// A Column holds the values of one column, in the slice that suits its type.
type Column struct {
	Name  string
	Ints  []sql.NullInt64
	Texts []string
	Blobs [][]byte
}

// Insert starts a row.
func (t *Tx) Insert(table string) *Rows { return t.Upsert(table, "") }

// Upsert starts a row that has an ON CONFLICT clause.
func (t *Tx) Upsert(table, onConflict string) *Rows {
	for _, rows := range t.pending {
		if rows.Table == table && rows.OnConflict == onConflict {
			rows.Count++
			rows.next = 0
			return rows
		}
	}
	rows := &Rows{Table: table, OnConflict: onConflict, Count: 1}
	t.pending = append(t.pending, rows)
	return rows
}

// InsertNew starts a row that the transaction has found to be absent. The table's unique index has the last word: it
// makes us wait for any node that is inserting the same row. If that node commits, our transaction starts again.
func (t *Tx) InsertNew(table string) *Rows {
	rows := t.Insert(table)
	rows.MustBeNew = true
	return rows
}

// Int adds an integer to the row.
func (r *Rows) Int(column string, n int64) *Rows {
	return r.NullInt(column, sql.NullInt64{Int64: n, Valid: true})
}

// NullInt adds an integer or NULL to the row.
func (r *Rows) NullInt(column string, n sql.NullInt64) *Rows {
	c := r.column(column)
	c.Ints = append(roomy(c.Ints), n)
	return r
}

// Text adds text to the row. Text from a sender must have passed [Clean].
func (r *Rows) Text(column, text string) *Rows {
	c := r.column(column)
	c.Texts = append(roomy(c.Texts), text)
	return r
}

// Blob adds bytes to the row. Nil is stored as no bytes, and not as NULL.
func (r *Rows) Blob(column string, value []byte) *Rows {
	if value == nil {
		value = []byte{}
	}
	c := r.column(column)
	c.Blobs = append(roomy(c.Blobs), value)
	return r
}

// roomy gives a column that gets its second value room for a busy commit's rows, so that it is not copied again and again while it grows.
func roomy[T any](values []T) []T {
	if len(values) == 1 {
		return slices.Grow(values, 47)
	}
	return values
}

// column returns the next column. A row that differs from the first one gets a new column, which check then finds.
func (r *Rows) column(name string) *Column {
	r.next++
	if r.next <= len(r.Columns) && r.Columns[r.next-1].Name == name {
		return &r.Columns[r.next-1]
	}
	r.Columns = append(r.Columns, Column{Name: name})
	return &r.Columns[len(r.Columns)-1]
}

// ColumnNames returns the names of the columns, separated by commas.
func (r *Rows) ColumnNames() string {
	names := make([]string, len(r.Columns))
	for i, c := range r.Columns {
		names[i] = c.Name
	}
	return strings.Join(names, ", ")
}

func (r *Rows) check() error {
	for _, c := range r.Columns {
		if max(len(c.Ints), len(c.Texts), len(c.Blobs)) != r.Count {
			return fmt.Errorf("insert into %s: the rows differ in column %s", r.Table, c.Name)
		}
	}
	return nil
}

func (t *Tx) takePending() []*Rows {
	pending := t.pending
	t.pending = nil
	for _, rows := range pending {
		t.Fail(rows.check())
	}
	return pending
}

func (t *Tx) insertPending() {
	if pending := t.takePending(); len(pending) > 0 && !t.Failed() {
		t.Fail(t.engineTx.Insert(t.ctx, pending))
	}
}
