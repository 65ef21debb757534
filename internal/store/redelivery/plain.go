package redelivery

import (
	"slices"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/store/db"
	"github.com/postern/postern/internal/store/query"
	"github.com/postern/postern/internal/store/record"
)

// This file counts the plain events, which are nearly all. It reads a few lists of numbers for each part of the table,
// which is many times as fast as a row for each delivery. It must choose exactly what [choice.among] would.
//
// An event is plain if no destination of its source has a filter, and none of its deliveries was handled in a transaction.
// If a destination takes payment messages, none may be filtered or damaged either.

// A target is a destination that the operator has asked for.
type target struct {
	id                       model.DestinationID
	name                     string
	source                   int64
	hasFilter, takesMessages bool
	// inState, unless it is nil, says which events of the part have a delivery in the state that is asked for. If none is
	// asked for, any state counts.
	inState []bool
}

// countPlain adds a part's plain events to a tally, and returns the other events that may be chosen.
func (c choice) countPlain(q *db.Conn, part query.Part, t *tally) (others []int64) {
	if !part.IsRange() || c.options.OnlyMissed || c.filter.State == model.Filtered {
		return part.Events(q)
	}
	targets := c.readTargets(q, part)
	if !slices.ContainsFunc(targets, func(d target) bool { return d.inState == nil || slices.Contains(d.inState, true) }) {
		return nil
	}
	isSpecial := c.readSpecial(q, part, slices.ContainsFunc(targets, func(d target) bool { return d.takesMessages }))
	bySource := map[int64][]target{}
	for _, d := range targets {
		bySource[d.source] = append(bySource[d.source], d)
	}
	size := part.High - part.Low + 1
	for _, n := range part.Ints(q, func(q *db.Conn, w *db.Where) []int64 {
		w.Add(`e.erased_at = 0`)
		packed := `(e.source * 2 + e.is_message) * ` + w.Arg(size) + ` + e.seq - ` + w.Arg(part.Low)
		return q.Query(`SELECT `+db.Joined(packed)+` FROM {events} e`+w.String(), w.Args...).JoinedInts()
	}) {
		index, isMessage, own := n%size, n/size%2 == 1, bySource[n/size/2]
		if c.filter.State != "" && !slices.ContainsFunc(own, func(d target) bool { return d.inState[index] }) {
			continue
		}
		if isSpecial[index] || slices.ContainsFunc(own, func(d target) bool { return d.hasFilter }) {
			others = append(others, part.Low+index)
			continue
		}
		before := t.Deliveries
		for _, d := range own {
			if d.takesMessages == isMessage && (d.inState == nil || d.inState[index]) {
				t.Deliveries++
				t.add(part.Low+index, d.id, d.name)
			}
		}
		if t.Deliveries > before {
			t.Events++
			t.Messages += int(db.Bit(isMessage))
		}
	}
	return others
}

func (c choice) readTargets(q *db.Conn, part query.Part) []target {
	var d target
	targets := db.All(q.Query(`
		SELECT id, name, source, messages_since <> 0,
			conditions <> '' OR CASE messages_since WHEN 0 THEN types ELSE message_types END <> '[]'
		FROM {destinations} WHERE removed = 0 AND ($1 = '' OR source = (SELECT id FROM {sources} WHERE name = $1))`,
		db.Label(c.filter.Source)), &d, &d.id, &d.name, &d.source, &d.takesMessages, &d.hasFilter)
	targets = slices.DeleteFunc(targets, func(d target) bool { return !c.asksForDestination(d.name) })

	size, inState, ids := part.High-part.Low+1, map[int64][]bool{}, []int64{}
	for i, d := range targets {
		// A destination that takes raw events gets even those of which it has no record.
		if c.filter.State != "" || d.takesMessages {
			targets[i].inState = make([]bool, size)
			inState[int64(d.id)], ids = targets[i].inState, append(ids, int64(d.id))
		}
	}
	read := func(table, state string) {
		query := q.Query(`SELECT `+db.Joined(`destination * $1 + event - $2`)+` FROM `+table+`
			WHERE event BETWEEN $2 AND $3 AND $4 IN ('', `+state+`) AND destination`+q.In("$5"),
			size, part.Low, part.High, c.filter.State, ids)
		for _, n := range query.JoinedInts() {
			inState[n/size][n%size] = true
		}
	}
	if len(ids) > 0 && (c.filter.State == "" || c.filter.State == model.Pending) {
		read(`{queue}`, `'pending'`)
	}
	if len(ids) > 0 && c.filter.State != model.Pending {
		read(`{outcomes}`, `state`)
	}
	return targets
}

// readSpecial says which events of a part have a delivery that keeps them from being plain.
func (c choice) readSpecial(q *db.Conn, part query.Part, withMessages bool) []bool {
	isSpecial := make([]bool, part.High-part.Low+1)
	read := func(table, condition string) {
		query := q.Query(`SELECT `+db.Joined(`event`)+` FROM `+table+` WHERE event BETWEEN $1 AND $2 AND (`+condition+`)`,
			part.Low, part.High)
		for _, event := range query.JoinedInts() {
			isSpecial[event-part.Low] = true
		}
	}
	if !c.options.Force {
		read(`{handled}`, `true`)
	}
	if withMessages {
		read(`{outcomes}`, `state = 'filtered' OR `+record.IsDamaged)
	}
	return isSpecial
}
