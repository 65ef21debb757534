package events

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/postern/postern/internal/store/db"
	"github.com/postern/postern/internal/store/dedupe"
)

// CountReplays adds to how often events have been replayed. The counts are by event id. A replay itself writes nothing,
// so that a flood of replays costs no commits.
func (s *Store) CountReplays(ctx context.Context, counts map[string]int64, at time.Time) error {
	ids, err := db.Read(ctx, s.parts.DB, func(q *db.Conn) map[int64]string {
		ids := map[int64]string{}
		for id := range counts {
			if e, found := dedupe.FindEvent(q, s.parts.Index, id); found {
				ids[e.Ref] = id
			}
		}
		return ids
	})
	if len(ids) == 0 {
		return err
	}
	return s.parts.DB.Do(ctx, db.SharedLock, func(t *db.Tx) {
		for _, seq := range slices.Sorted(maps.Keys(ids)) {
			identity, _ := dedupe.ParseID(ids[seq])
			t.Exec(`UPDATE {events} SET replays = replays + $1, replayed_at = $2 WHERE seq = $3 AND digest = $4`,
				counts[ids[seq]], at.UnixMilli(), seq, identity[:])
		}
	})
}
