package routes

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/store/db"
	"github.com/postern/postern/internal/wildcard"
)

// SourceID is the SQL for the id of the source whose name is, or was, the parameter. Another node may have renamed it.
func SourceID(param string) string {
	return `coalesce((SELECT id FROM {sources} WHERE name = ` + param + `),
		(SELECT source FROM {former_names} WHERE name = ` + param + `))`
}

// A SourceRow is a stored source, with the destinations that have not been removed.
type SourceRow struct {
	ID           int64
	Name         string
	Salt         []byte
	HasEvents    bool
	Destinations []DestinationRow
}

// A DestinationRow is a stored destination.
type DestinationRow struct {
	ID    model.DestinationID
	Name  string
	Types Types
	// Where is as in [model.RegisteredDestination]. Package filters applies it.
	Where string
	// MessagesSince is when it began to take payment messages, or 0 if it takes raw events.
	MessagesSince int64
	MessageTypes  Types
	// MissedUntil, unless it is 0, is the last event that was stored before that time and may still be unread.
	MissedUntil int64
}

// MessageDestinations returns the destinations that take payment messages.
func (s *SourceRow) MessageDestinations() (destinations []DestinationRow) {
	for _, d := range s.Destinations {
		if d.MessagesSince != 0 {
			destinations = append(destinations, d)
		}
	}
	return destinations
}

// TakesMessages is the SQL condition that the source with that id has a destination for payment messages.
func TakesMessages(source string) string {
	return `EXISTS (SELECT 1 FROM {destinations} WHERE source = ` + source + ` AND removed = 0 AND messages_since <> 0)`
}

// Types holds a destination's patterns of event types.
type Types []string

// ParseTypes reads the stored form of Types.
func ParseTypes(q *db.Conn, stored []byte) (types Types) {
	// This is read in every commit, and most destinations take all types.
	if string(stored) == "[]" {
		return nil
	}
	q.Fail(json.Unmarshal(stored, &types))
	return types
}

// Match reports whether the destination takes events of that type.
func (t Types) Match(eventType string) bool {
	return len(t) == 0 || slices.ContainsFunc(t, func(pattern string) bool { return wildcard.Match(pattern, eventType) })
}

// Find returns a source by its name. It fails with [model.ErrNotFound] if there is none.
func Find(t *db.Tx, name string) *SourceRow {
	s := new(SourceRow)
	var d DestinationRow
	var types, messageTypes []byte
	for range t.Query(`
		SELECT s.id, s.name, s.salt, s.used, coalesce(d.id, 0), coalesce(d.name, ''), d.types,
			coalesce(d.messages_since, 0), d.message_types, coalesce(d.missed_until, 0), coalesce(d.conditions, '')
		FROM {sources} s LEFT JOIN {destinations} d ON d.source = s.id AND d.removed = 0
		WHERE s.id = `+SourceID("$1"), name).
		Each(&s.ID, &s.Name, &s.Salt, &s.HasEvents, &d.ID, &d.Name, &types, &d.MessagesSince, &messageTypes,
			&d.MissedUntil, &d.Where) {
		if d.ID != 0 {
			d.Types, d.MessageTypes = ParseTypes(t.Conn, types), ParseTypes(t.Conn, messageTypes)
			s.Destinations = append(s.Destinations, d)
		}
	}
	if s.ID == 0 {
		t.Fail(fmt.Errorf("source %q: %w", name, model.ErrNotFound))
	}
	return s
}

// NoSuchDestination returns the error for a route whose destination the store does not have.
func NoSuchDestination(route model.Route) error {
	return fmt.Errorf("destination %q of source %q: %w", route.Destination, route.Source, model.ErrNotFound)
}
