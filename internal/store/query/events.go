package query

import (
	"cmp"
	"context"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/store/codec"
	"github.com/postern/postern/internal/store/db"
	"github.com/postern/postern/internal/store/dedupe"
	"github.com/postern/postern/internal/store/mention"
	"github.com/postern/postern/internal/store/record"
)

// Events returns up to limit events after a cursor, newest first. Cursor 0 starts the list.
func (s *Store) Events(ctx context.Context, f model.EventFilter, cursor int64, limit int) ([]model.EventSummary, error) {
	found, err := s.SearchEvents(ctx, f, model.SearchLimits{Cursor: cursor, Limit: limit})
	return found.Items, err
}

// SearchEvents is Events with a time limit.
func (s *Store) SearchEvents(
	ctx context.Context, f model.EventFilter, limits model.SearchLimits,
) (model.SearchResult[model.EventSummary], error) {
	x := newEventSearch(f)
	found, err := search[model.EventSummary]{
		all:    func(q *db.Conn) span { return x.start(q, s.index) },
		stride: x.stride(),
		read: func(q *db.Conn, part span, limit int) []model.EventSummary {
			return withDeliveries(q, readSummaries(q, x.where(q, part), limit))
		},
	}.run(ctx, s, limits)
	for i, e := range found.Items {
		found.Items[i].Matched = x.matchOf(e, f.Text)
		found.Items[i].State = stateUnder(f, e.Deliveries)
	}
	return found, db.Wrap("list events", err)
}

// CheckFilter refuses a filter whose source the store has never had. Use it for work in which a misspelt name would
// look like nothing to do.
func (s *Store) CheckFilter(ctx context.Context, f model.EventFilter) error {
	known, err := db.Read(ctx, s.db, func(q *db.Conn) bool {
		return f.Source == "" || q.Query(`SELECT id FROM {sources} WHERE name = $1`, db.Label(f.Source)).Exists()
	})
	if err == nil && !known {
		return fmt.Errorf("source %q: %w", f.Source, model.ErrNotFound)
	}
	return err
}

// An eventSearch is a filter, with what the index knows about it.
type eventSearch struct {
	model.EventFilter
	// exact holds the events whose payment or order has the filter's Text as an id.
	exact map[int64]model.Match
	text  mention.Text
	// batches holds the events that have an item with the filter's EventID.
	batches []int64
}

func newEventSearch(f model.EventFilter) *eventSearch {
	// A search for one of our ids is a lookup by that id.
	if _, ours := dedupe.ParseID(f.Text); ours && f.ID == "" {
		f.ID, f.Text = f.Text, ""
	}
	f.Messages = f.Payment == 0 && (f.Messages || f.ID != "" || f.Destination != "" || f.State != "" || f.Type != "")
	return &eventSearch{EventFilter: f, text: mention.Of(f.Text)}
}

// start returns the events that the search could match.
func (f *eventSearch) start(q *db.Conn, index dedupe.Index) (all span) {
	if f.Text != "" {
		f.exact = eventsOfMatches(q, index, f.Text)
	}
	if f.EventID != "" {
		f.batches = batchesWithItem(q, f.EventID)
	}
	var rows []int64
	indexed := false
	switch {
	case f.ID != "":
		rows, indexed = eventsWithID(q, index, f.ID), true
	case f.EventID != "":
		rows, indexed = eventsWithEventID(q, f.EventID)
	case f.Object != "":
		rows, indexed = eventsWithObject(q, f.Object)
	}
	switch {
	case indexed:
		return spanOfRows(rows)
	case f.Suspect:
		q.Query(`SELECT coalesce(min(event), 1), coalesce(max(event), 0) FROM {variants}`+q.IndexedBy("variants_suspect")+`
			WHERE `+record.IsSuspect).One(&all.low, &all.high)
		return all
	}
	return spanOfTable(q, "{events}", "seq")
}

// matchOf says why a search for a text has found an event.
func (f *eventSearch) matchOf(e model.EventSummary, text string) model.Match {
	switch text {
	case "":
		return ""
	case e.ID:
		return model.MatchID
	case e.EventID:
		return model.MatchEventID
	}
	if match, found := f.exact[e.Cursor]; found {
		return match
	}
	if e.Object == text {
		return model.MatchObjectID
	}
	return model.MatchText
}

func (f *eventSearch) stride() int64 {
	if f.Text != "" {
		return db.ScanRows / 10
	}
	return db.ScanRows / 2
}

// where returns the conditions on "events e". What is searched for is cleaned in the same way as what is stored.
func (f *eventSearch) where(q *db.Conn, part span) *db.Where {
	w := new(db.Where)
	if !f.Messages {
		w.Add(`e.is_message = 0`)
	}
	if f.Payment != 0 {
		w.Add(`e.object = ` + w.Arg(f.Payment))
	}
	if f.ID != "" {
		identity, _ := dedupe.ParseID(f.ID)
		w.Add(`e.digest = ` + w.Arg(identity[:]))
	}
	if f.Source != "" {
		w.Add(`e.source = (SELECT id FROM {sources} WHERE name = ` + w.Arg(db.Label(f.Source)) + `)`)
	}
	if f.EventID != "" {
		w.Add(`(e.event_id = ` + w.Arg(db.Label(f.EventID)) + ` OR e.seq` + q.In(w.Arg(f.batches)) + `)`)
	}
	w.Label(`(SELECT name FROM {objects} WHERE id = e.object)`, f.Object)
	w.Period(`e.received_at`, f.Since, f.Until)
	w.Period(`e.replayed_at`, f.ReplayedSince, time.Time{})
	if f.Type != "" {
		operator, pattern := q.Matches(db.Label(f.Type))
		w.Add(`e.type ` + operator + ` ` + w.Arg(pattern))
	}
	if f.Destination != "" || f.State != "" {
		w.Add(`EXISTS (SELECT 1 FROM ` + record.Deliveries + `
			WHERE d.source = e.source AND ` + w.Arg(db.Label(f.Destination)) + ` IN ('', d.name)
			AND ` + record.DeliveryState + ` IS NOT NULL AND ` + w.Arg(f.State) + ` IN ('', ` + record.DeliveryState + `))`)
	}
	if f.State == model.Filtered && f.Destination == "" && f.ID == "" {
		w.Add(`NOT EXISTS (SELECT 1 FROM ` + record.Deliveries + `
			WHERE d.source = e.source AND ` + record.DeliveryState + ` <> 'filtered')`)
	}
	if f.Suspect {
		w.Add(record.HasSuspect(q))
	}
	part.restrict(q, w, `e.seq`)
	if f.Text != "" {
		found := slices.AppendSeq(f.mentioning(q, w), maps.Keys(f.exact))
		w.Add(`(e.event_id = ` + w.Arg(db.Label(f.Text)) + ` OR e.seq` + q.In(w.Arg(found)) + `)`)
	}
	return w
}

// mentioning returns the events that meet the conditions, and whose body or variant has the filter's Text.
func (f *eventSearch) mentioning(q *db.Conn, w *db.Where) []int64 {
	found := []int64{}
	var seq, number int64
	var stored []byte
	for column, numberColumn := range map[*codec.Column]string{codec.PayloadBody: `0`, codec.VariantBody: `b.number`} {
		from := ` FROM {events} e JOIN {` + column.Table + `} b ON b.event = e.seq`
		for range q.Query(`SELECT b.event, `+numberColumn+`, b.body`+from+w.String(), w.Args...).Each(&seq, &number, &stored) {
			if body, _ := q.Decode(column.At(seq, number), stored); f.text.In(body) {
				found = append(found, seq)
			}
		}
	}
	return found
}

func readSummaries(q *db.Conn, w *db.Where, limit int) (events []model.EventSummary) {
	query := `
		SELECT e.seq, e.digest, (SELECT name FROM {sources} WHERE id = e.source), e.event_id, e.type,
			coalesce((SELECT name FROM {objects} WHERE id = e.object), ''), e.status, e.sequence, e.received_at,
			e.key_id, e.trace_id, e.body_digest, e.body_bytes, e.duplicates, e.rank, e.happened_at,
			e.replays, e.replayed_at, e.erased_at,
			coalesce(e.object, 0), e.previous, e.is_message = 1, (SELECT count(*)` + record.SuspectsOfEvent(q) + `)
		FROM {events} e` + w.String() + ` ORDER BY e.seq DESC LIMIT ` + w.Arg(limit)
	var e model.EventSummary
	var identity, bodyDigest []byte
	for range q.Query(query, w.Args...).Each(
		&e.Cursor, &identity, &e.Source, &e.EventID, &e.Type, &e.Object, &e.Status, &e.Sequence, db.Time(&e.ReceivedAt),
		&e.KeyID, &e.TraceID, &bodyDigest, &e.BodyBytes, &e.Duplicates, &e.Rank, &e.HappenedAt,
		&e.Replays, db.Time(&e.ReplayedAt),
		db.Time(&e.ErasedAt), &e.Payment, &e.Previous, &e.IsMessage, &e.Suspects) {
		e.ID, e.BodySHA256 = dedupe.FormatID(identity), hex.EncodeToString(bodyDigest)
		e.Deliveries, e.State = []model.DeliveryStatus{}, "stored"
		events = append(events, e)
	}
	return events
}

// withDeliveries adds each event's deliveries, and sets its state to the one that most needs attention.
func withDeliveries(q *db.Conn, events []model.EventSummary) []model.EventSummary {
	if len(events) == 0 {
		return nil
	}
	bySeq := map[int64]*model.EventSummary{}
	for i, e := range events {
		bySeq[e.Cursor] = &events[i]
	}
	var seq int64
	var d model.DeliveryStatus
	foundCell := func() codec.Cell { return codec.FilterFound.At(seq, int64(d.DestinationID)) }
	for range q.Query(`
		SELECT e.seq, d.id, d.name, `+record.DeliveryState+`, coalesce(q.attempts, x.attempts),
			CASE WHEN q.leased_at IS NULL THEN q.due_at END, CASE WHEN q.leased_at IS NOT NULL AND q.lease_key <> '' THEN q.due_at END,
			coalesce(f.wanted, ''), coalesce(f.found, '')
		FROM {events} e CROSS JOIN `+record.Deliveries+`
			LEFT JOIN {filtered} f ON x.state = 'filtered' AND f.event = e.seq AND f.destination = d.id
		WHERE e.seq`+q.In("$1")+` AND d.source = e.source AND `+record.DeliveryState+` IS NOT NULL ORDER BY d.name`,
		slices.Sorted(maps.Keys(bySeq))).
		Each(&seq, &d.DestinationID, &d.Destination, &d.State, &d.Attempts, db.Time(&d.NextAttemptAt),
			db.Time(&d.LeasedUntil), &d.Reason.Wanted, q.Text(&d.Reason.Found, foundCell)) {
		addDelivery(bySeq[seq], d)
	}
	return events
}

func addDelivery(e *model.EventSummary, d model.DeliveryStatus) {
	e.Deliveries = append(e.Deliveries, d)
	e.State = stateUnder(model.EventFilter{}, e.Deliveries)
}

// stateUnder returns the state that most needs attention, among those of the deliveries that a filter chooses.
func stateUnder(f model.EventFilter, deliveries []model.DeliveryStatus) model.DeliveryState {
	urgency := []model.DeliveryState{model.Filtered, model.Dropped, model.Skipped, model.Delivered, model.Pending, model.Dead}
	state := model.DeliveryState("stored")
	for _, d := range deliveries {
		isChosen := f.Destination == "" || f.Destination == d.Destination
		if isChosen && slices.Index(urgency, d.State) > slices.Index(urgency, state) {
			state = d.State
		}
	}
	return cmp.Or(f.State, state)
}

// readEvents returns the events and messages in some rows, newest first.
func readEvents(q *db.Conn, rows []int64) []model.EventSummary {
	w := new(db.Where)
	spanOfRows(rows).restrict(q, w, `e.seq`)
	return withDeliveries(q, readSummaries(q, w, len(rows)))
}
