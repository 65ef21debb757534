package scenario

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"maps"
	mathrand "math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/shopspring/decimal"

	"github.com/postern/postern/internal/payment"
)

// coinDecimals applies to a coin whose decimals the provider's file does not give.
const coinDecimals = 8

// A sale is what all callbacks of one run have in common.
type sale struct {
	orderID string
	price   payment.Amount
	// coin and kind hold what the provider's file says about the coin that is paid, and about the price's currency.
	coin, kind values
	values     values
}

func (p *provider) newSale(o Options) (*sale, error) {
	s := &sale{orderID: cmp.Or(o.OrderID, "order-"+newID()[:8]), kind: p.Crypto}
	if len(s.orderID) > payment.MaxText || !utf8.ValidString(s.orderID) || strings.Contains(s.orderID, "\x00") {
		return nil, wrong("order", "must be text of at most %d bytes", payment.MaxText)
	}
	var err error
	if s.price, err = p.readPrice(o); err != nil {
		return nil, err
	}
	if _, fiat := payment.MinorDigits(s.price.Currency); fiat {
		s.kind = p.Fiat
	}
	paidIn := s.price.Currency
	if p.Coins != nil {
		s.coin = p.Coins[max(0, slices.IndexFunc(p.Coins, func(coin values) bool { return coin["name"] == paidIn }))]
		paidIn = s.coin["name"]
	}

	id := newID()
	hash := sha256.Sum256([]byte(id))
	s.values = values{
		"order": s.orderID, "currency": s.price.Currency, "currency:lower": strings.ToLower(s.price.Currency),
		"id": id, "hash": fmt.Sprintf("%x", hash),
		"uuid": fmt.Sprintf("%x-%x-%x-%x-%x", hash[:4], hash[4:6], hash[6:8], hash[8:10], hash[10:16]),
		// It stays exact in a JavaScript number, even with a digit added.
		"number": strconv.FormatInt(1e13+mathrand.Int64N(9e13), 10),
	}
	// The rate is made up: one coin for one unit of the price.
	digits := p.decimalsOf(paidIn)
	if p.AnyCurrency || p.Coins != nil && p.Decimals == nil {
		// Such a provider writes decimal numbers, so nothing needs rounding.
		digits = max(digits, -s.price.Value.Exponent())
	}
	due := s.price.Value.RoundUp(digits)
	quarter := due.Mul(decimal.New(25, -2)).RoundUp(digits)
	if o.Name == underpaid && !quarter.LessThan(due) {
		return nil, wrong("amount", "is too small to be paid in part")
	}
	s.setAmount("price", s.price, p.decimalsOf(s.price.Currency))
	for name, value := range map[string]decimal.Decimal{"due": due, "less": due.Sub(quarter), "more": due.Add(quarter)} {
		s.setAmount(name, payment.Amount{Value: value, Currency: paidIn}, digits)
	}
	return s, nil
}

func (s *sale) setAmount(name string, a payment.Amount, digits int32) {
	s.values[name], s.values[name+":minor"] = a.Text(), a.Value.Shift(digits).String()
}

func (p *provider) readPrice(o Options) (price payment.Amount, err error) {
	if price.Currency, err = payment.ParseCurrency(cmp.Or(o.Currency, p.Currency, "USD")); err != nil {
		return price, wrong("currency", "%v", err)
	}
	if price.Value, err = payment.ParseDecimal(cmp.Or(o.Amount, p.Amount, "20")); err != nil {
		return price, wrong("amount", "%v", err)
	}
	_, fiat := payment.MinorDigits(price.Currency)
	switch digits := p.decimalsOf(price.Currency); {
	case price.Value.IsZero():
		return price, wrong("amount", "must be more than zero")
	case p.Coins != nil || p.AnyCurrency:
	case !fiat:
		return price, wrong("currency", "must be an ISO 4217 code such as USD, because %s takes no coins", p.name)
	case !price.Value.Truncate(digits).Equal(price.Value):
		return price, wrong("amount", "has too many decimals: %s takes %d for %s", p.name, digits, price.Currency)
	}
	return price, nil
}

// decimalsOf returns how many decimals of a currency the provider counts.
func (p *provider) decimalsOf(code string) int32 {
	for _, key := range []string{code, "other"} {
		if digits, listed := p.Decimals[key]; listed {
			return digits
		}
	}
	if digits, fiat := payment.MinorDigits(code); fiat {
		return digits
	}
	return coinDecimals
}

// valuesAt returns the sale's values, with those of one event.
func (s *sale) valuesAt(event string, at time.Time) values {
	v := maps.Clone(s.values)
	v["event"], v["unix"], v["time"] = event, strconv.FormatInt(at.Unix(), 10), at.UTC().Format(time.RFC3339)
	return v
}

func newID() string { return rand.Text()[:16] }
