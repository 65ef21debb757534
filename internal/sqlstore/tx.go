package sqlstore

import (
	"context"
	"crypto/rand"
	"database/sql"
	"fmt"
	"time"
)

// A session is the writer's connection with its prepared statements. Its
// statements take no caller's context: one caller giving up must not undo the
// commit of the others.
type session struct {
	db         *sql.DB
	conn       *sql.Conn
	statements map[string]*sql.Stmt
	pending    []pendingRows
}

func (s *session) prepare(query string) (statement *sql.Stmt, err error) {
	if s.conn == nil {
		if s.conn, err = s.db.Conn(context.Background()); err != nil {
			return nil, err
		}
		s.statements = map[string]*sql.Stmt{}
	}
	if statement = s.statements[query]; statement == nil {
		if statement, err = s.conn.PrepareContext(context.Background(), query); err != nil {
			return nil, err
		}
		s.statements[query] = statement
	}
	return statement, nil
}

func (s *session) run(query string, args ...any) (sql.Result, error) {
	if err := s.flush(); err != nil {
		return nil, err
	}
	statement, err := s.prepare(query)
	if err != nil {
		return nil, err
	}
	return statement.ExecContext(context.Background(), args...)
}

// exec returns the number of rows changed.
func (s *session) exec(query string, args ...any) (int64, error) {
	result, err := s.run(query, args...)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

// QueryContext makes a session a querier.
func (s *session) QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	if err := s.flush(); err != nil {
		return nil, err
	}
	statement, err := s.prepare(query)
	if err != nil {
		return nil, err
	}
	return statement.QueryContext(ctx, args...)
}

func (s *session) begin() (*tx, error) {
	if _, err := s.run(`BEGIN IMMEDIATE`); err != nil {
		s.reset()
		return nil, fmt.Errorf("begin: %w", err)
	}
	return &tx{
		session: s, now: time.Now().UnixMilli(),
		sources: map[string]*source{}, marks: map[digest]mark{}, queued: map[DestinationID]bool{},
	}, nil
}

// reset rolls back and hands the connection to the pool, which replaces it if
// it is broken. The rollback fails harmlessly if the database has done it.
func (s *session) reset() {
	if s.conn == nil {
		return
	}
	s.pending = nil
	_, _ = s.run(`ROLLBACK`)
	for _, statement := range s.statements {
		_ = statement.Close()
	}
	_ = s.conn.Close()
	s.conn = nil
}

// A tx is one transaction, shared by a batch of jobs.
type tx struct {
	*session
	// now is the store's clock, in Unix milliseconds.
	now int64
	// These are read once for the batch.
	sources             map[string]*source
	lastSeq, lastObject int64
	// marks are this transaction's own, and fileShards asks it to file older ones.
	marks      map[digest]mark
	recent     *recentMarks
	fileShards int
	// queued lists the destinations to wake after the commit.
	queued map[DestinationID]bool
}

// rowsOf is collect inside a transaction.
func rowsOf[T any](t *tx, scan func(*sql.Rows) (T, error), query string, args ...any) ([]T, error) {
	return collect(context.Background(), t, scan, query, args...)
}

// row runs a query for at most one row and scans it.
func (t *tx) row(into []any, query string, args ...any) (found bool, err error) {
	rows, err := rowsOf(t, func(rows *sql.Rows) (bool, error) { return true, rows.Scan(into...) }, query, args...)
	return len(rows) > 0, err
}

// number runs a query for one integer, and returns 0 if there is no row.
func (t *tx) number(query string, args ...any) (n int64, err error) {
	_, err = t.row([]any{&n}, query, args...)
	return n, err
}

// probe writes random bytes, since a database may skip rewriting equal ones.
func (t *tx) probe(size int) error {
	fill := make([]byte, size)
	_, _ = rand.Read(fill) // It never fails.
	_, err := t.exec(`INSERT INTO probe (id, fill) VALUES (1, ?) ON CONFLICT (id) DO UPDATE SET fill = excluded.fill`, fill)
	return err
}
