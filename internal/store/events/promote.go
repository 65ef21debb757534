package events

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"math"
	"slices"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/store/audit"
	"github.com/postern/postern/internal/store/codec"
	"github.com/postern/postern/internal/store/db"
	"github.com/postern/postern/internal/store/dedupe"
	"github.com/postern/postern/internal/store/record"
)

// This file carries out an operator's decision about a variant. A promoted variant must reach the app once, although
// the provider may retry it before or after the promotion, and event_id may have changed in between.

// Dismiss takes those of an event's variants that have these numbers, and are suspect, for true duplicates. It returns
// how many those were. They can still be promoted until the event is pruned.
func (s *Store) Dismiss(ctx context.Context, e model.EventSummary, numbers []int64, reason string) (int, error) {
	entry := audit.NewEntry(ctx, "events.dismiss", e.ID).Of(e.Source)
	return db.Write(ctx, s.parts.DB, db.ExclusiveLock, func(t *db.Tx) int {
		record.CheckListed(t, e)
		dismissed := t.Overwrite(`
			UPDATE {variants} SET state = $1 WHERE event = $2 AND number`+t.In("$3")+` AND `+record.IsSuspect,
			model.VariantDismissed, e.Cursor, numbers)
		switch {
		case dismissed == 0:
		case len(numbers) == 1:
			entry.Write(t, fmt.Sprintf("variant %d. %s", numbers[0], reason))
		default:
			entry.Write(t, fmt.Sprintf("%d suspect variants. %s", dismissed, reason))
		}
		return int(dismissed)
	})
}

// Promote makes a variant an event of its own and queues it, unless the store already has that event. It gets a new id,
// because the app would drop it under the old one.
func (s *Store) Promote(ctx context.Context, id string, number int, reread model.Rereader) (model.Promotion, error) {
	entry := audit.NewEntry(ctx, "events.promote", id)
	return writeExclusive(ctx, s, func(t *tx) model.Promotion {
		var event lookup
		event.key, _ = dedupe.ParseID(id)
		event.ref = t.keys.Ref(event.key)
		v := t.readVariant(event, number, reread)
		if t.Failed() {
			return model.Promotion{}
		}
		identity, known := t.identityAsEvent(v)
		t.Overwrite(`UPDATE {variants} SET state = $1, own_digest = $2 WHERE event = $3 AND number = $4`,
			model.VariantPromoted, identity[:], event.ref, number)
		promotion := model.Promotion{ID: dedupe.FormatID(identity[:]), New: !known}
		if known {
			return promotion
		}
		if v.doubtedAs != nil {
			t.keys.AddIfUnknown(releasedNote(v.of.key), dedupe.NoEvent)
		}
		v.identity.key = identity
		t.store(v.arrival)
		entry.Of(v.arrival.Source).Write(t.Tx, fmt.Sprintf("variant %d became %s", number, promotion.ID))
		return promotion
	})
}

// A variant is a stored variant, read as an arrival.
type variant struct {
	*arrival
	// of has the identity by which it was taken for a duplicate, and the row of the event or stand-in that lists it.
	of lookup
	// intended is the identity that was chosen for it when it was kept. today is the identity that event_id gives it
	// now. Either may be nil.
	intended, today *dedupe.Key
}

// readVariant fails if the variant is absent or damaged.
func (t *tx) readVariant(event lookup, number int, reread model.Rereader) (v variant) {
	var source string
	var factsText, body, bodyDigest, intended []byte
	var checksum int64
	if !t.Query(`
		SELECT s.name, v.facts, v.body, v.body_digest, v.own_digest, v.checksum
		FROM {events} e JOIN {sources} s ON s.id = e.source JOIN {variants} v ON v.event = e.seq
		WHERE e.seq = $1 AND e.digest = $2 AND v.number = $3`, event.ref, event.key[:], number).
		One(&source, &factsText, &body, &bodyDigest, &intended, &checksum) {
		t.Fail(fmt.Errorf("variant %d of that event: %w", number, model.ErrNotFound))
		return v
	}
	factsText, _ = t.Decode(codec.VariantFacts.At(event.ref, int64(number)), factsText)
	body, _ = t.Decode(codec.VariantBody.At(event.ref, int64(number)), body)
	facts := record.VariantFacts{KnownAs: slices.Clone(event.key[:])}
	err := json.Unmarshal(factsText, &facts)
	in, knownAs := facts.Arrival(), dedupe.FromBytes(facts.KnownAs)
	in.Source, in.Body, in.BodyDigest = source, body, sha256.Sum256(body)
	factsChanged := checksum != 0 && checksum != record.Checksum(bodyDigest, string(factsText))
	if err != nil || knownAs == nil || factsChanged || !bytes.Equal(bodyDigest, in.BodyDigest[:]) {
		t.Refuse("variant %d is damaged in the store, so it cannot be delivered", number)
		return v
	}

	reading := reread(source, body)
	in.Content, in.Identity = reading.Content, reading.Identity
	v = variant{arrival: t.withKeys(in), of: lookup{*knownAs, event.ref}, intended: dedupe.FromBytes(intended)}
	t.lookUp(v.arrival)
	v.doubtedAs = dedupe.FromBytes(facts.OwnIdentity)
	v.today = v.doubtedAs
	if reading.Identified {
		v.today = new(v.identity.key)
	}
	return v
}

// identityAsEvent returns the identity that a variant has as an event, and whether the store has that event. It must be
// the identity that the provider's retries of the variant will find.
func (t *tx) identityAsEvent(v variant) (identity dedupe.Key, known bool) {
	byBody := v.of.key.Derive(v.BodyDigest[:])
	own := byBody
	if v.intended != nil {
		own = *v.intended
	}
	if earlier := t.firstKnown(byBody, own); earlier != nil {
		return *earlier, true
	}
	// It is distinct if today's event_id tells it from its event.
	distinct := v.today != nil && *v.today != v.of.key
	if original, _ := record.Read(t.Conn, v.of.ref); original.Readable() {
		compared := v.compare(original.Body)
		if len(compared.Differs) == 0 {
			// By the source's settings, the variant is only a retry. The operator overrules that, but only for this one
			// body.
			return own, false
		}
		distinct = distinct && *v.today != v.identityKey(compared.Identity)
	}
	today, limit := lookup{ref: dedupe.Unknown}, recentPromotions
	if distinct {
		today = lookup{*v.today, t.keys.Ref(*v.today)}
	}
	if today.ref == dedupe.NoEvent {
		// This alias may stand for any variant that was promoted before event_id changed.
		limit = math.MaxInt
	}
	earlier := t.promotedAs(v.arrival, v.of, limit)
	switch {
	case earlier != nil:
		return *earlier, true
	case today.ref > dedupe.NoEvent:
		return t.identityBeside(v.arrival, today)
	case distinct && !today.known():
		return today.key, false
	case v.intended != nil:
		return own, false
	}
	return v.promotedKey(v.of.key), false
}

// identityBeside is for a variant whose identity of today belongs to a stored event. That event is the provider's retry
// of the variant, unless the two differ.
func (t *tx) identityBeside(a *arrival, event lookup) (identity dedupe.Key, known bool) {
	e, _ := record.Read(t.Conn, event.ref)
	if !e.Is(event.key) || !e.Readable() || a.matches(e.Body) {
		return event.key, true
	}
	identity = a.promotedKey(event.key)
	return identity, t.keys.Has(identity)
}

// promotedKey is the identity that a suspect duplicate of an event gets when it is promoted. All of the provider's
// attempts at the suspect share it.
func (a *arrival) promotedKey(event dedupe.Key) dedupe.Key {
	content := a.BodyDigest
	if a.Content != nil {
		content = a.Content.Digest()
	}
	return event.Derive(content[:])
}

// promotedKeys adds the identity that a variant gets if it was not a suspect.
func (a *arrival) promotedKeys(event dedupe.Key) []dedupe.Key {
	return []dedupe.Key{a.promotedKey(event), event.Derive(a.BodyDigest[:])}
}

// firstKnown returns the first of the keys that is known, or nil.
func (t *tx) firstKnown(keys ...dedupe.Key) *dedupe.Key {
	if i := slices.IndexFunc(keys, t.keys.Has); i >= 0 {
		return &keys[i]
	}
	return nil
}

// recentPromotions is how many promoted variants a duplicate is compared with. The others are found by their identity,
// unless the setting varies has changed since.
const recentPromotions = 16

// promotedAs returns the identity under which an earlier attempt at an arrival was promoted, or nil.
func (t *tx) promotedAs(a *arrival, event lookup, limit int) *dedupe.Key {
	if key := t.firstKnown(a.promotedKeys(event.key)...); key != nil {
		return key
	}
	promoted := t.promotedVariants(event)
	for _, v := range promoted[:min(len(promoted), limit)] {
		if a.matches(t.variantBody(event.ref, v.number)) {
			return &v.identity
		}
	}
	return nil
}

// A promotedVariant is now the event with that identity.
type promotedVariant struct {
	number   int64
	identity dedupe.Key
}

// promotedVariants returns those of an event: first the ones that an older format stored, and then the newest.
func (t *tx) promotedVariants(event lookup) (promoted []promotedVariant) {
	var candidates []promotedVariant
	var number int64
	var bodyDigest, own []byte
	for range t.Query(`
		SELECT number, body_digest, own_digest FROM {variants}
		WHERE event = $1 AND (state = $2 OR state = '' AND number <= $3) ORDER BY state, number DESC`,
		event.ref, model.VariantPromoted, maxHarmlessVariants).Each(&number, &bodyDigest, &own) {
		identity := event.key.Derive(bodyDigest)
		if stored := dedupe.FromBytes(own); stored != nil {
			identity = *stored
		}
		candidates = append(candidates, promotedVariant{number, identity})
	}
	// The older format has no states, so only a known key shows that one of the first candidates was promoted.
	for i, v := range candidates {
		if i >= maxHarmlessVariants || t.keys.Has(v.identity) {
			promoted = append(promoted, v)
		}
	}
	return promoted
}
