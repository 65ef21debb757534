package payment

import (
	"slices"
	"time"
)

// This file decides when the provider's API is asked about a payment.

const (
	// settleTime is how far behind its callbacks a provider's API may be.
	settleTime = 10 * time.Minute
	// A payment that still waits for money, or for the API to agree, is asked about for followOpen. One that is
	// underpaid or has expired is asked about for followLate, because late money may send no callback.
	followOpen = 30 * 24 * time.Hour
	followLate = 7 * 24 * time.Hour

	recheckWait = time.Minute
	firstRetry  = 2 * time.Second
	longestWait = 12 * time.Hour
)

// An Inquiry is the state of the questions about one payment. Its times are Unix milliseconds.
type Inquiry struct {
	// HeardAt is when the latest callback was read, and AskedAt is when the latest lookup was answered.
	HeardAt int64 `json:"heard_at,omitempty"`
	AskedAt int64 `json:"asked_at,omitempty"`
	// Wanted is set from a callback that needs a lookup until that lookup is answered.
	Wanted bool `json:"wanted,omitempty"`
	// Incomplete is set from the loss of a damaged report until the next answer. The payment waits meanwhile, because that
	// report may have been a refund, or the answer that overruled a forged amount.
	Incomplete bool `json:"incomplete,omitempty"`
	// Doubt is set while the API may be behind a callback. Failure is set if that callback was a failure after success.
	Doubt   bool `json:"doubt,omitempty"`
	Failure bool `json:"failure,omitempty"`
	// Recheck is set after an answer has taken back a refund or a dispute, because that answer may have been an old one.
	Recheck bool `json:"recheck,omitempty"`
	// FailingSince is 0 unless the latest lookups have had no answer. The next one then waits until RetryAt.
	FailingSince int64 `json:"failing_since,omitempty"`
	RetryAt      int64 `json:"retry_at,omitempty"`
}

// NoteCallback notes that a callback has brought the reports from index known on. F is the fold of all reports.
// It reports whether a lookup will look into a failure after success, so that no person needs to.
func (r *Record) NoteCallback(reports []Report, known int, f Facts, now time.Time) (looksIntoFailure bool) {
	if !r.Policy.Asks {
		return false
	}
	q := &r.Inquiry
	q.HeardAt = now.UnixMilli()
	hasAnswer := latestAnswer(reports) >= 0
	looksIntoFailure = f.Outcome == Paid && slices.ContainsFunc(reports[known:], Report.isFailure)
	q.Failure = q.Failure || looksIntoFailure
	switch {
	case looksIntoFailure, f.NoPayment, r.Kind == KindPayment && f.lacksAmounts:
		q.Wanted = true
	case r.Kind == KindPayment && r.Policy.Confirm && f.WasPaid && f.Confirmation != Confirmed:
		q.Wanted = true
	case f.WasPaid && (hasAnswer || r.Kind == KindPayment && r.Policy.Confirm) && differsFromAPI(reports):
		q.Wanted = true
	}
	return looksIntoFailure
}

// Annotate fills in the circumstances under which an answer has come.
func (r *Record) Annotate(answer Answer, now time.Time) *Answer {
	answer.Binding = r.Policy.Confirm && r.Kind == KindPayment
	answer.Settled = r.Inquiry.isSettled(now)
	answer.AfterCredit = r.Cleared != nil || r.Historic
	return &answer
}

func (q Inquiry) isSettled(now time.Time) bool {
	return now.Sub(time.UnixMilli(q.HeardAt)) >= settleTime
}

// NoteAnswer notes that a lookup has been answered. The reports include that answer.
func (r *Record) NoteAnswer(reports []Report, f Facts, now time.Time) {
	q := &r.Inquiry
	q.Recheck = q.Recheck && now.Sub(time.UnixMilli(q.AskedAt)) < recheckWait
	q.AskedAt, q.Wanted, q.FailingSince, q.RetryAt = now.UnixMilli(), false, 0, 0
	q.HeardAt = min(q.HeardAt, q.AskedAt) // The clock may have been set back.
	q.Failure = q.Failure && f.Outcome == Paid && !q.isSettled(now)
	q.Doubt = !q.isSettled(now) && (q.Failure || f.WasPaid && differsFromAPI(reports))
}

// RecheckIfRestored notes that an answer has changed the facts. If it gives money back, it is asked for once more.
func (r *Record) RecheckIfRestored(before, after Facts, now time.Time) {
	lessRefunded := before.Refunded.IsPositive() && before.Refunded.Value.GreaterThan(after.Refunded.valueIn(before.Refunded.Currency))
	if lessRefunded || before.Outcome.Rank() > max(after.Outcome.Rank(), Paid.Rank()) {
		r.Inquiry.Recheck, r.Inquiry.AskedAt = true, now.UnixMilli()
	}
}

// awaitsAnswer reports whether a paid payment must not be announced until the API has been asked.
func (r *Record) awaitsAnswer(f Facts, policy Policy) bool {
	return f.Confirmation == Unasked && r.needsConfirmation(f, policy) || r.Inquiry.Incomplete && policy.Asks && f.holdsMoney()
}

// isCredited reports whether the payment had credit as of its latest change.
func (r *Record) isCredited() bool {
	s := r.told()
	return r.Cleared != nil && s.holdsMoney() && s.Review == ""
}

// withholdRise keeps the credit of a payment that has some from rising, until the API confirms the payment. It reports
// whether it has changed the next state.
func (r *Record) withholdRise(next *State, policy Policy) bool {
	guarded := policy.Confirm && next.Confirmation != Confirmed && (r.isCredited() || r.Historic && r.Cleared != nil)
	if !guarded || !next.Credit.IsPositive() || r.Credit != nil && !next.Credit.Value.GreaterThan(r.Credit.valueIn(next.Credit.Currency)) {
		return false
	}
	next.Credit = r.Credit
	return true
}

// needsConfirmation is false while a payment has credit, because only an explicit answer takes that back.
func (r *Record) needsConfirmation(f Facts, policy Policy) bool {
	switch {
	case r.Kind != KindPayment || !f.holdsMoney() || r.Historic || r.isCredited() || r.mayBeOld():
		return false
	case f.Confirmation == Confirmed || r.Waived:
		return false
	}
	// Without amounts there is nothing to credit, so such a payment waits for one answer even if none must confirm it.
	return policy.Confirm || policy.Asks && f.lacksAmounts && f.Confirmation == Unasked
}

// NextLookup returns when to ask the API next, or the zero time. Urgent is set if an announcement or a debit may wait
// for the answer. FirstSeen is when the payment's first report came.
func (r *Record) NextLookup(firstSeen, now time.Time) (at time.Time, urgent bool) {
	q := r.Inquiry
	askedAt, heardAt := time.UnixMilli(q.AskedAt), time.UnixMilli(q.HeardAt)
	if q.HeardAt == 0 {
		heardAt = firstSeen
	}
	waited := askedAt.Sub(heardAt)
	switch {
	case !r.Policy.Asks:
		return time.Time{}, false
	case q.Wanted, r.AwaitsAnswer() && q.AskedAt == 0:
		return now, true
	case r.AwaitsAnswer():
		return askedAt.Add(firstRetry), true
	case r.NoPayment:
		return time.Time{}, false
	case r.Review == ReviewNotConfirmed && waited < followOpen:
		// Forged callbacks must not spend the API's quota for long, or come before the confirmation of genuine ones.
		return askedAt.Add(min(max(waited/2, firstRetry), longestWait)), false
	case q.Doubt:
		return askedAt.Add(min(max(4*waited, firstRetry), settleTime)), false
	case q.Recheck:
		return askedAt.Add(recheckWait), false
	}
	return r.nextFollowUp(firstSeen.Add(r.Policy.AskAfter), askedAt), false
}

// nextFollowUp doubles the wait between two lookups of a payment that has not ended.
func (r *Record) nextFollowUp(first, askedAt time.Time) time.Time {
	period := followOpen
	switch {
	case r.Policy.AskAfter == 0 || r.Closed || r.Ended:
		return time.Time{}
	case r.Outcome == Underpaid || r.Outcome == Expired:
		period = followLate
	case !r.IsOpen():
		return time.Time{}
	}
	overdue := askedAt.Sub(first)
	switch {
	case overdue < 0:
		return first
	case overdue > period:
		return time.Time{}
	}
	return askedAt.Add(FollowUpWait(r.Policy.AskAfter, overdue))
}

// FollowUpWait returns the wait before the next lookup of something that was first due overdue ago.
func FollowUpWait(askAfter, overdue time.Duration) time.Duration {
	return min(max(overdue, min(askAfter, time.Hour)), longestWait)
}

// FollowOrders is how long the API is asked about a registered order that has no payment.
const FollowOrders = followOpen
