package sqlstore

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"time"
)

// A Detail is all that the store holds on one event.
type Detail struct {
	Summary
	ContentType string      `json:"content_type"`
	Header      http.Header `json:"headers,omitempty"`
	Body        []byte      `json:"body_b64"`
	// Damage, unless it is empty, says why the stored event cannot be trusted.
	Damage string `json:"damage,omitempty"`
	// Variants has the suspect ones first, and as many as fit. MoreVariants counts the rest.
	Variants     []Variant `json:"variants,omitempty"`
	MoreVariants int       `json:"more_variants,omitempty"`
	// Repeats lists the first of its duplicates.
	Repeats []Repeat `json:"repeats,omitempty"`
}

// Remedy says how a damaged event is repaired.
func (d Detail) Remedy() string {
	if d.Damage == payloadBroken {
		return "A resend cannot repair that. Restore a backup, or correct your books by hand and discard the event."
	}
	return "The provider's resend repairs it."
}

// A Repeat is a duplicate of an event.
type Repeat struct {
	ReceivedAt time.Time `json:"received_at"`
	KeyID      string    `json:"key_id"`
	TraceID    string    `json:"trace_id"`
}

// A Variant is a duplicate whose body differs from its event's.
type Variant struct {
	Number     int          `json:"number"`
	ReceivedAt time.Time    `json:"received_at"`
	State      VariantState `json:"state,omitempty"`
	// Differs names the signed fields in which it differs, apart from those that
	// vary. It is also empty if the event's payload was no longer there to compare.
	Differs []string `json:"differs,omitempty"`
	Body    []byte   `json:"body_b64"`
}

// maxHistory bounds the attempts returned for one delivery, keeping the latest.
const maxHistory = 200

// Event returns one event by our id. The error is [ErrNotFound] if it is
// unknown or pruned, and says which.
func (s *Store) Event(ctx context.Context, id string) (Detail, error) {
	events, err := s.Events(ctx, Filter{ID: id}, 0, 1)
	if err != nil {
		return Detail{}, err
	}
	if id == "" || len(events) == 0 {
		return Detail{}, s.absent(ctx, id)
	}
	return s.Detail(ctx, events[0])
}

// Detail returns all that is held on an event that has been listed.
func (s *Store) Detail(ctx context.Context, e Summary) (Detail, error) {
	d := Detail{Summary: e}
	if err := s.addPayload(ctx, &d); err != nil {
		return Detail{}, fmt.Errorf("read event: %w", err)
	}
	return d, nil
}

func (s *Store) absent(ctx context.Context, id string) error {
	identity, seen, err := s.identity(ctx, id)
	switch {
	case err != nil:
		return err
	case seen:
		return fmt.Errorf("event %w: it was received on %s and has been pruned; a repeat of it is still recognised",
			ErrNotFound, fromMillis(identity.seenAt).Format(time.DateOnly))
	default:
		return fmt.Errorf("event %w", ErrNotFound)
	}
}

func (s *Store) addPayload(ctx context.Context, d *Detail) error {
	e, err := readStored(ctx, s.reader, d.Cursor)
	switch {
	case s.db.IsDamage(err):
		d.Body, d.Damage = []byte{}, payloadBroken
	case err != nil:
		return err
	case e == nil || formatID(e.identity) != d.ID:
		return s.absent(ctx, d.ID)
	default:
		d.ContentType, d.Body = e.contentType, append([]byte{}, e.body...)
		d.Header, d.Damage = e.check()
	}
	if err := s.addVariants(ctx, d); err != nil {
		return err
	}
	if d.Repeats, err = collect(ctx, s.reader, func(rows *sql.Rows) (r Repeat, err error) {
		err = rows.Scan(instant{&r.ReceivedAt}, &r.KeyID, &r.TraceID)
		return r, err
	}, `SELECT received_at, key_id, trace_id FROM duplicates WHERE event = ? ORDER BY number`, d.Cursor); err != nil {
		return err
	}
	for i := range d.Deliveries {
		delivery := &d.Deliveries[i]
		if delivery.History, err = collect(ctx, s.reader, scanAttempt, `
			SELECT number, started_at, duration, http_status, error, response FROM attempts
			WHERE event = ? AND destination = ? ORDER BY number DESC LIMIT ?`, d.Cursor, int64(delivery.id), maxHistory); err != nil {
			return err
		}
		slices.Reverse(delivery.History)
	}
	return nil
}

// A detail has at most maxVariantsShown, and no more once their bodies reach maxVariantBytes.
const (
	maxVariantsShown = 200
	maxVariantBytes  = 16 << 20
)

func (s *Store) addVariants(ctx context.Context, d *Detail) error {
	numbers, err := collect(ctx, s.reader, scanInt, `SELECT number FROM variants WHERE event = ? ORDER BY NOT `+isSuspect+`, number`, d.Cursor)
	for bytes := 0; err == nil && len(numbers) > 0 && len(d.Variants) < maxVariantsShown && bytes < maxVariantBytes; numbers = numbers[1:] {
		var read []Variant
		read, err = collect(ctx, s.reader, scanVariant, `SELECT number, facts, state, differs, body FROM variants WHERE event = ? AND number = ?`,
			d.Cursor, numbers[0])
		for _, v := range read {
			d.Variants, bytes = append(d.Variants, v), bytes+len(v.Body)
		}
	}
	d.MoreVariants = len(numbers)
	return err
}

func scanVariant(rows *sql.Rows) (v Variant, err error) {
	var facts []byte
	var differs string
	if err := rows.Scan(&v.Number, &facts, &v.State, &differs, &v.Body); err != nil {
		return v, err
	}
	// A variant whose facts are damaged is shown without its time.
	var a Arrival
	_ = json.Unmarshal(facts, &a)
	v.ReceivedAt, v.Differs = a.ReceivedAt.UTC(), decodeNames(differs)
	return v, nil
}

func scanAttempt(rows *sql.Rows) (a Attempt, err error) {
	var startedAt int64
	err = rows.Scan(&a.Number, &startedAt, &a.DurationMS, &a.HTTPStatus, &a.Error, &a.Response)
	a.StartedAt = fromMillis(startedAt)
	return a, err
}
