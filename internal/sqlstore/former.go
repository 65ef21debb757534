package sqlstore

import (
	"bytes"
	"crypto/sha256"

	"github.com/postern/postern/internal/model"
)

// This file keeps an event known after its source's event_id has changed.
//
// An arrival lists its former identities. One of them may be stored, for this
// event or for another that the old event_id could not tell from it. The stored
// body decides. Its identity of today then gets a mark of its own, an alias, and
// the former identity is retired, so the answer outlives that body.

// noEvent is the ref of an identity's mark that has no event of its own.
const noEvent = 0

func retirementOf(former digest) digest { return salted(identityMark, former[:], []byte("retired")) }

func releaseOf(former digest) digest { return salted(identityMark, former[:], []byte("released")) }

func (c *claim) identityKey(identity [sha256.Size]byte) digest {
	return salted(identityMark, c.source.salt, identity[:])
}

// A formerMark is the mark of a former identity.
type formerMark struct {
	key digest
	seq int64
}

// recognise gives a claim its former identity, if the store holds the event under that.
func (t *tx) recognise(c *claim) error {
	if c.refs[byIdentity] > noEvent {
		return nil
	}
	var stored []formerMark
	// An alias under a former identity shows that event_id has changed twice.
	aliased := false
	for _, identity := range c.FormerIdentities {
		key := c.identityKey(identity)
		seq, err := t.refOf(key)
		switch {
		case err != nil:
			return err
		case seq > noEvent:
			stored = append(stored, formerMark{key, seq})
		case seq == noEvent:
			aliased = true
		case t.reserved[key]:
			c.sharedWith = &formerMark{key, forOlderNodes}
		}
	}
	for _, former := range stored {
		ours, err := t.isStoredAs(c, former, aliased)
		if err != nil {
			return err
		}
		if ours {
			c.keys[byIdentity], c.refs[byIdentity] = former.key, former.seq
			return nil
		}
		c.sharedWith = &former
	}
	return nil
}

// isStoredAs reports whether a claim repeats the event that has a former identity.
// With again, it compares even if that identity has been retired.
func (t *tx) isStoredAs(c *claim, former formerMark, again bool) (bool, error) {
	if c.refs[byIdentity] == noEvent {
		return true, nil
	}
	if retired, err := t.refOf(retirementOf(former.key)); retired != unknown && !again || err != nil {
		return false, err
	}
	e, err := readStored(t.ctx, t, former.seq)
	if err != nil {
		return false, err
	}
	if e != nil && !bytes.Equal(e.identity, former.key[:]) {
		e = nil
	}
	if e == nil || !e.readable() {
		return t.mayRepeat(c, former, e)
	}
	if c.IDFromHeaders {
		return t.repeatsContent(c, former, e.body)
	}
	if err := t.markOnce(c.identityKey(c.compare(e.body).Identity)); err != nil {
		return false, err
	}
	// The retries of a variant that an operator has delivered must not be new either.
	promoted, err := t.promotedVariants(former.key, former.seq)
	for i := 0; i < len(promoted) && err == nil; i++ {
		var variant model.Comparison
		if variant, err = t.compareVariant(c, former.seq, promoted[i].number); err == nil {
			err = t.markOnce(c.identityKey(variant.Identity))
		}
	}
	if err == nil {
		err = t.markOnce(retirementOf(former.key))
	}
	if err != nil {
		return false, err
	}
	alias, err := t.refOf(c.keys[byIdentity])
	return alias != unknown, err
}

// repeatsContent decides where today's identity comes from headers, which the store
// lacks. The first claim with the content of the event, or of one of its variants,
// is taken for its retry. A later one under another identity is another event.
func (t *tx) repeatsContent(c *claim, former formerMark, body []byte) (bool, error) {
	promoted := c.promotedKey(former.key)
	taken := salted(identityMark, promoted[:], []byte("retried"))
	if ref, err := t.refOf(taken); ref != unknown || err != nil {
		return false, err
	}
	// A variant from a format without states has no own_digest.
	numbers, err := rowsOf(t, scanInt, `
		SELECT number FROM variants WHERE event = ? AND (own_digest = ? OR number <= ?)`, former.seq, promoted[:], maxHarmlessVariants)
	same := len(c.compare(body).Differs) == 0
	for i := 0; i < len(numbers) && !same && err == nil; i++ {
		var variant model.Comparison
		variant, err = t.compareVariant(c, former.seq, numbers[i])
		same = len(variant.Differs) == 0
	}
	if !same || err != nil {
		return false, err
	}
	t.mark(taken, identityMark, noEvent)
	return true, t.markOnce(c.keys[byIdentity])
}

// mayRepeat decides where the stored body is gone, and e may be nil. If nothing can
// tell, the claim is not delivered twice, and it is kept as a suspect.
//
// That ends once an operator has delivered such a suspect, which shows that the former
// identity stood for several events, and the stored event's retries are surely over.
func (t *tx) mayRepeat(c *claim, former formerMark, e *storedEvent) (bool, error) {
	if e != nil && bytes.Equal(e.bodyDigest, c.BodyDigest[:]) {
		return true, nil
	}
	if same, err := t.wasPrunedWith(former.key, former.seq, c.BodyDigest); same || err != nil {
		return same, err
	}
	released, err := t.refOf(releaseOf(former.key))
	if err != nil {
		return false, err
	}
	if released != unknown {
		seenAt, err := t.seenAt(former.key)
		if seenAt+2*c.RetryHorizon.Milliseconds() < t.now || err != nil {
			return false, err
		}
	}
	c.doubtedAs = new(c.keys[byIdentity])
	return true, nil
}

// noteDoubt reports whether this is the first time that a request is in doubt.
//
// A replay is in doubt if a former event_id took it for another event: it was then
// acknowledged and never delivered, and the provider's resend is the way to get it.
// Anyone could have sent that copy, so it becomes a suspect, and only once.
func (t *tx) noteDoubt(c *claim, replay bool) (first bool, err error) {
	merged := replay && c.refs[byIdentity] == unknown && c.sharedWith != nil
	if !merged && c.doubtedAs == nil || c.UnsignedID {
		return false, nil
	}
	doubt := salted(identityMark, c.keys[byFingerprint][:], []byte("doubted"))
	if ref, err := t.refOf(doubt); ref != unknown || err != nil {
		return false, err
	}
	t.mark(doubt, identityMark, noEvent)
	if merged {
		c.doubtedAs = new(c.keys[byIdentity])
		c.keys[byIdentity], c.refs[byIdentity] = c.sharedWith.key, c.sharedWith.seq
	}
	return true, nil
}

// markFormer makes a new event known under its former identities too. During an
// upgrade, its retry may reach a node of the earlier version.
func (t *tx) markFormer(c *claim) error {
	if !t.shared {
		return nil
	}
	for _, identity := range c.FormerIdentities {
		former := c.identityKey(identity)
		ref, err := t.refOf(former)
		if err != nil {
			return err
		}
		if ref == unknown && !t.reserved[former] {
			t.mark(former, identityMark, forOlderNodes)
		}
	}
	return nil
}

// forOlderNodes is the ref of a mark that only the earlier version takes for an
// event. To this version the digest is free, as another event may have it today.
const forOlderNodes = -2

// believe returns what a mark's ref means to this version.
func (t *tx) believe(key digest, ref int64) int64 {
	if ref != forOlderNodes {
		return ref
	}
	if t.reserved == nil {
		t.reserved = map[digest]bool{}
	}
	t.reserved[key] = true
	return unknown
}

// freeReserved deletes those marks for older nodes that this transaction replaces.
func (t *tx) freeReserved() error {
	for _, key := range sortedKeys(t.reserved) {
		if _, replaced := t.marks[key]; !replaced {
			continue
		}
		if _, err := t.exec(`DELETE FROM marks WHERE digest = ? AND ref = ?`, key[:], forOlderNodes); err != nil {
			return err
		}
	}
	return nil
}

// markOnce makes an identity known, unless it is.
func (t *tx) markOnce(identity digest) error { return t.markOnceAs(identity, noEvent) }

func (t *tx) markOnceAs(identity digest, seq int64) error {
	ref, err := t.refOf(identity)
	if err == nil && ref == unknown {
		t.mark(identity, identityMark, seq)
	}
	return err
}
