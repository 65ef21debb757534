package sqlstore

import (
	"bytes"
	"context"
	"database/sql"

	"github.com/postern/postern/internal/model"
)

// isDamaged is a condition on outcomes, which its index serves.
const isDamaged = `damaged = 1 AND state = 'dead'`

// Damages returns one for each source that has any.
func (s *Store) Damages(ctx context.Context) ([]model.Damage, error) {
	return collect(ctx, s.reader, func(rows *sql.Rows) (d model.Damage, err error) {
		var identity []byte
		err = rows.Scan(&d.Source, &d.Events, &identity)
		d.Example = formatID(identity)
		return d, err
	}, `
		SELECT (SELECT name FROM sources WHERE id = g.source), g.total, (SELECT digest FROM events WHERE seq = g.oldest)
		FROM (SELECT e.source, count(*) AS total, min(e.seq) AS oldest FROM events e
			WHERE e.seq IN (SELECT event FROM outcomes INDEXED BY outcomes_damaged WHERE `+isDamaged+`) GROUP BY e.source) g`)
}

func hasDamage(ctx context.Context, q querier) (bool, error) {
	return one(ctx, q, []any{new(int64)}, `SELECT event FROM outcomes INDEXED BY outcomes_damaged WHERE `+isDamaged+` LIMIT 1`)
}

// canRepair reports whether a repeat is a good copy of an event that is a dead
// letter for its damage. While there is none such, it costs a commit one query.
func (t *tx) canRepair(c *claim) (bool, error) {
	if t.anyDamage == nil {
		found, err := hasDamage(t.ctx, t)
		if err != nil {
			return false, err
		}
		t.anyDamage = &found
	}
	if !*t.anyDamage {
		return false, nil
	}
	seq := c.refs[byIdentity]
	if dead, err := t.number(`SELECT count(*) FROM outcomes WHERE event = ? AND `+isDamaged, seq); dead == 0 {
		return false, err
	}
	e, err := readStored(t.ctx, t, seq)
	switch {
	case e == nil || e.source != c.source.id:
		return false, err
	case e.isPlaceholder(), bytes.Equal(e.bodyDigest, c.BodyDigest[:]):
		return true, nil
	case !bytes.Equal(e.identity, c.keys[byIdentity][:]) || e.eventType != c.Type || e.status != c.Status:
		return false, nil
	}
	// With another body, it must be certain that this is not a different event.
	return c.OwnID || bytes.Equal(e.body, c.Body) || e.readable() && len(c.compare(e.body).Differs) == 0, nil
}

// placeAgain returns a damaged event's object and its number in that, or zeros. The
// number follows from the event before it, where that is still stored.
func (t *tx) placeAgain(c *claim, seq int64) (object, sequence int64, err error) {
	if object = c.refs[byObject]; c.Object == "" || object == unknown {
		return 0, 0, nil
	}
	o, err := t.objectOf(c, object)
	if err != nil {
		return 0, 0, err
	}
	sequence, err = t.number(`
		SELECT coalesce((SELECT p.sequence + 1 FROM events p WHERE p.seq = e.previous AND p.object = ?2), e.sequence)
		FROM events e WHERE e.seq = ?1`, seq, object)
	if o.lastEvent == seq {
		sequence = o.sequence
	}
	sequence = max(sequence, 1)
	if !o.stored {
		o.status, o.sequence, o.rank, o.final, o.lastEvent = c.Status, sequence, int64(c.Rank), asInt(c.Final), seq
	}
	return object, sequence, err
}

// repair replaces a damaged event with the provider's copy, and queues its dead
// letters again under the same id. It needs the exclusive lock.
func (t *tx) repair(a *model.Arrival) error {
	c, err := t.claim(a)
	if err == nil {
		err = t.recognise(c)
	}
	if err != nil {
		return err
	}
	if can, err := t.canRepair(c); !can {
		return err
	}
	seq, identity := c.refs[byIdentity], c.keys[byIdentity]
	object, sequence, err := t.placeAgain(c, seq)
	if err != nil {
		return err
	}
	if _, err := t.exec(`
		UPDATE events SET digest = ?, event_id = ?, type = ?, status = ?, rank = ?, object = ?, sequence = ?, key_id = ?, trace_id = ?,
			body_digest = ?, body_bytes = ?, erased_at = 0 WHERE seq = ?`,
		identity[:], a.EventID, a.Type, a.Status, a.Rank, orNull(object), sequence, a.KeyID, a.TraceID,
		a.BodyDigest[:], len(a.Body), seq); err != nil {
		return err
	}
	if _, err := t.exec(`DELETE FROM payloads WHERE event = ?`, seq); err != nil {
		return err
	}
	t.insertPayload(seq, identity, a, sequence)
	dead, err := rowsOf(t, func(rows *sql.Rows) (queueRow, error) {
		row := queueRow{event: seq, object: object}
		err := rows.Scan(&row.destination, &row.attempts)
		return row, err
	}, `DELETE FROM outcomes WHERE event = ? AND `+isDamaged+` RETURNING destination, attempts`, seq)
	if err != nil {
		return err
	}
	for _, row := range dead {
		t.enqueue(row, false)
	}
	return t.audit(newAct(context.Background(), "events.repair", formatID(identity[:])), "the provider sent the damaged event again")
}
