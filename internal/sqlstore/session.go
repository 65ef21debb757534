package sqlstore

import (
	"context"
	"database/sql"
	"database/sql/driver"
)

// A session is one connection, on which the store runs its own transactions.
// They are begun and ended by statement, so that SQLite's prepared statements
// outlast them. PostgreSQL's are left to its driver.
type session struct {
	*dialect
	db *sql.DB
	// ctx bounds the transaction under way.
	ctx        context.Context
	conn       *sql.Conn
	statements map[string]*sql.Stmt
	pending    []pendingRows
}

func (s *session) connect() (err error) {
	if s.conn == nil {
		s.conn, err = s.db.Conn(s.ctx)
		s.statements = map[string]*sql.Stmt{}
	}
	return err
}

func (s *session) prepare(query string) (statement *sql.Stmt, err error) {
	if statement = s.statements[query]; statement == nil {
		if statement, err = s.conn.PrepareContext(s.ctx, s.translate(query)); err != nil {
			return nil, err
		}
		s.statements[query] = statement
	}
	return statement, nil
}

// send runs a statement ahead of the rows that wait to be inserted, and returns
// the number of rows changed.
func (s *session) send(query string, args ...any) (int64, error) {
	if s.shared {
		return handle{s.dialect, s.conn}.exec(s.ctx, query, args...)
	}
	statement, err := s.prepare(query)
	if err != nil {
		return 0, err
	}
	return changed(statement.ExecContext(s.ctx, args...))
}

// exec returns the number of rows changed.
func (s *session) exec(query string, args ...any) (int64, error) {
	if err := s.flush(); err != nil {
		return 0, err
	}
	return s.send(query, args...)
}

// ask runs a query that does not concern the rows that wait to be inserted.
func (s *session) ask(query string, args ...any) (*sql.Rows, error) {
	if s.shared {
		return handle{s.dialect, s.conn}.QueryContext(s.ctx, query, args...)
	}
	statement, err := s.prepare(query)
	if err != nil {
		return nil, err
	}
	return statement.QueryContext(s.ctx, args...)
}

// QueryContext makes a session a querier. The transaction's context is used.
func (s *session) QueryContext(_ context.Context, query string, args ...any) (*sql.Rows, error) {
	if err := s.flush(); err != nil {
		return nil, err
	}
	return s.ask(query, args...)
}

// abandon undoes the transaction. That fails harmlessly if SQLite has done it.
// A connection to PostgreSQL on which it fails, or that is suspect, is dropped:
// it may lead to a server that is no longer the primary.
func (s *session) abandon(suspect bool) {
	if s.pending = nil; s.conn == nil {
		return
	}
	if _, err := s.send(`ROLLBACK`); s.shared && (err != nil || suspect) {
		_ = s.conn.Raw(func(any) error { return driver.ErrBadConn })
	}
	s.release()
}

// release hands the connection to the pool, which replaces it if it is broken.
func (s *session) release() {
	if s.conn == nil {
		return
	}
	for _, statement := range s.statements {
		_ = statement.Close()
	}
	_ = s.conn.Close()
	s.conn = nil
}
