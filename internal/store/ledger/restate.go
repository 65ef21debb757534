package ledger

import (
	"encoding/json"
	"slices"

	"github.com/postern/postern/internal/payment"
)

// This file sends a payment's credit again, when the store can no longer tell what an app holds.

// restate tells the destinations the payment as it is.
func (t *tx) restate(a *account) {
	t.tell(a, a.Restate(), cause{})
}

// restateOnce restates a payment, unless a message from index first on has done that. A payment that waits has no credit
// to state yet, and gets a message when the wait ends.
func (t *tx) restateOnce(a *account, first int) {
	hasNewID := func(m *message) bool {
		return m.account == a && m.Type != a.Type(payment.Change{Name: string(payment.Paid)})
	}
	if a.Version > 0 && !a.Waiting() && !slices.ContainsFunc(t.messages[first:], hasNewID) {
		t.restate(a)
	}
}

// restateRepaired tells what has changed while a payment was damaged. Its record no longer says who had been told of
// the payment, but its history does.
func (t *tx) restateRepaired(a *account, first int) {
	var text string
	var sum int64
	var told []string
	for range t.Query(`SELECT data, checksum FROM {entries} WHERE payment = $1 AND kind = $2`, a.id, EntryMessage).Each(&text, &sum) {
		var sent SentMessage
		if checksum(text) == sum && json.Unmarshal([]byte(text), &sent) == nil && sent.Type == string(a.Kind)+"."+string(payment.Paid) {
			told = append(told, sent.Destinations...)
		}
	}
	for _, d := range a.source.MessageDestinations() {
		if slices.Contains(told, d.Name) && a.Listeners[listenerOf(d)].PaidBefore {
			a.Listeners[listenerOf(d)] = payment.Listener{}
		}
	}
	if a.Waiting() && len(told) > 0 {
		// The message at the end of the wait must not announce the payment again.
		a.Announced, a.BeforeWait.Outcome = true, a.Outcome
	}
	t.restateOnce(a, first)
}
