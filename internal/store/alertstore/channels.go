package alertstore

import (
	"context"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/store/db"
)

// RecordSend records the result of one attempt to notify a channel. Failure is nil for a success.
func (s *Store) RecordSend(ctx context.Context, channel string, failure error, givenUp bool) error {
	const insert = `INSERT INTO {channels} AS c (name, sent_at, failing_since, error, given_up) VALUES `
	return s.db.Do(ctx, db.SharedLock, func(t *db.Tx) {
		if failure == nil {
			t.Exec(insert+`($1, $2, 0, '', 0)
				ON CONFLICT (name) DO UPDATE SET sent_at = excluded.sent_at, failing_since = 0, error = ''`,
				channel, t.Now)
			return
		}
		t.Exec(insert+`($1, 0, $2, $3, $4)
			ON CONFLICT (name) DO UPDATE SET error = excluded.error,
				failing_since = CASE c.failing_since WHEN 0 THEN excluded.failing_since ELSE c.failing_since END,
				given_up = CASE c.failing_since WHEN 0 THEN 0 ELSE c.given_up END + excluded.given_up`,
			channel, t.Now, db.Detail(failure.Error()), db.Bit(givenUp))
	})
}

// Channels returns the health of the named channels.
func (s *Store) Channels(ctx context.Context, names []string) ([]model.ChannelHealth, error) {
	all, err := db.Read(ctx, s.db, func(q *db.Conn) (all []model.ChannelHealth) {
		for _, name := range names {
			c := model.ChannelHealth{Name: name}
			q.Query(`SELECT sent_at, failing_since, error, given_up FROM {channels} WHERE name = $1`, name).
				One(db.Time(&c.LastSentAt), db.Time(&c.FailingSince), &c.Error, &c.GivenUp)
			// A firing alert owes a channel one notification in all, and a resolved alert owes it two.
			c.Waiting = q.Query(`
				SELECT CAST(coalesce(sum(CASE a.resolved_at WHEN 0 THEN 1 ELSE 2 END - n.told), 0) AS bigint)
				FROM {notices} n JOIN {alerts} a ON a.id = n.alert WHERE n.channel = $1 AND n.told < 2`, name).Int()
			all = append(all, c)
		}
		return all
	})
	return all, db.Wrap("read the alert channels", err)
}
