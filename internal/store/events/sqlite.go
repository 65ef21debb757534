package events

import "github.com/postern/postern/internal/store/dedupe"

// SQLite returns the backend for SQLite, where the one writer needs no locks and can count row numbers itself.
func SQLite(index *dedupe.SQLite) func() Backend {
	return func() Backend { return &sqlite{index: index} }
}

type sqlite struct {
	index *dedupe.SQLite
	last  rowIDs
}

func (s *sqlite) prefetch(t *tx, arrivals []*arrival) {
	keys := make([]dedupe.Key, 0, 3*len(arrivals))
	for _, a := range arrivals {
		keys = append(keys, a.identity.key, a.fingerprint.key)
		if a.Object != "" {
			keys = append(keys, a.object.key)
		}
	}
	t.keys.SetPrefetched(s.index.FindAll(t.Tx, keys))
}

func (s *sqlite) newRowIDs(t *tx) rowIDs {
	if s.last.event == 0 {
		// In a damaged store, a payload may have outlived its event.
		t.Query(`
			SELECT max(coalesce((SELECT max(seq) FROM postern_events), 0),
					coalesce((SELECT max(event) FROM postern_payloads), 0)),
				coalesce((SELECT max(id) FROM postern_objects), 0)`).One(&s.last.event, &s.last.object)
	}
	s.last.event++
	s.last.object++
	return s.last
}

// reserve does nothing, because counting takes no round trips.
func (*sqlite) reserve(*tx, int) {}

// addFormerKeys does nothing, because no node of an earlier version can share the file.
func (*sqlite) addFormerKeys(*tx, *arrival) {}

// noteFirstEvents writes at once, because a rename may be the next job of this transaction.
func (*sqlite) noteFirstEvents(t *tx, sources []int64) {
	t.Exec(`UPDATE postern_sources SET used = 1 WHERE id IN (SELECT value FROM json_each($1))`, sources)
}
