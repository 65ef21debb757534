package routes

import (
	"encoding/json"

	"github.com/postern/postern/internal/model"
)

// noEventTypes matches no event, because stored types never hold a NUL. A destination for payment messages has it as
// its types, so that a node of an earlier version queues no raw event for it either.
const noEventTypes = `["\u0000"]`

// saveDestination records what a destination takes: raw events or payment messages, of which types, and its where.
func (r *registration) saveDestination(source int64, sourceName string, d model.RegisteredDestination) model.DestinationID {
	var id, since, missedUntil int64
	r.Query(`SELECT id, messages_since, missed_until FROM {destinations} WHERE source = $1 AND name = $2 AND removed = 0`,
		source, d.Name).One(&id, &since, &missedUntil)
	lastUnread := func() int64 {
		return r.Query(`SELECT seq FROM {events} WHERE unread > 0 AND source = $1 AND unread = 1 ORDER BY seq DESC LIMIT 1`,
			source).Int()
	}
	// An event that is still to be read would give a message, so it counts as a pending delivery.
	if id != 0 && d.Payments != (since != 0) && (r.hasWaitingDeliveries(id) || since != 0 && lastUnread() != 0) {
		r.Refuse("source %q: destination %q: its format cannot change while it has pending deliveries or dead letters; "+
			"keep the old format until they are delivered or discarded", sourceName, d.Name)
	}

	patterns, err := json.Marshal(append([]string{}, d.Types...))
	r.Fail(err)
	types, messageTypes := noEventTypes, string(patterns)
	switch {
	case !d.Payments:
		types, messageTypes, since, missedUntil = string(patterns), "[]", 0, 0
	case since == 0:
		since, missedUntil = r.Now, lastUnread()
	}
	return model.DestinationID(r.Query(`
		INSERT INTO {destinations} (source, name, types, message_types, messages_since, missed_until, conditions)
		VALUES ($1, $2, $3, $4, $5, $6, $7)
		ON CONFLICT (source, name) DO UPDATE SET types = excluded.types, message_types = excluded.message_types,
			messages_since = excluded.messages_since, missed_until = excluded.missed_until,
			conditions = excluded.conditions, removed = 0
		RETURNING id`, source, d.Name, types, messageTypes, since, missedUntil, d.Where).Int())
}

func (r *registration) hasWaitingDeliveries(destination int64) (waiting bool) {
	r.Query(`SELECT EXISTS (SELECT 1 FROM {queue} WHERE destination = $1)
		OR EXISTS (SELECT 1 FROM {outcomes} WHERE destination = $1 AND state = 'dead')`, destination).One(&waiting)
	return waiting
}
