// Package restores notices that the store has been replaced by an earlier copy of itself. Such a copy lacks what
// operators have done since, so a key that they retired is valid again.
//
// A running node notices when an audit record that it has seen is gone. The other signs differ between the databases.
package restores

import (
	"context"
	"sync"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/store/audit"
	"github.com/postern/postern/internal/store/db"
)

// A Backend has what differs between the databases.
type Backend interface {
	// check notes a restore that the database shows, and keeps what a later start needs to notice one. It is given the id
	// of the latest audit record.
	check(ctx context.Context, d *db.DB, lastRecord int64) error
}

// A Store notices and records restores.
type Store struct {
	db      *db.DB
	backend Backend

	mu sync.Mutex
	// seen is the latest audit record at the last check.
	seen record
}

type record struct {
	id    int64
	token string
}

// New returns the store in a database.
func New(d *db.DB, backend Backend) *Store { return &Store{db: d, backend: backend} }

// Check looks for a restore. Call it about once a second, and after a change that a restore must not undo unnoticed.
func (s *Store) Check(ctx context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	var latest record
	isLost, err := db.Read(ctx, s.db, func(q *db.Conn) bool {
		q.Query(`SELECT id, token FROM {audit} ORDER BY id DESC LIMIT 1`).One(&latest.id, &latest.token)
		return s.seen.id != 0 && latest != s.seen && !q.Query(`SELECT 1 FROM {audit} WHERE token = $1`, s.seen.token).Exists()
	})
	if err == nil {
		err = s.backend.check(ctx, s.db, latest.id)
	}
	if err == nil && isLost {
		err = s.db.Do(ctx, db.ExclusiveLock, func(t *db.Tx) { note(t, "It lacks audit records that a running node has seen.") })
	}
	if err == nil {
		s.seen = latest
	}
	return err
}

// note records a restore, unless one is open. Several nodes and several signs may show the same one.
func note(t *db.Tx, cause string) {
	if _, isOpen := readOpen(t.Conn); isOpen {
		return
	}
	// A node that starts on the copy may already have recorded what has changed in its file.
	last := t.Query(`SELECT at FROM {audit} WHERE action NOT LIKE '%.file%' ORDER BY id DESC LIMIT 1`).Int()
	t.Exec(`
		INSERT INTO {restores} (noticed_at, cause, last_record_at, handled_at) VALUES ($1, $2, $3, 0)
		ON CONFLICT (noticed_at) DO UPDATE SET handled_at = 0`, t.Now, cause, last)
	audit.NewEntry(context.Background(), "restore.notice", "store").Write(t, cause)
}

func readOpen(q *db.Conn) (r model.Restore, found bool) {
	found = q.Query(`SELECT noticed_at, cause, last_record_at FROM {restores} WHERE handled_at = 0 ORDER BY noticed_at LIMIT 1`).
		One(db.Time(&r.NoticedAt), &r.Cause, db.Time(&r.LastRecordAt))
	return r, found
}

// OpenRestore returns the restore that no operator has dealt with, if there is one.
func (s *Store) OpenRestore(ctx context.Context) (r model.Restore, found bool, err error) {
	found, err = db.Read(ctx, s.db, func(q *db.Conn) (found bool) {
		r, found = readOpen(q)
		return found
	})
	return r, found, err
}

// RecordRepeat writes the audit record of a repeat. If that was complete, it also ends the open restore.
func (s *Store) RecordRepeat(ctx context.Context, detail string, complete bool) error {
	entry := audit.NewEntry(ctx, "restore.repeat", "store")
	return s.db.Do(ctx, db.ExclusiveLock, func(t *db.Tx) {
		if complete {
			end(t)
		}
		entry.Write(t, detail)
	})
}

// DismissRestore ends the open restore, and reports whether there was one.
func (s *Store) DismissRestore(ctx context.Context, reason string) (bool, error) {
	entry := audit.NewEntry(ctx, "restore.dismiss", "store")
	return db.Write(ctx, s.db, db.ExclusiveLock, func(t *db.Tx) bool {
		wasOpen := end(t)
		if wasOpen {
			entry.Write(t, reason)
		}
		return wasOpen
	})
}

func end(t *db.Tx) bool {
	return t.Exec(`UPDATE {restores} SET handled_at = $1 WHERE handled_at = 0`, t.Now) > 0
}
