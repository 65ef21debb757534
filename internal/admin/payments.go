package admin

import (
	"context"
	"fmt"

	"github.com/postern/postern/internal/model"
)

// Payments is a part of a list of them, newest first.
type Payments struct {
	Payments []model.Payment `json:"payments"`
	More
}

func (a *API) listPayments(ctx context.Context, q query) (page Payments, err error) {
	f := model.PaymentFilter{Source: q.Get("source"), Name: q.Get("object_id"), Kind: q.Get("kind"), Status: q.Get("status"), State: model.PaymentState(q.Get("state"))}
	page.Payments, page.More, err = searched(ctx, q, func(p model.Payment) int64 { return p.Cursor },
		func(ctx context.Context, reach model.SearchLimits) (model.SearchResult[model.Payment], error) {
			return a.parts.Store.Query.Payments(ctx, f, reach)
		})
	return page, err
}

// A Payment is one with its timeline, oldest first.
type Payment struct {
	model.Payment
	Timeline []model.TimelineEntry `json:"timeline"`
}

func (q query) paymentFilter() model.PaymentFilter {
	f := model.PaymentFilter{Source: q.Get("source"), Name: q.path("id"), Kind: q.Get("kind"), Ref: q.number("ref")}
	if f.Ref != 0 && f.Name == "-" {
		f.Name = ""
	}
	return f
}

func (a *API) findPayment(ctx context.Context, f model.PaymentFilter) (model.Payment, error) {
	found, err := bounded(ctx, func(ctx context.Context) (model.SearchResult[model.Payment], error) {
		return a.parts.Store.Query.Payments(ctx, f, model.SearchLimits{Limit: 2})
	})
	switch {
	case err != nil:
		return model.Payment{}, err
	case len(found.Items) == 0:
		return model.Payment{}, fmt.Errorf("payment %w; it is named by the object_id of its events", model.ErrNotFound)
	case len(found.Items) > 1:
		return model.Payment{}, model.Refusal("several payments have that id; list them by object_id, and name the source and the kind")
	}
	return found.Items[0], nil
}

func (a *API) showPayment(ctx context.Context, q query) (Payment, error) {
	return a.payment(ctx, q.paymentFilter())
}

func (a *API) payment(ctx context.Context, f model.PaymentFilter) (p Payment, err error) {
	if p.Payment, err = a.findPayment(ctx, f); err == nil {
		p.Timeline, err = bounded(ctx, func(ctx context.Context) ([]model.TimelineEntry, error) {
			return a.parts.Store.Query.Timeline(ctx, p.Payment)
		})
	}
	return p, err
}

func (a *API) settlePayment(ctx context.Context, q query) (Payment, error) {
	p, err := a.findPayment(ctx, q.paymentFilter())
	if err == nil {
		err = a.parts.Reconciler.Settle(ctx, p, q.Get("status"))
	}
	if err != nil {
		return Payment{}, err
	}
	return a.payment(ctx, model.PaymentFilter{Ref: p.Cursor})
}
