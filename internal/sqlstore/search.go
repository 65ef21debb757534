package sqlstore

import (
	"context"
	"database/sql"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"github.com/postern/postern/internal/model"
)

// CheckFilter refuses one whose source the store has never had, for work in
// which a misspelt name would pass for nothing to do.
func (s *Store) CheckFilter(ctx context.Context, f model.EventFilter) error {
	known, err := collect(ctx, s.reader, scanInt, `SELECT id FROM sources WHERE name = ?`, clean(f.Source, maxLabel))
	if err == nil && f.Source != "" && len(known) == 0 {
		return fmt.Errorf("source %q: %w", f.Source, model.ErrNotFound)
	}
	return err
}

// conditions are the terms of a WHERE clause, with their arguments.
type conditions struct {
	terms []string
	args  []any
}

func (c *conditions) add(set bool, term string, values ...any) {
	if set {
		c.terms, c.args = append(c.terms, term), append(c.args, values...)
	}
}

func (c *conditions) where() (string, []any) {
	return strings.Join(append(c.terms, "true"), " AND "), c.args
}

// where returns a condition on "events e".
func eventsWhere(f model.EventFilter, d *dialect) (string, []any) {
	var c conditions
	add := c.add
	if f.Payment != 0 {
		add(true, `e.object = ?`, f.Payment)
	}
	// What is sought is cleaned as what is stored was.
	for _, label := range []*string{&f.EventID, &f.Source, &f.Object, &f.Type, &f.Destination} {
		*label = clean(*label, maxLabel)
	}
	if _, ours := parseID(f.Text); ours && f.ID == "" {
		f.ID, f.Text = f.Text, ""
	}
	identity, _ := parseID(f.ID)
	add(f.ID != "", `e.digest = ?`, identity[:])
	add(f.EventID != "", `e.event_id = ?`, f.EventID)
	add(f.Source != "", `e.source = (SELECT id FROM sources WHERE name = ?)`, f.Source)
	add(f.Object != "", `(SELECT name FROM objects WHERE id = e.object) = ?`, f.Object)
	operator, pattern := d.matching(f.Type)
	add(f.Type != "", `e.type`+operator, pattern)
	add(!f.Since.IsZero(), `e.received_at >= ?`, f.Since.UnixMilli())
	add(!f.Until.IsZero(), `e.received_at < ?`, f.Until.UnixMilli())
	add(f.Destination != "" || f.State != "", `EXISTS (SELECT 1 FROM `+deliveryTables+`
		WHERE d.source = e.source AND ? IN ('', d.name) AND `+deliveryState+` IS NOT NULL AND ? IN ('', `+deliveryState+`))`,
		f.Destination, string(f.State))
	add(f.Suspect, hasSuspect)
	add(f.Text != "", `(e.event_id = ? OR EXISTS (SELECT 1 FROM payloads WHERE event = e.seq AND `+bodyHas+`))`, clean(f.Text, maxLabel), []byte(f.Text))
	return c.where()
}

// deliveryTables pairs each destination with the delivery of event e to it.
const (
	deliveryTables = `destinations d
		LEFT JOIN queue q ON q.destination = d.id AND q.event = e.seq
		LEFT JOIN outcomes x ON x.event = e.seq AND x.destination = d.id`
	deliveryState = `CASE WHEN q.event IS NOT NULL THEN 'pending' ELSE x.state END`
	isUnsettled   = `EXISTS (SELECT 1 FROM ` + deliveryTables + ` WHERE d.source = e.source AND ` + deliveryState + ` IN ('pending', 'dead'))`
)

// chunkRows bounds what one job of a long task changes, so that arrivals never
// wait long behind it.
const chunkRows = 200

// span returns the events that a filter could match.
func (s *Store) span(ctx context.Context, f model.EventFilter) (all span, err error) {
	if _, ours := parseID(f.Text); ours && f.ID == "" {
		f.ID = f.Text
	}
	if f.ID != "" {
		identity, _, err := s.identity(ctx, f.ID)
		return span{identity.ref, identity.ref}, err
	}
	if f.Suspect {
		_, err = one(ctx, s.reader, []any{&all.low, &all.high},
			`SELECT coalesce(min(event), 1), coalesce(max(event), 0) FROM variants INDEXED BY variants_suspect WHERE `+isSuspect)
		return all, err
	}
	_, err = one(ctx, s.reader, []any{&all.low, &all.high},
		`SELECT coalesce((SELECT min(seq) FROM events), 1), coalesce((SELECT max(seq) FROM events), 0)`)
	return all, err
}

// Events returns up to limit events, newest first, that come after the cursor
// unless that is 0.
func (s *Store) Events(ctx context.Context, f model.EventFilter, cursor int64, limit int) ([]model.EventSummary, error) {
	found, err := s.SearchEvents(ctx, f, model.SearchLimits{Cursor: cursor, Limit: limit})
	return found.Items, err
}

// SearchEvents is Events within a reach.
func (s *Store) SearchEvents(ctx context.Context, f model.EventFilter, reach model.SearchLimits) (found model.SearchResult[model.EventSummary], err error) {
	all, err := s.span(ctx, f)
	where, args := eventsWhere(f, s.dialect)
	if err == nil {
		found, err = search(ctx, s, all, strideOf(f), reach, func(part span, limit int) ([]model.EventSummary, error) {
			return collect(ctx, s.reader, scanSummary, `
				SELECT e.seq, e.digest, (SELECT name FROM sources WHERE id = e.source), e.event_id, e.type,
					coalesce((SELECT name FROM objects WHERE id = e.object), ''), e.status, e.sequence,
					e.received_at, e.key_id, e.trace_id, e.body_digest, e.body_bytes, e.duplicates, e.rank,
					e.replays, e.replayed_at, e.erased_at, coalesce(e.object, 0), e.previous,
					(SELECT count(*) FROM variants INDEXED BY variants_suspect WHERE event = e.seq AND `+isSuspect+`)
				FROM events e WHERE `+where+` AND e.seq BETWEEN ? AND ? ORDER BY e.seq DESC LIMIT ?`,
				append(slices.Clip(args), part.low, part.high, limit)...)
		})
	}
	if err == nil && len(found.Items) > 0 {
		err = s.addDeliveries(ctx, found.Items)
	}
	if err != nil {
		return found, fmt.Errorf("list events: %w", err)
	}
	return found, nil
}

// stride is how many events one read passes over.
func strideOf(f model.EventFilter) int64 {
	if f.Text != "" {
		return scanRows / 10
	}
	return scanRows / 2
}

func scanSummary(rows *sql.Rows) (e model.EventSummary, err error) {
	var identity, bodyDigest []byte
	var receivedAt int64
	err = rows.Scan(&e.Cursor, &identity, &e.Source, &e.EventID, &e.Type, &e.Object, &e.Status, &e.Sequence,
		&receivedAt, &e.KeyID, &e.TraceID, &bodyDigest, &e.BodyBytes, &e.Duplicates, &e.Rank,
		&e.Replays, instant{&e.ReplayedAt}, instant{&e.ErasedAt}, &e.Payment, &e.Previous, &e.Suspects)
	e.ID, e.ReceivedAt, e.BodySHA256 = formatID(identity), fromMillis(receivedAt), hex.EncodeToString(bodyDigest)
	return e, err
}

func (s *Store) addDeliveries(ctx context.Context, events []model.EventSummary) error {
	byEvent := map[int64]*model.EventSummary{}
	for i := range events {
		e := &events[i]
		e.Deliveries, e.State, byEvent[e.Cursor] = []model.DeliveryStatus{}, "stored", e
	}
	urgency := []model.DeliveryState{model.Dropped, model.Skipped, model.Delivered, model.Pending, model.Dead}
	_, err := collect(ctx, s.reader, func(rows *sql.Rows) (seq int64, err error) {
		var d model.DeliveryStatus
		var dueAt sql.NullInt64
		if err := rows.Scan(&seq, &d.DestinationID, &d.Destination, &d.State, &d.Attempts, &dueAt); err != nil {
			return 0, err
		}
		if dueAt.Valid {
			d.NextAttemptAt = fromMillis(dueAt.Int64)
		}
		e := byEvent[seq]
		if e.Deliveries = append(e.Deliveries, d); slices.Index(urgency, d.State) > slices.Index(urgency, e.State) {
			e.State = d.State
		}
		return seq, nil
	}, `
		SELECT e.seq, d.id, d.name, `+deliveryState+`, coalesce(q.attempts, x.attempts), CASE WHEN q.leased_at IS NULL THEN q.due_at END
		FROM events e CROSS JOIN `+deliveryTables+`
		WHERE e.seq`+inSet+` AND d.source = e.source AND `+deliveryState+` IS NOT NULL ORDER BY d.name`, set(sortedIDs(byEvent)))
	return err
}
