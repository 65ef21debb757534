package ledger

import "slices"

// This file sends a payment's credit again, when the store can no longer tell what an app holds.

// restate tells the destinations the payment as it is.
func (t *tx) restate(a *account) {
	t.tell(a, a.Restate(), cause{})
}

// restateOnce restates a payment, unless a message from index first on has done that. A payment that waits has no credit
// to state yet, and gets a message when the wait ends.
func (t *tx) restateOnce(a *account, first int) {
	hasNewID := func(m *message) bool { return m.account == a && m.Type != a.PaidType() }
	if a.Version > 0 && !a.Waiting() && !slices.ContainsFunc(t.messages[first:], hasNewID) {
		t.restate(a)
	}
}
