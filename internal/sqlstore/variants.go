package sqlstore

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"net/http"
	"time"

	"github.com/postern/postern/internal/model"
)

// This file keeps the duplicates whose body differs from their event's. If
// event_id is badly chosen, such a variant is really another event.

// compare takes an arrival without a Content for opaque bytes.
func (a *claim) compare(stored []byte) model.Comparison {
	if a.Content != nil {
		return a.Content.Compare(stored)
	}
	if bytes.Equal(stored, a.Body) {
		return model.Comparison{Identity: a.Identity}
	}
	return model.Comparison{Identity: sha256.Sum256(stored), Differs: []string{"body"}}
}

func (a *claim) contentDigest() [sha256.Size]byte {
	if a.Content != nil {
		return a.Content.Digest()
	}
	return a.BodyDigest
}

// maxHarmlessVariants bounds those that differ only in what varies. All others are kept.
const maxHarmlessVariants = 8

// variantFacts are stored as JSON beside a variant's body.
type variantFacts struct {
	EventID     string      `json:"event_id"`
	Type        string      `json:"type"`
	Object      string      `json:"object"`
	ObjectKind  string      `json:"object_kind"`
	ObjectKey   []byte      `json:"object_key"`
	Status      string      `json:"status"`
	Rank        int         `json:"rank"`
	Final       bool        `json:"final"`
	ReceivedAt  time.Time   `json:"received_at"`
	KeyID       string      `json:"key_id"`
	TraceID     string      `json:"trace_id"`
	ContentType string      `json:"content_type"`
	Header      http.Header `json:"header"`
	// KnownAs is the identity by which it was taken for a duplicate. If that is a
	// former one, OwnIdentity is the one that it had when it came.
	KnownAs     []byte `json:"known_as,omitempty"`
	OwnIdentity []byte `json:"own_identity,omitempty"`
}

// certain reports whether the claim's identity proves that it repeats an event.
func (c *claim) certain() bool { return c.OwnID && c.doubtedAs == nil }

// noteDuplicate counts a duplicate and keeps its body, if that differs. It reports
// whether the duplicate may be another event.
func (t *tx) noteDuplicate(c *claim) (suspect bool, err error) {
	first, err := t.countDuplicate(c, c.keys[byIdentity], c.refs[byIdentity])
	switch {
	case err != nil || c.repairs:
		return false, err
	case first == nil:
		return t.noteAfterPruning(c)
	case first.sameBody:
		return first.otherLabels, nil
	}
	e, err := readStored(t.ctx, t, first.seq)
	if e == nil {
		return false, err
	}
	// Without the first body, nothing shows that the two are one event.
	var differs []string
	suspect = first.otherLabels || !c.certain()
	if e.readable() {
		differs = c.compare(e.body).Differs
		suspect = first.otherLabels || !c.certain() && len(differs) > 0
	}
	if !suspect && e.erasedAt != 0 {
		return false, nil
	}
	if suspect {
		if _, promoted, err := t.promotedAs(c, c.keys[byIdentity], first.seq, recentPromotions); promoted || err != nil {
			return false, err
		}
	}
	return t.keepVariant(c, first.seq, suspect, differs)
}

// A firstCopy is the stored event that a duplicate repeats.
type firstCopy struct {
	seq int64
	// otherLabels is set if the duplicate has another type or status.
	sameBody, otherLabels bool
}

// maxDuplicates of one event are listed. All are counted.
const maxDuplicates = 16

var insertDuplicate = newInserter(`INSERT OR FAIL INTO duplicates`, `event, number, received_at, key_id text, trace_id text`, ``)

// countDuplicate locks the event. It returns nil if that has been pruned.
func (t *tx) countDuplicate(c *claim, identity digest, seq int64) (*firstCopy, error) {
	first := &firstCopy{seq: seq}
	var number int64
	found, err := t.row([]any{&first.sameBody, &first.otherLabels, &number}, `
		UPDATE events SET duplicates = duplicates + 1 WHERE seq = ? AND digest = ?
		RETURNING body_digest = ?, type <> ? OR status <> ?, duplicates`, seq, identity[:], c.BodyDigest[:], c.Type, c.Status)
	if !found || err != nil {
		return nil, err
	}
	if number <= maxDuplicates {
		t.insert(insertDuplicate, seq, number, c.ReceivedAt.UnixMilli(), c.KeyID, c.TraceID)
	}
	return first, nil
}

// bodyCheck is what stays of a pruned event's body. It is part of the stored format.
func bodyCheck(identity, bodyDigest []byte) int64 {
	sum := salted(0, identity, bodyDigest)
	return int64(binary.BigEndian.Uint64(sum[:]))
}

// wasPrunedWith reports whether a pruned event had that body.
func (t *tx) wasPrunedWith(event digest, seq int64, bodyDigest [sha256.Size]byte) (bool, error) {
	same, err := t.number(`SELECT count(*) FROM pruned WHERE event = ? AND body_check = ?`, seq, bodyCheck(event[:], bodyDigest[:]))
	return same > 0, err
}

// noteAfterPruning keeps a duplicate of a pruned event, unless it is surely that event.
func (t *tx) noteAfterPruning(c *claim) (suspect bool, err error) {
	if c.certain() {
		return false, nil
	}
	if same, err := t.wasPrunedWith(c.keys[byIdentity], c.refs[byIdentity], c.BodyDigest); same || err != nil {
		return false, err
	}
	if _, promoted, err := t.firstKnown(c.promotedKeys(c.keys[byIdentity])); promoted || err != nil {
		return false, err
	}
	seq, err := t.standIn(c)
	if err != nil {
		return false, err
	}
	return t.keepVariant(c, seq, true, nil)
}

// standIn returns the event under which a pruned event's suspects are listed. It
// has no payload and no delivery, and is made when it is first needed.
func (t *tx) standIn(c *claim) (seq int64, err error) {
	// An earlier stand-in may have been pruned too.
	for identity := c.keys[byIdentity]; ; {
		identity = salted(identityMark, identity[:], []byte("stand-in"))
		if seq, err = t.refOf(identity); err != nil {
			return 0, err
		}
		if seq == unknown {
			if seq, err = t.addStandIn(c, identity); err != nil {
				return 0, err
			}
		}
		if found, err := t.countDuplicate(c, identity, seq); found != nil || err != nil {
			return seq, err
		}
	}
}

func (t *tx) addStandIn(c *claim, identity digest) (seq int64, err error) {
	ids, err := t.newIDs()
	if err != nil {
		return 0, err
	}
	empty := &model.Arrival{
		EventID: c.EventID, Type: c.Type, Status: c.Status, ReceivedAt: c.ReceivedAt, KeyID: c.KeyID, TraceID: c.TraceID,
		Body: []byte{}, BodyDigest: sha256.Sum256(nil),
	}
	t.mark(identity, identityMark, ids.event)
	t.insertEvent(queueRow{event: ids.event}, identity, c.source.id, empty, 0, 0)
	t.insertPayload(ids.event, identity, empty, 0)
	_, err = t.exec(`UPDATE events SET erased_at = ? WHERE seq = ?`, t.now, ids.event)
	return ids.event, err
}

var insertVariant = newInserter(`INSERT OR FAIL INTO variants`,
	`event, number, body_digest bytea, facts text, body bytea, state text, differs text, own_digest bytea, checksum`, ``)

// keepVariant reports whether the claim now waits for an operator.
func (t *tx) keepVariant(c *claim, seq int64, suspect bool, differs []string) (waits bool, err error) {
	state, own := model.VariantState(""), []byte{}
	if suspect {
		key := c.promotedKey(c.keys[byIdentity])
		state, own = model.VariantSuspect, key[:]
	}
	// A suspect is kept even if its body is there as a harmless variant, which nobody would look at.
	const isSame = `(body_digest = ?1 AND (state <> '' OR ?4 = '') OR state <> '' AND own_digest = ?2)`
	var last, same, waiting int64
	if _, err := t.row([]any{&last, &same, &waiting}, `
		SELECT coalesce(max(number), 0), count(*) FILTER (WHERE `+isSame+`), count(*) FILTER (WHERE `+isSame+` AND `+isSuspect+`)
		FROM variants WHERE event = ?3`, c.BodyDigest[:], own, seq, string(state)); err != nil {
		return false, err
	}
	if same > 0 || !suspect && len(differs) == 0 && last >= maxHarmlessVariants {
		return suspect && waiting > 0, nil
	}
	if err := t.takeRoom(len(c.Body)); err != nil {
		return false, err
	}
	facts := variantFacts{
		EventID: c.EventID, Type: c.Type, Object: c.Object, ObjectKind: c.ObjectKind, ObjectKey: c.ObjectKey,
		Status: c.Status, Rank: c.Rank, Final: c.Final, ReceivedAt: c.ReceivedAt, KeyID: c.KeyID, TraceID: c.TraceID,
		ContentType: c.ContentType, Header: c.Header, KnownAs: c.keys[byIdentity][:],
	}
	if c.doubtedAs != nil {
		facts.OwnIdentity = c.doubtedAs[:]
	}
	factsText, err := json.Marshal(facts)
	if err != nil {
		return false, err
	}
	differsText, err := json.Marshal(differs)
	if err != nil {
		return false, err
	}
	t.insert(insertVariant, seq, last+1, c.BodyDigest[:], string(factsText), c.Body, string(state), string(differsText), own,
		checksumOf(c.BodyDigest[:], string(factsText)))
	return suspect, nil
}
