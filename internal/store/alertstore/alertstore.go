// Package alertstore keeps the alerts of all nodes, and the notifications that each channel is still to get.
package alertstore

import (
	"context"
	"crypto/rand"
	"database/sql"
	"encoding/json"
	"fmt"
	"time"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/store/codec"
	"github.com/postern/postern/internal/store/db"
)

// A Store fires, lists and resolves alerts.
type Store struct{ db *db.DB }

// New returns the store in a database.
func New(d *db.DB) *Store { return &Store{d} }

const columns = `id, uid, name, subject, source, severity, summary, next_step, keeper, fired_at, resolved_at,
	about, clears, clears_at, CASE resolved_at WHEN 0 THEN 'firing' ELSE 'resolved' END`

func summaryCell(a model.Alert) codec.Cell {
	return codec.AlertSummary.At().With(a.Name + " " + a.Subject)
}

func storedSummary(t *db.Tx, a model.Alert) string {
	return t.EncodeText(summaryCell(a), db.Detail(a.Summary))
}

func scan(q *db.Conn, query db.Query) []model.Alert {
	var a model.Alert
	summary := q.Text(&a.Summary, func() codec.Cell { return summaryCell(a) })
	return db.All(query, &a, &a.Cursor, &a.ID, &a.Name, &a.Subject, &a.Source, &a.Severity, summary, &a.NextStep,
		&a.OwnerNode, db.Time(&a.FiredAt), db.Time(&a.ResolvedAt), targetScanner{&a.About}, &a.Clears,
		db.Time(&a.ClearsAt), &a.State)
}

// A targetScanner reads the column about.
type targetScanner struct{ into *model.AlertTarget }

func (s targetScanner) Scan(value any) error {
	var text sql.NullString
	err := text.Scan(value)
	*s.into = model.AlertTarget{}
	_ = json.Unmarshal([]byte(text.String), s.into) // An alert with a damaged target must still be shown and resolved.
	return err
}

func targetJSON(a model.Alert) string {
	text, _ := json.Marshal(a.About) //nolint:errchkjson // Strings and integers always encode.
	return string(text)
}

// Alerts returns up to limit alerts after a cursor, newest first. Cursor 0 starts the list.
func (s *Store) Alerts(ctx context.Context, resolvedToo bool, cursor int64, limit int) ([]model.Alert, error) {
	where := `resolved_at = 0 AND id < $1`
	if resolvedToo {
		where = `id < $1`
	}
	alerts, err := db.Read(ctx, s.db, func(q *db.Conn) []model.Alert {
		return scan(q, q.Query(`SELECT `+columns+` FROM {alerts} WHERE `+where+` ORDER BY id DESC LIMIT $2`,
			db.Below(cursor), limit))
	})
	return alerts, db.Wrap("list alerts", err)
}

// Alert returns one alert, firing or resolved.
func (s *Store) Alert(ctx context.Context, id string) (model.Alert, error) {
	return db.Read(ctx, s.db, func(q *db.Conn) model.Alert {
		found := scan(q, q.Query(`SELECT `+columns+` FROM {alerts} WHERE uid = $1`, db.Label(id)))
		if len(found) == 0 {
			q.Fail(fmt.Errorf("alert %w; a resolved alert is kept for 30 days", model.ErrNotFound))
			return model.Alert{}
		}
		return found[0]
	})
}

// Fire raises an alert, and returns it unless it was already firing.
func (s *Store) Fire(ctx context.Context, a model.Alert) ([]model.Alert, error) {
	return db.Write(ctx, s.db, db.SharedLock, func(t *db.Tx) []model.Alert {
		return scan(t.Conn, t.Query(`
			INSERT INTO {alerts} (uid, name, subject, source, severity, summary, next_step, keeper, fired_at, resolved_at,
				about, clears, clears_at)
			VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, 0, $10, $11, $12) ON CONFLICT DO NOTHING RETURNING `+columns,
			"alert_"+rand.Text(), a.Name, a.Subject, a.Source, a.Severity, storedSummary(t, a), db.Detail(a.NextStep),
			a.OwnerNode, t.Now, targetJSON(a), a.Clears, db.Millis(a.ClearsAt)))
	})
}

// UpdateAlert changes the text and the owner of a firing alert.
func (s *Store) UpdateAlert(ctx context.Context, a model.Alert) error {
	return s.db.Do(ctx, db.SharedLock, func(t *db.Tx) {
		t.Exec(`
			UPDATE {alerts} SET summary = $1, next_step = $2, keeper = $3, about = $6, clears = $7, clears_at = $8
			WHERE name = $4 AND subject = $5 AND resolved_at = 0`,
			storedSummary(t, a), db.Detail(a.NextStep), a.OwnerNode, a.Name, a.Subject,
			targetJSON(a), a.Clears, db.Millis(a.ClearsAt))
	})
}

// ChangeSeverity fires a firing alert again with another severity, text and owner, so that every channel is notified
// again. It returns the alert, unless the alert is resolved or already has that severity.
func (s *Store) ChangeSeverity(ctx context.Context, a model.Alert) ([]model.Alert, error) {
	// The lock is exclusive, so that no other node can lease a notification with the old severity meanwhile.
	return db.Write(ctx, s.db, db.ExclusiveLock, func(t *db.Tx) []model.Alert {
		changed := scan(t.Conn, t.Query(`
			UPDATE {alerts} SET severity = $1, summary = $2, next_step = $3, keeper = $4, fired_at = $5,
				about = $8, clears = $9, clears_at = $10
			WHERE name = $6 AND subject = $7 AND resolved_at = 0 AND severity <> $1 RETURNING `+columns,
			a.Severity, storedSummary(t, a), db.Detail(a.NextStep), a.OwnerNode, t.Now, a.Name, a.Subject,
			targetJSON(a), a.Clears, db.Millis(a.ClearsAt)))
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
		return scan(t.Conn, t.Query(`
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
