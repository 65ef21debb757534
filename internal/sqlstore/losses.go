package sqlstore

import (
	"context"
	"time"
)

// A Loss is a time when the store was found to lack commits that it had made.
type Loss struct {
	NoticedAt time.Time
	// Cause is one or more sentences for the operator.
	Cause string
}

// LastLoss returns the latest loss that was noticed after a time, if there is one.
func (s *Store) LastLoss(ctx context.Context, after time.Time) (loss Loss, found bool, err error) {
	found, err = one(ctx, s.reader, []any{instant{&loss.NoticedAt}, &loss.Cause},
		`SELECT noticed_at, cause FROM losses WHERE noticed_at > ? ORDER BY noticed_at DESC LIMIT 1`, after.UnixMilli())
	return loss, found, err
}

func (t *tx) noteLoss(cause string) error {
	_, err := t.exec(`INSERT INTO losses (noticed_at, cause) VALUES (?, ?) ON CONFLICT DO NOTHING`, t.now, clean(cause, maxDetail))
	return err
}
