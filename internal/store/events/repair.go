package events

import (
	"bytes"
	"context"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/store/audit"
	"github.com/postern/postern/internal/store/db"
	"github.com/postern/postern/internal/store/dedupe"
	"github.com/postern/postern/internal/store/queue"
	"github.com/postern/postern/internal/store/record"
)

// RecheckDamage sets [Parts.Damaged] from what the store holds now.
func (s *Store) RecheckDamage(ctx context.Context) error {
	damaged, err := db.Read(ctx, s.parts.DB, hasDamage)
	if err == nil {
		s.parts.Damaged.Store(damaged)
	}
	return err
}

func hasDamage(q *db.Conn) bool { return q.Query(record.DamagedEvents(q) + ` LIMIT 1`).Exists() }

// canRepair reports whether an arrival is a good copy of an event that is a dead letter because it is damaged. While no
// event is damaged, this costs a commit one query.
func (t *tx) canRepair(a *arrival) bool {
	if t.anyDamage == nil {
		t.anyDamage = new(hasDamage(t.Conn))
	}
	seq := a.identity.ref
	if !*t.anyDamage || !t.Query(`SELECT 1 FROM {outcomes} WHERE event = $1 AND `+record.IsDamaged, seq).Exists() {
		return false
	}
	e, found := record.Read(t.Conn, seq)
	switch {
	case !found || e.Source != a.source.ID:
		return false
	case e.IsPlaceholder() || bytes.Equal(e.BodyDigest, a.BodyDigest[:]):
		return true
	case !e.Is(a.identity.key) || e.Type != a.Type || e.Status != a.Status:
		return false
	}
	// The body is another one, so it must be certain that this is not a different event.
	return a.OwnID || bytes.Equal(e.Body, a.Body) || e.Readable() && a.matches(e.Body)
}

// repair follows the commit in which an arrival was found to be a good copy, because it needs the exclusive lock.
func (s *Store) repair(ctx context.Context, in *model.Arrival) error {
	_, err := writeExclusive(ctx, s, func(t *tx) bool { return t.repair(in) })
	return err
}

// repair replaces a damaged event with the provider's copy, and queues its dead letters again under the same id.
func (t *tx) repair(in *model.Arrival) (repaired bool) {
	a := t.withKeys(in)
	t.lookUp(a)
	t.useFormerIdentity(a)
	if !t.canRepair(a) {
		return false
	}
	at := record.Position{Identity: a.identity.key, Seq: a.identity.ref}
	if a.object.known() {
		at.Object, at.Sequence = a.object.ref, t.sequenceOfDamaged(a)
	}
	t.Exec(`
		UPDATE {events} SET digest = $2, event_id = $3, type = $4, status = $5, rank = $6, object = $7, sequence = $8,
			key_id = $9, trace_id = $10, body_digest = $11, body_bytes = $12, erased_at = 0,
			happened_at = $13, unread = CASE unread WHEN 0 THEN 1 ELSE unread END WHERE seq = $1`,
		at.Seq, at.Identity[:], a.EventID, a.Type, a.Status, a.Rank, db.OrNull(at.Object), at.Sequence,
		a.KeyID, a.TraceID, a.BodyDigest[:], len(a.Body), db.Millis(a.HappenedAt))
	t.Exec(`DELETE FROM {payloads} WHERE event = $1`, at.Seq)
	record.InsertPayload(t.Tx, at, in)

	row := model.QueueRow{Event: at.Seq, Object: at.Object}
	// A destination for payment messages gets what follows from reading the event again.
	for _, d := range a.source.MessageDestinations() {
		t.Exec(`DELETE FROM {outcomes} WHERE event = $1 AND destination = $2 AND `+record.IsDamaged, at.Seq, d.ID)
	}
	for range t.Query(`DELETE FROM {outcomes} WHERE event = $1 AND `+record.IsDamaged+` RETURNING destination, attempts`,
		at.Seq).Each(&row.Destination, &row.Attempts) {
		t.deliveries = append(t.deliveries, queue.Addition{QueueRow: row})
	}
	entry := audit.NewEntry(context.Background(), "events.repair", dedupe.FormatID(at.Identity[:]))
	entry.Of(in.Source).Write(t.Tx, "the provider sent the damaged event again")
	return true
}

// sequenceOfDamaged returns a damaged event's number among its payment's events. It follows from the event before it,
// if that is still stored.
func (t *tx) sequenceOfDamaged(a *arrival) int64 {
	seq, o := a.identity.ref, t.objectOf(a, a.object.ref)
	sequence := t.Query(`
		SELECT coalesce((SELECT p.sequence + 1 FROM {events} p WHERE p.seq = e.previous AND p.object = $1), e.sequence)
		FROM {events} e WHERE e.seq = $2`, a.object.ref, seq).Int()
	if o.lastEvent == seq {
		sequence = o.sequence
	}
	sequence = max(sequence, 1)
	if !o.stored {
		o.status, o.sequence, o.reached.Rank, o.final, o.lastEvent = a.Status, sequence, int64(a.Rank), a.Final, seq
	}
	return sequence
}
