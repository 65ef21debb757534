package admin

import (
	"context"
	"fmt"

	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/model"
)

func paymentOf(p model.Payment) api.PaymentSummary {
	return api.PaymentSummary{
		Source: p.Source, Name: p.Name, Kind: p.Kind, Status: p.Status, State: p.State, Events: p.Events,
		FirstSeen: p.FirstSeen, UpdatedAt: p.UpdatedAt, Ref: p.Cursor,
	}
}

func entryOf(e model.TimelineEntry) api.TimelineEntry {
	entry := api.TimelineEntry{At: e.At, Kind: e.Kind, Status: e.Status, Stale: e.Stale, Actor: e.Actor, Error: e.Error}
	if e.Event != nil {
		entry.Event = new(summaryOf(*e.Event))
	}
	return entry
}

func (s *Server) listPayments(ctx context.Context, q query) (api.Payments, error) {
	f := model.PaymentFilter{
		Source: q.Get("source"), Name: q.Get("object_id"), Kind: q.Get("kind"), Status: q.Get("status"),
		State: model.PaymentState(q.Get("state")),
	}
	rows, more, err := searchPage(ctx, q, f, func(p model.Payment) int64 { return p.Cursor }, s.store.Query.Payments)
	return api.Payments{Payments: listOf(rows, paymentOf), More: more}, err
}

// onePayment returns the filter for the payment that the path names.
func (q query) onePayment() model.PaymentFilter {
	f := model.PaymentFilter{Source: q.Get("source"), Name: q.path("id"), Kind: q.Get("kind"), Ref: q.number("ref")}
	if f.Ref != 0 && f.Name == "-" {
		f.Name = ""
	}
	return f
}

func (s *Server) findPayment(ctx context.Context, f model.PaymentFilter) (p model.Payment, err error) {
	found, err := bounded(ctx, func(ctx context.Context) (model.SearchResult[model.Payment], error) {
		return s.store.Query.Payments(ctx, f, model.SearchLimits{Limit: 2})
	})
	switch {
	case err != nil:
		return p, err
	case len(found.Items) == 0:
		return p, fmt.Errorf("payment %w; it is named by the object_id of its events", model.ErrNotFound)
	case len(found.Items) > 1:
		return p, model.Refusal("several payments have that id; list them by object_id, and name the source and kind")
	}
	return found.Items[0], nil
}

func (s *Server) showPayment(ctx context.Context, q query) (api.Payment, error) {
	return s.withTimeline(ctx, q.onePayment())
}

func (s *Server) withTimeline(ctx context.Context, f model.PaymentFilter) (api.Payment, error) {
	p, err := s.findPayment(ctx, f)
	if err != nil {
		return api.Payment{}, err
	}
	timeline, err := bounded(ctx, func(ctx context.Context) ([]model.TimelineEntry, error) {
		return s.store.Query.Timeline(ctx, p)
	})
	return api.Payment{PaymentSummary: paymentOf(p), Timeline: each(timeline, entryOf)}, err
}

func (s *Server) settlePayment(ctx context.Context, q query) (api.Payment, error) {
	p, err := s.findPayment(ctx, q.onePayment())
	if err == nil {
		err = s.parts.Reconciler.Settle(ctx, p, q.Get("status"))
	}
	if err != nil {
		return api.Payment{}, err
	}
	return s.withTimeline(ctx, model.PaymentFilter{Ref: p.Cursor})
}
