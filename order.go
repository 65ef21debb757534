package postern

import (
	"context"
	"errors"
	"fmt"

	"github.com/postern/postern/internal/model"
)

// An Order is what an app expects to be paid. A payment that does not fit its order is sent as "payment.review".
type Order struct {
	// ID is the order id that the provider's callbacks carry.
	ID string
	// Amount is a decimal number in major units, such as "20.00". Currency is a code such as "USD".
	Amount, Currency string
	// Scope is the OrderScope of the sources through which it may be paid.
	Scope string
	// Source and PaymentID are optional. They give the order to a payment whose callbacks carry no order id.
	Source, PaymentID string
}

// ErrOrderPaid means that an order was not registered or changed, because it has been paid on other terms.
var ErrOrderPaid = errors.New("postern: the order is paid")

// RegisterOrder records an order, or changes one that is not paid. Registering the same order again is harmless. A
// transactional handler must not call it.
func (g *Gateway) RegisterOrder(ctx context.Context, o Order) error {
	r, err := model.ParseOrder(model.OrderKey{Scope: o.Scope, ID: o.ID}, o.Amount, o.Currency, o.Source, o.PaymentID)
	if err == nil {
		_, err = g.engine.Ledger.RegisterOrder(ctx, r)
	}
	switch {
	case errors.As(err, new(model.Refusal)):
		return fmt.Errorf("%w: %s", ErrOrderPaid, err.Error())
	case err != nil:
		return fmt.Errorf("postern: register order: %w", err)
	}
	return nil
}
