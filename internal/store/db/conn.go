package db

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/postern/postern/internal/model"
)

// A Conn runs statements, and keeps the first error. It is for one goroutine.
type Conn struct {
	Dialect
	db     *DB
	ctx    context.Context
	runner Runner
	// flush runs before each statement, so that the statement sees every row that was inserted before it.
	flush func()
	err   error
}

func (d *DB) connOn(ctx context.Context, runner Runner) *Conn {
	return &Conn{Dialect: d.engine, db: d, ctx: ctx, runner: runner, flush: func() {}}
}

// Fail makes err the result, unless err is nil or there has been an error before.
func (c *Conn) Fail(err error) {
	if c.err == nil {
		c.err = err
	}
}

// Refuse fails with a [model.Refusal].
func (c *Conn) Refuse(format string, args ...any) {
	c.Fail(model.Refusal(fmt.Sprintf(format, args...)))
}

// Failed reports whether there has been an error. A loop that waits for a row must check it.
func (c *Conn) Failed() bool { return c.err != nil }

// Clock reads the store's clock.
func (c *Conn) Clock() time.Time { return c.db.engine.Now(c) }

// Both runs two reads at once. It must not be used in a transaction.
func (c *Conn) Both(first, second func(*Conn)) {
	other := c.db.connOn(c.ctx, c.db.Reader)
	var reading sync.WaitGroup
	reading.Go(func() { second(other) })
	first(c)
	reading.Wait()
	c.Fail(other.err)
}

// Exec runs a statement, and returns the number of rows that it changed.
func (c *Conn) Exec(statement string, args ...any) int64 {
	c.flush()
	if c.Failed() {
		return 0
	}
	result, err := c.runner.ExecContext(c.ctx, c.db.tables.Replace(statement), c.Args(statement, args)...)
	if err != nil {
		c.Fail(err)
		return 0
	}
	changed, err := result.RowsAffected()
	c.Fail(err)
	return changed
}

// A Query is a statement that returns rows. It runs when one of its methods is called.
type Query struct {
	conn *Conn
	text string
	args []any
}

// Query returns a query that has not run yet.
func (c *Conn) Query(text string, args ...any) Query { return Query{c, text, args} }

// Each scans one row after another into the same variables. The loop's body must not run another statement.
func (q Query) Each(into ...any) func(yield func() bool) {
	return func(yield func() bool) {
		c := q.conn
		c.flush()
		if c.Failed() {
			return
		}
		rows, err := c.runner.QueryContext(c.ctx, c.db.tables.Replace(q.text), c.Args(q.text, q.args)...)
		if err != nil {
			c.Fail(err)
			return
		}
		defer rows.Close()
		for rows.Next() {
			c.Fail(rows.Scan(into...))
			if c.Failed() || !yield() {
				break
			}
		}
		c.Fail(rows.Err())
	}
}

// All returns a copy of *item for each row. The pointers in fields must lead into item.
func All[T any](q Query, item *T, fields ...any) (all []T) {
	for range q.Each(fields...) {
		all = append(all, *item)
	}
	return all
}

// One scans the only row, and reports whether there was one.
func (q Query) One(into ...any) (found bool) {
	for range q.Each(into...) {
		found = true
	}
	return found && !q.conn.Failed()
}

// Exists reports whether a query for one integer finds a row.
func (q Query) Exists() bool { return q.One(new(int64)) }

// Int returns the one integer that a query selects, or 0 if there is no row.
func (q Query) Int() (n int64) {
	q.One(&n)
	return n
}

// Ints returns a query's only column.
func (q Query) Ints() []int64 {
	var n int64
	return All(q, &n, &n)
}

// Joined is the SQL that joins the integers of all rows into one text, for [Query.JoinedInts].
func Joined(expression string) string {
	return `coalesce(string_agg(CAST(` + expression + ` AS text), ' '), '')`
}

// JoinedInts returns the integers of a query for [Joined], in no order. It is several times as fast as Ints.
func (q Query) JoinedInts() []int64 {
	var text string
	q.One(&text)
	ints := make([]int64, 0, strings.Count(text, " ")+1)
	for word := range strings.FieldsSeq(text) {
		n, err := strconv.ParseInt(word, 10, 64)
		q.conn.Fail(err)
		ints = append(ints, n)
	}
	return ints
}
