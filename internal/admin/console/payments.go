package console

import (
	"errors"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/postern/postern/inbox"
	"github.com/postern/postern/internal/admin/api"
)

func paymentFilters() []string {
	return strings.Fields(
		"object_id order_id order_scope source outcome flag review paid_twice conflict state status since until tz")
}

// A history is the timelines of some payments, with their messages set apart.
type history struct {
	Steps, Messages []step
}

// A step is an entry of a timeline. Payment names its payment, if the history has several.
type step struct {
	api.TimelineEntry
	Payment string
}

func (h *history) add(payment string, timeline []api.TimelineEntry) {
	for _, entry := range timeline {
		if entry.Message == nil {
			h.Steps = append(h.Steps, step{entry, payment})
			continue
		}
		h.Messages = append(h.Messages, step{entry, payment})
	}
}

type paymentPage struct {
	api.Payment
	History history
	// Review is nil unless the payment is in review.
	Review *review
}

func getPayment(req *request, ref string) (api.Payment, error) {
	return get[api.Payment](req, "payments/-", url.Values{"ref": {ref}})
}

func showPayment(req *request) (p paymentPage, err error) {
	p.Payment, err = getPayment(req, req.r.PathValue("ref"))
	if err != nil {
		return p, err
	}
	p.History.add("", p.Timeline)
	p.Review, _ = getReview(req, p.Payment) // The page can do without the order's facts. Accept asks for them again.
	return p, nil
}

// moneyOfEvent returns the payment that an event is about. It is nil if there is none, or if it takes long to find.
func moneyOfEvent(req *request, e api.Event) *api.Money {
	if e.Payment == 0 {
		return nil
	}
	quick, cancel := req.limitedTo(300 * time.Millisecond)
	defer cancel()
	p, _ := getPayment(quick, strconv.FormatInt(e.Payment, 10))
	if p.Money == nil && p.PartOf != nil {
		return p.PartOf.Money
	}
	return p.Money
}

func settlePayment(req *request) (string, error) {
	params := req.params("status", "force", "if_match")
	params.Set("ref", req.r.PathValue("ref"))
	p, err := post[api.Payment](req, "payments/-/settle", params)
	if problem, ok := errors.AsType[*api.Problem](err); ok && problem.Status == http.StatusBadRequest {
		// The API words its advice for the command line.
		advice := strings.ReplaceAll(problem.Detail, "add --force", "choose “Force this status”")
		detail := "it was not settled: " + strings.TrimPrefix(advice, "status: ")
		return "", &api.Problem{Status: http.StatusBadRequest, Param: "status", Detail: detail}
	}
	if p.Money == nil || p.Outcome == "" {
		return "The payment is settled.", err
	}
	if p.Review != "" {
		return "The payment is settled, but it is in review and has no credit.", err
	}
	return "The payment is settled. Its outcome is " + p.Outcome + ".", err
}

func askProvider(req *request) (string, error) {
	asked, err := post[api.Asked](req, "payments/-/ask", url.Values{"ref": {req.r.PathValue("ref")}})
	if err != nil {
		return "", err
	}
	if asked.Lookup.Result != api.LookupFound {
		return "", errors.New(asked.Lookup.Text)
	}
	switch p := asked.Payment; {
	case p.Money == nil || p.Outcome == "":
		return asked.Lookup.Text, nil
	case p.Review != "":
		return asked.Lookup.Text + " The payment is in review, and has no credit.", nil
	default:
		return asked.Lookup.Text + " The payment's outcome is " + p.Outcome + ".", nil
	}
}

// amount returns a sum with its currency, or nothing if it is not known.
func amount(m *inbox.Money) string {
	if m == nil {
		return ""
	}
	return strings.TrimSpace(m.Amount + " " + m.Currency)
}

// nonZero returns nil for a sum of zero, which is not worth a place in a list.
func nonZero(m *inbox.Money) *inbox.Money {
	if m == nil || strings.Trim(m.Amount, "0.") == "" {
		return nil
	}
	return m
}
