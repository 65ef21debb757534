package sqlstore

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"time"
)

// maxDuplicates of one event are listed. All are counted.
const maxDuplicates = 16

var insertDuplicate = newInserter(`INSERT OR FAIL INTO duplicates`, `event, number, received_at, key_id text, trace_id text`, ``)

// maxVariants bounds the differing duplicates that are kept with one event.
const maxVariants = 8

// noteDuplicate keeps a duplicate whose body differs. If event_id is badly
// chosen it is really another event, and an operator can still deliver it.
func (t *tx) noteDuplicate(c *claim) (suspect bool, err error) {
	a, seq := c.Arrival, c.refs[byIdentity]
	var bodyDigest []byte
	var number, erasedAt int64
	found, err := t.row([]any{&bodyDigest, &suspect, &number, &erasedAt}, `
		UPDATE events SET duplicates = duplicates + 1 WHERE seq = ? AND digest = ?
		RETURNING body_digest, type <> ? OR status <> ?, duplicates, erased_at`, seq, c.keys[byIdentity][:], a.Type, a.Status)
	if found && number <= maxDuplicates {
		t.insert(insertDuplicate, seq, number, a.ReceivedAt.UnixMilli(), a.KeyID, a.TraceID)
	}
	if err != nil || !found || erasedAt != 0 || bytes.Equal(bodyDigest, a.BodyDigest[:]) {
		return suspect, err
	}
	var kept, same int64
	if _, err := t.row([]any{&kept, &same}, `SELECT count(*), count(*) FILTER (WHERE body_digest = ?) FROM variants WHERE event = ?`,
		a.BodyDigest[:], seq); err != nil || kept >= maxVariants || same > 0 {
		return suspect, err
	}
	facts, err := json.Marshal(a)
	if err == nil {
		t.insert(insertVariant, seq, kept+1, a.BodyDigest[:], string(facts), a.Body)
	}
	return suspect, err
}

var insertVariant = newInserter(`INSERT OR FAIL INTO variants`, `event, number, body_digest bytea, facts text, body bytea`, ``)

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

// Promote makes a variant an event of its own, queues it, and returns its id.
// The id is new, since the app would drop it under the old one. Promoting a
// variant again changes nothing.
func (s *Store) Promote(ctx context.Context, id string, number int) (string, error) {
	original, _, err := s.identity(ctx, id)
	if err != nil {
		return "", err
	}
	key, _ := parseID(id)
	promotion := newAct(ctx, "events.promote", id)
	return write(ctx, s, alone, func(t *tx) (string, error) {
		var a Arrival
		var facts []byte
		found, err := t.row([]any{&a.Source, &facts, &a.Body}, `
			SELECT s.name, v.facts, v.body FROM events e
			JOIN sources s ON s.id = e.source JOIN variants v ON v.event = e.seq
			WHERE e.seq = ? AND e.digest = ? AND v.number = ?`, original.ref, key[:], number)
		if err != nil {
			return "", err
		}
		if !found {
			return "", fmt.Errorf("variant %d of that event: %w", number, ErrNotFound)
		}
		if err := json.Unmarshal(facts, &a); err != nil {
			return "", err
		}
		a.Body, a.BodyDigest = append([]byte{}, a.Body...), sha256.Sum256(a.Body)
		a.Identity = a.BodyDigest
		c, err := t.claim(&a, key[:])
		if err != nil {
			return "", err
		}
		promoted := formatID(c.keys[byIdentity][:])
		if c.refs[byIdentity] != unknown {
			return promoted, nil
		}
		if err := t.store(c); err != nil {
			return "", err
		}
		return promoted, t.audit(promotion, fmt.Sprintf("variant %d became %s", number, promoted))
	})
}
