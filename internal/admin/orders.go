package admin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/postern/postern/internal/admin/access"
	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/model"
)

func orderOf(o model.Order) api.Order {
	outcome, review := o.Outcome()
	order := api.Order{
		ID: o.ID, Scope: o.Scope, Outcome: string(outcome), Review: string(review), RegisteredAt: o.RegisteredAt,
		MorePayments: o.MorePayments,
		Payments: listOf(o.Payments, func(p model.Payment) api.OrderPayment {
			return api.OrderPayment{Money: *moneyOf(p.Money), Ref: p.Cursor}
		}),
	}
	if e := o.Expected; e != nil {
		order.NewOrder = &api.NewOrder{
			Amount: e.Amount.Text(), Currency: e.Amount.Currency, Source: e.Source, PaymentID: e.PaymentID,
		}
	}
	return order
}

// orderKey returns the order that the request names. An app stays within the scope of its token.
func (q query) orderKey() (model.OrderKey, error) {
	key := model.OrderKey{ID: q.path("id"), Scope: q.Get("order_scope")}
	if q.caller.App {
		if q.Has("order_scope") && key.Scope != q.caller.OrderScope {
			return key, fmt.Errorf("%w, and only those of its own order_scope", access.ErrApp)
		}
		key.Scope = q.caller.OrderScope
	}
	return key, nil
}

func (s *Server) showOrder(ctx context.Context, q query) (api.Order, error) {
	key, err := q.orderKey()
	if err != nil {
		return api.Order{}, err
	}
	if q.caller.App && q.flag("timeline") {
		return api.Order{}, fmt.Errorf("%w, without their timelines", access.ErrApp)
	}
	found, err := s.store.Query.Order(ctx, key)
	if errors.Is(err, model.ErrNotFound) && !q.caller.App {
		return api.Order{}, s.suggestScopes(ctx, key.ID, err)
	}
	order := orderOf(found)
	for i := 0; i < len(found.Payments) && err == nil && q.flag("timeline"); i++ {
		order.Payments[i].Timeline, err = s.timelineOf(ctx, found.Payments[i])
	}
	return order, err
}

// suggestScopes says which scopes have an order that was not found in the chosen one.
func (s *Server) suggestScopes(ctx context.Context, id string, notFound error) error {
	scopes, err := s.store.Query.OrderScopes(ctx, id)
	if err != nil || len(scopes) == 0 {
		return notFound
	}
	advice := each(scopes, func(scope string) string {
		if scope == "" {
			return "leave out the order scope"
		}
		return "name the order scope " + scope
	})
	return &api.Problem{Status: http.StatusNotFound, Detail: "order not found in this scope; " + strings.Join(advice, ", or ")}
}

func (s *Server) registerOrder(ctx context.Context, q query) (order api.Order, err error) {
	key, err := q.orderKey()
	if err != nil {
		return order, err
	}
	r, err := model.ParseOrder(key, q.order["amount"], q.order["currency"], q.order["source"], q.order["payment_id"])
	if err != nil {
		return order, err
	}
	if q.Has("order_scope") && !s.hasScope(key.Scope) {
		return order, badRequest("order_scope must be that of a source")
	}
	if _, err := s.parts.Ledger.RegisterOrder(ctx, r); err != nil {
		return order, err
	}
	found, err := s.store.Query.Order(ctx, key)
	return orderOf(found), err
}

func (s *Server) hasScope(scope string) bool {
	for _, source := range s.parts.Sources() {
		if source.OrderScope == scope {
			return true
		}
	}
	return false
}

const maxOrderBytes = 64 << 10

// readOrderFields returns the text of each field of an [api.NewOrder].
// A number keeps its digits, and null is the empty text.
func readOrderFields(body io.Reader) (map[string]string, error) {
	var raw map[string]json.RawMessage
	text, err := io.ReadAll(io.LimitReader(body, maxOrderBytes))
	if err != nil || json.Unmarshal(text, &raw) != nil {
		return nil, badRequest(`the body must be one short JSON object, such as {"amount": "20.00", "currency": "USD"}`)
	}
	known, fields := []string{"amount", "currency", "source", "payment_id"}, map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(raw)) {
		var text string
		var number json.Number
		switch {
		case !slices.Contains(known, name):
			return nil, badRequest(fmt.Sprintf("%.64q is not a field; the fields are: %s", name, strings.Join(known, ", ")))
		case json.Unmarshal(raw[name], &text) == nil:
			fields[name] = text
		case (name == "amount" || name == "payment_id") && json.Unmarshal(raw[name], &number) == nil:
			fields[name] = number.String()
		default:
			return nil, badRequest(name + " must be a string")
		}
	}
	return fields, nil
}
