package sqlstore

import (
	"bytes"
	"crypto/sha256"
	"database/sql"
)

// This file keeps an event known after its preset's event_id has changed.
//
// An arrival lists its former identities. One of them may be stored, for this
// event or for another that the old event_id could not tell from it. The stored
// body decides. Its identity of today then gets a mark of its own, an alias, and
// the former identity is retired, so the answer outlives that body.

// noEvent is the ref of an identity's mark that has no event of its own.
const noEvent = 0

func retirementOf(former digest) digest { return salted(identityMark, former[:], []byte("retired")) }

func (c *claim) identityKey(identity [sha256.Size]byte) digest {
	return salted(identityMark, c.source.salt, identity[:])
}

// recognise gives a claim its former identity, if the store holds the event under that.
func (t *tx) recognise(c *claim) error {
	if c.refs[byIdentity] > noEvent {
		return nil
	}
	for _, identity := range c.FormerIdentities {
		former := c.identityKey(identity)
		seq, err := t.refOf(former)
		if err != nil {
			return err
		}
		if seq == unknown || seq == noEvent {
			continue
		}
		ours, err := t.isStoredAs(c, former, seq)
		if err != nil {
			return err
		}
		if ours {
			c.keys[byIdentity], c.refs[byIdentity] = former, seq
			return nil
		}
	}
	return nil
}

// isStoredAs reports whether a claim repeats the event that has a former identity.
func (t *tx) isStoredAs(c *claim, former digest, seq int64) (bool, error) {
	if c.refs[byIdentity] == noEvent {
		return true, nil
	}
	if retired, err := t.refOf(retirementOf(former)); retired != unknown || err != nil {
		return false, err
	}
	e, err := readStored(t.ctx, t, seq)
	if err != nil {
		return false, err
	}
	if e == nil || !bytes.Equal(e.identity, former[:]) || !e.readable() {
		// Nothing can tell. It is not delivered twice, and it is kept as a suspect.
		c.doubtedAs = new(c.keys[byIdentity])
		return true, nil
	}
	bodies, err := t.promotedBodies(former, seq)
	if err != nil {
		return false, err
	}
	for _, body := range append(bodies, e.body) {
		if err := t.markOnce(c.identityKey(c.compare(body).Identity)); err != nil {
			return false, err
		}
	}
	t.mark(retirementOf(former), identityMark, noEvent)
	alias, err := t.refOf(c.keys[byIdentity])
	return alias != unknown, err
}

// promotedBodies returns those of an event's variants that an operator has made
// events of their own. Their retries must not be new either.
func (t *tx) promotedBodies(event digest, seq int64) (promoted [][]byte, err error) {
	bodies, err := rowsOf(t, func(rows *sql.Rows) (body []byte, err error) {
		err = rows.Scan(&body)
		return body, err
	}, `SELECT body FROM variants WHERE event = ? ORDER BY number LIMIT ?`, seq, maxHarmlessVariants)
	if err != nil {
		return nil, err
	}
	for _, body := range bodies {
		bodyDigest := sha256.Sum256(body)
		ref, err := t.refOf(salted(identityMark, event[:], bodyDigest[:]))
		if err != nil {
			return nil, err
		}
		if ref != unknown {
			promoted = append(promoted, body)
		}
	}
	return promoted, nil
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
func (t *tx) markOnce(identity digest) error {
	ref, err := t.refOf(identity)
	if err == nil && ref == unknown {
		t.mark(identity, identityMark, noEvent)
	}
	return err
}
