package payment

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/bojanz/currency"
	"github.com/shopspring/decimal"

	"github.com/postern/postern/inbox"
)

// An Amount is an exact sum of one currency, in major units. A nil *Amount is an amount that is not known.
type Amount struct {
	Value decimal.Decimal `json:"amount"`
	// Currency is in upper case. It is empty if the provider leaves it out, as some do in a refund.
	Currency string `json:"currency,omitempty"`
}

// maxDigits bounds the digits on each side of the point. It is enough for wei, which has 18 decimals.
const maxDigits = 40

var (
	// The syntax bounds the length and the exponent, so that no arithmetic is done on an absurd number.
	decimalSyntax  = regexp.MustCompile(`^[0-9]{1,40}(\.[0-9]{1,60})?([eE][+-]?[0-9]{1,2})?$`)
	currencySyntax = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,31}$`)
)

// ParseDecimal reads a number such as 20.00 or 1E-8. It refuses one that is negative, or absurdly large or small.
func ParseDecimal(text string) (decimal.Decimal, error) {
	if !decimalSyntax.MatchString(text) {
		return decimal.Zero, errors.New("must be a decimal number that is not negative, such as 20.00")
	}
	d, err := decimal.NewFromString(text)
	if err != nil || d.NumDigits()+int(d.Exponent()) > maxDigits || !d.Truncate(maxDigits).Equal(d) {
		return decimal.Zero, errors.New("must have at most 40 digits on each side of the point")
	}
	return d, nil
}

// ParseCurrency returns a currency's code or ticker in upper case.
func ParseCurrency(text string) (string, error) {
	if !currencySyntax.MatchString(text) {
		return "", errors.New("must be a code such as USD or USDT")
	}
	return strings.ToUpper(text), nil
}

// MinorDigits returns how many decimals a currency has by ISO 4217.
func MinorDigits(code string) (digits int32, known bool) {
	n, known := currency.GetDigits(code)
	return int32(n), known
}

// CurrencyByNumber returns the code of the currency with that ISO 4217 number, or "" if there is none.
func CurrencyByNumber(number int) string {
	digits := fmt.Sprintf("%03d", number)
	for _, code := range currency.GetCurrencyCodes() {
		if own, _ := currency.GetNumericCode(code); own == digits {
			return code
		}
	}
	return ""
}

// Text returns the number without an exponent. It has at least the currency's usual decimals, as in "20.00".
func (a Amount) Text() string {
	digits, _ := MinorDigits(a.Currency)
	if a.Value.Truncate(digits).Equal(a.Value) {
		return a.Value.StringFixed(digits)
	}
	return a.Value.String()
}

// Money returns the amount as messages show it.
func (a *Amount) Money() *inbox.Money {
	if a == nil {
		return nil
	}
	return &inbox.Money{Amount: a.Text(), Currency: a.Currency}
}

// Equal reports whether two amounts are both unknown, or are the same sum of the same currency.
func (a *Amount) Equal(b *Amount) bool {
	if a == nil || b == nil {
		return a == b
	}
	return a.Currency == b.Currency && a.Value.Equal(b.Value)
}

// IsPositive reports whether the amount is known and is more than zero.
func (a *Amount) IsPositive() bool { return a != nil && a.Value.IsPositive() }

// comparable reports whether two amounts are both known, and are in the same currency.
func (a *Amount) comparable(b *Amount) bool { return a != nil && b != nil && a.Currency == b.Currency }

// valueIn returns the amount's value if it is in that currency, and otherwise zero.
func (a *Amount) valueIn(code string) decimal.Decimal {
	if a == nil || a.Currency != code {
		return decimal.Zero
	}
	return a.Value
}

// compareAmounts orders known amounts. The order between currencies has no meaning, but it is always the same.
func compareAmounts(a, b *Amount) int {
	if a.Currency != b.Currency {
		return strings.Compare(a.Currency, b.Currency)
	}
	return a.Value.Cmp(b.Value)
}

// larger returns the larger of two amounts, or the one that is known.
func larger(a, b *Amount) *Amount {
	if a == nil || b != nil && compareAmounts(b, a) > 0 {
		return b
	}
	return a
}
