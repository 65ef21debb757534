package events

import (
	"bytes"
	"slices"

	"github.com/postern/postern/internal/store/dedupe"
	"github.com/postern/postern/internal/store/record"
)

// This file keeps an event known after its source's event_id has changed.
//
// An arrival lists its former identities. One of them may be stored, either for this event or for another one that the
// old event_id could not tell from it. The stored body decides. That body's identity of today then gets a key of its
// own, an alias, and the former identity is retired. So the answer still holds after the body has been pruned.
//
// Notes about a key are stored as derived keys. Their suffixes are part of the stored format.

// retiredNote says that a former identity has been replaced by aliases.
func retiredNote(former dedupe.Key) dedupe.Key { return former.Derive([]byte("retired")) }

// releasedNote says that an operator has found a former identity to stand for several events.
func releasedNote(former dedupe.Key) dedupe.Key { return former.Derive([]byte("released")) }

// useFormerIdentity gives an arrival one of its former identities, if the store holds the event under that.
func (t *tx) useFormerIdentity(a *arrival) {
	if a.identity.ref > dedupe.NoEvent {
		return
	}
	var stored []lookup
	// If a former identity is itself an alias, event_id has changed twice.
	changedTwice := false
	for _, identity := range a.FormerIdentities {
		key := a.identityKey(identity)
		ref := t.keys.Ref(key)
		switch {
		case ref > dedupe.NoEvent:
			stored = append(stored, lookup{key, ref})
		case ref == dedupe.NoEvent:
			changedTwice = true
		case t.keys.IsForOlderNodes(key):
			a.sharedWith = &lookup{key, dedupe.ForOlderNodes}
		}
	}
	for _, former := range stored {
		if t.repeats(a, former, changedTwice) {
			a.identity = former
			return
		}
		a.sharedWith = &former
	}
}

// repeats reports whether an arrival repeats the event that is stored under a former identity.
func (t *tx) repeats(a *arrival, former lookup, evenIfRetired bool) bool {
	if a.identity.ref == dedupe.NoEvent {
		return true
	}
	if t.keys.Has(retiredNote(former.key)) && !evenIfRetired {
		return false
	}
	e, _ := record.Read(t.Conn, former.ref)
	switch {
	case !e.Is(former.key):
		return t.mayRepeat(a, former)
	case !e.Readable():
		return bytes.Equal(e.BodyDigest, a.BodyDigest[:]) || t.mayRepeat(a, former)
	case a.IDFromHeaders:
		return t.repeatsContent(a, former, e.Body)
	}
	addAlias := func(body []byte) { t.keys.AddIfUnknown(a.identityKey(a.compare(body).Identity), dedupe.NoEvent) }
	addAlias(e.Body)
	// The retries of a variant that an operator has delivered must not be new either.
	for _, v := range t.promotedVariants(former) {
		addAlias(t.variantBody(former.ref, v.number))
	}
	t.keys.AddIfUnknown(retiredNote(former.key), dedupe.NoEvent)
	return t.keys.Has(a.identity.key)
}

// repeatsContent decides if today's identity comes from headers, which the store does not have. The first arrival with
// the content of the event, or of one of its variants, is taken for a retry. A later one with another identity is
// another event.
func (t *tx) repeatsContent(a *arrival, former lookup, body []byte) bool {
	promoted := a.promotedKey(former.key)
	retriedNote := promoted.Derive([]byte("retried"))
	if t.keys.Has(retriedNote) {
		return false
	}
	// A variant that an older format stored has no own_digest.
	numbers := t.Query(`SELECT number FROM {variants} WHERE event = $1 AND (own_digest = $2 OR number <= $3)`,
		former.ref, promoted[:], maxHarmlessVariants).Ints()
	matchesVariant := func(number int64) bool { return a.matches(t.variantBody(former.ref, number)) }
	if !a.matches(body) && !slices.ContainsFunc(numbers, matchesVariant) {
		return false
	}
	t.keys.Add(retriedNote, dedupe.Identity, dedupe.NoEvent)
	t.keys.AddIfUnknown(a.identity.key, dedupe.NoEvent)
	return true
}

// mayRepeat decides if the stored body is gone. If nothing shows whether the arrival is that event, it is not delivered
// and is kept as a suspect.
//
// That ends when two things hold. An operator has delivered such a suspect, which shows that the former identity stood
// for several events. And the provider has certainly stopped retrying the stored event.
func (t *tx) mayRepeat(a *arrival, former lookup) bool {
	if t.wasPrunedWith(former, a) {
		return true
	}
	if t.keys.Has(releasedNote(former.key)) && t.keys.SeenAt(former.key)+2*a.RetryHorizon.Milliseconds() < t.Now {
		return false
	}
	a.doubtedAs = new(a.identity.key)
	return true
}

// noteDoubt reports whether this is the first time that a request is in doubt. It then counts as a duplicate.
//
// A replay is in doubt too, if a former event_id took it for another event. It was then acknowledged and never
// delivered, and only the provider's resend can bring it. But an attacker could have sent that copy. So it becomes a
// suspect, and only once.
func (t *tx) noteDoubt(a *arrival) (first bool) {
	wasMerged := a.fingerprint.known() && !a.identity.known() && a.sharedWith != nil
	if !wasMerged && a.doubtedAs == nil || a.UnsignedID {
		return false
	}
	doubtedNote := a.fingerprint.key.Derive([]byte("doubted"))
	if t.keys.Has(doubtedNote) {
		return false
	}
	t.keys.Add(doubtedNote, dedupe.Identity, dedupe.NoEvent)
	if wasMerged {
		a.doubtedAs = new(a.identity.key)
		a.identity = *a.sharedWith
	}
	return true
}
