package retention

import (
	"context"
	"time"

	"github.com/postern/postern/internal/store/db"
	"github.com/postern/postern/internal/store/dedupe"
	"github.com/postern/postern/internal/store/record"
)

// PruneDedupeKeys forgets the fingerprints that have expired. Unless before is zero, it also forgets the pruned events
// and the objects that were last seen before that time. A repeat of such an event is then a new event. The objects of
// the ledger's payments stay.
//
// It reads all keys, because an index by age would slow down every arrival.
func (s *Store) PruneDedupeKeys(ctx context.Context, before time.Time) error {
	// The sweep sees only the table, and a journal of format 2 would bring back the keys that it deletes.
	err := s.index.Flush(ctx)
	lock := db.SharedLock
	if !before.IsZero() {
		// An arrival must not find the key of a payment that is half deleted.
		lock = db.ExclusiveLock
	}
	for next := []byte{}; err == nil && next != nil; {
		after := next
		next, err = db.Write(ctx, s.db, lock, func(t *db.Tx) []byte { return sweep(t, after, before.UnixMilli()) })
	}
	return db.Wrap("prune dedupe keys", err)
}

// sweep prunes some of the keys that follow a key. It returns the last key that it looked at, or nil at the end.
func sweep(t *db.Tx, after []byte, before int64) (last []byte) {
	if !t.Query(`
		SELECT digest FROM (SELECT digest FROM {marks} WHERE digest > $1 ORDER BY digest LIMIT $2) part
		ORDER BY digest DESC LIMIT 1`, after, db.SweepRows).One(&last) {
		return nil
	}
	forgotten := map[dedupe.Kind][]int64{}
	var kind dedupe.Kind
	var ref int64
	// The kinds are identity, fingerprint and object. An old event may still be queued when newer ones are long gone,
	// so a payment is forgotten only when all events up to its last one are pruned.
	for range t.Query(`
		DELETE FROM {marks} AS m WHERE digest > $1 AND digest <= $2 AND CASE kind
			WHEN 1 THEN seen_at < $3 AND NOT EXISTS (SELECT 1 FROM {events} WHERE seq = ref AND digest = m.digest)
			WHEN 2 THEN CASE ref WHEN 0 THEN seen_at < $3 ELSE ref < $4 END
			WHEN 3 THEN seen_at < $3 AND EXISTS (SELECT 1 FROM {objects} WHERE id = ref AND updated_at < $3
				AND last_event < coalesce((SELECT min(seq) FROM {events}), last_event + 1))
				AND NOT EXISTS (SELECT 1 FROM {payments} WHERE id = m.ref)
				AND NOT EXISTS (SELECT 1 FROM {payments} WHERE listed <> id AND listed = m.ref)
		END
		RETURNING kind, ref`, after, last, before, t.Now).Each(&kind, &ref) {
		forgotten[kind] = append(forgotten[kind], ref)
	}
	if events := forgotten[dedupe.Identity]; len(events) > 0 {
		t.Exec(`DELETE FROM {pruned} WHERE event`+t.In("$1"), events)
		// No event has the number 0. This row lets a search still say that events have been pruned.
		t.Upsert("pruned", `ON CONFLICT DO NOTHING`).Int("event", 0).Int("body_check", 0)
	}
	if objects := forgotten[dedupe.Object]; len(objects) > 0 {
		for _, table := range []string{"{progress}", "{stuck}", "{findings}"} {
			t.Exec(`DELETE FROM `+table+` WHERE object`+t.In("$1"), objects)
		}
		var name string
		names := db.All(t.Query(`DELETE FROM {objects} WHERE id`+t.In("$1")+` RETURNING name`, objects), &name, &name)
		t.Exec(`DELETE FROM {terms} WHERE term`+t.In("$1")+` AND kind = $2 AND ref`+t.In("$3"), names, record.TermObject, objects)
		// SQLite gives new payments the ids above the highest one that remains.
		const highest = `coalesce((SELECT max(id) FROM {objects}), 0)`
		t.Exec(`UPDATE {stuck_cursors} SET object = ` + highest + ` WHERE object > ` + highest)
	}
	return last
}
