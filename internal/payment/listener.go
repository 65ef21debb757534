package payment

import "cmp"

// This file keeps a payment from being credited twice when an app changes from raw events to payment messages.

// A Listener is what one destination knows about a payment.
type Listener struct {
	// PaidBefore is set if the payment was paid before the destination took payment messages. The app has then learnt
	// of the payment in some other way, and is told only when money is taken back or returns.
	PaidBefore bool `json:"paid_before,omitempty"`
	// Opening is the credit that the payment had before the destination's first message about it.
	Opening *Amount `json:"opening,omitempty"`
	Told    bool    `json:"told,omitempty"`
	// Owed is set from an operator's announcement until the destination has been told that the payment is paid.
	Owed bool `json:"owed,omitempty"`
}

// AddListener notes what a destination has missed, unless that is noted already. Call it before the record takes a report
// that is newer than the destination. Current holds the facts without that report.
func (r *Record) AddListener(destination string, current Facts) {
	if _, met := r.Listeners[destination]; met {
		return
	}
	if r.Listeners == nil {
		r.Listeners = map[string]Listener{}
	}
	r.Listeners[destination] = Listener{PaidBefore: current.WasPaid || r.Announced}
}

// A Notice is a change, as one destination is to hear of it.
type Notice struct {
	Change
	// Opening is nil unless the payment was paid before the destination's time.
	Opening *Amount
}

// Tell returns what a destination is told about a change, or false if it is told nothing.
func (r *Record) Tell(destination string, c Change) (n Notice, tell bool) {
	if n, tell := r.TellPaid(destination); tell {
		return n, true
	}
	// If the app has credited the payment, a message with no credit would make it book a loss.
	if r.mayBeOld() && r.Outcome.Rank() <= Paid.Rank() && (r.WasPaid || r.OnlyAftermath) || r.Review == ReviewMayBePaidBefore {
		return Notice{}, false
	}
	l, met := r.Listeners[destination]
	if !met || !l.PaidBefore {
		return Notice{Change: c}, met
	}
	if !l.Told {
		takesBack := r.Outcome != c.before.Outcome || !c.before.hasLossesOf(r.State)
		if !takesBack || c.IsPaid() || c.Name == changeReview || c.before.Review == ReviewMayBePaidBefore {
			return Notice{}, false
		}
		l.Told, l.Opening = true, c.before.Credit
	}
	if l.Opening == nil {
		// No amount was known when it was paid, so the app credited what has been named since.
		l.Opening = cmp.Or(r.Price, r.Received)
	}
	r.Listeners[destination] = l
	if c.IsPaid() {
		c.Name = changeRestored
	}
	return Notice{c, l.Opening}, true
}

// Announce lets a destination be told that a payment is paid, although it was paid before that destination's time. It
// reports whether the destination had been left out. Call [Record.TellPaid] next.
func (r *Record) Announce(destination string) (leftOut bool) {
	leftOut = r.Listeners[destination].PaidBefore
	if leftOut {
		r.Listeners[destination] = Listener{Owed: true}
	}
	return leftOut
}

// TellPaid returns the notice that the payment is paid, if it is paid and the destination is still owed that notice.
func (r *Record) TellPaid(destination string) (n Notice, tell bool) {
	if !r.Listeners[destination].Owed || r.Outcome != Paid || r.Review != "" || r.Waiting() {
		return Notice{}, false
	}
	r.Listeners[destination] = Listener{}
	return Notice{Change: Change{Name: string(Paid)}}, true
}
