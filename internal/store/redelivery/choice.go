package redelivery

import (
	"cmp"
	"slices"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/store/db"
	"github.com/postern/postern/internal/store/filters"
	"github.com/postern/postern/internal/store/record"
	"github.com/postern/postern/internal/store/routes"
)

// A choice says which deliveries to queue again. It serves one pass over the events.
type choice struct {
	filter  model.EventFilter
	options model.RedeliverOptions
	checker *filters.Checker
	// only, unless it is nil, holds the deliveries that were confirmed.
	only deliverySet
	// followers holds the deliveries that were chosen before the pass had reached them.
	followers map[deliveryKey]bool
	// verdicts says whether a where takes an event, so that a transaction need not read the payload again.
	verdicts map[verdictKey]bool
}

type deliveryKey struct {
	event       int64
	destination model.DestinationID
}

type verdictKey struct{ identity, where string }

func (s *Store) newChoice(f model.EventFilter, options model.RedeliverOptions) choice {
	return choice{filter: f, options: options, checker: s.checker, followers: map[deliveryKey]bool{}}
}

// events returns the filter for the events that may have a chosen delivery.
func (c choice) events() model.EventFilter {
	f := c.filter
	if f.State == "" {
		// The destination may never have had the event.
		f.Destination = ""
	}
	return f
}

// A delivery has an empty state if the store has no record of it.
type delivery struct {
	model.QueueRow
	destination string
	state       model.DeliveryState
}

func (d delivery) key() deliveryKey { return deliveryKey{d.Event, d.Destination} }

func (d delivery) wasQueued() bool { return d.state != "" && d.state != model.Filtered }

// A candidate is a delivery, with all that decides whether it is chosen.
type candidate struct {
	delivery
	identity                          []byte
	eventType, where                  string
	types                             routes.Types
	handled, isMessage, takesMessages bool
	// follows is set if it is chosen because an earlier message of its payment is.
	follows bool
	// isDamaged is set for a dead letter of a damaged event. It is whole again if its lost master key has turned up.
	isDamaged, isWholeAgain bool
}

// standsForMessages reports whether the delivery is a dead letter that only says: the event's payment could not be read.
func (d candidate) standsForMessages() bool { return d.isDamaged && d.takesMessages && !d.isMessage }

func isWhole(q *db.Conn, event int64) bool {
	e, _ := record.Read(q, event)
	_, damage := e.Check()
	return e.Readable() && damage == ""
}

// readCandidates pairs each event with each destination of its source.
func readCandidates(q *db.Conn, events []int64) (all []candidate) {
	if len(events) == 0 {
		return nil
	}
	var d candidate
	var types []byte
	for range q.Query(`
		SELECT e.seq, e.digest, coalesce(e.object, 0), e.type, d.id, d.name,
			CASE e.is_message WHEN 1 THEN d.message_types ELSE d.types END, d.conditions,
			coalesce(`+record.DeliveryState+`, ''), coalesce(x.attempts, 0),
			EXISTS (SELECT 1 FROM {handled} WHERE event = e.seq AND destination = d.id), e.is_message, d.messages_since <> 0,
			coalesce(x.damaged = 1 AND x.state = 'dead', false)
		FROM {events} e CROSS JOIN `+record.Deliveries+`
		WHERE e.seq`+q.In("$1")+` AND e.erased_at = 0 AND d.source = e.source AND d.removed = 0 ORDER BY e.seq, d.id`, events).
		Each(&d.Event, &d.identity, &d.Object, &d.eventType, &d.Destination, &d.destination, &types, &d.where, &d.state,
			&d.Attempts, &d.handled, &d.isMessage, &d.takesMessages, &d.isDamaged) {
		d.types = routes.ParseTypes(q, types)
		all = append(all, d)
	}
	return all
}

// among returns the chosen deliveries of some events, oldest first, and adds them to a count. Once they are queued or
// counted, give them to [choice.note].
func (c choice) among(q *db.Conn, events []int64, count model.RedeliverCount) ([]candidate, model.RedeliverCount) {
	var chosen []candidate
	followers := map[deliveryKey]bool{}
	for _, d := range readCandidates(q, events) {
		if !c.asksFor(d) || c.followers[d.key()] || followers[d.key()] {
			continue
		}
		d.isWholeAgain = d.isDamaged && isWhole(q, d.Event)
		if d.standsForMessages() && !d.isWholeAgain {
			continue
		}
		isTaken := d.standsForMessages() || c.isTaken(q, d)
		switch {
		case !isTaken && !c.options.Unfiltered:
			count.Filtered++
		case d.state == model.Delivered && d.handled && !c.options.Force:
			count.Handled++
		case c.only != nil && !c.only.has(d.QueueRow):
		default:
			count.Unfiltered += int(db.Bit(!isTaken))
			chosen = append(chosen, d)
			for _, next := range c.followersOf(q, d) {
				if !followers[next.key()] {
					chosen, followers[next.key()] = append(chosen, next), true
				}
			}
		}
	}
	slices.SortStableFunc(chosen, func(a, b candidate) int { return cmp.Compare(a.Event, b.Event) })
	for i, d := range chosen {
		if i == 0 || chosen[i-1].Event != d.Event {
			count.Events++
			count.Messages += int(db.Bit(d.isMessage))
		}
	}
	count.Deliveries += len(chosen)
	return chosen, count
}

// note keeps a delivery that was chosen early from being chosen again.
func (c choice) note(chosen []candidate) {
	for _, d := range chosen {
		if d.follows {
			c.followers[d.key()] = true
		}
	}
}

// asksFor reports whether the operator's request covers a delivery.
func (c choice) asksFor(d candidate) bool {
	switch {
	case !c.asksForDestination(d.destination):
	case c.filter.State != "" && c.filter.State != d.state:
	case d.isMessage != d.takesMessages && !d.standsForMessages():
	case d.isMessage && d.state == "":
		// The destination was not meant to get it, perhaps because it has credited the payment in another way.
	case d.state == "" && !d.types.Match(d.eventType):
	case d.wasQueued() && c.options.OnlyMissed:
	default:
		return true
	}
	return false
}

func (c choice) asksForDestination(name string) bool {
	return (c.filter.Destination == "" || c.filter.Destination == name) && isAmong(c.options.Destinations, name)
}

// isTaken reports whether the destination's filters of today let a delivery be queued.
func (c choice) isTaken(q *db.Conn, d candidate) bool {
	switch {
	case !d.wasQueued() && !d.types.Match(d.eventType):
		return false
	case d.where == "" || d.state == model.Pending || d.isMessage && d.wasQueued():
		return true
	}
	key := verdictKey{string(d.identity), d.where}
	if isTaken, known := c.verdicts[key]; known {
		return isTaken
	}
	e, _ := record.Read(q, d.Event)
	switch {
	case !e.Readable():
		// A damaged event that was queued before becomes a dead letter, which the provider's resend repairs.
		return d.wasQueued()
	case d.isMessage:
		return c.checker.CheckMessage(q, routes.DestinationRow{ID: d.Destination, Where: d.where}, d.Object, e.Body) == nil
	}
	left, err := c.checker.Check(d.where, e.Body, false)
	q.Fail(err)
	if c.verdicts != nil {
		c.verdicts[key] = left == nil
	}
	return left == nil
}

// followersOf returns the later messages that must go with a filtered payment message. Without them, the app would
// book the credit of a payment that has since been refunded.
func (c choice) followersOf(q *db.Conn, first candidate) (followers []candidate) {
	if !first.isMessage || first.state != model.Filtered {
		return nil
	}
	for _, d := range readCandidates(q, filters.LaterMessages(q, first.QueueRow)) {
		if d.Destination != first.Destination || d.state != model.Filtered || !d.types.Match(d.eventType) {
			continue
		}
		e, _ := record.Read(q, d.Event)
		left, err := c.checker.Check(d.where, e.Body, true)
		q.Fail(err)
		if left == nil {
			d.follows = true
			followers = append(followers, d)
		}
	}
	return followers
}

// isAmong takes an empty list for all destinations.
func isAmong(destinations []string, name string) bool {
	return len(destinations) == 0 || slices.Contains(destinations, name)
}
