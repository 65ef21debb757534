//go:build linux

package torture

import (
	"encoding/json"
	"fmt"
	"math/big"
	"strings"
	"time"
)

// This file is the checker's part about money. Two apps keep books of the shop's payments.

const (
	pushed = iota
	pulled
)

var appNames = [...]string{pushed: "pushed", pulled: "pulled"}

// appBooks are kept as the manual says: skip a webhook-id that was seen, ship on payment.paid, and hold the last credit.
type appBooks struct {
	seen map[string]bool
	// These are by payment. A credit is in minor units.
	credit        map[string]int64
	announcements map[string]int
	// history explains a breach.
	history           map[string]string
	messages, repeats int
}

type money struct{ Amount, Currency string }

// minor returns false for an amount that the provider could not have stated.
func (m money) minor() (int64, bool) {
	decimals := map[string]int{"USD": 2, "JPY": 0, "KWD": 3}[m.Currency]
	value, ok := new(big.Rat).SetString(fmt.Sprint(m.Amount, "e", decimals))
	if !ok || !value.IsInt() {
		return 0, false
	}
	return value.Num().Int64(), true
}

type paymentData struct {
	PaymentID string `json:"payment_id"`
	OrderID   string `json:"order_id"`
	Credit    *money `json:"credit"`
}

// book gives an app a payment message.
func (r *record) book(app int, id string, body []byte) {
	var m struct {
		Type string
		Data paymentData
	}
	err := json.Unmarshal(body, &m)
	r.mu.Lock()
	defer r.mu.Unlock()
	books := &r.apps[app]
	books.history[m.Data.PaymentID] += fmt.Sprintf("\n\t%s %s %s %v, seen before: %t", time.Now().Format("15:04:05.0"), id, m.Type,
		m.Data.Credit, books.seen[id])
	switch {
	case err != nil:
		r.breaches.breach(noForgery, fmt.Sprintf("%s is no message: %.80q", id, body))
	case books.seen[id]:
		books.repeats++
	default:
		books.seen[id] = true
		books.messages++
		if m.Type == "payment.paid" {
			books.announcements[m.Data.PaymentID]++
		}
		r.hold(app, m.Data)
	}
}

// hold books a credit, and checks it against the provider's books of this moment. The credit may be out of date, but
// nothing is paid, refunded or disputed later than it is reported.
func (r *record) hold(app int, data paymentData) {
	if data.Credit == nil {
		return
	}
	credit, exact := data.Credit.minor()
	r.apps[app].credit[data.PaymentID] = credit
	text := fmt.Sprintf("the %s app got %v for %s", appNames[app], *data.Credit, data.PaymentID)
	switch o := r.orderOf[data.PaymentID]; {
	case exact && credit == 0:
	case !exact || o == nil || !o.isPaid() || credit > o.amount || data.OrderID != o.name ||
		data.Credit.Currency != strings.ToUpper(o.currency):
		r.breaches.breach(neverUnpaid, text)
	case credit < o.amount-o.refunded-o.disputed:
		r.breaches.breach(debitedOnce, text)
	}
}

// announcements counts how often the apps together have heard that an order is paid.
func (r *record) announcements(o *order) (n int) {
	r.note(func() { n = r.apps[pushed].announcements[o.id] + r.apps[pulled].announcements[o.id] })
	return n
}

// checkOrders compares both apps' books with the provider's, for the orders that count.
func (r *record) checkOrders(v verdict, counts func(*order) bool) {
	for _, o := range r.orders {
		if !counts(o) {
			continue
		}
		for app, books := range r.apps {
			if credit := books.credit[o.id]; credit != o.worth() {
				v.breach(booksAgree, fmt.Sprintf("the %s app holds %d, not %d, for %s%s", appNames[app], credit, o.worth(), o,
					books.history[o.id]))
			}
			// If the news of a refund or a dispute comes first, the order is never announced.
			n, isOwed := books.announcements[o.id], o.worth() > 0 && !o.isDisputed()
			if n > 1 || n == 1 && !o.isPaid() || n == 0 && isOwed {
				v.breach(paidOnce, fmt.Sprintf("the %s app has %d announcements of %s%s", appNames[app], n, o, books.history[o.id]))
			}
		}
	}
}

func (o *order) String() string {
	return fmt.Sprintf("%s (%s, %d %s, %d refunded, dispute %q of %d, from %s to %s)", o.id, o.status, o.amount, o.currency,
		o.refunded, o.dispute, o.disputed, o.created.Format("15:04:05.0"), o.changed.Format("15:04:05.0"))
}
