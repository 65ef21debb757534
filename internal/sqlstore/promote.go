package sqlstore

import (
	"bytes"
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/json"
	"fmt"
	"math"
	"slices"

	"github.com/postern/postern/internal/model"
)

// This file makes a variant an event of its own. That event must reach the app once,
// though the provider may retry it before or after, and event_id may have changed.

// Promote makes a variant an event of its own and queues it, unless the store has
// that event. The id is new, since the app would drop it under the old one.
func (s *Store) Promote(ctx context.Context, id string, number int, reread model.Rereader) (model.Promotion, error) {
	original, _, err := s.identity(ctx, id)
	if err != nil {
		return model.Promotion{}, err
	}
	key, _ := parseID(id)
	act := newAct(ctx, "events.promote", id)
	return write(ctx, s, alone, func(t *tx) (model.Promotion, error) {
		v, err := t.readVariant(key, original.ref, number, reread)
		if err != nil {
			return model.Promotion{}, err
		}
		own, known, err := t.placeVariant(v)
		if err != nil {
			return model.Promotion{}, err
		}
		_, err = t.overwrite(`UPDATE variants SET state = ?, own_digest = ? WHERE event = ? AND number = ?`,
			string(model.VariantPromoted), own[:], v.seq, number)
		promotion := model.Promotion{ID: formatID(own[:]), New: !known}
		if known || err != nil {
			return promotion, err
		}
		if v.doubtedAs != nil {
			if err := t.markOnce(releaseOf(v.knownAs)); err != nil {
				return model.Promotion{}, err
			}
		}
		v.keys[byIdentity] = own
		if err := t.store(v.claim); err != nil {
			return model.Promotion{}, err
		}
		return promotion, t.audit(act, fmt.Sprintf("variant %d became %s", number, promotion.ID))
	})
}

// A storedVariant is a variant of the event with that seq and identity.
type storedVariant struct {
	*claim
	seq   int64
	event digest
	// knownAs differs from event if that stands in for a pruned one.
	knownAs digest
	// own is the identity that was meant for it when it was kept, and today the one
	// that event_id gives it now. Either may be nil.
	own, today *digest
}

func asDigest(b []byte) *digest {
	if len(b) != len(digest{}) {
		return nil
	}
	return new(digest(b))
}

func (t *tx) readVariant(event digest, seq int64, number int, reread model.Rereader) (*storedVariant, error) {
	a := new(model.Arrival)
	var factsText, bodyDigest, own []byte
	var checksum int64
	found, err := t.row([]any{&a.Source, &factsText, &a.Body, &bodyDigest, &own, &checksum}, `
		SELECT s.name, v.facts, v.body, v.body_digest, v.own_digest, v.checksum FROM events e
		JOIN sources s ON s.id = e.source JOIN variants v ON v.event = e.seq
		WHERE e.seq = ? AND e.digest = ? AND v.number = ?`, seq, event[:], number)
	if err != nil {
		return nil, err
	}
	if !found {
		return nil, fmt.Errorf("variant %d of that event: %w", number, model.ErrNotFound)
	}
	a.Body, a.BodyDigest = append([]byte{}, a.Body...), sha256.Sum256(a.Body)
	facts := variantFacts{KnownAs: slices.Clone(event[:])}
	if json.Unmarshal(factsText, &facts) != nil || !bytes.Equal(bodyDigest, a.BodyDigest[:]) || asDigest(facts.KnownAs) == nil ||
		checksum != 0 && checksum != checksumOf(bodyDigest, string(factsText)) {
		return nil, model.Refusal(fmt.Sprintf("variant %d is damaged in the store, so it cannot be delivered", number))
	}
	a.EventID, a.Type, a.Object, a.ObjectKind, a.ObjectKey = facts.EventID, facts.Type, facts.Object, facts.ObjectKind, facts.ObjectKey
	a.Status, a.Rank, a.Final, a.ReceivedAt = facts.Status, facts.Rank, facts.Final, facts.ReceivedAt
	a.KeyID, a.TraceID, a.ContentType, a.Header = facts.KeyID, facts.TraceID, facts.ContentType, facts.Header
	reading := reread(a.Source, a.Body)
	a.Content, a.Identity = reading.Content, reading.Identity
	c, err := t.claim(a)
	if err != nil {
		return nil, err
	}
	c.doubtedAs = asDigest(facts.OwnIdentity)
	v := &storedVariant{claim: c, seq: seq, event: event, knownAs: digest(facts.KnownAs), own: asDigest(own), today: c.doubtedAs}
	if reading.Identified {
		v.today = new(c.keys[byIdentity])
	}
	return v, nil
}

// placeVariant returns the identity that a variant has as an event, and whether the
// store has that event. It is the one that the variant's retries would come to.
func (t *tx) placeVariant(v *storedVariant) (key digest, known bool, err error) {
	own := salted(identityMark, v.knownAs[:], v.BodyDigest[:])
	earlier := []digest{own}
	if v.own != nil {
		own, earlier = *v.own, append(earlier, *v.own)
	}
	if key, known, err = t.firstKnown(earlier); known || err != nil {
		return key, known, err
	}
	first, err := readStored(t.ctx, t, v.seq)
	if err != nil {
		return key, false, err
	}
	apart := v.today != nil && *v.today != v.knownAs
	if first.readable() {
		compared := v.compare(first.body)
		if len(compared.Differs) == 0 {
			// To the source it is a retry. The operator knows better, but only of this body.
			return own, false, nil
		}
		apart = apart && *v.today != v.identityKey(compared.Identity)
	}
	// An alias may stand for any variant that was promoted before event_id changed.
	ref, most := int64(unknown), recentPromotions
	if apart {
		if ref, err = t.refOf(*v.today); err != nil {
			return key, false, err
		}
	}
	if ref == noEvent {
		most = math.MaxInt
	}
	if key, known, err = t.promotedAs(v.claim, v.knownAs, v.seq, most); known || err != nil {
		return key, known, err
	}
	switch {
	case ref > noEvent:
		return t.placeBeside(v.claim, *v.today, ref)
	case apart && ref == unknown:
		return *v.today, false, nil
	case v.own != nil:
		return own, false, nil
	}
	return v.promotedKey(v.knownAs), false, nil
}

// placeBeside places a variant whose identity of today another event has. That is
// the variant's retry, unless it differs.
func (t *tx) placeBeside(c *claim, identity digest, seq int64) (key digest, known bool, err error) {
	e, err := readStored(t.ctx, t, seq)
	if e == nil || !bytes.Equal(e.identity, identity[:]) || !e.readable() || len(c.compare(e.body).Differs) == 0 {
		return identity, true, err
	}
	key = c.promotedKey(identity)
	_, known, err = t.firstKnown([]digest{key})
	return key, known, err
}

// promotedKey is the identity that a suspect duplicate of an event gets as an event
// of its own. All attempts at it share that.
func (c *claim) promotedKey(event digest) digest {
	content := c.contentDigest()
	return salted(identityMark, event[:], content[:])
}

// promotedKeys adds the identity that a variant gets if it was not suspect.
func (c *claim) promotedKeys(event digest) []digest {
	return []digest{c.promotedKey(event), salted(identityMark, event[:], c.BodyDigest[:])}
}

// firstKnown returns the first of the identities that has a mark.
func (t *tx) firstKnown(keys []digest) (key digest, known bool, err error) {
	for _, key := range keys {
		if ref, err := t.refOf(key); ref != unknown || err != nil {
			return key, err == nil, err
		}
	}
	return key, false, nil
}

// recentPromotions is how many promoted variants a duplicate is compared with. The
// others are found by their identity, unless varies has changed since.
const recentPromotions = 16

// promotedAs returns the event that an earlier attempt at a claim has been made.
func (t *tx) promotedAs(c *claim, event digest, seq int64, most int) (key digest, known bool, err error) {
	if key, known, err = t.firstKnown(c.promotedKeys(event)); known || err != nil {
		return key, known, err
	}
	promoted, err := t.promotedVariants(event, seq)
	for _, v := range promoted[:min(len(promoted), most)] {
		if compared, err := t.compareVariant(c, seq, v.number); len(compared.Differs) == 0 || err != nil {
			return v.key, err == nil, err
		}
	}
	return key, false, err
}

// A promotedVariant is now the event with that key.
type promotedVariant struct {
	number int64
	key    digest
}

// promotedVariants returns an event's. Those from a format without states come
// first, and then the newest.
func (t *tx) promotedVariants(event digest, seq int64) (promoted []promotedVariant, err error) {
	candidates, err := rowsOf(t, func(rows *sql.Rows) (v promotedVariant, err error) {
		var bodyDigest, own []byte
		err = rows.Scan(&v.number, &bodyDigest, &own)
		if v.key = salted(identityMark, event[:], bodyDigest); len(own) == len(event) {
			v.key = digest(own)
		}
		return v, err
	}, `
		SELECT number, body_digest, own_digest FROM variants WHERE event = ? AND (state = ? OR state = '' AND number <= ?)
		ORDER BY state, number DESC`, seq, string(model.VariantPromoted), maxHarmlessVariants)
	for i := 0; i < len(candidates) && err == nil; i++ {
		known := i >= maxHarmlessVariants
		if !known {
			_, known, err = t.firstKnown([]digest{candidates[i].key})
		}
		if known {
			promoted = append(promoted, candidates[i])
		}
	}
	return promoted, err
}

func (t *tx) compareVariant(c *claim, seq, number int64) (model.Comparison, error) {
	var body []byte
	_, err := t.row([]any{&body}, `SELECT body FROM variants WHERE event = ? AND number = ?`, seq, number)
	return c.compare(body), err
}
