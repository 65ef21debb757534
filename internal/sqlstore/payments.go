package sqlstore

import (
	"context"
	"database/sql"
	"fmt"
	"slices"

	"github.com/postern/postern/internal/model"
)

const (
	paymentState   = `CASE WHEN o.final = 1 THEN 'final' WHEN EXISTS (SELECT 1 FROM stuck WHERE object = o.id) THEN 'stuck' ELSE 'open' END`
	paymentColumns = `o.id, (SELECT name FROM sources WHERE id = o.source), o.name, o.kind, o.status, ` + paymentState + `,
		o.sequence, o.created_at, o.updated_at, o.last_event`
)

func scanPayment(rows *sql.Rows) (p model.Payment, err error) {
	err = rows.Scan(&p.Cursor, &p.Source, &p.Name, &p.Kind, &p.Status, &p.State, &p.Events,
		instant{&p.FirstSeen}, instant{&p.UpdatedAt}, &p.LastEvent)
	return p, err
}

// Payments searches them.
func (s *Store) Payments(ctx context.Context, f model.PaymentFilter, reach model.SearchLimits) (found model.SearchResult[model.Payment], err error) {
	var c conditions
	c.add(f.Source != "", `o.source = `+sourceNamed, clean(f.Source, maxLabel))
	c.add(f.Name != "", `o.name = ?`, clean(f.Name, maxLabel))
	c.add(f.Kind != "", `o.kind = ?`, clean(f.Kind, maxLabel))
	c.add(f.Status != "", `o.status = ?`, clean(f.Status, maxLabel))
	c.add(f.State != "", paymentState+` = ?`, string(f.State))
	where, args := c.where()
	from, id := `FROM objects o`, `o.id`
	if f.State == model.PaymentStuck {
		from, id = `FROM stuck k CROSS JOIN objects o`, `k.object`
	}

	all, stride := span{f.Ref, f.Ref}, int64(scanRows)
	if f.Ref == 0 {
		_, err = one(ctx, s.reader, []any{&all.low, &all.high},
			`SELECT coalesce((SELECT min(id) FROM objects), 1), coalesce((SELECT max(id) FROM objects), 0)`)
	}
	if f.State == model.PaymentStuck {
		stride *= 100 // Few of them are.
	}
	if err == nil {
		found, err = search(ctx, s, all, stride, reach, func(part span, limit int) ([]model.Payment, error) {
			return collect(ctx, s.reader, scanPayment,
				`SELECT `+paymentColumns+` `+from+` WHERE `+where+` AND o.id = `+id+` AND `+id+` BETWEEN ? AND ? ORDER BY `+id+` DESC LIMIT ?`,
				append(slices.Clip(args), part.low, part.high, limit)...)
		})
	}
	if err != nil {
		return found, fmt.Errorf("list payments: %w", err)
	}
	return found, nil
}

// maxSteps bounds a timeline's events, keeping the latest.
const maxSteps = 200

// eventsOf follows the chain of a payment's events, and searches where a link has
// been pruned.
func (s *Store) eventsOf(ctx context.Context, p model.Payment) (events []model.EventSummary, err error) {
	for cursor := p.LastEvent + 1; len(events) < maxSteps; {
		next, err := s.Events(ctx, model.EventFilter{Payment: p.Cursor}, cursor, 1)
		if events = append(events, next...); len(next) == 0 || next[0].Sequence == 1 {
			return events, err
		}
		if cursor = next[0].Cursor; next[0].Previous > 0 {
			cursor = min(cursor, next[0].Previous+1)
		}
	}
	return events, nil
}

// Timeline returns what is kept of a payment's history, oldest first.
func (s *Store) Timeline(ctx context.Context, p model.Payment) ([]model.TimelineEntry, error) {
	events, err := s.eventsOf(ctx, p)
	if err != nil {
		return nil, err
	}
	findings, err := collect(ctx, s.reader, func(rows *sql.Rows) (step model.TimelineEntry, err error) {
		err = rows.Scan(instant{&step.At}, &step.Actor, &step.Status, &step.Error)
		if step.Kind = "reconciliation"; step.Actor != "" {
			step.Kind = "operator"
		}
		return step, err
	}, `SELECT at, actor, status, error FROM findings WHERE object = ? ORDER BY number`, p.Cursor)
	if err != nil {
		return nil, fmt.Errorf("read findings: %w", err)
	}
	// Events stay in the order stored, in which a recovered one may be out of time.
	steps, highest := []model.TimelineEntry{}, 0
	for _, e := range slices.Backward(events) {
		for len(findings) > 0 && findings[0].At.Before(e.ReceivedAt) {
			steps, findings = append(steps, findings[0]), findings[1:]
		}
		steps = append(steps, model.TimelineEntry{At: e.ReceivedAt, Kind: "event", Status: e.Status, Stale: e.Rank > 0 && e.Rank < highest, Event: &e})
		highest = max(highest, e.Rank)
	}
	return append(steps, findings...), nil
}
