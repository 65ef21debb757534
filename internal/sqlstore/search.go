package sqlstore

import (
	"context"
	"database/sql"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"time"
)

// A Filter chooses events. Zero fields choose everything.
type Filter struct {
	// ID is ours and EventID the provider's.
	ID, EventID    string
	Source, Object string
	// Type is a pattern, in which * stands for any text.
	Type string
	// With both set, it is the delivery to Destination that must be in State.
	Destination string
	State       State
	// Text is our id, the provider's, or bytes of the payload.
	Text string
	// Since is included and Until is not.
	Since, Until time.Time
	// Suspect chooses the events that have a suspect duplicate.
	Suspect bool

	payment *Payment
}

// CheckFilter refuses one whose source the store has never had, for work in
// which a misspelt name would pass for nothing to do.
func (s *Store) CheckFilter(ctx context.Context, f Filter) error {
	known, err := collect(ctx, s.reader, scanInt, `SELECT id FROM sources WHERE name = ?`, clean(f.Source, maxLabel))
	if err == nil && f.Source != "" && len(known) == 0 {
		return fmt.Errorf("source %q: %w", f.Source, ErrNotFound)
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
func (f Filter) where(d *dialect) (string, []any) {
	var c conditions
	add := c.add
	if f.payment != nil {
		add(true, `e.object = ?`, f.payment.Cursor)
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
func (s *Store) span(ctx context.Context, f Filter) (all span, err error) {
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

// A Summary is an event without its payload.
type Summary struct {
	ID         string    `json:"id"`
	Source     string    `json:"source"`
	EventID    string    `json:"event_id"`
	Type       string    `json:"event_type"`
	Object     string    `json:"object_id"`
	Status     string    `json:"status"`
	Sequence   int64     `json:"sequence,omitempty"`
	ReceivedAt time.Time `json:"received_at"`
	KeyID      string    `json:"key_id"`
	TraceID    string    `json:"trace_id"`
	BodySHA256 string    `json:"body_sha256"`
	BodyBytes  int       `json:"body_bytes"`
	Duplicates int       `json:"duplicates"`
	// Suspects counts its duplicates that may be other events, and wait for an operator.
	Suspects int `json:"suspects,omitempty"`
	// Replays are counted after the fact, and not all of a flood of them.
	Replays    int       `json:"replays"`
	ReplayedAt time.Time `json:"last_replayed_at,omitzero"`
	// ErasedAt is when an operator erased its payload.
	ErasedAt time.Time `json:"erased_at,omitzero"`
	// Payment is the ref of its object.
	Payment int64 `json:"payment_ref,omitempty"`
	// State is that of the delivery that most needs attention, or "stored"
	// if there is none.
	State      State      `json:"state"`
	Deliveries []Delivery `json:"deliveries"`

	// Cursor continues a list after this event.
	Cursor int64 `json:"-"`
	Rank   int   `json:"-"`
	// Previous is the cursor of its payment's event before it, if that is known.
	Previous int64 `json:"-"`
}

// A Delivery is where an event stands with one destination.
type Delivery struct {
	Destination string `json:"destination"`
	State       State  `json:"state"`
	Attempts    int    `json:"attempts"`
	// NextAttemptAt is zero while an attempt is under way, or the event waits
	// behind another of its object.
	NextAttemptAt time.Time `json:"next_attempt_at,omitzero"`
	// History is filled in by [Store.Event] alone.
	History []Attempt `json:"history,omitempty"`

	id DestinationID
}

// Events returns up to limit events, newest first, that come after the cursor
// unless that is 0.
func (s *Store) Events(ctx context.Context, f Filter, cursor int64, limit int) ([]Summary, error) {
	found, err := s.SearchEvents(ctx, f, Reach{Cursor: cursor, Limit: limit})
	return found.Items, err
}

// SearchEvents is Events within a reach.
func (s *Store) SearchEvents(ctx context.Context, f Filter, reach Reach) (found Found[Summary], err error) {
	all, err := s.span(ctx, f)
	where, args := f.where(s.dialect)
	if err == nil {
		found, err = search(ctx, s, all, f.stride(), reach, func(part span, limit int) ([]Summary, error) {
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
func (f Filter) stride() int64 {
	if f.Text != "" {
		return scanRows / 10
	}
	return scanRows / 2
}

func scanSummary(rows *sql.Rows) (e Summary, err error) {
	var identity, bodyDigest []byte
	var receivedAt int64
	err = rows.Scan(&e.Cursor, &identity, &e.Source, &e.EventID, &e.Type, &e.Object, &e.Status, &e.Sequence,
		&receivedAt, &e.KeyID, &e.TraceID, &bodyDigest, &e.BodyBytes, &e.Duplicates, &e.Rank,
		&e.Replays, instant{&e.ReplayedAt}, instant{&e.ErasedAt}, &e.Payment, &e.Previous, &e.Suspects)
	e.ID, e.ReceivedAt, e.BodySHA256 = formatID(identity), fromMillis(receivedAt), hex.EncodeToString(bodyDigest)
	return e, err
}

func (s *Store) addDeliveries(ctx context.Context, events []Summary) error {
	byEvent := map[int64]*Summary{}
	for i := range events {
		e := &events[i]
		e.Deliveries, e.State, byEvent[e.Cursor] = []Delivery{}, "stored", e
	}
	urgency := []State{Dropped, Skipped, Delivered, Pending, Dead}
	_, err := collect(ctx, s.reader, func(rows *sql.Rows) (seq int64, err error) {
		var d Delivery
		var dueAt sql.NullInt64
		if err := rows.Scan(&seq, &d.id, &d.Destination, &d.State, &d.Attempts, &dueAt); err != nil {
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
