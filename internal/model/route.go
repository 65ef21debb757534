package model

import (
	"fmt"
	"strings"
	"time"
)

// A Route names one destination of one source.
type Route struct {
	Source      string
	Destination string
}

// String returns the route's name in audit records and alerts.
func (r Route) String() string { return strings.TrimSuffix(r.Source+"/"+r.Destination, "/") }

// A DestinationID is the store's number for a destination. It stays the same when the destination is renamed.
type DestinationID int64

// HeartbeatTTL is how long a destination counts as configured on a node after that node's last heartbeat.
const HeartbeatTTL = 30 * time.Second

// A Registration is the part of one gateway's configuration that the store records.
type Registration struct {
	// Gateway tells apart the gateways of one process.
	Gateway string
	Sources []RegisteredSource
	// Keys may be nil.
	Keys KeyCheck
	// Encryption is nil to keep the gateway's earlier settings.
	Encryption *Encryption
}

// A RegisteredSource holds the names of a source and of its destinations.
type RegisteredSource struct {
	Name, RenamedFrom string
	Destinations      []RegisteredDestination
	// ByBinary is set if a binary receives the source's events. Its settings then decide how payments are read.
	ByBinary bool
}

// A RegisteredDestination is what the store must know to queue deliveries for a destination.
type RegisteredDestination struct {
	Name, RenamedFrom string
	// Types holds patterns of event types. If it is empty, every event is queued.
	Types []string
	// Payments is set if it takes payment messages. Types then applies to those.
	Payments bool
	// Where is an encoded scheme.FilterSpec, or empty to take every event.
	Where string
}

// A HoldKind says why delivery is on hold. Each kind is lifted separately.
type HoldKind string

// The kinds of hold. The values are stored.
const (
	Paused      HoldKind = "paused"
	Quarantined HoldKind = "quarantined"
	// Disabled means that the destination answered 410 Gone. Resuming the destination lifts it.
	Disabled HoldKind = "disabled"
)

// A Hold stops delivery on every node. Receiving goes on.
type Hold struct {
	Source string
	// Destination is empty if the hold covers all of the source's destinations.
	Destination string
	Kind        HoldKind
	Since       time.Time
	// Until is zero if only an operator can end the hold.
	Until  time.Time
	Reason string
	// Actor names who set the hold. It is empty if an older version set it.
	Actor string
}

// Digest tells the hold apart from every other, also from one that replaces it.
func (h Hold) Digest() string {
	return Digest(fmt.Appendf(nil, "%q %q %s %d %d", h.Source, h.Destination, h.Kind, h.Since.UnixMilli(), h.Until.UnixMilli()))
}

// A HoldChange is the result of asking for a hold.
type HoldChange struct {
	// Earlier is nil unless a hold of that kind was in force. Changed is false if that one stays.
	Earlier *Hold
	Changed bool
}

// Covers reports whether the hold stops delivery on a route.
func (h Hold) Covers(route Route) bool {
	return h.Source == route.Source && (h.Destination == "" || h.Destination == route.Destination)
}

// A QuarantineThreshold says when replayed requests put a source in quarantine.
type QuarantineThreshold struct {
	// Replays is how many distinct requests must be replayed within Window. 0 means never.
	Replays          int
	Window, Cooldown time.Duration
}

// A Backlog counts the pending deliveries and dead letters of one destination.
type Backlog struct {
	Route
	Pending int64
	Dead    int64
	// Oldest is when the oldest pending event was received.
	Oldest time.Time
	// HasNode is set while some node of a cluster sends heartbeats for the destination.
	HasNode bool
}

// StoredNames are the names that a store has for sources and destinations. A source's route has no destination.
type StoredNames struct {
	// Former holds the names that were given up in a rename.
	Current, Former []Route
}

// Sources returns the current names of the sources.
func (n StoredNames) Sources() (names []string) {
	for _, route := range n.Current {
		if route.Destination == "" {
			names = append(names, route.Source)
		}
	}
	return names
}

// Add records a name.
func (n *StoredNames) Add(route Route, isFormer bool) {
	if isFormer {
		n.Former = append(n.Former, route)
	} else {
		n.Current = append(n.Current, route)
	}
}
