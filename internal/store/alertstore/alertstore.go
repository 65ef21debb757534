// Package alertstore keeps the alerts of all nodes, and the notifications that each channel is still to get.
package alertstore

import (
	"context"
	"crypto/rand"
	"time"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/store/db"
)

// A Store fires, lists and resolves alerts.
type Store struct{ db *db.DB }

// New returns the store in a database.
func New(d *db.DB) *Store { return &Store{d} }

const columns = `id, uid, name, subject, source, severity, summary, next_step, keeper, fired_at, resolved_at,
	CASE resolved_at WHEN 0 THEN 'firing' ELSE 'resolved' END`

func scan(query db.Query) []model.Alert {
	var a model.Alert
	return db.All(query, &a, &a.Cursor, &a.ID, &a.Name, &a.Subject, &a.Source, &a.Severity, &a.Summary, &a.NextStep,
		&a.OwnerNode, db.Time(&a.FiredAt), db.Time(&a.ResolvedAt), &a.State)
}

// Alerts returns up to limit alerts after a cursor, newest first. Cursor 0 starts the list.
func (s *Store) Alerts(ctx context.Context, resolvedToo bool, cursor int64, limit int) ([]model.Alert, error) {
	where := `resolved_at = 0 AND id < $1`
	if resolvedToo {
		where = `id < $1`
	}
	alerts, err := db.Read(ctx, s.db, func(q *db.Conn) []model.Alert {
		return scan(q.Query(`SELECT `+columns+` FROM {alerts} WHERE `+where+` ORDER BY id DESC LIMIT $2`,
			db.Below(cursor), limit))
	})
	return alerts, db.Wrap("list alerts", err)
}

// Fire raises an alert, and returns it unless it was already firing.
func (s *Store) Fire(ctx context.Context, a model.Alert) ([]model.Alert, error) {
	return db.Write(ctx, s.db, db.SharedLock, func(t *db.Tx) []model.Alert {
		return scan(t.Query(`
			INSERT INTO {alerts} (uid, name, subject, source, severity, summary, next_step, keeper, fired_at, resolved_at)
			VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, 0) ON CONFLICT DO NOTHING RETURNING `+columns,
			"alert_"+rand.Text(), a.Name, a.Subject, a.Source, a.Severity, db.Detail(a.Summary), db.Detail(a.NextStep),
			a.OwnerNode, t.Now))
	})
}

// UpdateAlert changes the text and the owner of a firing alert.
func (s *Store) UpdateAlert(ctx context.Context, a model.Alert) error {
	return s.db.Do(ctx, db.SharedLock, func(t *db.Tx) {
		t.Exec(`
			UPDATE {alerts} SET summary = $1, next_step = $2, keeper = $3
			WHERE name = $4 AND subject = $5 AND resolved_at = 0`,
			db.Detail(a.Summary), db.Detail(a.NextStep), a.OwnerNode, a.Name, a.Subject)
	})
}

// ChangeSeverity fires a firing alert again with another severity, text and owner, so that every channel is notified
// again. It returns the alert, unless the alert is resolved or already has that severity.
func (s *Store) ChangeSeverity(ctx context.Context, a model.Alert) ([]model.Alert, error) {
	// The lock is exclusive, so that no other node can lease a notification with the old severity meanwhile.
	return db.Write(ctx, s.db, db.ExclusiveLock, func(t *db.Tx) []model.Alert {
		changed := scan(t.Query(`
			UPDATE {alerts} SET severity = $1, summary = $2, next_step = $3, keeper = $4, fired_at = $5
			WHERE name = $6 AND subject = $7 AND resolved_at = 0 AND severity <> $1 RETURNING `+columns,
			a.Severity, db.Detail(a.Summary), db.Detail(a.NextStep), a.OwnerNode, t.Now, a.Name, a.Subject))
		if len(changed) > 0 {
			// Counting an attempt ends the lease of a notification that is being sent with the old severity.
			t.Exec(`
				UPDATE {notices} SET told = 0, due_at = 0, attempts = CASE told WHEN 0 THEN attempts + 1 ELSE 0 END
				WHERE alert = $1`, changed[0].Cursor)
		}
		return changed
	})
}

// Resolve ends an alert. It returns the alert, unless another node has meanwhile ended it or become its owner.
func (s *Store) Resolve(ctx context.Context, a model.Alert) ([]model.Alert, error) {
	return db.Write(ctx, s.db, db.SharedLock, func(t *db.Tx) []model.Alert {
		return scan(t.Query(`
			UPDATE {alerts} SET resolved_at = $1 WHERE id = $2 AND keeper = $3 AND resolved_at = 0 RETURNING `+columns,
			t.Now, a.Cursor, a.OwnerNode))
	})
}

// history is how long a resolved alert is kept.
const history = 30 * 24 * time.Hour

// Prune deletes the alerts that were resolved long ago.
func Prune(t *db.Tx) {
	const fromOld = ` FROM {alerts} WHERE resolved_at > 0 AND resolved_at < $1`
	t.Exec(`DELETE FROM {notices} WHERE alert IN (SELECT id`+fromOld+`)`, t.Now-history.Milliseconds())
	t.Exec(`DELETE`+fromOld, t.Now-history.Milliseconds())
}
