package console

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"

	"github.com/postern/postern/internal/admin/api"
)

// orderLink returns the address of an order's page. The id is not in the path, where a browser would resolve "..".
func orderLink(id, scope string) string {
	return withParams("/orders", new(url.URL), "id", id, "scope", scope)
}

func getOrder(req *request, id, scope string, params url.Values) (api.Order, error) {
	if scope != "" {
		params.Set("order_scope", scope)
	}
	return get[api.Order](req, "orders/"+api.Segment(id), params)
}

type orderPage struct {
	api.Order
	History history
	Reviews []review
	// Credited counts the payments that have credit.
	Credited int
}

func showOrder(req *request) (p orderPage, err error) {
	// The id is not trimmed, because a space may be part of it.
	id := cmp.Or(req.r.PathValue("id"), req.r.FormValue("id"))
	if id == "" {
		return p, &api.Problem{Status: http.StatusBadRequest, Detail: "the address names no order; search for the order's id"}
	}
	p.Order, err = getOrder(req, id, req.r.FormValue("scope"), url.Values{"timeline": {"true"}})
	for _, payment := range p.Payments {
		name := ""
		if len(p.Payments) > 1 {
			name = payment.Source + " " + payment.PaymentID
		}
		p.History.add(name, payment.Timeline)
		if payment.Review != "" {
			p.Reviews = append(p.Reviews, req.reviewOf(payment.Money, payment.Ref, p.Order))
		}
		if payment.HasCredit {
			p.Credited++
		}
	}
	if len(p.Payments) > 1 {
		byTime := func(a, b step) int { return a.At.Compare(b.At) }
		slices.SortStableFunc(p.History.Steps, byTime)
		slices.SortStableFunc(p.History.Messages, byTime)
	}
	return p, err
}
