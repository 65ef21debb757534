package admin

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/lookups"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/payment"
)

type asker interface {
	AskNow(context.Context, model.PaymentKey) (*model.LookupNote, error)
	Sync(context.Context, lookups.SyncRequest) (lookups.SyncReply, error)
}

func (s *Server) hasLookup(source string) bool {
	configured := s.parts.Spec().Source(source)
	return configured != nil && configured.Lookup != nil
}

func (s *Server) askProvider(ctx context.Context, q query) (asked api.Asked, err error) {
	p, err := s.findPayment(ctx, q.onePayment())
	if err != nil {
		return asked, err
	}
	if p.Money == nil {
		whole, err := s.store.Query.PartOf(ctx, p)
		if err != nil {
			return asked, err
		}
		if whole == nil || whole.Money == nil {
			return asked, model.Refusal("no payment has been read from its events, so there is nothing to ask about")
		}
		p = *whole
	}
	note, err := s.parts.Lookups.AskNow(ctx, p.Money.Key())
	if err != nil {
		return asked, err
	}
	asked.Lookup = api.Lookup{
		Result: api.LookupWaiting,
		Text:   "The provider's API has not answered yet. Postern keeps asking, and the timeline will show the result.",
	}
	if note != nil {
		asked.Lookup = lookupOf(*note)
	}
	s.catchUpLedger(ctx) // Where callbacks are only hints, the answer is an event that must first be read.
	asked.Payment, err = s.withTimeline(ctx, model.PaymentFilter{Ref: p.Cursor})
	return asked, err
}

func lookupOf(n model.LookupNote) api.Lookup {
	n.Error = strings.TrimPrefix(n.Error, n.Request+": ")
	l := api.Lookup{
		Request: n.Request, Status: n.Status, Outcome: string(n.Outcome), Error: n.Error, Repeats: n.Repeats, LastAt: n.LastAt,
	}
	switch {
	case n.Error != "":
		l.Result, l.Text = api.LookupFailed, "The lookup failed: "+n.Error
	case n.Found && n.Status != "":
		l.Result, l.Text = api.LookupFound, fmt.Sprintf("The provider's API says %q.", n.Status)
	case n.Found && n.Outcome != "":
		l.Result, l.Text = api.LookupFound, fmt.Sprintf("The provider's API says that it is %s.", n.Outcome)
	case n.Found:
		l.Result, l.Text = api.LookupFound, "The provider's API knows this id, but gives no status."
	case n.Request == "":
		l.Result, l.Text = api.LookupImpossible, "The provider's API cannot be asked about a payment of this kind or with such an id."
	default:
		l.Result, l.Text = api.LookupNotFound, "The provider's API does not know this payment."
	}
	return l
}

// lookupIn returns nil for a step that is neither a lookup nor an answer.
func lookupIn(e model.TimelineEntry) *api.Lookup {
	var l api.Lookup
	switch {
	case e.Lookup != nil:
		l = lookupOf(*e.Lookup)
	case e.Kind != model.EntryAnswer:
		return nil
	case e.Answer != nil && e.Answer.Missing:
		return &api.Lookup{Result: api.LookupNotFound, Text: "The provider's API has not described this payment, so it is not confirmed."}
	case e.Report != nil:
		l = lookupOf(model.LookupNote{Found: true, Status: e.Status, Outcome: payment.Outcome(e.Report.Outcome)})
	}
	if e.Answer != nil && e.Answer.NoPayment {
		l.Result, l.Text = api.LookupNoPayment, "The provider's API says that this id is not that of a payment."
	}
	return &l
}

func (s *Server) syncPayments(ctx context.Context, q query) (api.SyncPage, error) {
	r := lookups.SyncRequest{
		Source: q.Get("source"), Since: q.time("since").Truncate(time.Second).UTC(), Page: q.Get("page"),
		DryRun: q.flag("dry_run"), Announce: q.flag("announce"), Restate: q.flag("restate"),
	}
	if r.Since.After(time.Now()) {
		return api.SyncPage{}, badRequest("since is in the future; give the time at which the outage began, or an age such as 2d")
	}
	if err := s.checkSource(r.Source); err != nil {
		return api.SyncPage{}, err
	}
	reply, err := s.parts.Lookups.Sync(ctx, r)
	return api.SyncPage{Since: r.Since, Listed: reply.Listed, Payments: listOf(reply.Payments, syncedOf), NextPage: reply.Next}, err
}

func syncedOf(p model.SyncedPayment) api.SyncedPayment {
	return api.SyncedPayment{
		Source: p.Source, Kind: string(p.Kind), PaymentID: p.ID, OrderID: p.OrderID, Missing: p.Missing, Changed: p.Changed,
		Before: string(p.Before), Outcome: string(p.Outcome), Review: string(p.Review), Unannounced: p.Unannounced,
	}
}
