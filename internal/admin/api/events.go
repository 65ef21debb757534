package api

import (
	"net/http"
	"time"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/scheme"
)

// A Page is one page of events, newest first.
type Page struct {
	Events []EventSummary `json:"events"`
	// NotSearched is set on the last page of a search for a text.
	NotSearched NotSearched `json:"not_searched,omitzero"`
	More
}

// An EventSummary is an event without its payload. [model.EventSummary] explains the fields.
type EventSummary struct {
	ID         string              `json:"id"`
	Source     string              `json:"source"`
	EventID    string              `json:"event_id"`
	Type       string              `json:"event_type"`
	Object     string              `json:"object_id"`
	Status     string              `json:"status"`
	Sequence   int64               `json:"sequence,omitempty"`
	ReceivedAt time.Time           `json:"received_at"`
	KeyID      string              `json:"key_id"`
	TraceID    string              `json:"trace_id"`
	BodySHA256 string              `json:"body_sha256"`
	BodyBytes  int                 `json:"body_bytes"`
	Duplicates int                 `json:"duplicates"`
	Suspects   int                 `json:"suspects,omitempty"`
	Replays    int                 `json:"replays"`
	ReplayedAt time.Time           `json:"last_replayed_at,omitzero"`
	ErasedAt   time.Time           `json:"erased_at,omitzero"`
	Payment    int64               `json:"payment_ref,omitempty"`
	State      model.DeliveryState `json:"state"`
	Deliveries []Delivery          `json:"deliveries"`
	IsMessage  bool                `json:"is_message,omitempty"`
	Matched    model.Match         `json:"matched,omitempty"`
}

// An Event is an event with its payload and every attempt. Text is the body, if that is valid UTF-8.
type Event struct {
	EventSummary
	ContentType  string      `json:"content_type"`
	Header       http.Header `json:"headers,omitempty"`
	Body         []byte      `json:"body_b64"`
	Damage       string      `json:"damage,omitempty"`
	Variants     []Variant   `json:"variants,omitempty"`
	MoreVariants int         `json:"more_variants,omitempty"`
	Repeats      []Repeat    `json:"repeats,omitempty"`
	Text         *string     `json:"body,omitempty"`
	// Unchanged is set in the answer to an erasure that has found nothing left to erase.
	Unchanged bool `json:"unchanged,omitempty"`
	// Erasure is set in the answer to an erasure.
	Erasure *Erasure `json:"erasure,omitempty"`
	// Withheld is set for the role support, which gets no body, headers, variants or answers.
	Withheld bool `json:"withheld,omitempty"`
}

// Remedy tells an operator how to repair the event, if it is damaged.
func (e Event) Remedy() string {
	return model.EventDetail{EventSummary: model.EventSummary{IsMessage: e.IsMessage}, Damage: e.Damage}.Remedy()
}

// A Delivery is the state of an event's delivery to one destination.
type Delivery struct {
	Destination   string              `json:"destination"`
	State         model.DeliveryState `json:"state"`
	Attempts      int                 `json:"attempts"`
	NextAttemptAt time.Time           `json:"next_attempt_at,omitzero"`
	History       []Attempt           `json:"history,omitempty"`
	// LeasedUntil is set while a consumer that pulls has the event.
	LeasedUntil time.Time `json:"leased_until,omitzero"`
	// Reason says what the destination wanted and what the event had, if the state is filtered.
	Reason string `json:"reason,omitempty"`
}

// An Attempt is one try at a delivery.
type Attempt struct {
	Number     int       `json:"number"`
	StartedAt  time.Time `json:"started_at"`
	DurationMS int64     `json:"duration_ms"`
	HTTPStatus int       `json:"http_status,omitempty"`
	Error      string    `json:"error,omitempty"`
	Response   string    `json:"response,omitempty"`
}

// A Variant is a duplicate whose body differs from the body of its event.
type Variant struct {
	Number     int                `json:"number"`
	ReceivedAt time.Time          `json:"received_at"`
	State      model.VariantState `json:"state,omitempty"`
	Differs    []string           `json:"differs,omitempty"`
	Body       []byte             `json:"body_b64"`
}

// A Repeat records that a duplicate arrived.
type Repeat struct {
	ReceivedAt time.Time `json:"received_at"`
	KeyID      string    `json:"key_id"`
	TraceID    string    `json:"trace_id"`
}

// A Redelivery counts what was queued again. ID is set if the request named one event.
type Redelivery struct {
	ID         string `json:"id,omitempty"`
	Events     int    `json:"events"`
	Deliveries int    `json:"deliveries"`
	Handled    int    `json:"handled,omitempty"`
	DryRun     bool   `json:"dry_run,omitempty"`
	// Filtered counts the deliveries that were left alone, because the destination's types or where leave the event out.
	Filtered int `json:"filtered,omitempty"`
	// Unfiltered counts those that were queued all the same, because the request named the event and the destination.
	Unfiltered int `json:"unfiltered,omitempty"`
	// Messages counts those of the events that are payment messages. A list with the same filter may leave them out.
	Messages int `json:"messages,omitempty"`
	// Suspects is set if the events were made from suspect duplicates. A dry run then counts no deliveries.
	Suspects bool `json:"suspects,omitempty"`
	// Known counts the variants that were already events, and so were not queued again.
	Known int `json:"known,omitempty"`
	// Unchanged is set if the one variant that was named had already been dealt with.
	Unchanged bool `json:"unchanged,omitempty"`
	// A dry run gives the value for the parameter if_match, and the destinations of the deliveries that it has counted.
	Digest       string   `json:"digest,omitempty"`
	Destinations []string `json:"destinations,omitempty"`
}

// A Dismissal counts the suspect duplicates that were discarded.
type Dismissal struct {
	Suspects int  `json:"suspects"`
	DryRun   bool `json:"dry_run,omitempty"`
	// A dry run gives the value for the parameter if_match.
	Digest string `json:"digest,omitempty"`
}

// Rejections is one page of rejections, newest first.
type Rejections struct {
	Rejections []RejectionSummary `json:"rejections"`
	More
}

// A RejectionSummary is a rejected request without its headers and body.
type RejectionSummary struct {
	ID         int64     `json:"id"`
	Source     string    `json:"source"`
	ReceivedAt time.Time `json:"received_at"`
	Sender     string    `json:"remote_addr"`
	Reason     string    `json:"reason"`
	Detail     string    `json:"detail"`
	TraceID    string    `json:"trace_id"`
	URL        string    `json:"url"`
	BodyBytes  int       `json:"body_bytes"`
}

// A Rejection is a whole rejected request. Recoverable is set if it verifies now, and Hint says why or why not.
type Rejection struct {
	RejectionSummary
	Header      http.Header `json:"headers"`
	Body        []byte      `json:"body_b64"`
	Recoverable bool        `json:"recoverable"`
	Hint        string      `json:"hint"`
	Text        *string     `json:"body,omitempty"`
}

// Causes lists the causes of rejections, the most recent first.
type Causes struct {
	Causes []Cause `json:"causes"`
}

// A Cause sums up the rejections of one source that have one reason.
type Cause struct {
	Source  string    `json:"source"`
	Reason  string    `json:"reason"`
	Count   int       `json:"count"`
	Senders int       `json:"senders"`
	First   time.Time `json:"first_at"`
	Last    time.Time `json:"last_at"`
	Latest  int64     `json:"latest_id"`
	// Diagnosis is set if the parameter examine was given, and this node has the source.
	Diagnosis *Diagnosis `json:"diagnosis,omitempty"`
}

// A Diagnosis says what a recovery would do now, and why the other requests would still be rejected.
type Diagnosis struct {
	// Recoverable counts new events. Known counts genuine requests for events that are already stored.
	Recoverable int `json:"recoverable"`
	Known       int `json:"known"`
	// Findings has the commonest first.
	Findings []Finding `json:"findings"`
	// Unexplained counts the requests that are still rejected and are in no finding.
	Unexplained int `json:"unexplained"`
	// Unexamined counts the requests for which there was no time.
	Unexamined int `json:"unexamined"`
}

// A Finding counts the requests that are still rejected for one cause. Hint explains the newest of them.
type Finding struct {
	Hint   string `json:"hint"`
	Count  int    `json:"count"`
	Latest int64  `json:"latest_id"`
}

// An Outcome counts the results of a recovery. Reasons counts the requests that are still rejected, by reason.
type Outcome struct {
	Source     string                `json:"source"`
	Examined   int                   `json:"examined"`
	Recovered  int                   `json:"recovered"`
	Duplicates int                   `json:"duplicates"`
	Refused    int                   `json:"refused"`
	Reasons    map[scheme.Reason]int `json:"reasons"`
	DryRun     bool                  `json:"dry_run,omitempty"`
	// Digest is set by a dry run. Later counts the requests that were left out because they came after that run.
	Digest string `json:"digest,omitempty"`
	Later  int    `json:"later,omitempty"`
}
