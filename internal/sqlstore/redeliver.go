package sqlstore

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/progress"
)

// Redeliver queues the filter's events again, oldest first, with their retries
// renewed. A filter's Destination and State also choose among an event's
// deliveries. A destination added since an event arrived gets it too, if it
// takes that type.
//
// It commits in parts. After an error, those counted have been queued.
func (s *Store) Redeliver(ctx context.Context, f model.EventFilter, how model.RedeliverOptions) (model.RedeliverCount, error) {
	r := redelivery{EventFilter: f, RedeliverOptions: how, act: newAct(ctx, "events.redeliver", how.Subject)}
	if f.State == "" {
		f.Destination = ""
	}
	where, args := eventsWhere(f, s.dialect)
	if err := s.CheckFilter(ctx, f); err != nil {
		return r.total, err
	}
	all, err := s.span(ctx, f)
	for low, stride := all.low, strideOf(f); err == nil && low <= all.high; low += stride {
		var events []int64
		var count model.RedeliverCount
		high := min(low+stride-1, all.high)
		err = s.inTurn(ctx, low == all.low, func() (err error) {
			events, err = collect(ctx, s.reader, scanInt, `SELECT e.seq FROM events e WHERE `+where+` AND e.seq BETWEEN ? AND ? ORDER BY e.seq`,
				append(slices.Clip(args), low, high)...)
			if err == nil && how.DryRun {
				_, count, err = r.choose(ctx, s.reader, events)
				r.total, events = plus(r.total, count), nil
			}
			return err
		})
		for chunk := range slices.Chunk(events, redeliverRows) {
			if err != nil {
				break
			}
			before := r
			count, err = write(ctx, s, alone, func(t *tx) (model.RedeliverCount, error) { return before.commit(t, chunk) })
			r.total = plus(r.total, count)
			progress.Report(ctx, chunk[len(chunk)-1]-all.low, all.high-all.low+1)
		}
		progress.Report(ctx, high-all.low, all.high-all.low+1)
	}
	if err != nil {
		return r.total, fmt.Errorf("redeliver: %w", err)
	}
	return r.total, nil
}

func plus(a, b model.RedeliverCount) model.RedeliverCount {
	return model.RedeliverCount{Events: a.Events + b.Events, Deliveries: a.Deliveries + b.Deliveries, Handled: a.Handled + b.Handled}
}

// redeliverRows is small, as each event takes round trips while all nodes wait.
const redeliverRows = 25

// A redelivery is one that is under way.
type redelivery struct {
	model.EventFilter
	model.RedeliverOptions
	act   act
	total model.RedeliverCount
}

// A candidate is a delivery to queue again, and its state, which is empty if it
// never was queued.
type candidate struct {
	queueRow
	state model.DeliveryState
}

// choose returns those of some events' deliveries that are to be queued.
func (r redelivery) choose(ctx context.Context, q querier, events set) (chosen []candidate, count model.RedeliverCount, err error) {
	if len(events) == 0 {
		return nil, count, nil
	}
	_, err = collect(ctx, q, func(rows *sql.Rows) (c candidate, err error) {
		var d destination
		var eventType string
		var types []byte
		var handled bool
		if err = rows.Scan(&c.event, &c.object, &eventType, &c.destination, &d.name, &types, &c.state, &c.attempts, &handled); err == nil && c.state == "" {
			err = json.Unmarshal(types, &d.types)
		}
		switch {
		case err != nil, r.Destination != "" && r.Destination != d.name, r.State != "" && r.State != c.state, !d.takes(eventType):
		case r.OnlyMissed && c.state != "":
		case c.state == model.Delivered && handled && !r.Force:
			count.Handled++
		default:
			if len(chosen) == 0 || chosen[len(chosen)-1].event != c.event {
				count.Events++
			}
			chosen, count.Deliveries = append(chosen, c), count.Deliveries+1
		}
		return c, err
	}, `
		SELECT e.seq, coalesce(e.object, 0), e.type, d.id, d.name, d.types, coalesce(`+deliveryState+`, ''), coalesce(x.attempts, 0),
			EXISTS (SELECT 1 FROM handled WHERE event = e.seq AND destination = d.id)
		FROM events e CROSS JOIN `+deliveryTables+`
		WHERE e.seq`+inSet+` AND e.erased_at = 0 AND d.source = e.source AND d.removed = 0 ORDER BY e.seq`, events)
	return chosen, count, err
}

func (r redelivery) commit(t *tx, events set) (model.RedeliverCount, error) {
	chosen, count, err := r.choose(t.ctx, t, events)
	for _, c := range chosen {
		if err == nil {
			err = t.requeue(c.queueRow, c.state)
		}
	}
	if total := plus(r.total, count); err == nil && len(chosen) > 0 {
		err = t.audit(r.act, fmt.Sprintf("queued %d deliveries of %d events", total.Deliveries, total.Events))
	}
	return count, err
}

func (t *tx) requeue(row queueRow, state model.DeliveryState) error {
	if state == model.Pending {
		// It keeps its place in its object's line, and an attempt under way
		// keeps its lease.
		t.queued[row.destination] = true
		_, err := t.exec(`
			UPDATE queue SET failures = 0, waiting_since = 0, due_at = CASE WHEN leased_at IS NULL AND due_at > ?1 THEN ?1 ELSE due_at END
			WHERE destination = ?2 AND event = ?3`, t.now, int64(row.destination), row.event)
		return err
	}
	if _, err := t.exec(`DELETE FROM outcomes WHERE event = ? AND destination = ?`, row.event, int64(row.destination)); err != nil {
		return err
	}
	if state == model.Delivered {
		if _, err := t.exec(`DELETE FROM handled WHERE event = ? AND destination = ?`, row.event, int64(row.destination)); err != nil {
			return err
		}
	}
	t.enqueue(row, false)
	return nil
}
