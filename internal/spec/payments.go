package spec

import (
	"slices"

	"github.com/postern/postern/internal/name"
	"github.com/postern/postern/internal/payment"
	"github.com/postern/postern/internal/wildcard"
)

// payments checks the settings that concern a source's payments.
func (c checker) payments(s *Source) {
	if s.OrderScope != "" && !name.Valid(s.OrderScope) {
		c.at("order_scope").refusef("must be %s", name.Rule)
	}
	const undescribed = "needs payments, and this source describes none; add a payment block %s"
	if s.Review.RequireOrder && !s.Scheme.HasPayments() {
		c.at("require_order").refusef(undescribed, c.fields())
	}
	if s.Scheme.JoinsFields() && s.Scheme.HasPayments() && !s.Review.RequireOrder && s.Lookup == nil {
		c.warnf("this provider's signature lets digits move from another field into the amount; " +
			"set require_order: true and register each order, or set lookup")
	}
	takesEvents := func(d Destination) bool { return !d.Payments }
	switch target := c.at("forward_target"); {
	case !s.Policy.ForwardTarget:
	case s.Scheme.OnlyHints():
		target.warnf("passes nothing on, because this source's events are the answers of its provider's API")
	case len(s.Destinations) > 0 && !slices.ContainsFunc(s.Destinations, takesEvents):
		target.warnf("reaches no destination, because payment messages carry nothing that is unsigned; " +
			"add a destination for the provider's own events")
	}
	for i, d := range s.Destinations {
		if !d.Payments {
			continue
		}
		destination := c.at("deliver").item(i, d.Name)
		if !s.Scheme.HasPayments() {
			destination.at("format").refusef(undescribed, c.fields())
		}
		if d.SkipStale {
			destination.at("on_stale").warnf("has no effect: a payment message is never skipped")
		}
		sharesURL := func(other Destination) bool { return !other.Payments && other.URL != "" && other.URL == d.URL }
		if raw := slices.IndexFunc(s.Destinations, sharesURL); raw >= 0 {
			destination.at("url").warnf("is also that of the raw destination %q, so the app hears of each payment twice; "+
				"make sure that it credits from only one of them", s.Destinations[raw].Name)
		}
		for j, pattern := range d.Types {
			matches := func(messageType string) bool { return wildcard.Match(pattern, messageType) }
			if pattern != "" && !slices.ContainsFunc(payment.MessageTypes(), matches) {
				destination.at("types").item(j, "").refusef("matches no payment message; their types are such as payment.paid, " +
					"payment.refunded and payout.failed")
			}
		}
	}
}
