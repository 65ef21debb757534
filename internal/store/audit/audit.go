// Package audit keeps the audit log, the console's sessions, and the record of lost commits.
package audit

import (
	"context"
	"crypto/rand"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/store/db"
)

// A Store reads and writes those records.
type Store struct{ db *db.DB }

// New returns the store in a database.
func New(d *db.DB) *Store { return &Store{d} }

// An Entry is the audit record of one change. It is written in the transaction that makes the change.
type Entry struct {
	model.Actor
	token, action, subject string
}

// NewEntry returns an entry for the actor of ctx.
func NewEntry(ctx context.Context, action, subject string) Entry {
	return Entry{model.ActorOf(ctx), rand.Text(), action, subject}
}

// Write stores the entry. For a change that takes several commits, each call replaces the detail of the one before.
func (e Entry) Write(t *db.Tx, detail string) {
	t.Exec(`
		INSERT INTO {audit} (token, at, actor, address, action, subject, detail) VALUES ($1, $2, $3, $4, $5, $6, $7)
		ON CONFLICT (token) DO UPDATE SET detail = excluded.detail`,
		e.token, t.Now, db.Label(e.Name), db.Label(e.Address), e.action, db.Detail(e.subject), db.Detail(detail))
}

// Audit returns up to limit records after a cursor, newest first. Cursor 0 starts the list. Records are never pruned.
func (s *Store) Audit(ctx context.Context, cursor int64, limit int) ([]model.AuditRecord, error) {
	records, err := db.Read(ctx, s.db, func(q *db.Conn) []model.AuditRecord {
		var r model.AuditRecord
		return db.All(q.Query(`
			SELECT id, at, actor, address, action, subject, detail FROM {audit} WHERE id < $1 ORDER BY id DESC LIMIT $2`,
			db.Below(cursor), limit), &r, &r.ID, db.Time(&r.At), &r.Name, &r.Address, &r.Action, &r.Subject, &r.Detail)
	})
	return records, db.Wrap("read the audit log", err)
}
