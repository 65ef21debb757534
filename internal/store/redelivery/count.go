package redelivery

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/store/db"
	"github.com/postern/postern/internal/store/query"
)

// A deliverySet has the row numbers of each destination's events, in ascending order. A million deliveries take 8 MB.
type deliverySet map[model.DestinationID][]int64

func (s deliverySet) has(row model.QueueRow) bool {
	_, found := slices.BinarySearch(s[row.Destination], row.Event)
	return found
}

// A tally adds up the chosen deliveries, in any order.
type tally struct {
	model.RedeliverCount
	// sum adds a hash of each delivery. It leaves out the deliveries' states. Otherwise a count could never be confirmed
	// while a queue is moving.
	sum uint64
	// found is nil for a dry run.
	found deliverySet
}

func (t *tally) add(event int64, destination model.DestinationID, name string) {
	t.sum += rand.NewPCG(uint64(event), uint64(destination)).Uint64()
	if !slices.Contains(t.Destinations, name) {
		t.Destinations = append(t.Destinations, name)
	}
	if t.found != nil {
		t.found[destination] = append(t.found[destination], event)
	}
}

// count changes nothing. It collects the set only for a redelivery that is going to use it.
func (s *Store) count(ctx context.Context, c choice) (model.RedeliverCount, deliverySet, error) {
	var t tally
	if !c.options.DryRun {
		t.found = deliverySet{}
	}
	err := s.query.Visit(ctx, c.events(), query.Visitor{Read: func(q *db.Conn, part query.Part) {
		var chosen []candidate
		chosen, t.RedeliverCount = c.among(q, c.countPlain(q, part, &t), t.RedeliverCount)
		c.note(chosen)
		for _, d := range chosen {
			t.add(d.Event, d.Destination, d.destination)
		}
	}})
	slices.Sort(t.Destinations)
	for _, events := range t.found {
		slices.Sort(events)
	}
	t.Digest = model.Digest(fmt.Append(nil, t.Deliveries, t.sum))
	return t.RedeliverCount, t.found, err
}
