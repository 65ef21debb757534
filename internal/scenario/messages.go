package scenario

import (
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/postern/postern/inbox"
	"github.com/postern/postern/internal/payment"
	"github.com/postern/postern/internal/spec"
)

// A Message is a payment message with its webhook-id.
type Message struct {
	ID string
	inbox.PaymentMessage
}

// Messages returns what a gateway that has seen only these callbacks would tell a payment destination. No orders are
// registered without a gateway. So if the source requires an order, each payment counts as registered with its own price.
func Messages(source *spec.Source, callbacks []Callback, now time.Time) (messages []Message) {
	type key struct {
		kind payment.Kind
		id   string
	}
	records, reports := map[key]*payment.Record{}, map[key][]payment.Report{}
	for i, c := range callbacks {
		for _, report := range source.Scheme.Reports(source.Scheme.Pack(c.Body)) {
			k := key{report.Kind, report.ID}
			if records[k] == nil {
				records[k] = &payment.Record{Kind: k.kind, ID: k.id, Via: payment.ViaCallback}
			}
			record := records[k]
			reports[k] = append(reports[k], report)
			facts := payment.Fold(reports[k])
			order := payment.Order{ID: facts.OrderID}
			if source.Review.RequireOrder && order.ID != "" {
				order.Expected = facts.Price
			}
			change, changed := record.Update(facts, order, source.Review, now)
			if record.Waiting() && i == len(callbacks)-1 {
				// No other callback will bring the order id.
				change, changed = record.Update(facts, order, source.Review, now.Add(payment.OrderWait))
			}
			if changed {
				m := Message{ID: "msg_" + strings.ToLower(rand.Text())}
				m.Type, m.Timestamp = record.Type(change), now.UTC().Truncate(time.Millisecond)
				m.Data = record.Data(source.Name, source.Provider())
				messages = append(messages, m)
			}
		}
	}
	return messages
}

// Surprises says where a source will read the run in another way than it was asked for.
func (r *Run) Surprises(source *spec.Source) (surprises []string) {
	var reports []payment.Report
	for _, c := range r.Callbacks {
		reports = append(reports, source.Scheme.Reports(source.Scheme.Pack(c.Body))...)
	}
	if len(reports) == 0 {
		return []string{"this source reads no payment from the callbacks; see its expect and payment settings"}
	}
	f := payment.Fold(reports)
	if f.OrderID == "" {
		surprises = append(surprises, "this source reads no order id from the callbacks")
	} else if f.OrderID != r.OrderID {
		surprises = append(surprises, fmt.Sprintf("this source reads the order id as %q, and not as %q", f.OrderID, r.OrderID))
	}
	switch {
	case f.Unreadable:
		surprises = append(surprises, "this source cannot read an amount, so the payment will need a review")
	case f.Price == nil && f.Received != nil && f.Received.Currency != r.Price.Currency:
		surprises = append(surprises, fmt.Sprintf("the callbacks of %s have no price, so the amounts are in %s",
			source.Provider(), f.Received.Currency))
	case f.Price != nil && !f.Price.Equal(&r.Price):
		surprises = append(surprises, fmt.Sprintf("this source reads the price as %s %s", f.Price.Text(), f.Price.Currency))
	}
	if r.Name == overpaid && !slices.Contains(f.Flags, payment.FlagOverpaid) {
		surprises = append(surprises, fmt.Sprintf("the payment will not be flagged as overpaid, "+
			"because what is received cannot be compared with a price in %s", r.Price.Currency))
	}
	return surprises
}
