package sqlstore

import (
	"context"
	"time"
)

// CountReplays adds to how often events, by id, have been replayed. A replay
// itself writes nothing, so that a flood of them costs no commits.
func (s *Store) CountReplays(ctx context.Context, counts map[string]int64, at time.Time) error {
	ids := map[int64]string{}
	for id := range counts {
		identity, found, err := s.identity(ctx, id)
		if err != nil {
			return err
		}
		if found {
			ids[identity.ref] = id
		}
	}
	if len(ids) == 0 {
		return nil
	}
	return s.do(ctx, together, &job{run: func(t *tx) error {
		for _, seq := range sortedIDs(ids) {
			key, _ := parseID(ids[seq])
			if _, err := t.exec(`UPDATE events SET replays = replays + ?, replayed_at = ? WHERE seq = ? AND digest = ?`,
				counts[ids[seq]], at.UnixMilli(), seq, key[:]); err != nil {
				return err
			}
		}
		return nil
	}})
}
