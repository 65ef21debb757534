package query

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/store/codec"
	"github.com/postern/postern/internal/store/db"
	"github.com/postern/postern/internal/store/dedupe"
	"github.com/postern/postern/internal/store/record"
)

const (
	// maxAttemptsShown bounds the attempts of one delivery. The latest are kept.
	maxAttemptsShown = 200
	// An event is shown with at most maxVariantsShown, and with no more once their bodies reach maxVariantBytes.
	maxVariantsShown = 200
	maxVariantBytes  = 16 << 20
)

// Event returns one event by our id. If it is unknown or pruned, the error is [model.ErrNotFound], and says which.
//
// A payment message may be stored more than once, for different destinations. It is returned with all their deliveries.
func (s *Store) Event(ctx context.Context, id string) (model.EventDetail, error) {
	events, err := s.Events(ctx, model.EventFilter{ID: id}, 0, fewRows)
	if err != nil {
		return model.EventDetail{}, err
	}
	if id == "" || len(events) == 0 {
		return db.Read(ctx, s.db, func(q *db.Conn) model.EventDetail {
			q.Fail(s.notFound(q, id))
			return model.EventDetail{}
		})
	}
	detail, err := s.Detail(ctx, events[0])
	for i := 1; i < len(events) && err == nil; i++ {
		var other model.EventDetail
		other, err = s.Detail(ctx, events[i])
		for _, d := range other.Deliveries {
			addDelivery(&detail.EventSummary, d)
		}
	}
	return detail, err
}

func (s *Store) notFound(q *db.Conn, id string) error {
	if e, seen := dedupe.FindEvent(q, s.index, id); seen {
		return fmt.Errorf("event %w: it was received on %s and has been pruned; a repeat of it is still recognised",
			model.ErrNotFound, db.FromMillis(e.SeenAt).Format(time.DateOnly))
	}
	return fmt.Errorf("event %w", model.ErrNotFound)
}

// Detail returns all that the store holds about an event that a search has found.
func (s *Store) Detail(ctx context.Context, summary model.EventSummary) (model.EventDetail, error) {
	d, err := db.Read(ctx, s.db, func(q *db.Conn) model.EventDetail {
		e, _ := record.Read(q, summary.Cursor)
		if dedupe.FormatID(e.Identity) != summary.ID {
			q.Fail(s.notFound(q, summary.ID))
		}
		d := model.EventDetail{EventSummary: summary, ContentType: e.ContentType, Body: append([]byte{}, e.Body...)}
		d.Header, d.Damage = e.Check()
		return d
	})
	if s.db.IsDamage(err) {
		d, err = model.EventDetail{EventSummary: summary, Body: []byte{}, Damage: model.PayloadUnreadable}, nil
	}
	if err == nil {
		d, err = db.Read(ctx, s.db, func(q *db.Conn) model.EventDetail { return withHistory(q, d) })
	}
	return d, db.Wrap("read event", err)
}

// withHistory adds an event's variants, duplicates and attempts.
func withHistory(q *db.Conn, d model.EventDetail) model.EventDetail {
	d.Variants, d.MoreVariants = readVariants(q, d.Cursor)
	var r model.DuplicateRecord
	duplicates := q.Query(`SELECT received_at, key_id, trace_id FROM {duplicates} WHERE event = $1 ORDER BY number`, d.Cursor)
	d.Repeats = db.All(duplicates, &r, db.Time(&r.ReceivedAt), &r.KeyID, &r.TraceID)
	for i, delivery := range d.Deliveries {
		var a model.Attempt
		text := func(into *string, column *codec.Column) sql.Scanner {
			return q.Text(into, func() codec.Cell { return column.At(d.Cursor, int64(delivery.DestinationID), int64(a.Number)) })
		}
		attempts := db.All(q.Query(`
			SELECT number, started_at, duration, http_status, error, response FROM {attempts}
			WHERE event = $1 AND destination = $2 ORDER BY number DESC LIMIT $3`,
			d.Cursor, delivery.DestinationID, maxAttemptsShown),
			&a, &a.Number, db.Time(&a.StartedAt), &a.DurationMS, &a.HTTPStatus,
			text(&a.Error, codec.AttemptError), text(&a.Response, codec.AttemptResponse))
		slices.Reverse(attempts)
		d.Deliveries[i].History = attempts
	}
	return d
}

// readVariants returns as many of an event's variants as fit, the suspects first, and counts the others.
func readVariants(q *db.Conn, seq int64) (variants []model.Variant, more int) {
	numbers := q.Query(`SELECT number FROM {variants} WHERE event = $1 ORDER BY NOT `+record.IsSuspect+`, number`, seq).Ints()
	for size := 0; len(numbers) > 0 && len(variants) < maxVariantsShown && size < maxVariantBytes; numbers = numbers[1:] {
		var v model.Variant
		var factsText, differs []byte
		if !q.Query(`SELECT number, facts, state, differs, body FROM {variants} WHERE event = $1 AND number = $2`,
			seq, numbers[0]).One(&v.Number, &factsText, &v.State, &differs, &v.Body) {
			continue
		}
		v.Body, _ = q.Decode(codec.VariantBody.At(seq, numbers[0]), v.Body)
		factsText, _ = q.Decode(codec.VariantFacts.At(seq, numbers[0]), factsText)
		differs, _ = q.Decode(codec.VariantDiffers.At(seq, numbers[0]), differs)
		// A variant whose facts are damaged is shown without its time.
		var facts record.VariantFacts
		_ = json.Unmarshal(factsText, &facts)
		v.ReceivedAt, v.Differs = facts.ReceivedAt.UTC(), fieldNames(differs)
		variants = append(variants, v)
		size += len(v.Body)
	}
	return variants, len(numbers)
}

// fieldNames returns no names for a list that is absent or damaged.
func fieldNames(stored []byte) (names []string) {
	if json.Unmarshal(stored, &names) != nil {
		return nil
	}
	return names
}
