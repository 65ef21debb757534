package sqlstore

import (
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
	// FormerIdentities are those that earlier versions gave the same request.
	FormerIdentities [][sha256.Size]byte `json:"-"`
	// OwnID is set if equal identities prove that two requests are one event.
	OwnID bool `json:"-"`
	// UnsignedID is set if a replay can be given another identity.
	UnsignedID bool `json:"-"`
	// IDFromHeaders is set if a stored body does not tell what identity it has today.
	IDFromHeaders bool `json:"-"`
	// RetryHorizon is how long the provider retries an event.
	RetryHorizon time.Duration `json:"-"`
	// Content may be nil. Then any difference between two bodies counts.
	Content Content `json:"-"`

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

	// recovered is set if it is being stored long after it came.
	recovered bool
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
	// Suspect is set for a duplicate that may be another event.
	Suspect bool

	// repairs is set for a repeat that is a good copy of a damaged event.
	repairs bool
}

// Accept stores an arrival, unless it is known, and queues its deliveries in
// the same commit. A nil error means that the event survives a crash, whoever
// stored it. After an error it may or may not be stored; calling again is safe.
func (s *Store) Accept(ctx context.Context, a Arrival) (Receipt, error) {
	a.tidy()
	var c *claim
	receipt, err := writeJob(ctx, s, together, func(t *tx) (err error) {
		c, err = t.digests(&a)
		t.foreseen.claims = append(t.foreseen.claims, c)
		return err
	}, func(t *tx) (Receipt, error) { return t.accept(c) })
	if err == nil && receipt.repairs {
		err = s.do(ctx, alone, &job{run: func(t *tx) error { return t.repair(&a) }})
	}
	if err != nil {
		return Receipt{}, fmt.Errorf("store event: %w", err)
	}
	if receipt.Novelty == New && s.Shared() {
		s.sample.add(c.keys[byIdentity])
	}
	return receipt, nil
}

func (a *Arrival) tidy() {
	for _, label := range []*string{&a.EventID, &a.Type, &a.Object, &a.ObjectKind, &a.Status, &a.KeyID, &a.TraceID, &a.ContentType} {
		*label = clean(*label, maxLabel)
	}
	if a.Body == nil {
		a.Body = []byte{}
	}
}

// An arrival's digests, by their place in keys and refs.
const (
	byIdentity = iota
	byFingerprint
	byObject
	digestsOfClaim
)

// A claim is an arrival with its digests and what the store knows of each.
type claim struct {
	*Arrival
	source *source
	keys   [digestsOfClaim]digest
	refs   [digestsOfClaim]int64

	// doubtedAs is its identity of today, if it is taken for a repeat by a former
	// identity that may be another event's.
	doubtedAs *digest
	// sharedWith is a former identity of its that another event has.
	sharedWith *formerMark
	// repairs is set for a good copy of a damaged event.
	repairs bool
}

func (t *tx) claim(a *Arrival) (c *claim, err error) {
	if c, err = t.digests(a); err == nil {
		err = t.lookUp([]*claim{c})
		t.addOwnMarks(c)
	}
	return c, err
}

func (t *tx) digests(a *Arrival) (c *claim, err error) {
	c = &claim{Arrival: a}
	if c.source, err = t.source(a.Source); err != nil {
		return nil, err
	}
	c.keys = [...]digest{
		byIdentity:    c.identityKey(a.Identity),
		byFingerprint: salted(fingerprintMark, c.source.salt, a.Fingerprint[:]),
		byObject:      salted(objectMark, c.source.salt, a.ObjectKey),
	}
	return c, nil
}

// accept decides whether a claim is new, a duplicate or a replay.
func (t *tx) accept(c *claim) (receipt Receipt, err error) {
	t.addOwnMarks(c)
	if err := t.recognise(c); err != nil {
		return receipt, err
	}
	replay := c.refs[byFingerprint] != unknown
	if first, err := t.noteDoubt(c, replay); err != nil {
		return receipt, err
	} else if first {
		replay = false
	}
	known := c.refs[byIdentity] != unknown
	if known || !replay {
		receipt.ID = formatID(c.keys[byIdentity][:])
	}
	if known {
		if c.repairs, err = t.canRepair(c); err != nil {
			return receipt, err
		}
		receipt.repairs = c.repairs
	}
	if replay {
		receipt.Novelty, t.replayed = Replay, true
		return receipt, nil
	}
	if c.refs[byFingerprint] == unknown {
		t.mark(c.keys[byFingerprint], fingerprintMark, max(c.FingerprintUntil.UnixMilli(), 0))
	}
	if known {
		receipt.Novelty = Duplicate
		receipt.Suspect, err = t.noteDuplicate(c)
		return receipt, err
	}
	if err := t.markFormer(c); err != nil {
		return receipt, err
	}
	return receipt, t.store(c)
}

var (
	insertEvent = newInserter(`INSERT OR FAIL INTO events`, `seq, digest bytea, source, received_at, event_id text, type text,
		object, sequence, status text, rank, key_id text, trace_id text, body_digest bytea, body_bytes, previous`, ``)
	insertPayload = newInserter(`INSERT OR FAIL INTO payloads`, `event, content_type text, header text, body bytea, checksum`, ``)
)

func (t *tx) insertEvent(row queueRow, identity digest, source int64, a *Arrival, sequence, previous int64) {
	t.insert(insertEvent, row.event, identity[:], source, a.ReceivedAt.UnixMilli(), a.EventID, a.Type, orNull(row.object),
		sequence, a.Status, int64(a.Rank), a.KeyID, a.TraceID, a.BodyDigest[:], int64(len(a.Body)), previous)
}

func (t *tx) insertPayload(event int64, identity digest, a *Arrival, sequence int64) {
	header := encodeHeader(a.Header)
	t.insert(insertPayload, event, a.ContentType, header, a.Body, a.labels(sequence).checksum(identity[:], a.ContentType, header))
}

// orNull turns 0 into NULL.
func orNull(n int64) driver.Value {
	if n == 0 {
		return nil
	}
	return n
}

// rowIDs are the keys of a new event, and of its object if that is new too.
type rowIDs struct{ event, object int64 }

func (t *tx) newIDs() (ids rowIDs, err error) {
	switch {
	case len(t.foreseen.ids) > 0:
		ids, t.foreseen.ids = t.foreseen.ids[0], t.foreseen.ids[1:]
		return ids, nil
	case t.shared:
		drawn, err := t.drawIDs(1)
		if err != nil {
			return ids, err
		}
		return drawn[0], nil
	case t.lastIDs.event == 0:
		// In a damaged store, a payload may have outlived its event.
		_, err = t.row([]any{&t.lastIDs.event, &t.lastIDs.object}, `
			SELECT max(coalesce((SELECT max(seq) FROM events), 0), coalesce((SELECT max(event) FROM payloads), 0)),
				coalesce((SELECT max(id) FROM objects), 0)`)
	}
	t.lastIDs = rowIDs{t.lastIDs.event + 1, t.lastIDs.object + 1}
	return t.lastIDs, err
}

func (t *tx) store(c *claim) error {
	if err := t.takeRoom(len(c.Body)); err != nil {
		return err
	}
	ids, err := t.newIDs()
	if err != nil {
		return err
	}
	a, source, row := c.Arrival, c.source, queueRow{event: ids.event}
	t.mark(c.keys[byIdentity], identityMark, row.event)
	if !source.used {
		t.firstUsed, source.used = append(t.firstUsed, source.id), true
	}
	var sequence, previous int64
	if a.Object != "" {
		if row.object, sequence, previous, err = t.advanceObject(c, ids); err != nil {
			return err
		}
	}
	t.insertEvent(row, c.keys[byIdentity], source.id, a, sequence, previous)
	t.insertPayload(row.event, c.keys[byIdentity], a, sequence)
	for _, d := range source.destinations {
		if row.destination = d.id; d.takes(a.Type) {
			t.enqueue(row, sequence == 1)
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
