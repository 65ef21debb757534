package retention

import (
	"context"
	"fmt"
	"slices"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/store/audit"
	"github.com/postern/postern/internal/store/db"
	"github.com/postern/postern/internal/store/rejectstore"
)

// Erase removes payloads, with their variants, their copies, the refused requests about them and the texts that may
// quote them. The events stay listed and recognised, and cannot be delivered again. No payment's record changes.
//
// It changes nothing if a named event, or one of a named payment or order, is still needed. The bytes stay in the
// database's files until [Store.Wipe] has run.
func (s *Store) Erase(ctx context.Context, r model.ErasureRequest) (model.Erasure, error) {
	p, err := s.plan(ctx, r)
	switch {
	case err != nil:
		return model.Erasure{}, db.Wrap("find what to erase", err)
	case r.DryRun || !p.result.Known:
		return p.result, nil
	case r.IfMatch != "" && r.IfMatch != p.result.Digest:
		return model.Erasure{}, model.CountChanged
	}
	if err := p.refusal(); err != nil {
		return model.Erasure{}, err
	}
	// Even if nothing is left to erase, the files may have the bytes of events that were pruned.
	for i, step := range p.steps(ctx) {
		if err := s.db.Do(ctx, db.ExclusiveLock, func(t *db.Tx) {
			step(t)
			OweWipe(t)
		}); err != nil && i > 0 {
			return model.Erasure{}, fmt.Errorf("only a part was erased, so erase it again: %w", err)
		} else if err != nil {
			return model.Erasure{}, err
		}
	}
	return p.result, nil
}

// refusal returns nil unless an event that was asked for is still needed. For a named event, a copy does not count.
func (p *plan) refusal() error {
	if p.Partial || len(p.result.Kept) == 0 {
		return nil
	}
	if p.Payment != nil || p.Order != nil {
		first := p.result.Kept[0]
		return model.Refusal(fmt.Sprintf("nothing was erased, because some events are still needed (%d in all). Of %s: %s",
			len(p.result.Kept), first.ID, first.Why))
	}
	for _, named := range p.Events {
		if e := p.events[named.Cursor]; e != nil && e.obstacle != "" {
			return model.Refusal(e.obstacle)
		}
	}
	return nil
}

// eventsAtOnce keeps a commit short, although an event may be large and have many attempts.
const eventsAtOnce = 25

// steps returns the work of each commit. The copies go before the events by which they were found, so that an erasure
// which is interrupted finds the rest when it runs again.
func (p *plan) steps(ctx context.Context) (steps []func(*db.Tx)) {
	entries := map[string]audit.Entry{}
	write := func(t *db.Tx, e *event) {
		if _, made := entries[e.id]; !made {
			entries[e.id] = audit.NewEntry(ctx, "events.erase", e.id).Of(e.sourceName)
		}
		entries[e.id].Write(t, p.Reason)
	}
	events := slices.DeleteFunc(p.sorted(), func(e *event) bool { return e.obstacle != "" })
	slices.SortStableFunc(events, func(a, b *event) int { return int(db.Bit(b.isCopy) - db.Bit(a.isCopy)) })

	steps = append(steps, func(t *db.Tx) {
		p.writeRecord(ctx, t)
		if len(p.Events) == 1 && len(events) > 0 && !p.result.IsEmpty() {
			write(t, events[len(events)-1]) // Perhaps only what quotes it is left.
		}
		for _, v := range p.variants {
			t.Overwrite(`DELETE FROM {variants} WHERE event = $1 AND number = $2 AND body_digest = $3`, v.event, v.number, v.body)
		}
		failed := findErrors(t.Conn, p.payments, p.objects)
		failed.erase(t)
		findQuotes(t.Conn, p.messages).erase(t)
		eraseInAlerts(t, p.messages, failed.lookups)
	})
	for part := range slices.Chunk(p.rejections, db.ChunkRows) {
		steps = append(steps, func(t *db.Tx) { rejectstore.Delete(t, part) })
	}
	for part := range slices.Chunk(events, eventsAtOnce) {
		steps = append(steps, func(t *db.Tx) {
			for _, e := range eraseEvents(t, part) {
				write(t, e)
			}
		})
	}
	// Nearly every erasure is small, and is then one commit.
	if len(p.rejections) > db.ChunkRows || len(events) > eventsAtOnce {
		return steps
	}
	parts := steps
	return []func(*db.Tx){func(t *db.Tx) {
		for _, step := range parts {
			step(t)
		}
	}}
}

// writeRecord writes the audit record of a payment or an order. Each event gets a record of its own too. "postern audit
// repeat" reads the subject and the start of the detail.
func (p *plan) writeRecord(ctx context.Context, t *db.Tx) {
	r := p.result
	detail := fmt.Sprintf("events %d, refused requests %d. %s", r.Events, r.Rejections, p.Reason)
	switch {
	case r.IsEmpty() && p.Partial:
	case p.Payment != nil:
		audit.NewEntry(ctx, "payments.erase", p.Payment.Source+"/"+p.Payment.Name).
			Write(t, fmt.Sprintf("kind %q; %s", p.Payment.Kind, detail))
	case p.Order != nil:
		audit.NewEntry(ctx, "orders.erase", p.Order.ID).Write(t, fmt.Sprintf("scope %q; %s", p.Order.Scope, detail))
	}
}

// eraseEvents returns the events that it has changed.
func eraseEvents(t *db.Tx, planned []*event) (changed []*event) {
	rows := make([]int64, len(planned))
	for i, e := range planned {
		rows[i] = e.seq
	}
	var erased []int64
	for _, e := range readEvents(t.Conn, rows) {
		// It may have been pruned or queued again since it was counted.
		if planned[slices.Index(rows, e.seq)].id != e.id {
			continue
		}
		if e.obstacle != "" {
			t.Refuse("%s has changed meanwhile: %s", e.id, e.obstacle)
		}
		erased = append(erased, e.seq)
		if e.erased && e.variants == 0 { // Variants may have been kept since it was erased.
			continue
		}
		changed = append(changed, e)
		keepStatuses(t, []int64{e.seq})
		t.Exec(`
			INSERT INTO {erased_bodies} (digest, source)
			SELECT body_digest, source FROM {events} WHERE seq = $1 AND is_message = 0 AND body_bytes > 0
			UNION SELECT body_digest, CAST($2 AS bigint) FROM {variants} WHERE event = $1 ON CONFLICT DO NOTHING`, e.seq, e.source)
		t.Exec(`UPDATE {events} SET erased_at = $1 WHERE seq = $2`, t.Now, e.seq)
		t.Overwrite(`UPDATE {payloads} SET header = '', body = $1 WHERE event = $2`, []byte{}, e.seq)
		t.Overwrite(`DELETE FROM {variants} WHERE event = $1`, e.seq)
	}
	findQuotes(t.Conn, erased).erase(t)
	eraseInAlerts(t, erased, nil)
	return changed
}
