package audit

import (
	"context"
	"time"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/store/db"
)

// LostByFailover is the cause of a loss that a running node has noticed.
const LostByFailover = "It was restored, or replaced by a standby that lagged."

// NoteLoss records that the store lacks commits that it had made. The cause is one or more sentences for the operator.
func NoteLoss(t *db.Tx, cause string) {
	t.Exec(`INSERT INTO {losses} (noticed_at, cause) VALUES ($1, $2) ON CONFLICT DO NOTHING`, t.Now, db.Detail(cause))
}

// LastLoss returns the latest loss that was noticed after a time, if there is one.
func (s *Store) LastLoss(ctx context.Context, after time.Time) (loss model.Loss, found bool, err error) {
	found, err = db.Read(ctx, s.db, func(q *db.Conn) bool {
		return q.Query(`SELECT noticed_at, cause FROM {losses} WHERE noticed_at > $1 ORDER BY noticed_at DESC LIMIT 1`,
			after.UnixMilli()).One(db.Time(&loss.NoticedAt), &loss.Cause)
	})
	return loss, found, err
}
