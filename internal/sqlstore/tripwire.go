package sqlstore

import (
	"context"
	"crypto/sha256"
	"fmt"

	"github.com/postern/postern/internal/model"
)

// restFactor cool-downs pass between two automatic quarantines, so whoever holds
// captured requests can stop delivery for at most a fifth of the time.
const restFactor = 4

// NoteReplays adds to the requests that all nodes have seen replayed, and
// reports whether that began a quarantine. A burst begins one at most, however
// long it lasts, and never lengthens it.
func (s *Store) NoteReplays(ctx context.Context, name string, fingerprints [][sha256.Size]byte, wire model.QuarantineThreshold) (began bool, err error) {
	replayed := map[digest]bool{}
	for _, fingerprint := range fingerprints[:min(len(fingerprints), wire.Replays)] {
		replayed[digest(fingerprint[:])] = true
	}
	a := newAct(ctx, "sources.quarantine", name)
	// Not alone: strangers set the pace of these, and all nodes would wait for each.
	return write(ctx, s, together, func(t *tx) (bool, error) {
		source, err := t.source(name)
		if err != nil {
			return false, err
		}
		if _, err := t.number(`SELECT id FROM sources WHERE id = ? /*shared: FOR UPDATE */`, source.id); err != nil {
			return false, err
		}
		for key := range replayed {
			t.insert(noteReplay, source.id, key[:], t.now)
		}
		if _, err := t.exec(`DELETE FROM replays WHERE source = ? AND seen_at <= ?`, source.id, t.now-wire.Window.Milliseconds()); err != nil {
			return false, err
		}
		distinct, err := t.number(`SELECT count(*) FROM replays WHERE source = ?`, source.id)
		if err != nil || distinct < int64(wire.Replays) {
			return false, err
		}
		return t.trip(a, source.id, wire, fmt.Sprintf("at least %d distinct signed requests were replayed within %s", distinct, wire.Window))
	})
}

var noteReplay = newInserter(`INSERT OR FAIL INTO replays`, `source, digest bytea, seen_at`,
	`ON CONFLICT (source, digest) DO UPDATE SET seen_at = excluded.seen_at`)

func (t *tx) trip(a act, source int64, wire model.QuarantineThreshold, reason string) (began bool, err error) {
	until, quietAt := t.now+wire.Cooldown.Milliseconds(), t.now+wire.Window.Milliseconds()
	changed, err := t.exec(`
		INSERT INTO holds AS h (source, destination, kind, since, until, rearm_at, reason) VALUES (?1, 0, 'quarantined', ?2, ?3, ?4, ?5)
		ON CONFLICT (source, destination, kind) DO UPDATE SET since = ?2, until = ?3, rearm_at = ?4, reason = ?5
		WHERE h.until <> 0 AND h.until <= ?2 AND h.rearm_at <= ?2`,
		source, t.now, until, max(until+restFactor*wire.Cooldown.Milliseconds(), quietAt), reason)
	switch {
	case err != nil:
	case changed > 0:
		return true, t.audit(a, "for "+wire.Cooldown.String()+": "+reason)
	default:
		_, err = t.exec(`UPDATE holds SET rearm_at = ?1 WHERE source = ?2 AND kind = 'quarantined' AND rearm_at < ?1`, quietAt, source)
	}
	return false, err
}
