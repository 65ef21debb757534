package alertstore

import (
	"context"
	"time"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/store/db"
)

// The table notices has a row for each alert and channel. Its column told counts the notifications that are done: 0 for
// none, 1 after the firing, and 2 after the resolution.

const (
	// A channel that has not heard of an alert is still notified for lateNotice after the alert was resolved.
	lateNotice = 10 * time.Minute
	// No notification waits longer than longestWait.
	longestWait = 5 * time.Minute
)

// NextNotification leases the oldest notification that a channel is to get, or returns nil. Each node asks for its own
// channels, so it does not matter which node fired the alert.
func (s *Store) NextNotification(ctx context.Context, channel string, lease time.Duration) (*model.Notification, error) {
	var id, stage, resolvedAfter int64
	found, err := db.Read(ctx, s.db, func(q *db.Conn) bool {
		now := q.Clock().UnixMilli()
		resolvedAfter = now - lateNotice.Milliseconds()
		return q.Query(`
			SELECT a.id, 0 FROM {alerts} a WHERE (a.resolved_at = 0 OR a.resolved_at > $2)
				AND NOT EXISTS (SELECT 1 FROM {notices} WHERE alert = a.id AND channel = $1)
			UNION ALL
			SELECT n.alert, n.told FROM {notices} n JOIN {alerts} a ON a.id = n.alert
				WHERE n.channel = $1 AND n.told < 2 AND n.due_at <= $3 AND (n.told = 0 OR a.resolved_at > 0)
			ORDER BY 1 LIMIT 1`, channel, resolvedAfter, now).One(&id, &stage)
	})
	if !found {
		return nil, err
	}
	return db.Write(ctx, s.db, db.SharedLock, func(t *db.Tx) *model.Notification {
		// Every recent alert gets its row now. Otherwise a long outage of the channel would lose some.
		t.Exec(`
			INSERT INTO {notices} (alert, channel, told, attempts, due_at)
			SELECT id, CAST($1 AS text), 0, 0, 0 FROM {alerts} WHERE resolved_at = 0 OR resolved_at > $2 ORDER BY id
			ON CONFLICT DO NOTHING`, channel, resolvedAfter)
		n := &model.Notification{Channel: channel, Stage: stage}
		leased := t.Query(`
			UPDATE {notices} SET attempts = attempts + 1, due_at = $1
			WHERE alert = $2 AND channel = $3 AND told = $4 AND due_at <= $5 RETURNING attempts`,
			t.Now+lease.Milliseconds(), id, channel, stage, t.Now).One(&n.Attempt)
		alerts := scan(t.Conn, t.Query(`SELECT `+columns+` FROM {alerts} WHERE id = $1`, id))
		if !leased || len(alerts) == 0 {
			return nil
		}
		n.Alert = alerts[0]
		since := n.ResolvedAt
		if stage == 0 {
			n.State, n.ResolvedAt, since = "firing", time.Time{}, n.FiredAt
		}
		n.Age = db.FromMillis(t.Now).Sub(since)
		return n
	})
}

// EndNotification ends a lease. The notification is tried again after retryIn. If that is 0, it is done.
func (s *Store) EndNotification(ctx context.Context, n *model.Notification, retryIn time.Duration) error {
	told, attempts := n.Stage, n.Attempt
	if retryIn == 0 {
		told, attempts = told+1, 0
	}
	return s.db.Do(ctx, db.SharedLock, func(t *db.Tx) {
		t.Exec(`
			UPDATE {notices} SET told = $1, attempts = $2, due_at = $3
			WHERE alert = $4 AND channel = $5 AND told = $6 AND attempts = $7`,
			told, attempts, t.Now+retryIn.Milliseconds(), n.Cursor, n.Channel, n.Stage, n.Attempt)
	})
}

// CorrectClock makes the notifications due that would wait too long, because the clock was set back.
func CorrectClock(t *db.Tx) {
	t.Exec(`UPDATE {notices} SET due_at = $1 WHERE told < 2 AND due_at > $2`, t.Now, t.Now+longestWait.Milliseconds())
}
