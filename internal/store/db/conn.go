package db

import (
	"context"
	"fmt"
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
