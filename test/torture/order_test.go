//go:build linux

package torture

import (
	"fmt"
	"strings"
	"sync/atomic"
	"time"
)

// The provider serves two sources. The shop confirms each payment with the API, and its secret is stolen. The kiosk believes
// its callbacks. An order's id names its source.
const (
	shop  = "shop"
	kiosk = "kiosk"
)

var shops = [...]string{shop, kiosk}

func sourceOf(callback string) string {
	if strings.Contains(callback, `"pi_`+kiosk) {
		return kiosk
	}
	return shop
}

// An order is one line of the provider's books. Its amounts are in minor units. The record's lock guards what changes.
type order struct {
	source, id, name, currency string
	amount                     int64
	created                    time.Time

	// status is that of Stripe's payment intent, and dispute is that of its dispute, if it has one.
	status, dispute    string
	refunded, disputed int64
	refunds            int
	// changed is when the provider last changed it, or last had a callback about it acknowledged.
	changed time.Time
	// needsSync is set if a callback was dropped, so that only a sync is sure to bring the news.
	needsSync bool
}

func (o *order) isPaid() bool { return o.status == "succeeded" }

func (o *order) isDisputed() bool { return o.dispute != "" && o.dispute != "won" }

// worth is what an app should hold for the order.
func (o *order) worth() int64 {
	switch {
	case !o.isPaid():
		return 0
	case o.isDisputed():
		return o.amount - o.refunded - o.disputed
	}
	return o.amount - o.refunded
}

// The rest of this file writes an order as Stripe would.

func (o *order) intent(id, status string, amount int64, more string) string {
	received := int64(0)
	switch status {
	case "succeeded":
		received = amount
	case "canceled":
		more += `,"cancellation_reason":"expired"`
	}
	return fmt.Sprintf(`{"id":%q,"object":"payment_intent","livemode":true,"created":%d,"status":%q,"amount":%d,"amount_received":%d,`+
		`"currency":%q,"metadata":{"order_id":%q}%s}`, id, o.created.Unix(), status, amount, received, o.currency, o.name, more)
}

func (o *order) charge() string {
	return fmt.Sprintf(`{"id":"ch_%s","object":"charge","payment_intent":%q,"status":"succeeded","captured":true,"currency":%q,`+
		`"amount":%d,"amount_captured":%[4]d,"amount_refunded":%d,"refunded":%t,"disputed":%t,"metadata":{"order_id":%[1]q}}`,
		o.name, o.id, o.currency, o.amount, o.refunded, o.refunded == o.amount, o.dispute != "")
}

func (o *order) disputeObject() string {
	return fmt.Sprintf(`{"id":"dp_%s","object":"dispute","payment_intent":%q,"charge":"ch_%[1]s","status":%[3]q,"amount":%d,"currency":%q}`,
		o.name, o.id, o.dispute, o.disputed, o.currency)
}

// answer is what the API says.
func (o *order) answer() string {
	if o.isPaid() {
		return o.intent(o.id, o.status, o.amount, `,"latest_charge":`+o.charge())
	}
	return o.intent(o.id, o.status, o.amount, "")
}

var eventIDs atomic.Int64

func stripeEvent(kind, object string) string {
	return fmt.Sprintf(`{"id":"evt_%d","object":"event","api_version":"2025-03-31.basil","created":%d,"livemode":true,"type":%q,`+
		`"data":{"object":%s}}`, eventIDs.Add(1), time.Now().Unix(), kind, object)
}

func (o *order) intentEvent(kind string) string {
	return stripeEvent("payment_intent."+kind, o.intent(o.id, o.status, o.amount, ""))
}

// forgery says that an intent, which may be made up, has paid an amount for the order.
func (o *order) forgery(id string, amount int64) string {
	return stripeEvent("payment_intent.succeeded", o.intent(id, "succeeded", amount, ""))
}
