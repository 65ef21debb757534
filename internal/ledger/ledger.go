// Package ledger reads stored events into payments, and carries out what apps and operators say about them.
package ledger

import (
	"context"
	"errors"

	"github.com/postern/postern/internal/model"
)

// A Ledger is one node's access to the payments.
type Ledger struct{}

var errUnfinished = errors.New("unfinished")

// CatchUp reads the events that wait to be read, for a short time at most, so that a question is answered with them.
func (l *Ledger) CatchUp(context.Context) error { return nil }

// RegisterOrder records what an app expects, and checks the order's payments again. It reports whether the order is
// new. Changing an order that is paid is a [model.Refusal]. A source that is unknown or in another scope is
// [model.Invalid].
func (l *Ledger) RegisterOrder(context.Context, model.OrderRegistration) (created bool, err error) {
	return false, errUnfinished
}

// Accept ends a payment's review. It is a [model.Refusal] if there is nothing to accept or to announce.
func (l *Ledger) Accept(context.Context, model.PaymentKey, model.Acceptance) error {
	return errUnfinished
}

// Settle gives a payment or another object the status that an operator names. Without Force, a status that is not final
// or that looks misspelt is [model.Invalid].
func (l *Ledger) Settle(context.Context, model.Payment, model.Settlement) error { return errUnfinished }
