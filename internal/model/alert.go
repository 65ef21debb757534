package model

import "time"

// An Alert is one period during which one condition holds. At most one alert with a given name and subject is firing
// at a time.
type Alert struct {
	// ID is unique across stores too.
	ID      string
	Name    string
	Subject string
	// Source is empty if the alert concerns no source.
	Source string
	// State is "firing" or "resolved".
	State      string
	Severity   string
	Summary    string
	NextStep   string
	FiredAt    time.Time
	ResolvedAt time.Time
	About      AlertTarget
	// Clears says whether and when the alert ends by itself. ClearsAt is that time, if it is known.
	Clears   string
	ClearsAt time.Time

	// OwnerNode is the id of the node that will resolve the alert.
	OwnerNode string
	// Cursor is the alert's row number. It continues a list after this alert.
	Cursor int64
}

// An AlertTarget names what an alert is about, besides its source. Its JSON is stored.
type AlertTarget struct {
	Destination string `json:"destination,omitempty"`
	API         string `json:"api,omitempty"`
	Node        string `json:"node,omitempty"`
	// Keys belong to the alert's source, or to clients of its API.
	Keys    []AlertKey `json:"keys,omitempty"`
	Payment int64      `json:"payment_ref,omitempty"`
	// Event is the id of one event that shows the fault.
	Event    string       `json:"event,omitempty"`
	Refusals []APIRefusal `json:"refusals,omitempty"`
	// ClockError is the duration that a recovery must allow for, if a wrong clock has caused rejections.
	ClockError string `json:"clock_error,omitempty"`
}

// An AlertKey names a key. Client is empty for a source's key.
type AlertKey struct {
	Client string `json:"client,omitempty"`
	ID     string `json:"id"`
}

// A FailedDelivery is an event that a destination has not taken, with the result of its last attempt.
type FailedDelivery struct {
	Event      string
	HTTPStatus int
	Error      string
	Damaged    bool
}

// ChannelHealth says how sending to one alert channel has gone, on all nodes.
type ChannelHealth struct {
	Name       string
	LastSentAt time.Time
	// FailingSince is zero, and Error is empty, unless the last attempt failed.
	FailingSince time.Time
	Error        string
	Waiting      int64
	// GivenUp counts the notifications that were given up in the latest run of failures, even if that has ended.
	GivenUp int64
}

// An APIRefusal counts the requests that an API refused for one reason. Client and Key are what the requests claimed,
// and are empty unless the configuration has them.
type APIRefusal struct {
	Reason string `json:"reason"`
	Client string `json:"client,omitempty"`
	Key    string `json:"key,omitempty"`
	Count  int64  `json:"count"`
}

// A Notification is a lease on sending an alert's state to one channel. A channel is told that an alert fired before
// it is told that the alert is resolved.
type Notification struct {
	Alert
	Channel string
	Attempt int
	// Age is the time since the alert took that state.
	Age time.Duration
	// Stage is 0 for the firing and 1 for the resolution. Only the store reads it.
	Stage int64
}

// A Counter names one count of one source, API or destination.
type Counter struct{ Subject, Series string }

// A FailureStreak counts the failures of a source or destination since its last success.
type FailureStreak struct {
	// WorkedAt is the time of the last success, or else when counting began. In a [CounterUpdate], it is zero unless
	// there was a success since the previous update.
	WorkedAt time.Time
	Failures int64
	// FailedAt is the time of the last failure, by the store's clock.
	FailedAt time.Time
}

// A CounterUpdate is what one node has counted since its previous update.
type CounterUpdate struct {
	Counts  map[Counter]int64
	Streaks map[string]FailureStreak
	Keys    map[KeyRef]KeyUse
	// Backdated holds the counts that belong to an earlier time.
	Backdated map[DatedCounter]int64
}

// A DatedCounter is a counter at one time.
type DatedCounter struct {
	Counter
	At time.Time
}

const (
	// LongestWindow is how long the finest counts are kept.
	LongestWindow = time.Hour
	// LongestBucket is the most time that one bucket of the finest counts may span.
	LongestBucket = 10 * time.Second
)

// RecentCounts are the sums of what all nodes have counted lately.
type RecentCounts struct {
	Now     time.Time
	Counts  map[Counter]int64
	Streaks map[string]FailureStreak
}

// A Bar is one bar of a chart: the value of one counter during one step of time.
type Bar struct {
	Counter
	// Index counts steps from the start of the chart.
	Index int
	N     int64
}
