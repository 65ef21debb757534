package money

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/shopspring/decimal"

	"github.com/postern/postern/internal/payment"
	"github.com/postern/postern/internal/yamlread"
)

// An amount says where a total or an increment is.
type amount struct {
	when  condition
	value field
	// less, if it is set and a body has it, is taken from the value.
	less field
	// If currency is nil, the amount has the currency and the unit of its block.
	currency *text
	unit     string
	// decimals is set if the body itself gives the scale of minor units.
	decimals *text
	// id and undone are only for an increment.
	id     *text
	undone condition
	// unconfirmed is only for a transfer.
	unconfirmed condition
	// noCurrency reports that the amount has no currency, which shows only when the whole block is read.
	noCurrency func()
}

const (
	unitMajor = "major"
	unitMinor = "minor"
)

func readUnit(v yamlread.Value) string {
	if !v.Present() {
		return ""
	}
	return v.OneOf(unitMajor, unitMinor)
}

// readAmount returns nil for [], which turns an entry off.
func (s syntax) readAmount(name string, v yamlread.Value) *amount {
	a, value := new(amount), v
	a.noCurrency = func() { v.Errorf("needs a currency; write its path, or a code such as fixed:USD") }
	known := []string{"amount", "currency", "unit", "decimals", "less", "when"}
	needsID := name == entryTransfer || name == entryRefund
	switch name {
	case entryTransfer:
		known = append(known, "id", "undone", "unconfirmed")
	case entryRefund:
		known = append(known, "id", "undone")
	case entryDispute:
		known = append(known, "id")
	}
	switch {
	case v.IsMap():
		o := v.Object(known...)
		if needsID {
			o.Require("id", "say where its own id is, so that it counts only once")
		}
		value = o.Get("amount")
		if name != entryDispute {
			o.Require("amount", "say where the number is")
		}
		a.currency, a.unit = s.readText(o.Get("currency")), readUnit(o.Get("unit"))
		a.less = s.readNumber(o.Get("less"))
		a.decimals = s.readText(o.Get("decimals"))
		if a.decimals != nil && a.unit == unitMajor {
			o.Get("decimals").Errorf("is only for minor units; remove it, or remove unit")
		}
		a.when, a.id, a.undone = s.readCondition(o.Get("when")), s.readText(o.Get("id")), s.readCondition(o.Get("undone"))
		a.unconfirmed = s.readCondition(o.Get("unconfirmed"))
	case v.Blank():
		v.Errorf("has no value; write {amount: PATH, currency: PATH}, or [] if you mean none")
	case len(v.List()) == 0:
		return nil
	case needsID:
		v.Errorf("must be written as {id: PATH, amount: PATH}")
	}
	a.value = s.readNumber(value)
	return a
}

// readNumber returns nil for a setting that is absent.
func (s syntax) readNumber(v yamlread.Value) field {
	if !v.Present() {
		return nil
	}
	f, err := s.parseField(v.Word(""))
	if err != nil {
		v.Errorf("%v", err)
	}
	return f
}

// currencies holds what a provider's names for currencies and networks mean.
type currencies struct {
	// tickers is keyed by the provider's name, in lower case.
	tickers  map[string]ticker
	decimals table
	networks table
	// numeric must be asked for, because some providers give currencies numbers of their own.
	numeric bool
}

type ticker struct{ currency, network string }

// unknownDecimals is for a currency whose minor unit is in doubt.
const unknownDecimals = "unknown"

const maxDecimals = 36

func parseDecimals(text string) (digits int32, ok bool) {
	n, err := strconv.ParseInt(text, 10, 32)
	if err != nil || n < 0 || n > maxDecimals {
		return 0, false
	}
	return int32(n), true
}

// read adds to the tables.
func (c *currencies) read(o yamlread.Object) {
	if v := o.Get("numeric_currencies"); v.Present() {
		c.numeric = v.Bool()
	}
	for _, entry := range o.Get("decimals").Entries() {
		if _, ok := parseDecimals(entry.Name); !ok && entry.Name != unknownDecimals {
			entry.Errorf("must start with a number of decimals from 0 to %d, as in 8: [BTC, LTC]", maxDecimals)
		}
	}
	c.decimals = c.decimals.with(readTable(o.Get("decimals").Entries()))
	c.networks = c.networks.with(readTable(o.Get("networks").Entries()))

	tickers := map[string]ticker{}
	maps.Copy(tickers, c.tickers)
	for _, entry := range o.Get("tickers").Entries() {
		words := append(entry.Words(), "", "")
		code, err := payment.ParseCurrency(words[0])
		if err != nil || len(words) > 4 {
			entry.Errorf("must be a currency and perhaps its network, such as [USDT, tron]")
		}
		tickers[strings.ToLower(entry.Name)] = ticker{code, storable(strings.ToLower(words[1]))}
	}
	c.tickers = tickers
}

// ticker has no currency if the name is not valid.
func (c *currencies) ticker(name string) ticker {
	if t, listed := c.tickers[strings.ToLower(name)]; listed {
		return t
	}
	if number, err := strconv.Atoi(name); c.numeric && err == nil {
		return ticker{currency: payment.CurrencyByNumber(number)}
	}
	code, _ := payment.ParseCurrency(name)
	return ticker{currency: code}
}

func (c *currencies) digits(code string) (digits int32, known bool) {
	listed := c.decimals.meaning(code)
	if listed == "" {
		return payment.MinorDigits(code)
	}
	return parseDecimals(listed)
}

func (c *currencies) network(name string) string {
	return storable(strings.ToLower(cmp.Or(c.networks.meaning(name), name)))
}

// A reading is what a body says about one amount. The Amount is nil if it is absent or unreadable.
type reading struct {
	*payment.Amount
	unreadable bool
	// network is the one that the currency's ticker names.
	network string
}

// readAmount sums an amount's values. If needsCurrency is false, an amount in major units may lack its currency.
func (c *currencies) readAmount(s scope, r *rule, a *amount, needsCurrency bool) reading {
	names, unit := a.currency, a.unit
	if names == nil {
		names, unit = r.texts[entryCurrency], cmp.Or(unit, r.unit)
	}
	var tickers []ticker
	for _, name := range s.all(names) {
		tickers = append(tickers, c.ticker(name))
	}
	var t ticker
	if tickers != nil {
		t = tickers[0]
	}
	if slices.ContainsFunc(tickers, func(other ticker) bool { return other.currency != t.currency }) {
		return reading{} // Several currencies have no one total.
	}
	if slices.ContainsFunc(tickers, func(other ticker) bool { return other != t }) {
		t.network = ""
	}

	found := s.find(a.value)
	isWhole := unit == unitMinor || a.decimals != nil
	sum, readable := sumOf(found, isWhole)
	less, isNumber := sumOf(s.find(a.less), isWhole)
	sum, readable = sum.Sub(less), readable && isNumber && !less.GreaterThan(sum)
	named := t.currency != "" || tickers == nil && !needsCurrency
	switch {
	case a.decimals != nil:
		digits, known := parseDecimals(s.join(a.decimals))
		sum, named = sum.Shift(-digits), named && known
	case unit == unitMinor:
		digits, known := c.digits(t.currency)
		sum, named = sum.Shift(-digits), known
	}
	switch {
	case found == nil, readable && !named && sum.IsZero():
		return reading{network: t.network}
	case !readable || !named:
		return reading{unreadable: true, network: t.network}
	}
	return reading{Amount: &payment.Amount{Value: sum, Currency: t.currency}, network: t.network}
}

// sumOf fails if any value is missing, because the sum of the rest would be too low.
func sumOf(values []*node, whole bool) (sum decimal.Decimal, ok bool) {
	for _, n := range values {
		text, _ := n.scalar()
		number, err := payment.ParseDecimal(text)
		if err != nil || whole && !number.IsInteger() {
			return decimal.Zero, false
		}
		sum = sum.Add(number)
	}
	return sum, true
}
