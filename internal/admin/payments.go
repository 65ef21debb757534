package admin

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/payment"
)

func paymentOf(p model.Payment) api.PaymentSummary {
	if p.Money != nil && p.Status == "" {
		// The row was made for the payment, or its own events have no status.
		p.Status = p.Money.Data.Status
	}
	return api.PaymentSummary{
		Source: p.Source, Name: p.Name, Kind: p.Kind, Status: p.Status, State: p.State, Events: p.Events,
		FirstSeen: p.FirstSeen, UpdatedAt: p.UpdatedAt, Ref: p.Cursor, Money: moneyOf(p.Money), Matched: p.Matched,
		Digest: p.Digest(),
	}
}

func moneyOf(m *model.Money) *api.Money {
	if m == nil {
		return nil
	}
	why := payment.Review(m.Data.Review).Explain()
	if m.AwaitsAnswer {
		why = "A callback says that it is paid, and Postern is still waiting for the provider's API to confirm that."
	}
	return &api.Money{
		PaymentData: m.Data, OrderScope: m.Scope, HasCredit: m.HasCredit, Conflict: m.Conflict, DatedAt: m.DatedAt,
		ReviewText: why, AwaitsLookup: m.AwaitsAnswer, Digest: m.Digest(),
	}
}

func entryOf(e model.TimelineEntry) api.TimelineEntry {
	entry := api.TimelineEntry{
		At: e.At, Kind: e.Kind, Status: e.Status, Stale: e.Stale, Actor: e.Actor, Error: e.Error,
		Report: e.Report, Reason: e.Reason, Lookup: lookupIn(e),
	}
	if m := e.Message; m != nil {
		entry.Message = &api.SentMessage{
			ID: m.ID, Type: m.Type, Version: m.Version, Review: m.Review, Credit: m.Credit,
			Destinations: append([]string{}, m.Destinations...), Deliveries: each(m.Deliveries, deliveryOf),
		}
	}
	if e.Event != nil {
		entry.Event = new(summaryOf(*e.Event))
	}
	return entry
}

func (s *Server) listPayments(ctx context.Context, q query) (api.Payments, error) {
	f := model.PaymentFilter{
		Source: q.Get("source"), Name: q.Get("object_id"), Kind: q.Get("kind"), Status: q.Get("status"),
		State: model.PaymentState(q.Get("state")), Since: q.time("since"), Until: q.time("until"),
		OrderID: q.Get("order_id"), OrderScope: q.Get("order_scope"), Outcome: payment.Outcome(q.Get("outcome")),
		Flag: payment.Flag(q.Get("flag")), InReview: q.Has("review"), HasConflict: q.flag("conflict"),
		PaidTwice: q.flag("paid_twice"),
	}
	if reason := q.Get("review"); reason != api.AnyReview {
		f.Review = payment.Review(reason)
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
		return s.store.Query.Payments(ctx, f, model.SearchLimits{Limit: defaultPage})
	})
	if isMoney := func(p model.Payment) bool { return p.Money != nil }; slices.ContainsFunc(found.Items, isMoney) {
		// A related object may have the id of its payment. One of another source is something else.
		source := found.Items[slices.IndexFunc(found.Items, isMoney)].Source
		found.Items = slices.DeleteFunc(found.Items, func(p model.Payment) bool { return !isMoney(p) && p.Source == source })
	}
	switch {
	case err != nil:
		return p, err
	case len(found.Items) == 0:
		return p, fmt.Errorf("payment %w; it is named by its payment_id, or by the object_id of its events", model.ErrNotFound)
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
	shown := api.Payment{PaymentSummary: paymentOf(p), CanAsk: p.Money != nil && s.hasLookup(p.Source)}
	whole, err := s.store.Query.PartOf(ctx, p)
	if err != nil {
		return shown, err
	}
	if whole != nil {
		shown.PartOf = new(paymentOf(*whole))
	}
	shown.Timeline, err = s.timelineOf(ctx, p)
	return shown, err
}

func (s *Server) timelineOf(ctx context.Context, p model.Payment) ([]api.TimelineEntry, error) {
	timeline, err := bounded(ctx, func(ctx context.Context) ([]model.TimelineEntry, error) {
		return s.store.Query.Timeline(ctx, p)
	})
	return each(timeline, entryOf), err
}

func (s *Server) settlePayment(ctx context.Context, q query) (api.Payment, error) {
	p, err := s.findPayment(ctx, q.onePayment())
	if err == nil {
		settlement := model.Settlement{Status: q.Get("status"), Force: q.flag("force"), Announce: q.flag("announce")}
		settlement.IfMatch = q.Get("if_match")
		err = s.parts.Ledger.Settle(ctx, p, settlement)
	}
	if err != nil {
		return api.Payment{}, err
	}
	return s.withTimeline(ctx, model.PaymentFilter{Ref: p.Cursor})
}

func (s *Server) acceptPayment(ctx context.Context, q query) (api.Payment, error) {
	acceptance := model.Acceptance{Reason: strings.TrimSpace(q.Get("reason")), Announce: q.flag("announce")}
	acceptance.IfMatch = q.Get("if_match")
	if isBlank(acceptance.Reason) {
		return api.Payment{}, badParam("reason", "reason must say why the payment is accepted")
	}
	p, err := s.findPayment(ctx, q.onePayment())
	switch {
	case err != nil:
	case p.Money == nil:
		err = s.refuseObject(ctx, p)
	default:
		err = s.parts.Ledger.Accept(ctx, p.Money.Key(), acceptance)
	}
	if err != nil {
		return api.Payment{}, err
	}
	return s.withTimeline(ctx, model.PaymentFilter{Ref: p.Cursor})
}

// refuseObject says why an object that is no payment cannot be accepted.
func (s *Server) refuseObject(ctx context.Context, object model.Payment) error {
	whole, err := s.store.Query.PartOf(ctx, object)
	if err != nil {
		return err
	}
	if whole != nil {
		return model.Refusal(fmt.Sprintf("it is a part of the payment %s; accept that one", whole.Name))
	}
	return model.Refusal("no amounts have been read for it, so it has no review")
}

func (s *Server) search(ctx context.Context, q query) (api.Matches, error) {
	found, err := bounded(ctx, func(ctx context.Context) (model.Matches, error) {
		return s.store.Query.Find(ctx, q.Get("q"))
	})
	return api.Matches{
		Orders: listOf(found.Orders, orderOf), Payments: listOf(found.Payments, paymentOf),
		Events: listOf(found.Events, summaryOf), Incomplete: found.Incomplete,
	}, err
}
