package model

import (
	"context"
	"time"
)

// A Rejection is a request that failed verification. None of its content can be trusted.
type Rejection struct {
	ID         int64     `json:"id"`
	Source     string    `json:"source"`
	ReceivedAt time.Time `json:"received_at"`
	Sender     string    `json:"remote_addr"`
	Reason     string    `json:"reason"`
	Detail     string    `json:"detail"`
	TraceID    string    `json:"trace_id"`
	URL        string    `json:"url"`
	BodyBytes  int       `json:"body_bytes"`

	// ExpiredKey is the id of the key that signed the request, if it was refused only for that key's dates.
	ExpiredKey string `json:"-"`
	// Bytes is how much the rejection counts against its source's limit.
	Bytes int `json:"-"`
	// Header and Body are as they were on the wire. Lists leave them out.
	Header []byte `json:"-"`
	Body   []byte `json:"-"`
}

// A RejectionFilter chooses rejections. A zero field matches every rejection.
type RejectionFilter struct {
	ID                     int64
	Source, Reason, Sender string
	// Text is bytes of the body as it was sent.
	Text string
	// Since is included and Until is not.
	Since, Until time.Time
}

// A RejectionGroup sums up the rejections of one source that have one reason.
type RejectionGroup struct {
	Source  string    `json:"source"`
	Reason  string    `json:"reason"`
	Count   int       `json:"count"`
	Senders int       `json:"senders"`
	First   time.Time `json:"first_at"`
	Last    time.Time `json:"last_at"`
	// Latest is the id of the newest rejection.
	Latest int64 `json:"latest_id"`
}

// Recovered is a rejected request that now passes verification.
type Recovered struct {
	Rejection int64
	Arrival
}

// A Recovery stores one source's recovered requests as events, in several commits, under one audit record.
type Recovery interface {
	// Admit runs the duplicate check on each request, stores the new events, and deletes the rejections, all in one
	// commit. It returns the result for each request.
	Admit(ctx context.Context, part []Recovered) ([]DedupeResult, error)
	// Totals counts the new events so far, and the requests that were already known.
	Totals() (admitted, known int)
}

// RecoveryPart is the most requests that one call of Admit should get, because all nodes wait for it.
const RecoveryPart = 25
