package record

import (
	"fmt"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/store/db"
	"github.com/postern/postern/internal/store/dedupe"
)

// These are parts of queries about an event, which the query must call e.
const (
	// Deliveries pairs each destination d with the queue row q, or else the outcome x, of its delivery of the event.
	Deliveries = `{destinations} d
		LEFT JOIN {queue} q ON q.destination = d.id AND q.event = e.seq
		LEFT JOIN {outcomes} x ON x.event = e.seq AND x.destination = d.id`
	// DeliveryState is the state of such a delivery. It is NULL if the store has no record of the delivery.
	DeliveryState = `CASE WHEN q.event IS NOT NULL THEN 'pending' ELSE x.state END`
	// IsIncomplete holds if the event has a pending delivery or a dead letter.
	IsIncomplete = `EXISTS (SELECT 1 FROM ` + Deliveries + `
		WHERE d.source = e.source AND ` + DeliveryState + ` IN ('pending', 'dead'))`
)

// IsSuspect is a condition on variants, and IsDamaged is one on outcomes. Each is spelt as in its partial index.
const (
	IsSuspect = `state = 'suspect'`
	IsDamaged = `damaged = 1 AND state = 'dead'`
)

// SuspectsOfEvent is the FROM clause for the suspect duplicates of event e.
func SuspectsOfEvent(q *db.Conn) string {
	return ` FROM {variants}` + q.IndexedBy("variants_suspect") + ` WHERE event = e.seq AND ` + IsSuspect
}

// HasSuspect is the condition that event e has a suspect duplicate.
func HasSuspect(q *db.Conn) string { return `EXISTS (SELECT 1` + SuspectsOfEvent(q) + `)` }

// DamagedEvents is the query for the events that are dead letters because they are damaged.
func DamagedEvents(q *db.Conn) string {
	return `SELECT event FROM {outcomes}` + q.IndexedBy("outcomes_damaged") + ` WHERE ` + IsDamaged
}

// CheckListed fails with [model.ErrNotFound] unless an event is still in the row where a search found it.
func CheckListed(t *db.Tx, e model.EventSummary) {
	identity, _ := dedupe.ParseID(e.ID)
	if !t.Query(`SELECT 1 FROM {events} WHERE seq = $1 AND digest = $2`, e.Cursor, identity[:]).Exists() {
		t.Fail(fmt.Errorf("event %w", model.ErrNotFound))
	}
}
