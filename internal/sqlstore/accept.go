package sqlstore

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"time"
)

// An Arrival is a verified request. Its JSON form is how a variant is stored.
type Arrival struct {
	Source string `json:"-"`
	// Identity is equal for all attempts at one event, and Fingerprint for
	// all copies of one attempt. SignedAt is zero unless Fingerprint covers it.
	Identity    [sha256.Size]byte `json:"-"`
	Fingerprint [sha256.Size]byte `json:"-"`
	SignedAt    time.Time         `json:"-"`

	EventID string `json:"event_id"`
	Type    string `json:"type"`
	// ObjectKey orders events if Object is not empty.
	Object     string `json:"object"`
	ObjectKind string `json:"object_kind"`
	ObjectKey  []byte `json:"object_key"`
	Status     string `json:"status"`
	Rank       int    `json:"rank"`
	Final      bool   `json:"final"`

	ReceivedAt  time.Time   `json:"received_at"`
	KeyID       string      `json:"key_id"`
	TraceID     string      `json:"trace_id"`
	ContentType string      `json:"content_type"`
	Header      http.Header `json:"header"`

	Body       []byte            `json:"-"`
	BodyDigest [sha256.Size]byte `json:"-"`
}

// A Novelty says whether the store had met an arrival.
type Novelty int

// A Replay repeats a fingerprint. A Duplicate is a known event under a new one.
const (
	New Novelty = iota
	Duplicate
	Replay
)

// A Receipt is the store's answer to an arrival.
type Receipt struct {
	Novelty Novelty
	// ID is empty for a replay whose identity has been altered.
	ID string
}

// Accept stores an arrival, unless it is known, and queues its deliveries in
// the same commit. A nil error means that the event survives a crash, whoever
// stored it. After an error it may or may not be stored; calling again is safe.
func (s *Store) Accept(ctx context.Context, a Arrival) (Receipt, error) {
	for _, label := range []*string{&a.EventID, &a.Type, &a.Object, &a.ObjectKind, &a.Status, &a.KeyID, &a.TraceID, &a.ContentType} {
		*label = clean(*label, maxLabel)
	}
	if a.Body == nil {
		a.Body = []byte{}
	}
	receipt, err := write(ctx, s, func(t *tx) (Receipt, error) { return t.accept(&a) })
	if err != nil {
		return Receipt{}, fmt.Errorf("store event: %w", err)
	}
	return receipt, nil
}

func (t *tx) accept(a *Arrival) (Receipt, error) {
	source, err := t.source(a.Source)
	if err != nil {
		return Receipt{}, err
	}
	identity, fingerprint := salted(source.salt, a.Identity), salted(source.salt, a.Fingerprint)
	var signedAt int64
	if !a.SignedAt.IsZero() {
		signedAt = a.SignedAt.Unix()
	}
	fresh, err := t.exec(`INSERT OR IGNORE INTO fingerprints (source, signed_at, digest, seen_at) VALUES (?, ?, ?, ?)`,
		source.id, signedAt, fingerprint[:], t.now)
	if err != nil {
		return Receipt{}, err
	}
	receipt := Receipt{ID: formatID(identity[:])}
	if fresh == 0 {
		known, err := t.number(`SELECT 1 FROM identities WHERE digest = ?`, identity[:])
		if receipt.Novelty = Replay; known == 0 {
			receipt.ID = ""
		}
		return receipt, err
	}
	stored, err := t.store(source, identity, a)
	if err != nil || stored {
		return receipt, err
	}
	receipt.Novelty = Duplicate
	return receipt, t.noteDuplicate(identity, a)
}

// store returns false if the identity is taken.
func (t *tx) store(source *source, identity digest, a *Arrival) (stored bool, err error) {
	if t.lastSeq == 0 {
		if t.lastSeq, err = t.number(`SELECT coalesce(max(seq), 0) FROM events`); err != nil {
			return false, err
		}
	}
	seq := t.lastSeq + 1
	claimed, err := t.exec(`INSERT OR IGNORE INTO identities (digest, event, seen_at) VALUES (?, ?, ?)`, identity[:], seq, t.now)
	if err != nil || claimed == 0 {
		return false, err
	}
	t.lastSeq = seq

	row := queueRow{event: seq}
	var sequence int64
	if a.Object != "" {
		if row.object, sequence, err = t.advanceObject(source, seq, a); err != nil {
			return false, err
		}
	}
	if _, err := t.exec(`
		INSERT INTO events (seq, digest, source, received_at, event_id, type, object, sequence, status, rank, key_id, trace_id, body_digest, body_bytes)
		VALUES (?, ?, ?, ?, ?, ?, nullif(?, 0), ?, ?, ?, ?, ?, ?, ?)`,
		seq, identity[:], source.id, a.ReceivedAt.UnixMilli(), a.EventID, a.Type, row.object, sequence, a.Status, a.Rank,
		a.KeyID, a.TraceID, a.BodyDigest[:], len(a.Body)); err != nil {
		return false, err
	}
	if _, err := t.exec(`INSERT INTO payloads (event, content_type, header, body) VALUES (?, ?, ?, ?)`,
		seq, a.ContentType, encodeHeader(a.Header), a.Body); err != nil {
		return false, err
	}
	for _, d := range source.destinations {
		if row.destination = d.id; d.takes(a.Type) {
			if err := t.enqueue(row, sequence == 1); err != nil {
				return false, err
			}
		}
	}
	return true, nil
}

func encodeHeader(header http.Header) string {
	if len(header) == 0 {
		return ""
	}
	text, _ := json.Marshal(header) //nolint:errchkjson // A map of strings always encodes.
	return string(text)
}

func decodeHeader(text string) (header http.Header, err error) {
	if text != "" {
		err = json.Unmarshal([]byte(text), &header)
	}
	return header, err
}

// advanceObject numbers an event within its object.
func (t *tx) advanceObject(source *source, seq int64, a *Arrival) (object, sequence int64, err error) {
	key := salted(source.salt, sha256.Sum256(a.ObjectKey))
	result, err := t.run(`
		INSERT OR IGNORE INTO objects (digest, source, kind, name, sequence, status, rank, final, last_event, updated_at)
		VALUES (?, ?, ?, ?, 1, ?, ?, ?, ?, ?)`,
		key[:], source.id, a.ObjectKind, a.Object, a.Status, a.Rank, a.Final, seq, t.now)
	if err != nil {
		return 0, 0, err
	}
	if created, err := result.RowsAffected(); err != nil {
		return 0, 0, err
	} else if created == 1 {
		object, err = result.LastInsertId()
		return object, 1, err
	}
	_, err = t.row([]any{&object, &sequence}, `
		UPDATE objects SET sequence = sequence + 1, last_event = ?1, updated_at = ?2,
			status = CASE WHEN ?3 <> '' AND (?4 = 0 OR ?4 >= rank) THEN ?3 ELSE status END,
			rank = max(rank, ?4), final = max(final, ?5)
		WHERE digest = ?6 RETURNING id, sequence`, seq, t.now, a.Status, a.Rank, a.Final, key[:])
	return object, sequence, err
}

// maxVariants bounds the differing duplicates that are kept with one event.
const maxVariants = 8

// noteDuplicate keeps a duplicate whose body differs. If event_id is badly
// chosen it is really another event, and an operator can still deliver it.
func (t *tx) noteDuplicate(identity digest, a *Arrival) error {
	var seq int64
	var bodyDigest []byte
	found, err := t.row([]any{&seq, &bodyDigest}, `
		UPDATE events SET duplicates = duplicates + 1
		WHERE seq = (SELECT event FROM identities WHERE digest = ?1) AND digest = ?1
		RETURNING seq, body_digest`, identity[:])
	if err != nil || !found || bytes.Equal(bodyDigest, a.BodyDigest[:]) {
		return err
	}
	facts, err := json.Marshal(a)
	if err != nil {
		return err
	}
	_, err = t.exec(`
		INSERT INTO variants (event, number, body_digest, facts, body)
		SELECT ?1, count(*) + 1, ?2, ?3, ?4 FROM variants WHERE event = ?1
		HAVING count(*) < ?5 AND count(*) FILTER (WHERE body_digest = ?2) = 0`,
		seq, a.BodyDigest[:], string(facts), a.Body, maxVariants)
	return err
}
