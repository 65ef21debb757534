package payment

import (
	"slices"

	"github.com/postern/postern/inbox"
)

// This file gives payments and reports the form in which messages show them.

// Data returns the payment as messages show it.
func (r *Record) Data(source, provider string) inbox.PaymentData {
	d := r.data(source, provider, r.Kind, r.ID)
	d.Outcome, d.Review, d.Credit = string(r.shownOutcome()), string(r.Review), r.Credit.Money()
	d.Version, d.Via, d.Event = r.Version, string(r.Via), r.Event
	if len(r.Accepted) > 0 && !slices.Contains(r.Flags, FlagManual) {
		d.Flags = append(d.Flags, string(FlagManual))
	}
	return d
}

// Data returns what this one report says. It has no credit, because that depends on the other reports and the order.
func (r Report) Data(source, provider string) inbox.PaymentData {
	f := Fold([]Report{r})
	f.Transactions = r.Transactions // One report has an order of its own, which Fold cannot keep.
	return f.data(source, provider, r.Kind, r.ID)
}

func (f Facts) data(source, provider string, kind Kind, id string) inbox.PaymentData {
	d := inbox.PaymentData{
		Source: source, Provider: provider, Kind: string(kind), PaymentID: id, OrderID: f.OrderID,
		Outcome: string(f.Outcome), Status: f.Status, Network: f.Network, Transactions: f.Transactions,
		Price: f.Price.Money(), Due: f.Due.Money(), Received: f.Received.Money(),
		Refunded: f.Refunded.Money(), Disputed: f.Disputed.Money(),
	}
	for _, flag := range f.Flags {
		d.Flags = append(d.Flags, string(flag))
	}
	return d
}
