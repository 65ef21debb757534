// Package filters applies a destination's types and where, as the store has them, and records what they leave out.
// Everything that queues a delivery for the first time asks here, so that all nodes and all ways agree.
package filters

import (
	"fmt"
	"sync"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/scheme"
	"github.com/postern/postern/internal/store/db"
	"github.com/postern/postern/internal/store/routes"
)

// A Checker checks bodies against a destination's where, given in its stored form. It parses each where only once.
// The zero Checker is ready, and is safe for concurrent use.
type Checker struct {
	mu     sync.Mutex
	parsed map[string]*scheme.Filter
}

// maxParsed bounds what a long series of reloads can leave in a Checker.
const maxParsed = 1024

func (c *Checker) parse(where string) (*scheme.Filter, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if f := c.parsed[where]; f != nil {
		return f, nil
	}
	f, err := scheme.ParseFilter(where)
	if err != nil {
		return nil, fmt.Errorf("a destination's where is damaged in the store; reload the configuration: %w", err)
	}
	if c.parsed == nil || len(c.parsed) >= maxParsed {
		c.parsed = map[string]*scheme.Filter{}
	}
	c.parsed[where] = f
	return f, nil
}

// Check returns nil if a body passes. Follows is set for a message about a payment that the destination has heard of.
// No body can cause an error.
func (c *Checker) Check(where string, body []byte, follows bool) (*model.Filtering, error) {
	if where == "" {
		return nil, nil
	}
	f, err := c.parse(where)
	if err != nil {
		return nil, err
	}
	m := f.Check(body, follows)
	if m == nil {
		return nil, nil
	}
	reason := model.FilterReason{Wanted: "where wanted " + m.Wanted, Found: m.Found}
	left := &model.Filtering{Cause: model.ByWhere, Reason: reason}
	if m.Unreadable {
		left.Cause = model.ByUnreadable
	}
	return left, nil
}

// CheckMessage is Check for a payment message. Payment is the row number of its payment, or 0 if that is new.
//
// A destination that has heard of a payment goes on hearing of it, even if the payment or the where has changed since.
// Otherwise its app could keep a credit that has been refunded.
func (c *Checker) CheckMessage(q *db.Conn, d routes.DestinationRow, payment int64, body []byte) *model.Filtering {
	left, err := c.Check(d.Where, body, false)
	if left != nil && payment != 0 && hasHeardOf(q, d.ID, payment) {
		left, err = c.Check(d.Where, body, true)
	}
	q.Fail(err)
	return left
}

// hasHeardOf reports whether a message about a payment has been sent to a destination, or is queued for it.
func hasHeardOf(q *db.Conn, destination model.DestinationID, payment int64) (heard bool) {
	q.Query(`SELECT EXISTS (SELECT 1 FROM {progress} WHERE object = $2 AND destination = $1 AND version > 0)
		OR EXISTS (SELECT 1 FROM {queue}`+q.IndexedBy("queue_object")+` WHERE destination = $1 AND object = $2)`,
		destination, payment).One(&heard)
	return heard
}

// TypesReason is the reason for an event whose type is not among a destination's types.
func TypesReason(types routes.Types, eventType string) model.FilterReason {
	reason := model.FilterReason{Wanted: "types wanted " + scheme.QuoteSome(types, " or "), Found: "the event had no type"}
	if eventType != "" {
		reason.Found = "the type was " + scheme.QuoteSome([]string{eventType}, "")
	}
	return reason
}
