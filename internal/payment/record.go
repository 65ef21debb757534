package payment

import (
	"cmp"
	"slices"
	"time"
)

// OrderWait is how long a paid payment waits for another event to bring its order id.
const OrderWait = 5 * time.Second

// A Record is all that has been decided about one payment.
type Record struct {
	Kind Kind   `json:"-"`
	ID   string `json:"-"`

	// State is the payment as of its latest change, and Version counts the changes.
	State
	Version int64 `json:"version,omitempty"`
	Via     Via   `json:"via,omitempty"`
	// Event is our id of the event that brought the latest report. It is empty if that was no callback.
	Event string `json:"event,omitempty"`

	// Announced is set once the payment has been paid and through review.
	Announced bool `json:"announced,omitempty"`
	// Cleared is nil until the payment first has credit.
	Cleared *Clearance `json:"cleared,omitempty"`
	// Accepted lists the reasons for a review that an operator has waived.
	Accepted []Review `json:"accepted,omitempty"`
	// Waived is set from an operator's acceptance of a payment that is not confirmed, until it holds no money.
	Waived bool `json:"waived,omitempty"`
	// Withheld is set while callbacks claim more credit than the payment has, and the API has not confirmed that.
	Withheld bool `json:"withheld,omitempty"`
	// Historic is set if the payment was paid before its source's payments were read. The app has dealt with it, so it
	// is not checked.
	Historic bool `json:"historic,omitempty"`
	// Doubted is set if the payment may have been paid before its source's payments were read, and the events that
	// would tell are gone.
	Doubted bool `json:"doubted,omitempty"`
	// AfterGap is set while only a refund or a dispute of it is known, and its source has lost some old events.
	AfterGap bool `json:"after_gap,omitempty"`
	// Ended is set for an old payment that must not become stuck, although its outcome is open.
	Ended bool `json:"ended,omitempty"`
	// Policy is the one that was last used, for a node that does not have the payment's source.
	Policy Policy `json:"policy,omitzero"`
	// WaitUntil is when the wait for an order id ends, in Unix milliseconds. During that wait, and during the wait for
	// the provider's API, BeforeWait holds the state of the latest change, and State has the newer facts without credit.
	WaitUntil  int64  `json:"wait_until,omitempty"`
	BeforeWait *State `json:"before_wait,omitempty"`

	// RestatedAt is when the store last learnt that apps may know more of the payment than it does, in Unix
	// milliseconds. See [Record.Restate].
	RestatedAt int64 `json:"restated_at,omitempty"`

	Inquiry Inquiry `json:"inquiry,omitzero"`

	// Listeners holds what each destination knows, by a name that the caller of [Record.Tell] chooses.
	Listeners map[string]Listener `json:"listeners,omitempty"`
}

// A State is a payment's facts, with the result of its checks.
type State struct {
	Facts
	Review Review  `json:"review,omitempty"`
	Credit *Amount `json:"credit,omitempty"`
}

// A Clearance remembers the terms on which a payment first got credit. Stricter settings, or a later payment of the
// same order, must not take that credit back.
type Clearance struct {
	Policy  Policy `json:"policy,omitzero"`
	OrderID string `json:"order_id,omitempty"`
}

// told returns the state as of the latest change, which is what apps know. During a wait, that is not r.State.
func (r *Record) told() *State { return cmp.Or(r.BeforeWait, &r.State) }

// HasCredit reports whether the payment pays its order. A wait takes no credit back.
func (r *Record) HasCredit() bool {
	s := r.told()
	return r.Kind == KindPayment && s.holdsMoney() && s.Review == "" && (s.Credit == nil || s.Credit.IsPositive())
}

// HeldCredit returns what an app should hold for the payment now.
func (r *Record) HeldCredit() *Amount {
	if r.isCredited() {
		return r.told().Credit
	}
	return r.Credit
}

// HoldsOrder reports whether another payment of the same order is one too many. A dispute does not free the order, because
// the merchant may win it.
func (r *Record) HoldsOrder() bool {
	s := r.told()
	return r.HasCredit() || r.Kind == KindPayment && s.WasPaid && s.Outcome == Disputed
}

// Waiting reports whether the payment is paid, and waits for its order id or for the provider's API.
func (r *Record) Waiting() bool { return r.BeforeWait != nil }

// AwaitsAnswer reports whether the payment waits for the provider's API. It shows as not confirmed, but no app has been
// told so, and no person needs to look.
func (r *Record) AwaitsAnswer() bool { return r.Waiting() && r.Review == ReviewNotConfirmed }

// mayBeOld reports whether an app may have credited the payment in some other way.
func (r *Record) mayBeOld() bool { return (r.Doubted || r.AfterGap) && r.Cleared == nil && !r.Historic }

// The changes that are not named after an outcome.
const (
	changeUpdated  = "updated"
	changeReview   = "review"
	changeRestored = "restored"
)

// MessageTypes lists the type of every message.
func MessageTypes() (types []string) {
	for _, kind := range []Kind{KindPayment, KindPayout} {
		for _, outcome := range Outcomes() {
			types = append(types, string(kind)+"."+string(outcome))
		}
		types = append(types, string(kind)+"."+changeUpdated, string(kind)+"."+changeRestored)
	}
	return append(types, string(KindPayment)+"."+changeReview)
}

// A Change is one step in a payment's life.
type Change struct {
	// Name is an outcome, "updated", "review" or "restored".
	Name   string
	before State
}

// IsPaid reports whether this is the one change by which the payment becomes paid.
func (c Change) IsPaid() bool { return c.Name == string(Paid) }

// Type returns the type of the message about a change, such as "payment.paid".
func (r *Record) Type(c Change) string { return string(r.Kind) + "." + c.Name }

// PaidType returns the type of the message that announces the payment.
func (r *Record) PaidType() string { return r.Type(Change{Name: string(Paid)}) }

// ReviewType returns the type of the message that says that the payment is in review.
func (r *Record) ReviewType() string { return r.Type(Change{Name: changeReview}) }

// Restate makes a change that only repeats the payment's state. An app skips a message whose id it has seen, so after a
// loss in the store it may hold a credit that no ordinary change would correct.
func (r *Record) Restate() Change {
	r.Version++
	return Change{Name: changeUpdated, before: r.State}
}

// Update checks the facts against the order, and makes them the record's state. It returns false if nothing has changed
// that an app needs to know.
func (r *Record) Update(f Facts, order Order, policy Policy, now time.Time) (c Change, changed bool) {
	f.OrderID = cmp.Or(f.OrderID, order.ID)
	waits, awaitsAnswer := r.mustWait(f, now), r.awaitsAnswer(f, policy)
	if r.Waiting() {
		r.State, r.BeforeWait = *r.BeforeWait, nil
	}
	if f.NoPayment && r.Version == 0 {
		r.State = State{Facts: f}
		return Change{}, false
	}
	if waits || awaitsAnswer {
		r.BeforeWait = new(r.State)
		r.State = State{Facts: f, Credit: f.credit(false)}
		if awaitsAnswer {
			r.Review = ReviewNotConfirmed
		}
		return Change{}, false
	}
	next := State{Facts: f}
	if failed := r.failedChecks(f, order, policy); len(failed) > 0 {
		next.Review = failed[0]
	}
	next.Credit = f.credit(r.Kind == KindPayment && next.Review == "")
	r.Withheld = r.withholdRise(&next, policy)
	r.Waived = r.Waived && f.holdsMoney()
	if next.Review == "" && f.holdsMoney() {
		r.Cleared = &Clearance{Policy: cmp.Or(r.Cleared, &Clearance{Policy: policy}).Policy, OrderID: f.OrderID}
	}

	c = Change{Name: r.nameChange(next), before: r.State}
	r.State = next
	if c.Name == "" {
		return c, false
	}
	r.Version++
	r.Announced = r.Announced || c.IsPaid()
	return c, true
}

// mustWait reports whether the payment waits for an order id, and starts that wait if it is due.
func (r *Record) mustWait(f Facts, now time.Time) bool {
	needsOrder := r.Kind == KindPayment && f.holdsMoney() && f.OrderID == "" && f.OrderMayFollow && !r.Historic
	// The second condition holds if the clock has been set back.
	if latest := now.Add(OrderWait).UnixMilli(); needsOrder && (r.WaitUntil == 0 || r.Waiting() && r.WaitUntil > latest) {
		r.WaitUntil = latest
		return true
	}
	return r.Waiting() && needsOrder && now.UnixMilli() < r.WaitUntil
}

// failedChecks returns the reasons for a review that have not been waived.
func (r *Record) failedChecks(f Facts, order Order, policy Policy) []Review {
	if r.Kind != KindPayment || !f.holdsMoney() || r.Historic {
		return nil
	}
	if r.mayBeOld() {
		return []Review{ReviewMayBePaidBefore}
	}
	if r.Cleared != nil {
		f.Unreadable = false // What cannot be read is no reason to take credit back.
	}
	failed := slices.DeleteFunc(f.failedChecks(order, policy), func(reason Review) bool {
		switch {
		case slices.Contains(r.Accepted, reason):
			return true
		case r.Cleared == nil:
			return false
		case reason == ReviewOrderAlreadyPaid:
			return r.Cleared.OrderID == f.OrderID
		}
		return !slices.Contains(f.failedChecks(order, r.Cleared.Policy), reason)
	})
	if r.needsConfirmation(f, policy) {
		return append([]Review{ReviewNotConfirmed}, failed...)
	}
	return failed
}

// Accept waives every check that the payment fails now, and returns them. Call [Record.Update] afterwards.
func (r *Record) Accept(f Facts, order Order, policy Policy) []Review {
	f.OrderID = cmp.Or(f.OrderID, order.ID)
	failed := r.failedChecks(f, order, policy)
	r.Accepted = append(r.Accepted, failed...)
	r.Waived = r.Waived || slices.Contains(failed, ReviewNotConfirmed)
	if r.mayBeOld() {
		// Every destination is now taken to know of it.
		r.Historic, r.Listeners = true, nil
	}
	return failed
}

// nameChange returns the name of the change to the next state, or "" if an app need not know about it.
func (r *Record) nameChange(next State) string {
	was, outcome := r.State, next.shownOutcome()
	moved := r.Version == 0 || was.shownOutcome() != outcome
	switch {
	case outcome == Paid && next.Review != "" && (moved || next.Review != was.Review):
		return changeReview
	case outcome == Paid && next.Review == "" && !r.Announced:
		return string(Paid)
	case outcome == Paid && next.Review == "" && (moved || was.Review != ""):
		return changeRestored
	case moved:
		return string(outcome)
	case was.OrderID != next.OrderID || was.Review != next.Review || !was.hasAmountsOf(next):
		return changeUpdated
	}
	return ""
}

// shownOutcome is pending for a payment whose reports state no outcome.
func (s State) shownOutcome() Outcome { return cmp.Or(s.Outcome, Pending) }

// IsLike reports whether an app would see no difference between two states.
func (s State) IsLike(other State) bool {
	return s.Outcome == other.Outcome && s.OrderID == other.OrderID && s.Review == other.Review && s.hasAmountsOf(other)
}

func (s State) hasAmountsOf(other State) bool {
	return s.Price.Equal(other.Price) && s.Due.Equal(other.Due) && s.Received.Equal(other.Received) &&
		s.Credit.Equal(other.Credit) && s.hasLossesOf(other)
}

// hasLossesOf reports whether the same amounts are refunded and disputed in both states.
func (s State) hasLossesOf(other State) bool {
	return sameLoss(s.Refunded, other.Refunded) && sameLoss(s.Disputed, other.Disputed)
}

func sameLoss(a, b *Amount) bool { return a.Equal(b) || !a.IsPositive() && !b.IsPositive() }
