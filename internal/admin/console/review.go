package console

import (
	"errors"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strconv"

	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/model"
)

type reviewPage struct {
	listPage[api.Payments]
	Conflicts api.Payments
}

func listReviews(req *request) (p reviewPage, err error) {
	p.Filter = req.params("source")
	params := req.searchParams("source")
	params.Set("review", api.AnyReview)
	p.List, err = get[api.Payments](req, "payments", params)
	p.More = p.List.More
	if err != nil || params.Has("cursor") {
		return p, err
	}
	params.Del("review")
	params.Set("conflict", "true")
	p.Conflicts, err = get[api.Payments](req, "payments", params)
	return p, err
}

// countReviews returns the number for the navigation, such as "3" or "99+". It is empty if there is none to show.
func countReviews(req *request) string {
	// Every page waits for this. With a cursor, the API does not first read the new events into payments.
	params := url.Values{
		"review": {api.AnyReview}, "limit": {"99"}, "within": {"20ms"}, "cursor": {strconv.FormatInt(math.MaxInt64, 10)},
	}
	found, _ := get[api.Payments](req, "payments", params) // The page can do without the count.
	switch {
	case len(found.Payments) == 0:
		return ""
	case found.NextCursor != "":
		return fmt.Sprint(len(found.Payments), "+")
	}
	return fmt.Sprint(len(found.Payments))
}

// A review is a payment that waits for an operator, with what its form needs.
type review struct {
	api.Money
	Ref int64
	// Registered is nil unless the order is registered. OrderIsPaid is set if another payment has credit for it.
	Registered  *api.NewOrder
	OrderIsPaid bool
	CanAccept   bool
	Here        *url.URL
}

func (req *request) reviewOf(m api.Money, ref int64, order api.Order) review {
	paysIt := func(other api.OrderPayment) bool { return other.HasCredit && other.Ref != ref }
	return review{
		Money: m, Ref: ref, Registered: order.NewOrder, OrderIsPaid: slices.ContainsFunc(order.Payments, paysIt),
		CanAccept: req.caller.Operator, Here: req.r.URL,
	}
}

// getReview returns nil for a payment that is not in review.
func getReview(req *request, p api.Payment) (_ *review, err error) {
	if p.Money == nil || p.Review == "" {
		return nil, nil
	}
	var order api.Order
	if p.OrderID != "" {
		order, err = getOrder(req, p.OrderID, p.OrderScope, url.Values{})
	}
	if problem, ok := errors.AsType[*api.Problem](err); ok && problem.Status == http.StatusNotFound {
		err = nil // An order that cannot be opened must not keep its payment in review.
	}
	r := req.reviewOf(*p.Money, p.Ref, order)
	r.Source, r.Digest = p.Source, p.Digest // Each pair shares one JSON key, which fills only the outer field.
	return &r, err
}

// acceptPayment accepts only what the operator has seen, because their page may be old.
func acceptPayment(req *request) (string, error) {
	ref, seen := req.r.PathValue("ref"), req.r.FormValue("review")
	p, err := getPayment(req, ref)
	if err != nil {
		return "", err
	}
	if p.Money != nil && p.Review != seen {
		return "", explainChange(p)
	}
	current, err := getReview(req, p)
	if err != nil {
		return "", err
	}
	if current != nil && current.OrderIsPaid && req.r.FormValue("order_is_paid") == "" {
		return "", errors.New("it was not accepted, because another payment has paid its order in the meantime")
	}
	params := req.params("reason", "if_match")
	params.Set("ref", ref)
	p, err = post[api.Payment](req, "payments/-/accept", params)
	if err == nil {
		return "The payment is accepted. " + describeCredit(p), nil
	}
	// A colleague's acceptance may have come in between.
	if now, _ := getPayment(req, ref); now.Money != nil && now.Review != seen {
		return "", explainChange(now)
	}
	return "", err
}

// explainChange says what has become of a payment since an operator saw it in review.
func explainChange(p api.Payment) error {
	switch {
	case p.Review != "":
		return errors.New("it was not accepted, because the reason for its review has changed. " + p.ReviewText)
	case !p.HasCredit:
		return errors.New("it was not accepted, because it is no longer in review. Its outcome is now " + p.Outcome)
	}
	for _, entry := range slices.Backward(p.Timeline) {
		if entry.Kind == model.EntryAccepted {
			const text = "nothing was changed, because the payment was accepted by %s, %s. %s"
			return warning(fmt.Sprintf(text, entry.Actor, ago(entry.At), describeCredit(p)))
		}
	}
	return warning("nothing was changed, because the payment's review had already ended. " + describeCredit(p))
}

func describeCredit(p api.Payment) string {
	text := "It has no credit."
	switch {
	case p.HasCredit && p.Credit != nil:
		text = "Its credit is " + amount(p.Credit) + "."
	case p.HasCredit:
		text = "It counts as paid."
	}
	isPaid := func(e api.TimelineEntry) bool { return e.Message != nil && e.Message.Type == "payment.paid" }
	if !slices.ContainsFunc(p.Timeline, isPaid) {
		text += " No destination has been sent payment.paid."
	}
	return text
}
