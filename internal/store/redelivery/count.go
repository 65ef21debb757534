package redelivery

import (
	"context"
	"crypto/sha256"
	"fmt"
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

// count changes nothing. It collects the set only for a redelivery that is going to use it.
//
// The digest leaves out the deliveries' states. Otherwise a count could never be confirmed while a queue is moving.
func (s *Store) count(ctx context.Context, c choice) (total model.RedeliverCount, found deliverySet, err error) {
	found, sum := deliverySet{}, sha256.New()
	read := func(q *db.Conn, events []int64) {
		var chosen []candidate
		chosen, total = c.among(q, events, total)
		c.note(chosen)
		for _, d := range chosen {
			fmt.Fprintln(sum, d.Event, d.Destination)
			if !slices.Contains(total.Destinations, d.destination) {
				total.Destinations = append(total.Destinations, d.destination)
			}
			if !c.options.DryRun {
				found[d.Destination] = append(found[d.Destination], d.Event)
			}
		}
	}
	err = s.query.Visit(ctx, c.events(), query.Visitor{Read: read, WriteRows: redeliverRows})
	slices.Sort(total.Destinations)
	for _, events := range found {
		slices.Sort(events)
	}
	total.Digest = model.Digest(sum.Sum(nil))
	return total, found, err
}
