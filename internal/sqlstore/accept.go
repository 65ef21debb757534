package sqlstore

import (
	"bytes"
	"context"
	"crypto/sha256"
	"database/sql/driver"
	"encoding/json"
	"fmt"
	"net/http"
	"time"
)

// An Arrival is a verified request. Its JSON form is how a variant is stored.
type Arrival struct {
	Source string `json:"-"`
	// Identity is equal for all attempts at one event, and Fingerprint for
	// all copies of one attempt. The fingerprint may be forgotten after
	// FingerprintUntil; if that is zero, it lasts as long as identities do.
	Identity         [sha256.Size]byte `json:"-"`
	Fingerprint      [sha256.Size]byte `json:"-"`
	FingerprintUntil time.Time         `json:"-"`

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
	// Suspect is set for a duplicate whose type or status is not its event's.
	Suspect bool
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

// An arrival's digests, by their place in keys and refs.
const (
	byIdentity = iota
	byFingerprint
	byObject
)

// A claim is an arrival with its digests and what the store knows of each.
type claim struct {
	*Arrival
	source *source
	keys   [3]digest
	refs   [3]int64
}

// claim takes the salt of the identity apart from the source's, for variants.
func (t *tx) claim(a *Arrival, identitySalt []byte) (c *claim, err error) {
	c = &claim{Arrival: a}
	if c.source, err = t.source(a.Source); err != nil {
		return nil, err
	}
	if identitySalt == nil {
		identitySalt = c.source.salt
	}
	c.keys = [3]digest{
		byIdentity:    salted(identityMark, identitySalt, a.Identity[:]),
		byFingerprint: salted(fingerprintMark, c.source.salt, a.Fingerprint[:]),
		byObject:      salted(objectMark, c.source.salt, a.ObjectKey),
	}
	c.refs, err = t.refs(&c.keys)
	return c, err
}

func (t *tx) accept(a *Arrival) (Receipt, error) {
	c, err := t.claim(a, nil)
	if err != nil {
		return Receipt{}, err
	}
	id, known := formatID(c.keys[byIdentity][:]), c.refs[byIdentity] != unknown
	if c.refs[byFingerprint] != unknown {
		if !known {
			id = ""
		}
		return Receipt{Novelty: Replay, ID: id}, nil
	}
	t.mark(c.keys[byFingerprint], fingerprintMark, max(a.FingerprintUntil.UnixMilli(), 0))
	if known {
		suspect, err := t.noteDuplicate(c)
		return Receipt{Novelty: Duplicate, ID: id, Suspect: suspect}, err
	}
	return Receipt{Novelty: New, ID: id}, t.store(c)
}

var (
	insertEvent = newInserter(`
		INSERT OR FAIL INTO events (seq, digest, source, received_at, event_id, type, object, sequence, status, rank, key_id, trace_id, body_digest, body_bytes)`,
		`(?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`)
	insertPayload = newInserter(`INSERT OR FAIL INTO payloads (event, content_type, header, body)`, `(?, ?, ?, ?)`)
	insertObject  = newInserter(`
		INSERT OR FAIL INTO objects (id, source, kind, name, sequence, status, rank, final, last_event, updated_at)`,
		`(?, ?, ?, ?, 1, ?, ?, ?, ?, ?)`)
)

// orNull turns 0 into NULL.
func orNull(n int64) driver.Value {
	if n == 0 {
		return nil
	}
	return n
}

func (t *tx) store(c *claim) (err error) {
	if t.lastSeq == 0 {
		if _, err := t.row([]any{&t.lastSeq, &t.lastObject},
			`SELECT coalesce((SELECT max(seq) FROM events), 0), coalesce((SELECT max(id) FROM objects), 0)`); err != nil {
			return err
		}
	}
	t.lastSeq++
	a, source, identity, seq := c.Arrival, c.source, c.keys[byIdentity][:], t.lastSeq
	t.mark(c.keys[byIdentity], identityMark, seq)
	if !source.used {
		if _, err := t.exec(`UPDATE sources SET used = 1 WHERE id = ?`, source.id); err != nil {
			return err
		}
		source.used = true
	}

	row := queueRow{event: seq}
	var sequence int64
	if a.Object != "" {
		if row.object, sequence, err = t.advanceObject(c, seq); err != nil {
			return err
		}
	}
	t.insert(insertEvent, seq, identity, source.id, a.ReceivedAt.UnixMilli(), a.EventID, a.Type, orNull(row.object), sequence,
		a.Status, a.Rank, a.KeyID, a.TraceID, a.BodyDigest[:], len(a.Body))
	t.insert(insertPayload, seq, a.ContentType, encodeHeader(a.Header), a.Body)
	for _, d := range source.destinations {
		if row.destination = d.id; d.takes(a.Type) {
			if err := t.enqueue(row, sequence == 1); err != nil {
				return err
			}
		}
	}
	return nil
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
func (t *tx) advanceObject(c *claim, seq int64) (object, sequence int64, err error) {
	if object = c.refs[byObject]; object != unknown {
		_, err = t.row([]any{&sequence}, `
			UPDATE objects SET sequence = sequence + 1, last_event = ?1, updated_at = ?2,
				status = CASE WHEN ?3 <> '' AND (?4 = 0 OR ?4 >= rank) THEN ?3 ELSE status END,
				rank = max(rank, ?4), final = max(final, ?5)
			WHERE id = ?6 RETURNING sequence`, seq, t.now, c.Status, c.Rank, c.Final, object)
		return object, sequence, err
	}
	t.lastObject++
	t.insert(insertObject, t.lastObject, c.source.id, c.ObjectKind, c.Object, c.Status, c.Rank, c.Final, seq, t.now)
	t.mark(c.keys[byObject], objectMark, t.lastObject)
	return t.lastObject, 1, nil
}

// maxVariants bounds the differing duplicates that are kept with one event.
const maxVariants = 8

// noteDuplicate keeps a duplicate whose body differs. If event_id is badly
// chosen it is really another event, and an operator can still deliver it.
func (t *tx) noteDuplicate(c *claim) (suspect bool, err error) {
	a, seq := c.Arrival, c.refs[byIdentity]
	var bodyDigest []byte
	found, err := t.row([]any{&bodyDigest, &suspect}, `
		UPDATE events SET duplicates = duplicates + 1 WHERE seq = ? AND digest = ? RETURNING body_digest, type <> ? OR status <> ?`,
		seq, c.keys[byIdentity][:], a.Type, a.Status)
	if err != nil || !found || bytes.Equal(bodyDigest, a.BodyDigest[:]) {
		return false, err
	}
	facts, err := json.Marshal(a)
	if err != nil {
		return false, err
	}
	_, err = t.exec(`
		INSERT INTO variants (event, number, body_digest, facts, body)
		SELECT ?1, count(*) + 1, ?2, ?3, ?4 FROM variants WHERE event = ?1
		HAVING count(*) < ?5 AND count(*) FILTER (WHERE body_digest = ?2) = 0`,
		seq, a.BodyDigest[:], string(facts), a.Body, maxVariants)
	return suspect, err
}
