package sqlstore

import (
	"bytes"
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/json"
	"fmt"
	"slices"
)

// isSuspect is a condition on variants, which its index serves.
const isSuspect = `state = 'suspect'`

// hasSuspect is a condition on "events e".
const hasSuspect = `EXISTS (SELECT 1 FROM variants INDEXED BY variants_suspect WHERE event = e.seq AND ` + isSuspect + `)`

// Suspects are one source's suspect duplicates that wait for an operator.
type Suspects struct {
	Source string
	Count  int
	// Example is the id of an event that has some.
	Example string
	// Differs names fields in which the latest differ from their events.
	Differs []string
}

const (
	// suspectSamples of a source are read for their fields, of which maxFieldNames are given.
	suspectSamples = 50
	maxFieldNames  = 12
)

// OpenSuspects returns one entry for each source that has any.
func (s *Store) OpenSuspects(ctx context.Context) ([]Suspects, error) {
	const from = ` FROM variants v INDEXED BY variants_suspect CROSS JOIN events e WHERE v.` + isSuspect + ` AND e.seq = v.event`
	all, err := collect(ctx, s.reader, func(rows *sql.Rows) (found Suspects, err error) {
		err = rows.Scan(&found.Source, &found.Count)
		return found, err
	}, `SELECT (SELECT name FROM sources WHERE id = e.source), count(*)`+from+` GROUP BY e.source`)
	for i := 0; i < len(all) && err == nil; i++ {
		found := &all[i]
		var names [][]string
		names, err = collect(ctx, s.reader, func(rows *sql.Rows) ([]string, error) {
			var identity []byte
			var differs string
			err := rows.Scan(&identity, &differs)
			found.Example = formatID(identity)
			return decodeNames(differs), err
		}, `SELECT e.digest, v.differs`+from+` AND e.source = `+sourceNamed+` ORDER BY v.event DESC LIMIT ?2`, found.Source, suspectSamples)
		found.Differs = slices.Compact(slices.Sorted(slices.Values(slices.Concat(names...))))
		found.Differs = found.Differs[:min(len(found.Differs), maxFieldNames)]
	}
	if err != nil {
		return nil, fmt.Errorf("count suspect duplicates: %w", err)
	}
	return all, nil
}

// decodeNames returns none for a list that is absent or damaged.
func decodeNames(text string) (names []string) {
	if json.Unmarshal([]byte(text), &names) != nil {
		return nil
	}
	return names
}

// SuspectNumbers returns the numbers of an event's suspect variants, oldest first.
func (s *Store) SuspectNumbers(ctx context.Context, e Summary) ([]int64, error) {
	return collect(ctx, s.reader, scanInt, `SELECT number FROM variants WHERE event = ? AND `+isSuspect+` ORDER BY number`, e.Cursor)
}

// Dismiss takes an event's suspect variant for a true duplicate. Number 0 means
// all of them. They can still be delivered until the event is pruned.
func (s *Store) Dismiss(ctx context.Context, e Summary, number int64, reason string) error {
	a := newAct(ctx, "events.dismiss", e.ID)
	return s.do(ctx, alone, &job{run: func(t *tx) error {
		if err := t.checkListed(e); err != nil {
			return err
		}
		dismissed, err := t.overwrite(`UPDATE variants SET state = ? WHERE event = ? AND CAST(? AS bigint) IN (0, number) AND `+isSuspect,
			string(Dismissed), e.Cursor, number)
		switch {
		case err != nil:
			return err
		case dismissed == 0 && number != 0:
			return Refusal(fmt.Sprintf("it has no suspect variant with the number %d", number))
		case dismissed == 0:
			return Refusal("it has no suspect duplicate")
		case number != 0:
			return t.audit(a, fmt.Sprintf("variant %d. %s", number, reason))
		}
		return t.audit(a, fmt.Sprintf("all %d suspect variants. %s", dismissed, reason))
	}})
}

// Promote makes a variant an event of its own, queues it, and returns its id.
// The id is new, since the app would drop it under the old one. Promoting a
// variant again changes nothing.
func (s *Store) Promote(ctx context.Context, id string, number int) (string, error) {
	original, _, err := s.identity(ctx, id)
	if err != nil {
		return "", err
	}
	key, _ := parseID(id)
	promotion := newAct(ctx, "events.promote", id)
	return write(ctx, s, alone, func(t *tx) (string, error) {
		c, former, err := t.claimVariant(key, original.ref, number)
		if err != nil {
			return "", err
		}
		_, err = t.overwrite(`UPDATE variants SET state = ? WHERE event = ? AND number = ?`, string(Promoted), original.ref, number)
		if err != nil {
			return "", err
		}
		promoted := formatID(c.keys[byIdentity][:])
		if c.refs[byIdentity] != unknown {
			return promoted, nil
		}
		if former != nil {
			// The operator has found that the former identity stood for several events.
			if err := t.markOnce(retirementOf(digest(former))); err != nil {
				return "", err
			}
		}
		if err := t.store(c); err != nil {
			return "", err
		}
		return promoted, t.audit(promotion, fmt.Sprintf("variant %d became %s", number, promoted))
	})
}

// claimVariant returns a variant under the identity that it has as an event of its
// own. Former is nil unless it was a duplicate only by that former identity.
func (t *tx) claimVariant(event digest, seq int64, number int) (c *claim, former []byte, err error) {
	a := new(Arrival)
	var factsText, bodyDigest, own []byte
	found, err := t.row([]any{&a.Source, &factsText, &a.Body, &bodyDigest, &own}, `
		SELECT s.name, v.facts, v.body, v.body_digest, v.own_digest FROM events e
		JOIN sources s ON s.id = e.source JOIN variants v ON v.event = e.seq
		WHERE e.seq = ? AND e.digest = ? AND v.number = ?`, seq, event[:], number)
	if err != nil {
		return nil, nil, err
	}
	if !found {
		return nil, nil, fmt.Errorf("variant %d of that event: %w", number, ErrNotFound)
	}
	a.Body, a.BodyDigest = append([]byte{}, a.Body...), sha256.Sum256(a.Body)
	facts := variantFacts{Arrival: a}
	if json.Unmarshal(factsText, &facts) != nil || !bytes.Equal(bodyDigest, a.BodyDigest[:]) {
		return nil, nil, Refusal(fmt.Sprintf("variant %d is damaged in the store, so it cannot be delivered", number))
	}
	a.Identity = a.BodyDigest
	if c, err = t.claim(a, event[:]); err != nil {
		return nil, nil, err
	}
	if len(facts.OwnIdentity) == len(event) && len(facts.FormerIdentity) == len(event) {
		own, former = facts.OwnIdentity, facts.FormerIdentity
	}
	if len(own) == len(event) {
		c.keys[byIdentity] = digest(own)
		c.refs[byIdentity], err = t.refOf(digest(own))
	}
	return c, former, err
}
