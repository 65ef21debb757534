// Package sqlstore is the inbox on a SQL database: it stores each event once,
// queues its deliveries in the same commit, and leases them to workers.
//
// All writes that are waiting share one commit. Package storetest holds the
// suite that every database must pass.
package sqlstore

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/base32"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"
)

// ErrNotFound means that the store has no such event or destination.
var ErrNotFound = errors.New("not found")

// A Refusal is a request that the store understood and will not carry out.
// Trying again does not help.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// A Database is a migrated database. Its commits must be durable.
type Database struct {
	// Writer is used through one connection. Reader must not block it.
	Writer, Reader *sql.DB
	// Release is called last when the store closes.
	Release func() error
}

// Close closes whichever parts are open.
func (db Database) Close() error {
	var errs []error
	for _, pool := range []*sql.DB{db.Reader, db.Writer} {
		if pool != nil {
			errs = append(errs, pool.Close())
		}
	}
	return errors.Join(append(errs, db.Release())...)
}

// A Store is an inbox. It is safe for concurrent use.
type Store struct {
	db     Database
	writer *writer

	mu      sync.Mutex
	wakeups map[DestinationID]chan struct{}
}

// OpenExclusive returns the store in a database that no other process is
// using. Any lease there was left by a crash, so it is taken back at once.
func OpenExclusive(ctx context.Context, db Database) (*Store, error) {
	s := &Store{db: db, wakeups: map[DestinationID]chan struct{}{}}
	s.writer = newWriter(db.Writer, s.wake)
	err := s.writer.do(ctx, func(t *tx) error {
		// A crash can leave a commit that is readable but not yet synced, and
		// a repeat of that event is answered without writing. This write
		// syncs it first.
		if err := t.probe(16); err != nil {
			return err
		}
		_, err := t.exec(`
			UPDATE queue INDEXED BY queue_due SET due_at = leased_at
			WHERE destination IN (SELECT id FROM destinations) AND due_at > ? AND leased_at IS NOT NULL`, t.now)
		return err
	})
	if err != nil {
		s.writer.close()
		return nil, fmt.Errorf("take back leases: %w", err)
	}
	return s, nil
}

// Close waits for the writes under way and releases the database.
func (s *Store) Close() error {
	s.writer.close()
	return s.db.Close()
}

// Wakeups returns a channel that gets a value after a commit that queued
// something for the destination. It is meant for one receiver.
func (s *Store) Wakeups(id DestinationID) <-chan struct{} { return s.wakeup(id) }

func (s *Store) wakeup(id DestinationID) chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.wakeups[id] == nil {
		s.wakeups[id] = make(chan struct{}, 1)
	}
	return s.wakeups[id]
}

func (s *Store) wake(id DestinationID) {
	select {
	case s.wakeup(id) <- struct{}{}:
	default:
	}
}

// A digest is a SHA-256 cut to the size that the store keeps.
type digest [16]byte

func salted(kind markKind, salt, sum []byte) digest {
	var input [64]byte
	full := sha256.Sum256(append(append(append(input[:0], byte(kind)), salt...), sum...))
	return digest(full[:])
}

// An event's id is its salted identity. So a store restored from a backup gives
// a resent event the id that the app already knows.
const idPrefix = "msg_"

var idEncoding = base32.NewEncoding("0123456789abcdefghjkmnpqrstvwxyz").WithPadding(base32.NoPadding)

func formatID(identity []byte) string { return idPrefix + idEncoding.EncodeToString(identity) }

func parseID(id string) (identity digest, ok bool) {
	decoded, err := idEncoding.DecodeString(strings.TrimPrefix(id, idPrefix))
	if err != nil || len(decoded) != len(identity) || formatID(decoded) != id {
		return identity, false
	}
	return digest(decoded), true
}

// maxLabel bounds the text that is kept to show and filter by. Identity and
// order rest on digests, so cutting it merges nothing.
const maxLabel = 256

// clean makes a stranger's text fit any database, so that it cannot fail the
// commit that it shares.
func clean(text string, limit int) string {
	return strings.ToValidUTF8(strings.ReplaceAll(text[:min(len(text), limit)], "\x00", "\uFFFD"), "\uFFFD")
}

func fromMillis(ms int64) time.Time { return time.UnixMilli(ms).UTC() }

// collect runs a query and scans each row.
func collect[T any](ctx context.Context, q querier, scan func(*sql.Rows) (T, error), query string, args ...any) ([]T, error) {
	rows, err := q.QueryContext(ctx, query, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var all []T
	for rows.Next() {
		one, err := scan(rows)
		if err != nil {
			return nil, err
		}
		all = append(all, one)
	}
	return all, rows.Err()
}

type querier interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

func scanInt(rows *sql.Rows) (n int64, err error) {
	err = rows.Scan(&n)
	return n, err
}
