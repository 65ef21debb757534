package model

import "time"

// LeaseRanOut is the error of an attempt about which the consumer has said nothing.
const LeaseRanOut = "the lease ran out before the consumer sent an ack or a nack"

// A PullRequest is the part of a [LeaseRequest] that is for consumers. Their leases get receipts, with which any node can
// end them. Such a lease outlives the node that gave it.
type PullRequest struct {
	// Receipts names the leases to end. A receipt that is unknown, or whose lease has ended, is ignored.
	Receipts []string
	// EndExpired also ends the leases that have run out.
	EndExpired bool
	// Decide returns the outcome of a lease that ends. The lease has no payload. It has a Receipt unless it has run out.
	// Decide may be called again for the same lease, so it must change nothing.
	Decide func(*Lease) Outcome
}

// A PullResult is the answer to a PullRequest.
type PullResult struct {
	// Ended holds the outcomes that were decided and committed.
	Ended []Outcome
	// ExpiresIn is when the next lease runs out. It is set if the request had EndExpired, and HasLeases is true.
	ExpiresIn time.Duration
	HasLeases bool
}
