package postgres

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/postern/postern/internal/store/db"
)

// insertInto returns one statement for all the tables, which gets an array for each column.
func insertInto(tables []*db.Rows) (statement string, args []any) {
	var parts []string
	// Counting the rows that must be new makes the server write their tables first, in the order given.
	count := `0`
	for i, rows := range tables {
		arrays := make([]string, len(rows.Columns))
		for j, c := range rows.Columns {
			array, kind := arrayOf(c)
			args = append(args, array)
			arrays[j] = "$" + strconv.Itoa(len(args)) + "::" + kind + "[]"
		}
		name, returning := "part"+strconv.Itoa(i), ``
		if rows.MustBeNew {
			count, returning = count+` + (SELECT count(*) FROM `+name+`)`, ` RETURNING 1`
		}
		parts = append(parts, name+` AS (INSERT INTO postern.`+rows.Table+` AS existing (`+rows.ColumnNames()+`)
			SELECT * FROM unnest(`+strings.Join(arrays, ", ")+`) `+rows.OnConflict+returning+`)`)
	}
	return `WITH ` + strings.Join(parts, ", ") + ` SELECT ` + count, args
}

// orConflict returns [db.ErrConflict] if another node was first with a row that must be new, and otherwise err.
func orConflict(err error, tables []*db.Rows) error {
	const uniqueViolation = "23505"
	failure, ok := errors.AsType[*pgconn.PgError](err)
	if ok && failure.Code == uniqueViolation &&
		slices.ContainsFunc(tables, func(rows *db.Rows) bool { return rows.MustBeNew && rows.Table == failure.TableName }) {
		return db.ErrConflict
	}
	return err
}

// arrayOf returns a column's values, and the name of their type.
func arrayOf(c db.Column) (array any, kind string) {
	switch {
	case c.Texts != nil:
		return c.Texts, "text"
	case c.Blobs != nil:
		return pgtype.FlatArray[[]byte](c.Blobs), "bytea"
	}
	ints := make([]int64, len(c.Ints))
	for i, n := range c.Ints {
		if !n.Valid {
			return c.Ints, "bigint" // These encode more slowly.
		}
		ints[i] = n.Int64
	}
	return ints, "bigint"
}
