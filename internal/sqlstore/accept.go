package sqlstore

import (
	"context"
	"database/sql/driver"
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/postern/postern/internal/model"
)

// Accept stores an arrival, unless it is known, and queues its deliveries in
// the same commit. A nil error means that the event survives a crash, whoever
// stored it. After an error it may or may not be stored; calling again is safe.
func (s *Store) Accept(ctx context.Context, a model.Arrival) (model.Receipt, error) {
	tidy(&a)
	var c *claim
	receipt, err := writeJob(ctx, s, together, func(t *tx) (err error) {
		c, err = t.digests(&a)
		t.foreseen.claims = append(t.foreseen.claims, c)
		return err
	}, func(t *tx) (model.Receipt, error) { return t.accept(c) })
	if err == nil && c.repairs {
		err = s.do(ctx, alone, &job{run: func(t *tx) error { return t.repair(&a) }})
	}
	if err != nil {
		return model.Receipt{}, fmt.Errorf("store event: %w", err)
	}
	if receipt.Result == model.New && s.Shared() {
		s.sample.add(c.keys[byIdentity])
	}
	return receipt, nil
}

func tidy(a *model.Arrival) {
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
	*model.Arrival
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
	// recovered is set if it is being stored long after it came.
	recovered bool
}

func (t *tx) claim(a *model.Arrival) (c *claim, err error) {
	if c, err = t.digests(a); err == nil {
		err = t.lookUp([]*claim{c})
		t.addOwnMarks(c)
	}
	return c, err
}

func (t *tx) digests(a *model.Arrival) (c *claim, err error) {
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
func (t *tx) accept(c *claim) (receipt model.Receipt, err error) {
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
	}
	if replay {
		receipt.Result, t.replayed = model.Replay, true
		return receipt, nil
	}
	if c.refs[byFingerprint] == unknown {
		t.mark(c.keys[byFingerprint], fingerprintMark, max(c.FingerprintUntil.UnixMilli(), 0))
	}
	if known {
		receipt.Result = model.Duplicate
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

func (t *tx) insertEvent(row queueRow, identity digest, source int64, a *model.Arrival, sequence, previous int64) {
	t.insert(insertEvent, row.event, identity[:], source, a.ReceivedAt.UnixMilli(), a.EventID, a.Type, orNull(row.object),
		sequence, a.Status, int64(a.Rank), a.KeyID, a.TraceID, a.BodyDigest[:], int64(len(a.Body)), previous)
}

func (t *tx) insertPayload(event int64, identity digest, a *model.Arrival, sequence int64) {
	header := encodeHeader(a.Header)
	t.insert(insertPayload, event, a.ContentType, header, a.Body, labelsOf(a, sequence).checksum(identity[:], a.ContentType, header))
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
