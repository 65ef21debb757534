package holds

import (
	"context"
	"crypto/sha256"
	"fmt"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/store/audit"
	"github.com/postern/postern/internal/store/db"
	"github.com/postern/postern/internal/store/dedupe"
	"github.com/postern/postern/internal/store/routes"
)

// restFactor cool-downs must pass between two automatic quarantines. So an attacker with captured requests can stop
// delivery for at most a fifth of the time.
const restFactor = 4

// NoteReplays adds to the replayed requests that all nodes have seen, and reports whether that started a quarantine. A
// burst of replays starts at most one quarantine, however long the burst lasts, and never extends it.
func (s *Store) NoteReplays(
	ctx context.Context, name string, fingerprints [][sha256.Size]byte, threshold model.QuarantineThreshold,
) (started bool, err error) {
	replayed := map[dedupe.Key]bool{}
	for _, fingerprint := range fingerprints[:min(len(fingerprints), threshold.Replays)] {
		replayed[dedupe.Key(fingerprint[:])] = true
	}
	entry := audit.NewEntry(ctx, "sources.quarantine", name)
	// The lock is shared, because attackers decide how often this runs, and all nodes would wait for an exclusive lock.
	return db.Write(ctx, s.db, db.SharedLock, func(t *db.Tx) bool {
		source := routes.Find(t, name).ID
		t.LockRows("sources", "id", []int64{source})
		for key := range replayed {
			t.Upsert("replays", `ON CONFLICT (source, digest) DO UPDATE SET seen_at = excluded.seen_at`).
				Int("source", source).Blob("digest", key[:]).Int("seen_at", t.Now)
		}
		t.Exec(`DELETE FROM {replays} WHERE source = $1 AND seen_at <= $2`, source, t.Now-threshold.Window.Milliseconds())
		distinct := t.Query(`SELECT count(*) FROM {replays} WHERE source = $1`, source).Int()
		if distinct < int64(threshold.Replays) {
			return false
		}
		reason := fmt.Sprintf("at least %d distinct signed requests were replayed within %s", distinct, threshold.Window)
		started := quarantine(t, source, threshold, reason, entry.Name)
		if started {
			entry.Write(t, "for "+threshold.Cooldown.String()+": "+reason)
		}
		return started
	})
}

// quarantine starts a quarantine, unless there is one, or the last one ended too recently.
func quarantine(t *db.Tx, source int64, threshold model.QuarantineThreshold, reason, actor string) (started bool) {
	until := t.Now + threshold.Cooldown.Milliseconds()
	quietAt := t.Now + threshold.Window.Milliseconds()
	rearmAt := max(until+restFactor*threshold.Cooldown.Milliseconds(), quietAt)
	changed := t.Exec(`
		INSERT INTO {holds} AS h (source, destination, kind, since, until, rearm_at, reason, actor)
		VALUES ($1, 0, 'quarantined', $2, $3, $4, $5, $6)
		ON CONFLICT (source, destination, kind) DO UPDATE SET since = $2, until = $3, rearm_at = $4, reason = $5, actor = $6
		WHERE h.until <> 0 AND h.until <= $2 AND h.rearm_at <= $2`, source, t.Now, until, rearmAt, reason, db.Label(actor))
	if changed == 0 {
		t.Exec(`UPDATE {holds} SET rearm_at = $1 WHERE source = $2 AND kind = 'quarantined' AND rearm_at < $1`,
			quietAt, source)
	}
	return changed > 0
}
