package money

import (
	"slices"
	"strings"

	"github.com/postern/postern/internal/payment"
)

// A Description says what a block reads and what it does not.
type Description struct {
	Kinds []payment.Kind `json:"kinds"`
	// Reads and NotRead are about money that comes in. A fact is listed as read if any event can have it.
	Reads   []string `json:"reads"`
	NotRead []string `json:"not_read"`
	// OrderID lists the fields that may hold the order id.
	OrderID []string `json:"order_id,omitempty"`
	// ShortCheck says when a short payment can be found.
	ShortCheck string `json:"short_check"`
	// Outcomes holds the statuses that mean each outcome by themselves.
	Outcomes map[payment.Kind]map[payment.Outcome][]string `json:"outcomes"`
}

// Describe returns the block's description.
func (rules *Rules) Describe() *Description {
	d := &Description{Reads: []string{}, NotRead: []string{}, Outcomes: map[payment.Kind]map[payment.Outcome][]string{}}
	for _, kind := range []payment.Kind{payment.KindPayment, payment.KindPayout} {
		if rules.casesOf(kind) == nil {
			continue
		}
		d.Kinds, d.Outcomes[kind] = append(d.Kinds, kind), map[payment.Outcome][]string{}
		for _, word := range rules.Words(kind) {
			if word.Outcome != "" {
				d.Outcomes[kind][word.Outcome] = append(d.Outcomes[kind][word.Outcome], word.Status)
			}
		}
	}

	cases := rules.casesOf(payment.KindPayment)
	for _, r := range cases {
		if t := r.texts[entryOrderID]; t != nil {
			d.OrderID = appendNew(d.OrderID, t.fields()...)
		}
	}
	some := func(test func(*rule) bool) bool { return slices.ContainsFunc(cases, test) }
	has := func(entries ...string) bool {
		return some(func(r *rule) bool { return slices.ContainsFunc(entries, r.has) })
	}
	list := func(fact string, isRead bool) {
		if isRead {
			d.Reads = append(d.Reads, fact)
		} else {
			d.NotRead = append(d.NotRead, fact)
		}
	}
	list("order id", has(entryOrderID))
	list("price", has(entryPrice))
	list("due amount", has(entryDue))
	list("received amount", has(entryReceived, entryTransfer))
	list("refunded amount", has(entryRefunded, entryRefund))
	list("disputes", some(func(r *rule) bool { return r.outcomes.gives(string(payment.Disputed)) }))
	list("transactions", has(entryTransactions))
	list("test mode", has(string(payment.FlagTest)))
	list("time of the event", some(func(r *rule) bool { return rules.timeOf(r) != nil }))

	switch {
	case !has(entryReceived, entryTransfer):
		d.ShortCheck = "cannot be checked, because no callback says what was received"
	case has(entryDue):
		d.ShortCheck = "checked against the due amount, or else against a price in the currency that was paid"
	case has(entryPrice):
		d.ShortCheck = "checked only against a price in the currency that was paid"
	default:
		d.ShortCheck = "cannot be checked, because no callback has a price or a due amount"
	}
	return d
}

func (rules *Rules) casesOf(kind payment.Kind) (cases []*rule) {
	for r := range rules.top.all() {
		if r.reports() && r.kind == kind {
			cases = append(cases, r)
		}
	}
	return cases
}

func (r *rule) has(entry string) bool {
	return r.texts[entry] != nil || r.amounts[entry] != nil || r.conditions[entry] != nil && *r.conditions[entry] != nil
}

func appendNew(list []string, items ...string) []string {
	for _, item := range items {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}

// Rows returns the description's facts with their labels, in reading order. A nil Description reads no payments.
func (d *Description) Rows() [][2]string {
	if d == nil {
		return [][2]string{{"Payments", "not read"}}
	}
	return [][2]string{
		{"Payments: read", strings.Join(d.Reads, ", ")}, {"Payments: not read", strings.Join(d.NotRead, ", ")},
		{"Order id", strings.Join(d.OrderID, ", ")}, {"Short payment", d.ShortCheck},
		{"Payment outcomes", d.outcomesOf(payment.KindPayment)}, {"Payout outcomes", d.outcomesOf(payment.KindPayout)},
	}
}

func (d *Description) outcomesOf(kind payment.Kind) string {
	var groups []string
	for _, outcome := range payment.Outcomes() {
		if words := d.Outcomes[kind][outcome]; words != nil {
			groups = append(groups, string(outcome)+": "+strings.Join(words, ", "))
		}
	}
	return strings.Join(groups, "; ")
}
