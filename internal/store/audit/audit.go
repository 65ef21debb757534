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
	token, action, subject, source string
}

// NewEntry returns an entry for the actor of ctx.
func NewEntry(ctx context.Context, action, subject string) Entry {
	return Entry{Actor: model.ActorOf(ctx), token: rand.Text(), action: action, subject: subject}
}

// Of returns the entry with the source that it is about. A subject such as an event's id needs that, because the record
// outlives the event.
func (e Entry) Of(source string) Entry {
	e.source = source
	return e
}

// Write stores the entry. For a change that takes several commits, each call replaces the detail of the one before.
func (e Entry) Write(t *db.Tx, detail string) {
	t.Exec(`
		INSERT INTO {audit} (token, at, actor, address, action, subject, detail, source)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8)
		ON CONFLICT (token) DO UPDATE SET detail = excluded.detail`,
		e.token, t.Now, db.Label(e.Name), db.Label(e.Address), e.action, db.Detail(e.subject), db.Detail(detail),
		db.Label(e.source))
}

// Audit returns up to limit records after a cursor, newest first. Cursor 0 starts the list. Records are never pruned.
func (s *Store) Audit(ctx context.Context, f model.AuditFilter, cursor int64, limit int) ([]model.AuditRecord, error) {
	records, err := db.Read(ctx, s.db, func(q *db.Conn) []model.AuditRecord {
		w := new(db.Where)
		w.Add(`id < ` + w.Arg(db.Below(cursor)))
		w.Label("actor", f.Actor)
		w.Period("at", f.Since, f.Until)
		if f.Action != "" {
			operator, pattern := q.Matches(db.Label(f.Action))
			w.Add(`action ` + operator + ` ` + w.Arg(pattern))
		}
		text := `SELECT id, at, actor, address, action, subject, detail, source FROM {audit}` + w.String() +
			` ORDER BY id DESC LIMIT ` + w.Arg(limit)
		var r model.AuditRecord
		return db.All(q.Query(text, w.Args...), &r,
			&r.ID, db.Time(&r.At), &r.Name, &r.Address, &r.Action, &r.Subject, &r.Detail, &r.Source)
	})
	return records, db.Wrap("read the audit log", err)
}
