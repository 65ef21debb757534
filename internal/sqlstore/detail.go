package sqlstore

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/postern/postern/internal/model"
)

// maxHistory bounds the attempts returned for one delivery, keeping the latest.
const maxHistory = 200

// Event returns one event by our id. The error is [ErrNotFound] if it is
// unknown or pruned, and says which.
func (s *Store) Event(ctx context.Context, id string) (model.EventDetail, error) {
	events, err := s.Events(ctx, model.EventFilter{ID: id}, 0, 1)
	if err != nil {
		return model.EventDetail{}, err
	}
	if id == "" || len(events) == 0 {
		return model.EventDetail{}, s.absent(ctx, id)
	}
	return s.Detail(ctx, events[0])
}

// EventDetail returns all that is held on an event that has been listed.
func (s *Store) Detail(ctx context.Context, e model.EventSummary) (model.EventDetail, error) {
	d := model.EventDetail{EventSummary: e}
	if err := s.addPayload(ctx, &d); err != nil {
		return model.EventDetail{}, fmt.Errorf("read event: %w", err)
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
			model.ErrNotFound, fromMillis(identity.seenAt).Format(time.DateOnly))
	default:
		return fmt.Errorf("event %w", model.ErrNotFound)
	}
}

func (s *Store) addPayload(ctx context.Context, d *model.EventDetail) error {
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
	if d.Repeats, err = collect(ctx, s.reader, func(rows *sql.Rows) (r model.DuplicateRecord, err error) {
		err = rows.Scan(instant{&r.ReceivedAt}, &r.KeyID, &r.TraceID)
		return r, err
	}, `SELECT received_at, key_id, trace_id FROM duplicates WHERE event = ? ORDER BY number`, d.Cursor); err != nil {
		return err
	}
	for i := range d.Deliveries {
		delivery := &d.Deliveries[i]
		if delivery.History, err = collect(ctx, s.reader, scanAttempt, `
			SELECT number, started_at, duration, http_status, error, response FROM attempts
			WHERE event = ? AND destination = ? ORDER BY number DESC LIMIT ?`, d.Cursor, int64(delivery.DestinationID), maxHistory); err != nil {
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

func (s *Store) addVariants(ctx context.Context, d *model.EventDetail) error {
	numbers, err := collect(ctx, s.reader, scanInt, `SELECT number FROM variants WHERE event = ? ORDER BY NOT `+isSuspect+`, number`, d.Cursor)
	for bytes := 0; err == nil && len(numbers) > 0 && len(d.Variants) < maxVariantsShown && bytes < maxVariantBytes; numbers = numbers[1:] {
		var read []model.Variant
		read, err = collect(ctx, s.reader, scanVariant, `SELECT number, facts, state, differs, body FROM variants WHERE event = ? AND number = ?`,
			d.Cursor, numbers[0])
		for _, v := range read {
			d.Variants, bytes = append(d.Variants, v), bytes+len(v.Body)
		}
	}
	d.MoreVariants = len(numbers)
	return err
}

func scanVariant(rows *sql.Rows) (v model.Variant, err error) {
	var facts []byte
	var differs string
	if err := rows.Scan(&v.Number, &facts, &v.State, &differs, &v.Body); err != nil {
		return v, err
	}
	// A variant whose facts are damaged is shown without its time.
	var a variantFacts
	_ = json.Unmarshal(facts, &a)
	v.ReceivedAt, v.Differs = a.ReceivedAt.UTC(), decodeNames(differs)
	return v, nil
}

func scanAttempt(rows *sql.Rows) (a model.Attempt, err error) {
	var startedAt int64
	err = rows.Scan(&a.Number, &startedAt, &a.DurationMS, &a.HTTPStatus, &a.Error, &a.Response)
	a.StartedAt = fromMillis(startedAt)
	return a, err
}
