package sqlstore

import (
	"context"
	"crypto/rand"
	"database/sql"
	"fmt"
	"time"

	"github.com/postern/postern/internal/model"
)

const alertColumns = `id, uid, name, subject, source, severity, summary, next_step, keeper, fired_at, resolved_at`

func scanAlert(rows *sql.Rows) (a model.Alert, err error) {
	err = rows.Scan(&a.Cursor, &a.ID, &a.Name, &a.Subject, &a.Source, &a.Severity, &a.Summary, &a.NextStep, &a.OwnerNode,
		instant{&a.FiredAt}, instant{&a.ResolvedAt})
	if a.State = "firing"; !a.ResolvedAt.IsZero() {
		a.State = "resolved"
	}
	return a, err
}

// Alerts returns up to limit alerts, newest first, that come after the cursor
// unless that is 0.
func (s *Store) Alerts(ctx context.Context, resolvedToo bool, cursor int64, limit int) ([]model.Alert, error) {
	where := `resolved_at = 0 AND `
	if resolvedToo {
		where = ``
	}
	alerts, err := collect(ctx, s.reader, scanAlert, `SELECT `+alertColumns+` FROM alerts WHERE `+where+`id < ? ORDER BY id DESC LIMIT ?`, below(cursor), limit)
	if err != nil {
		return nil, fmt.Errorf("list alerts: %w", err)
	}
	return alerts, nil
}

// Fire raises an alert, and returns it unless it was already firing.
func (s *Store) Fire(ctx context.Context, a model.Alert) ([]model.Alert, error) {
	return write(ctx, s, together, func(t *tx) ([]model.Alert, error) {
		return rowsOf(t, scanAlert, `
			INSERT INTO alerts (uid, name, subject, source, severity, summary, next_step, keeper, fired_at, resolved_at)
			VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, 0) ON CONFLICT DO NOTHING RETURNING `+alertColumns,
			"alert_"+rand.Text(), a.Name, a.Subject, a.Source, a.Severity, clean(a.Summary, maxDetail), clean(a.NextStep, maxDetail), a.OwnerNode, t.now)
	})
}

// UpdateAlert changes the text and the keeper of a firing alert.
func (s *Store) UpdateAlert(ctx context.Context, a model.Alert) error {
	_, err := write(ctx, s, together, func(t *tx) (int64, error) {
		return t.exec(`UPDATE alerts SET summary = ?, next_step = ?, keeper = ? WHERE name = ? AND subject = ? AND resolved_at = 0`,
			clean(a.Summary, maxDetail), clean(a.NextStep, maxDetail), a.OwnerNode, a.Name, a.Subject)
	})
	return err
}

// ChangeSeverity fires a firing alert again with another severity, text and keeper,
// so that every channel is told again. It returns the alert, unless that has been
// resolved or already has that severity.
func (s *Store) ChangeSeverity(ctx context.Context, a model.Alert) ([]model.Alert, error) {
	// The lock is exclusive, or another node could lease a notice with the old severity unseen.
	return write(ctx, s, alone, func(t *tx) ([]model.Alert, error) {
		changed, err := rowsOf(t, scanAlert, `
			UPDATE alerts SET severity = ?1, summary = ?2, next_step = ?3, keeper = ?4, fired_at = ?5
			WHERE name = ?6 AND subject = ?7 AND resolved_at = 0 AND severity <> ?1 RETURNING `+alertColumns,
			a.Severity, clean(a.Summary, maxDetail), clean(a.NextStep, maxDetail), a.OwnerNode, t.now, a.Name, a.Subject)
		if err != nil || len(changed) == 0 {
			return nil, err
		}
		// Counting an attempt ends the lease of a notice that is being sent with the old severity.
		_, err = t.exec(`UPDATE notices SET told = 0, due_at = 0, attempts = CASE told WHEN 0 THEN attempts + 1 ELSE 0 END WHERE alert = ?`,
			changed[0].Cursor)
		return changed, err
	})
}

// Resolve ends an alert, and returns it unless another node has meanwhile ended
// it or become its keeper.
func (s *Store) Resolve(ctx context.Context, a model.Alert) ([]model.Alert, error) {
	return write(ctx, s, together, func(t *tx) ([]model.Alert, error) {
		return rowsOf(t, scanAlert, `UPDATE alerts SET resolved_at = ? WHERE id = ? AND keeper = ? AND resolved_at = 0 RETURNING `+alertColumns,
			t.now, a.Cursor, a.OwnerNode)
	})
}

// newsLife is how long after its end an alert is still news to a channel that
// has not heard of it.
const newsLife = 10 * time.Minute

// NextNotification leases the oldest notice that a channel is owed, or returns nil.
// The channels that a node has owe their own notices, so it does not matter
// which node fired the alert.
func (s *Store) NextNotification(ctx context.Context, channel string, lease time.Duration) (*model.Notification, error) {
	now, err := s.Now(ctx)
	if err != nil {
		return nil, err
	}
	n := model.Notification{Channel: channel}
	var id int64
	found, err := one(ctx, s.reader, []any{&id, &n.Stage}, `
		SELECT a.id, 0 FROM alerts a WHERE (a.resolved_at = 0 OR a.resolved_at > ?2)
			AND NOT EXISTS (SELECT 1 FROM notices WHERE alert = a.id AND channel = ?1)
		UNION ALL
		SELECT n.alert, n.told FROM notices n JOIN alerts a ON a.id = n.alert
		WHERE n.channel = ?1 AND n.told < 2 AND n.due_at <= ?3 AND (n.told = 0 OR a.resolved_at > 0)
		ORDER BY 1 LIMIT 1`, channel, now.Add(-newsLife).UnixMilli(), now.UnixMilli())
	if !found {
		return nil, err
	}
	return write(ctx, s, together, func(t *tx) (*model.Notification, error) {
		// Every alert that is news gets its row now, or a long outage would lose some.
		if _, err := t.exec(`
			INSERT INTO notices (alert, channel, told, attempts, due_at)
			SELECT id, CAST(? AS text), 0, 0, 0 FROM alerts WHERE resolved_at = 0 OR resolved_at > ? ORDER BY id ON CONFLICT DO NOTHING`,
			channel, now.Add(-newsLife).UnixMilli()); err != nil {
			return nil, err
		}
		leased, err := t.row([]any{&n.Attempt}, `
			UPDATE notices SET attempts = attempts + 1, due_at = ? WHERE alert = ? AND channel = ? AND told = ? AND due_at <= ? RETURNING attempts`,
			t.now+lease.Milliseconds(), id, channel, n.Stage, t.now)
		if !leased {
			return nil, err
		}
		alerts, err := rowsOf(t, scanAlert, `SELECT `+alertColumns+` FROM alerts WHERE id = ?`, id)
		if len(alerts) == 0 {
			return nil, err
		}
		n.Alert, n.Age = alerts[0], fromMillis(t.now).Sub(alerts[0].ResolvedAt)
		if n.Stage == 0 {
			n.State, n.ResolvedAt, n.Age = "firing", time.Time{}, fromMillis(t.now).Sub(n.FiredAt)
		}
		return &n, nil
	})
}

// EndNotification has a notice tried again after a wait or, if that is 0, not again.
func (s *Store) EndNotification(ctx context.Context, n *model.Notification, retryIn time.Duration) error {
	told, attempts := n.Stage, n.Attempt
	if retryIn == 0 {
		told, attempts = told+1, 0
	}
	_, err := write(ctx, s, together, func(t *tx) (int64, error) {
		return t.exec(`UPDATE notices SET told = ?, attempts = ?, due_at = ? WHERE alert = ? AND channel = ? AND told = ? AND attempts = ?`,
			told, attempts, t.now+retryIn.Milliseconds(), n.Cursor, n.Channel, n.Stage, n.Attempt)
	})
	return err
}
