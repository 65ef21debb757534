package retention

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"io"
	"regexp"
	"slices"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/store/db"
	"github.com/postern/postern/internal/store/record"
	"github.com/postern/postern/internal/store/rejectstore"
	"github.com/postern/postern/internal/store/routes"
)

// This file finds the refused requests that an erasure takes along. A refused request may be a genuine callback that
// can still be recovered, so one about another payment must stay.

// addRejections reads every kept rejection. Their size has a limit.
func (p *plan) addRejections(ctx context.Context, store *rejectstore.Store) error {
	isAbout := p.matcher()
	return store.EachRejection(ctx, func(r model.Rejection) {
		body := inflated(r.Body)
		if p.bodies[sha256.Sum256(body)] || (p.Before.IsZero() || !r.ReceivedAt.After(p.Before)) && isAbout(r, body) {
			p.rejections = append(p.rejections, r.ID)
		}
	})
}

// inflated undoes gzip. The request was within its source's limit when it was kept.
func inflated(body []byte) []byte {
	const largest = 256 << 20
	if inflater, err := gzip.NewReader(bytes.NewReader(body)); err == nil {
		if plain, err := io.ReadAll(io.LimitReader(inflater, largest)); err == nil {
			return plain
		}
	}
	return body
}

// words finds what could be an id. One with fewer characters, or with only digits, could as well be an amount or a time.
var words, digits = regexp.MustCompile(`[\w-]{8,}`), regexp.MustCompile(`^[\d-]*$`)

// matcher returns a function that reports whether a refused request is about the plan's events, payments or order.
func (p *plan) matcher() func(r model.Rejection, body []byte) bool {
	// The source "" stands for any.
	type name struct{ source, id string }
	eventIDs, objects, mentioned := map[name]bool{}, map[name]bool{}, map[string]bool{}
	for _, e := range p.events {
		eventIDs[name{e.sourceName, e.eventID}], mentioned[e.eventID] = e.eventID != "", true
	}
	for source, ids := range p.names {
		for _, id := range ids {
			objects[name{source, id}], mentioned[id] = true, true
		}
	}
	if p.Payment != nil {
		objects[name{p.Payment.Source, p.Payment.Name}], mentioned[p.Payment.Name] = true, true
	}
	if p.Order != nil {
		mentioned[p.Order.ID] = true
	}
	return func(r model.Rejection, body []byte) bool {
		names := p.Names(r.Source, body)
		isObject := func(id string) bool { return objects[name{r.Source, id}] || objects[name{"", id}] }
		switch {
		case eventIDs[name{r.Source, names.EventID}], slices.ContainsFunc(names.Objects, isObject):
			return true
		case p.Order != nil && slices.Contains(names.Orders, p.Order.ID):
			return names.OrderScope == p.Order.Scope
		case len(names.Orders) > 0 && p.Order != nil, len(names.Objects) > 0 && p.Payment != nil:
			return false // It is about another one, whatever else it mentions.
		}
		// It cannot be read, for example because it is cut off or was sent to the wrong source.
		return slices.ContainsFunc(words.FindAll(slices.Concat(body, []byte(" "+r.URL)), -1), func(word []byte) bool {
			return mentioned[string(word)] && !digits.Match(word)
		})
	}
}

// WithoutErased returns those of a source's refused requests that are not resends of an erased event. Keeping such a
// resend would bring the text back, and recovering it would change nothing.
func (s *Store) WithoutErased(
	ctx context.Context, source string, all []model.Rejection, names func(source string, body []byte) model.BodyNames,
) ([]model.Rejection, error) {
	return db.Read(ctx, s.db, func(q *db.Conn) []model.Rejection {
		if !q.Query(`SELECT 1 FROM {erased_bodies} LIMIT 1`).Exists() {
			return all
		}
		return slices.DeleteFunc(slices.Clone(all), func(r model.Rejection) bool {
			body := inflated(r.Body)
			sum, found := sha256.Sum256(body), names(source, body)
			return q.Query(`
				SELECT 1 FROM {erased_bodies} WHERE digest = $1 AND source = `+routes.SourceID("$2")+`
				UNION SELECT 1 FROM {terms} t CROSS JOIN {events} e WHERE $3 = 1 AND t.term = $4 AND t.kind = $5
				AND e.seq = t.ref AND e.event_id = t.term AND e.erased_at <> 0 AND e.source = `+routes.SourceID("$2"),
				sum[:], source, db.Bit(found.OwnID), db.Label(found.EventID), record.TermEventID).Exists()
		})
	})
}
