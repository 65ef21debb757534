package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/model"
)

func (q query) erasureRequest() (model.ErasureRequest, error) {
	if q.Has("reason") && isBlank(q.Get("reason")) {
		return model.ErasureRequest{}, badParam("reason", "reason must say why the payload is erased")
	}
	return model.ErasureRequest{Reason: q.Get("reason"), DryRun: q.flag("dry_run"), IfMatch: q.Get("if_match")}, nil
}

func (s *Server) eraseEvent(ctx context.Context, q query) (api.Event, error) {
	request, err := q.erasureRequest()
	if err != nil {
		return api.Event{}, err
	}
	event, err := s.findEvent(ctx, q.path("id"))
	if err == nil {
		request.Events, err = s.rowsOf(ctx, event.EventSummary)
	}
	var erasure api.Erasure
	if err == nil {
		erasure, err = s.erase(ctx, request, "event")
	}
	after, err := s.eventAfter(ctx, event.ID, err)
	after.Erasure, after.Unchanged = &erasure, erasure.IsEmpty() || erasure.DryRun
	return after, err
}

func (s *Server) eraseSet(ctx context.Context, q query) (api.Erasure, error) {
	request, err := q.erasureRequest()
	what := "order"
	switch {
	case err != nil:
	case q.Has("payment") == q.Has("order"):
		err = badRequest("name an event, or else either a payment or an order")
	case q.Has("payment") && q.Has("order_scope"):
		err = badParam("order_scope", "order_scope goes only with an order")
	case q.Has("order") && (q.Has("source") || q.Has("kind") || q.Has("ref")):
		err = badRequest("source, kind and ref go only with a payment; an order is erased in all sources of its scope")
	case q.Has("payment"):
		what = "payment"
		request.Payment, err = s.paymentToErase(ctx,
			model.PaymentFilter{Name: q.Get("payment"), Source: q.Get("source"), Kind: q.Get("kind"), Ref: q.number("ref")})
	default:
		request.Order, err = s.orderToErase(ctx, q)
	}
	if err != nil {
		return api.Erasure{}, err
	}
	return s.erase(ctx, request, what)
}

// paymentToErase also returns a payment that the store lacks, because all of its callbacks may have been refused.
func (s *Server) paymentToErase(ctx context.Context, f model.PaymentFilter) (*model.Payment, error) {
	p, err := s.findPayment(ctx, f)
	if errors.Is(err, model.ErrNotFound) && f.Ref == 0 {
		return &model.Payment{Source: f.Source, Name: f.Name, Kind: f.Kind}, nil
	}
	if err != nil || p.Money != nil {
		return &p, err
	}
	// The other events of a charge's payment name the same customer.
	whole, err := s.store.Query.PartOf(ctx, p)
	return cmp.Or(whole, &p), err
}

// orderToErase needs no scope if only one has the order. Otherwise the same id may be another customer's.
func (s *Server) orderToErase(ctx context.Context, q query) (*model.OrderKey, error) {
	key := &model.OrderKey{ID: q.Get("order"), Scope: q.Get("order_scope")}
	if key.Scope == api.SharedScope {
		key.Scope = ""
	}
	if q.Has("order_scope") {
		return key, nil
	}
	scopes, err := s.store.Query.OrderScopes(ctx, key.ID)
	switch {
	case len(scopes) == 1:
		key.Scope = scopes[0]
	case len(scopes) > 1:
		if scopes[0] == "" {
			scopes[0] = api.SharedScope + " for the shared one"
		}
		err = model.Refusal("several scopes have that order; name its order_scope: " + strings.Join(scopes, ", "))
	}
	return key, err
}

// erase returns once the bytes are gone from the database's files, or are known to stay there for now.
func (s *Server) erase(ctx context.Context, r model.ErasureRequest, what string) (api.Erasure, error) {
	e, err := s.store.Erase(ctx, r)
	if err != nil {
		return api.Erasure{}, err
	}
	if !e.Known {
		return api.Erasure{}, fmt.Errorf("%s %w, and no refused request names it; "+
			"to find events by their text, run: postern events list --search TEXT", what, model.ErrNotFound)
	}
	shown := erasureOf(e)
	if r.DryRun {
		shown.DryRun, shown.Digest = true, e.Digest
	} else {
		shown.Remains = s.wipe(ctx)
	}
	return shown, nil
}

func erasureOf(e model.Erasure) api.Erasure {
	return api.Erasure{
		Events: e.Events, Copies: e.Copies, Variants: e.Variants, Rejections: e.Rejections, Quotes: e.Quotes,
		Kept: each(e.Kept, func(k model.KeptEvent) api.KeptEvent { return api.KeptEvent(k) }),
	}
}

// wipe says in sentences what remains in the database's files.
func (s *Server) wipe(ctx context.Context) (remains string) {
	left, err := s.store.Wipe(ctx)
	if err != nil {
		return fmt.Sprintf("The bytes are still in the database's files: %v. The gateway tries again until they are gone.", err)
	}
	return left
}
