package model

import (
	"context"
	"time"
)

// A Rejection is a request that failed verification. None of its content can be trusted.
type Rejection struct {
	ID         int64
	Source     string
	ReceivedAt time.Time
	Sender     string
	Reason     string
	Detail     string
	TraceID    string
	URL        string
	BodyBytes  int

	// ExpiredKey is the id of the key that signed the request, if it was refused only for that key's dates.
	ExpiredKey string
	// Bytes is how much the rejection counts against its source's limit.
	Bytes int
	// Header and Body are as they were on the wire. Lists leave them out.
	Header []byte
	Body   []byte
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
	Source  string
	Reason  string
	Count   int
	Senders int
	First   time.Time
	Last    time.Time
	// Latest is the id of the newest rejection.
	Latest int64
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

// MaxClockError is the most that a recovery allows for. It covers a clock that is set to the wrong time zone or day.
const MaxClockError = 25 * time.Hour
