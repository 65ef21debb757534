package query

import (
	"slices"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/store/db"
	"github.com/postern/postern/internal/store/dedupe"
	"github.com/postern/postern/internal/store/ledger"
	"github.com/postern/postern/internal/store/mention"
	"github.com/postern/postern/internal/store/record"
)

// This file turns an id into the few rows that may have it. The caller must still compare the id with each row, because
// row numbers can be reused. Where a function returns false, rows may be missing, and only a scan finds them all.

// unindexedEvents returns the events that are not yet in the table terms. Call it before that table is read. Otherwise an
// event that is indexed between the two queries is missed by both.
func unindexedEvents(q *db.Conn) (rows []int64, complete bool) {
	// With a range and this order, PostgreSQL takes the index even if its statistics date from a time of many such events.
	oldest := func(source, state string) string {
		return `SELECT seq FROM {events}` + q.IndexedBy("events_unread") + ` WHERE source = ` + source + `
			AND unread > 0 AND unread BETWEEN ` + state + ` AND ` + state + ` ORDER BY unread, seq`
	}
	var g struct{ source, state int64 }
	for _, group := range db.All(q.Query(`
		SELECT s.id, u.state FROM {sources} s
		CROSS JOIN (SELECT CAST($1 AS bigint) AS state UNION ALL SELECT CAST($2 AS bigint)) u
		WHERE (`+oldest("s.id", "u.state")+` LIMIT 1) IS NOT NULL`, record.UnreadNew, record.UnindexedHistory),
		&g, &g.source, &g.state) {
		rows = append(rows, q.Query(oldest("$1", "$2")+` LIMIT $3`, group.source, group.state, fewRows+1).Ints()...)
		if len(rows) > fewRows {
			return nil, false
		}
	}
	return rows, true
}

func termRefs(q *db.Conn, term string, kind int) []int64 {
	return q.Query(`SELECT ref FROM {terms} WHERE term = $1 AND kind = $2 LIMIT $3`, db.Label(term), kind, fewRows+1).Ints()
}

// eventsWithID returns the event that has one of our ids, or the rows of the payment message that has it.
func eventsWithID(q *db.Conn, index dedupe.Index, id string) []int64 {
	if e, found := dedupe.FindEvent(q, index, id); found {
		return []int64{e.Ref}
	}
	return termRefs(q, id, record.TermMessage)
}

func eventsWithEventID(q *db.Conn, id string) (rows []int64, complete bool) {
	unindexed, complete := unindexedEvents(q)
	indexed := termRefs(q, id, record.TermEventID)
	return append(indexed, unindexed...), complete && len(indexed) <= fewRows
}

// batchesWithItem returns the batches that have an item with that id. A batch's own id joins those of its first items.
func batchesWithItem(q *db.Conn, id string) []int64 {
	rows := q.Query(`SELECT seq FROM {events} WHERE seq`+q.In("$1")+` AND event_id LIKE '%,%' LIMIT $2`,
		append([]int64{}, termRefs(q, id, record.TermEventID)...), maxMatches).Ints()
	return slices.DeleteFunc(append([]int64{}, rows...), func(seq int64) bool {
		e, _ := record.Read(q, seq)
		return !mention.Of(id).In(e.Body)
	})
}

// indexedObjects returns the rows of objects that have a name, or that belong to a payment of that name.
func indexedObjects(q *db.Conn, name string) (rows []int64, complete bool) {
	name = db.Label(name)
	unindexed, complete := unindexedEvents(q)
	if len(unindexed) > 0 {
		rows = q.Query(`SELECT DISTINCT o.id FROM {events} e CROSS JOIN {objects} o
			WHERE e.seq`+q.In("$1")+` AND o.id = e.object AND o.name = $2`, unindexed, name).Ints()
	}
	rows = append(rows, termRefs(q, name, record.TermObject)...)
	rows = append(rows, q.Query(`SELECT id FROM {payments} WHERE name = $1
		UNION SELECT listed FROM {payments} WHERE name = $1`, name).Ints()...)
	return rows, complete && len(rows) <= fewRows
}

// hasFormerObject reports whether an object of that name is not among some rows because its events were pruned before the
// store had an index. Only objects that had a status leave such a trace.
func hasFormerObject(q *db.Conn, name string, rows []int64) bool {
	return q.Query(`SELECT 1 FROM {former_statuses} f WHERE name = $1 AND NOT EXISTS (
		SELECT 1 FROM {objects} WHERE id`+q.In("$2")+` AND source = f.source AND sequence > 0) LIMIT 1`,
		db.Label(name), append([]int64{}, rows...)).Exists()
}

// eventsWithObject returns the events of the objects that have a name, and the messages of the payments that have it.
func eventsWithObject(q *db.Conn, name string) (rows []int64, complete bool) {
	objects, complete := indexedObjects(q, name)
	for i := 0; i < len(objects) && complete; i++ {
		var more []int64
		more, complete = eventsOfObject(q, objects[i])
		rows = slices.Concat(rows, more, messagesOf(q, objects[i]))
	}
	return rows, complete && len(rows) <= 2*fewRows
}

// eventsOfObject follows the chain of an object's events, in which each names the one before it.
func eventsOfObject(q *db.Conn, object int64) (rows []int64, complete bool) {
	var seq, sequence, previous int64
	if !q.Query(`SELECT last_event, sequence FROM {objects} WHERE id = $1`, object).One(&previous, &sequence) || sequence == 0 {
		return nil, true
	}
	for range q.Query(`
		WITH RECURSIVE chain (seq, sequence, previous) AS (
			SELECT seq, sequence, previous FROM {events} WHERE seq = $1 AND object = $2 AND is_message = 0
			UNION ALL
			SELECT e.seq, e.sequence, e.previous FROM chain c CROSS JOIN {events} e
			WHERE e.seq = c.previous AND e.object = $2 AND e.sequence < c.sequence AND e.is_message = 0)
		SELECT seq, sequence, previous FROM chain LIMIT $3`, previous, object, fewRows).Each(&seq, &sequence, &previous) {
		rows = append(rows, seq)
	}
	if len(rows) > 0 && sequence == 1 {
		return rows, true
	}
	// A link is pruned or was never stored. The oldest events are pruned first, so few rows may be left before it.
	if previous == 0 {
		previous = seq
	}
	older := q.Query(`SELECT seq FROM {events} WHERE seq < $1 ORDER BY seq DESC LIMIT $2`, previous, fewRows+1).Ints()
	if len(older) > fewRows {
		return rows, false
	}
	own := q.Query(`SELECT seq FROM {events} WHERE seq`+q.In("$1")+` AND object = $2 AND is_message = 0`,
		append([]int64{}, older...), object).Ints()
	return append(rows, own...), true
}

// messagesOf returns the rows of a payment's messages.
func messagesOf(q *db.Conn, payment int64) []int64 {
	return q.Query(`SELECT t.ref FROM {entries} n CROSS JOIN {terms} t
		WHERE n.payment = $1 AND n.kind = $2 AND t.term = n.event AND t.kind = $3 ORDER BY n.number DESC LIMIT $4`,
		payment, ledger.EntryMessage, record.TermMessage, fewRows).Ints()
}

// maxMatches bounds the payments that one id finds in each index.
const maxMatches = 100

// A paymentMatch is a row of the table payments, and which of its ids matched.
type paymentMatch struct {
	id, listed int64
	model.Match
}

// paymentsWithID returns the payments that have a text as any of their ids. Each is returned once.
func paymentsWithID(q *db.Conn, text string) (found []paymentMatch, complete bool) {
	complete = true
	add := func(match model.Match, condition string, args ...any) {
		m := paymentMatch{Match: match}
		matches := db.All(q.Query(`SELECT id, listed FROM {payments} WHERE `+condition, args...), &m, &m.id, &m.listed)
		complete = complete && len(matches) < maxMatches
		for _, m := range matches {
			if !slices.ContainsFunc(found, func(known paymentMatch) bool { return known.id == m.id }) {
				found = append(found, m)
			}
		}
	}
	const hasTerm = `id IN (SELECT payment FROM {terms} WHERE term = $1 AND kind = $2 ORDER BY payment DESC LIMIT $3)`
	text = db.Label(text)
	add(model.MatchPaymentID, `name = $1 LIMIT $2`, text, maxMatches)
	add(model.MatchOrderID, `order_id = $1 AND order_id <> '' ORDER BY created_at DESC LIMIT $2`, text, maxMatches)
	add(model.MatchTransaction, hasTerm, ledger.TransactionTerm(text), record.TermTransaction, maxMatches)
	add(model.MatchObjectID, hasTerm, text, record.TermObject, maxMatches)
	add(model.MatchEventID, hasTerm, text, record.TermEventID, maxMatches)
	add(model.MatchID, hasTerm, text, record.TermMessage, maxMatches)
	return found, complete
}

// eventsOfMatches returns the events and messages of the payments that have a text as their own id, as their order's id or
// as a transaction hash. These rows need no comparing.
func eventsOfMatches(q *db.Conn, index dedupe.Index, text string) map[int64]model.Match {
	exact := map[int64]model.Match{}
	matches, _ := paymentsWithID(q, text)
	for _, m := range matches {
		if !slices.Contains([]model.Match{model.MatchPaymentID, model.MatchOrderID, model.MatchTransaction}, m.Match) {
			continue
		}
		rows, _ := eventsOfObject(q, m.listed)
		for _, e := range eventsOfEntries(q, index, readEntries(q, m.id)) {
			rows = append(rows, e.Cursor)
		}
		for _, row := range rows {
			exact[row] = m.Match
		}
	}
	return exact
}
