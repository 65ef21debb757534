package ledger

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"maps"
	"slices"
	"strconv"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/payment"
	"github.com/postern/postern/internal/store/codec"
	"github.com/postern/postern/internal/store/db"
	"github.com/postern/postern/internal/store/record"
	"github.com/postern/postern/internal/store/routes"
)

// This file finds the events that wait to be read, and reads their bodies outside any transaction.

// One transaction takes at most batchEvents, and no more once they reach batchBytes or batchReports.
const (
	batchEvents  = 256
	batchBytes   = 4 << 20
	batchReports = 1000
)

// An unread is an event or a suspect duplicate that waits to be read.
type unread struct {
	seq int64
	// variant is 0 for the event itself.
	variant, state   int64
	identity         []byte
	eventID, traceID string
	receivedAt       int64
	object           object
	damaged          bool
	reports          []payment.Report
	// hints are the objects that the event names and does not describe.
	hints []payment.Hint
}

// hasUnread is the condition that a source has an event in that state.
func hasUnread(q *db.Conn, source string, state int) string {
	number := strconv.Itoa(state)
	// With a range and this order, PostgreSQL takes the index even if its statistics date from a time of many such events.
	return `((SELECT seq FROM {events}` + q.IndexedBy("events_unread") + ` WHERE unread > 0 AND source = ` + source + `
		AND unread BETWEEN ` + number + ` AND ` + number + ` ORDER BY unread, seq LIMIT 1) IS NOT NULL)`
}

// unreadVariants is the FROM clause for the variants v that wait to be read, with their events e.
func unreadVariants(q *db.Conn) string {
	return ` FROM {variants} v` + q.IndexedBy("variants_unread") + ` CROSS JOIN {events} e
		WHERE v.unread > 0 AND v.state <> '' AND e.seq = v.event`
}

// Work says what there is to do for each of the sources.
func (s *Store) Work(ctx context.Context, settings model.LedgerSources) (map[string]model.LedgerWork, error) {
	work, err := db.Read(ctx, s.parts.DB, func(q *db.Conn) map[string]model.LedgerWork {
		work := map[string]model.LedgerWork{}
		var name string
		var isFormer, indexedHistory, takesMessages, byBinary bool
		var w model.LedgerWork
		// Without the names, PostgreSQL expects thousands of sources, and spends half a second compiling the query.
		for range q.Query(`
			SELECT s.name, s.is_former, `+hasUnread(q, "s.id", record.UnreadNew)+`, `+hasUnread(q, "s.id", record.UnreadHistory)+`,
				`+hasUnread(q, "s.id", record.UnindexedHistory)+`, s.id IN (SELECT e.source`+unreadVariants(q)+`),
				EXISTS (SELECT 1 FROM {payments} WHERE source = s.id AND due_at > 0),
				`+routes.TakesMessages("s.id")+`, (SELECT read_by_binary FROM {sources} WHERE id = s.id)
			FROM (SELECT id, name, 0 AS is_former FROM {sources} UNION ALL SELECT source, name, 1 FROM {former_names}) s
			WHERE s.name`+q.In("$1"), slices.AppendSeq([]string{}, maps.Keys(settings))).
			Each(&name, &isFormer, &w.New, &indexedHistory, &w.History, &w.Variants, &w.Waits, &takesMessages, &byBinary) {
			source := settings[name]
			_, seen := work[name]
			switch {
			case source == nil || isFormer && seen:
			case source.InLibrary && byBinary:
				work[name] = model.LedgerWork{Foreign: true, ByBinary: true}
			case source.Reports != nil:
				w.History = w.History || indexedHistory
				work[name] = w
			case takesMessages:
				// Another node has the settings to read this source's payments.
				work[name] = model.LedgerWork{Foreign: true}
			default:
				work[name] = model.LedgerWork{New: w.New, History: w.History}
			}
		}
		return work
	})
	return work, db.Wrap("look for unread events", err)
}

// TakeOver lets libraries read a source's payments, until a binary registers the source again.
func (s *Store) TakeOver(ctx context.Context, source string) error {
	return db.Wrap("take over a source", s.parts.DB.Do(ctx, db.SharedLock, func(t *db.Tx) {
		t.Exec(`UPDATE {sources} SET read_by_binary = 0 WHERE id = `+routes.SourceID("$1"), source)
	}))
}

// fetch returns the next events that a request asks for, with their reports.
func (s *Store) fetch(ctx context.Context, source *model.LedgerSource, r model.ReadRequest) (batch []unread, more bool, err error) {
	var bodies [][]byte
	fetch := func(withBodies bool) error {
		_, err := db.Read(ctx, s.parts.DB, func(q *db.Conn) bool {
			batch, bodies = fetchBatch(q, source, r, withBodies)
			return true
		})
		return err
	}
	err = fetch(source.Reports != nil)
	if s.parts.DB.IsDamage(err) {
		// One payload that cannot be read must not stop the others.
		if err = fetch(false); err == nil {
			batch, bodies, err = s.fetchBodies(ctx, batch)
		}
		more = true
	}
	reports, size := 0, 0
	for i, body := range bodies {
		if len(body) > 0 && !batch[i].damaged {
			batch[i].reports = source.Reports(body)
			if source.HintsIn != nil && batch[i].state == record.UnreadNew {
				batch[i].hints = source.HintsIn(body)
			}
		}
		reports, size = reports+len(batch[i].reports), size+len(body)
		if reports >= batchReports || size >= batchBytes {
			return batch[:i+1], true, err
		}
	}
	return batch, more || len(batch) == batchEvents || r.Kind == model.ReadHistory, err
}

func fetchBatch(q *db.Conn, source *model.LedgerSource, r model.ReadRequest, withBodies bool) (batch []unread, bodies [][]byte) {
	if r.Kind == model.ReadNew {
		return fetchEvents(q, r, record.UnreadNew, withBodies)
	}
	if r.Kind == model.ReadVariants {
		return fetchVariants(q, r.Source, withBodies)
	}
	batch, bodies = fetchEvents(q, r, record.UnindexedHistory, withBodies)
	if len(batch) == 0 && source.Reports != nil {
		return fetchEvents(q, r, record.UnreadHistory, withBodies)
	}
	return batch, bodies
}

func fetchEvents(q *db.Conn, r model.ReadRequest, state int64, withBodies bool) (batch []unread, bodies [][]byte) {
	u, size := unread{state: state}, 0
	var e record.Event
	for range q.Query(`
		SELECT `+record.Columns+`, `+objectColumns+`, e.seq, e.received_at
		FROM {events} e`+q.IndexedBy("events_unread")+record.JoinPayloads(withBodies)+`
			LEFT JOIN {objects} o ON o.id = e.object
		WHERE e.unread > 0 AND e.source = `+routes.SourceID("$1")+` AND e.unread BETWEEN $2 AND $2 AND e.seq > $3
		ORDER BY e.unread, e.seq LIMIT CAST($4 AS bigint)`, r.Source, state, r.After, batchEvents).
		Each(slices.Concat(e.Fields(q), u.object.fields(), []any{&u.seq, &u.receivedAt})...) {
		u.identity, u.eventID, u.traceID = e.Identity, e.EventID, e.TraceID
		if withBodies {
			_, damage := e.Check()
			u.damaged = damage != ""
		}
		batch, bodies, size = append(batch, u), append(bodies, e.Body), size+len(e.Body)
		if size >= batchBytes {
			break
		}
	}
	return batch, bodies
}

// fetchVariants leaves out a damaged variant's body. That variant still waits for an operator as a suspect.
func fetchVariants(q *db.Conn, source string, withBodies bool) (batch []unread, bodies [][]byte) {
	bodyColumn := `NULL`
	if withBodies {
		bodyColumn = `v.body`
	}
	var u unread
	var factsText, body, digest []byte
	size := 0
	for range q.Query(`
		SELECT v.event, v.number, v.unread, e.digest, v.facts, `+bodyColumn+`, v.body_digest`+unreadVariants(q)+`
			AND e.source = `+routes.SourceID("$1")+` ORDER BY v.event, v.number LIMIT $2`, source, batchEvents).
		Each(&u.seq, &u.variant, &u.state, &u.identity, &factsText, &body, &digest) {
		var facts record.VariantFacts
		factsText, _ = q.Decode(codec.VariantFacts.At(u.seq, u.variant), factsText)
		body, _ = q.Decode(codec.VariantBody.At(u.seq, u.variant), body)
		sum := sha256.Sum256(body)
		if json.Unmarshal(factsText, &facts) != nil || !bytes.Equal(digest, sum[:]) {
			body = nil
		}
		u.eventID, u.traceID, u.receivedAt = db.Label(facts.EventID), db.Label(facts.TraceID), facts.ReceivedAt.UnixMilli()
		batch, bodies, size = append(batch, u), append(bodies, body), size+len(body)
		if size >= batchBytes {
			break
		}
	}
	return batch, bodies
}

// fetchBodies reads the bodies of the first events one by one.
func (s *Store) fetchBodies(ctx context.Context, batch []unread) (_ []unread, bodies [][]byte, _ error) {
	size := 0
	for i := 0; i < len(batch) && size < batchBytes; i++ {
		u := &batch[i]
		body, err := db.Read(ctx, s.parts.DB, func(q *db.Conn) []byte {
			if u.variant != 0 {
				return nil
			}
			e, _ := record.Read(q, u.seq)
			_, damage := e.Check()
			u.damaged = damage != ""
			return e.Body
		})
		if s.parts.DB.IsDamage(err) {
			u.damaged = true
		} else if err != nil {
			return nil, nil, err
		}
		bodies, size = append(bodies, body), size+len(body)
	}
	return batch[:len(bodies)], bodies, nil
}
