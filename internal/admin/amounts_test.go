package admin

import (
	"encoding/json"
	"fmt"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/payment"
	"github.com/postern/postern/internal/scheme"
	"github.com/postern/postern/internal/testenv"
)

const amountsScheme = `
algorithm: hmac-sha256
signed: "{body}"
signature: {header: X-Sig}
payment:
  id: id
  outcome: {field: status, paid: [done]}
  currency: currency
  price: a
  due: {amount: a, currency: currency, unit: minor}
  received: {amount: "both[]", decimals: decimals}
  refunded: {amount: a, less: b}
`

// FuzzAmounts checks the two sides of the comparison that decides a credit: what a provider reports, and what an app
// registers as an order. Each must be the number that math/big reads, or be refused.
func FuzzAmounts(f *testing.F) {
	for i, text := range []string{
		"20.00", "2050", "0", "1E-8", "0.1e+3", "9007199254740993", "1e39", "1e40", "1e-40", "1e-41", "1e999999999", "-1", "+1",
		"1,5", " 1", "1\n", "0x10", "1/3", "1_000", "٣", "NaN", ".5", "5.", "007", "0e99", "null", strings.Repeat("9", 40),
		"0." + strings.Repeat("1", 40) + "000", "1000000000000000e24",
	} {
		f.Add(text, "1", uint8(i), i%2 == 0)
	}
	s := testenv.Must(scheme.Parse("scheme", []byte(amountsScheme)))(f)
	currencies := []struct {
		code   string
		digits int
	}{{"USD", 2}, {"JPY", 0}, {"KWD", 3}}
	f.Fuzz(func(t *testing.T, textA, textB string, decimals uint8, bare bool) {
		if textA == "" || textB == "" || strings.ContainsAny(textA[:1]+textB[:1], "[{") {
			t.Skip("this is no value, or JSON inside a string")
		}
		currency := currencies[int(decimals)%len(currencies)]
		a, b := exactNumber(textA), exactNumber(textB)
		jsonA, jsonB := numberAsJSON(textA, bare), numberAsJSON(textB, !bare)

		var order *payment.Amount
		fields, err := readOrderFields(strings.NewReader(fmt.Sprintf(`{"amount":%s,"currency":%q}`, jsonA, currency.code)))
		r, refusal := model.ParseOrder(model.OrderKey{ID: "1"}, fields["amount"], fields["currency"], "", "")
		if err == nil && refusal == nil {
			order = &r.Amount
		}
		var positive, minor, sum, rest *big.Rat
		if a != nil && a.Sign() > 0 {
			positive = a
		}
		checkAmount(t, "the order", order, positive)

		reports := s.Reports(fmt.Appendf(nil, `{"id":1,"status":"done","currency":%q,"a":%s,"b":%s,"both":[%[2]s,%[3]s],"decimals":%d}`,
			currency.code, jsonA, jsonB, decimals))
		if len(reports) != 1 {
			t.Fatalf("got %d reports", len(reports))
		}
		if a != nil && a.IsInt() {
			minor = new(big.Rat).Quo(a, powerOfTen(currency.digits))
		}
		if minor != nil && b != nil && b.IsInt() && decimals <= 36 {
			sum = new(big.Rat).Add(a, b)
			sum.Quo(sum, powerOfTen(int(decimals)))
		}
		if a != nil && b != nil && a.Cmp(b) >= 0 {
			rest = new(big.Rat).Sub(a, b)
		}
		var stored payment.Report
		testenv.Check(t, json.Unmarshal([]byte(reports[0].Encode()), &stored))
		for _, r := range []payment.Report{reports[0], stored} {
			checkAmount(t, "major units", r.Price, a)
			checkAmount(t, "minor units", r.Due, minor)
			checkAmount(t, "the sum", r.Received, sum)
			checkAmount(t, "the difference", r.Refunded, rest)
			if slices.Contains(r.Unreadable, payment.TotalPrice) != (a == nil) {
				t.Errorf("the price is %v, and these are unreadable: %v", a, r.Unreadable)
			}
			if order != nil && !order.Equal(r.Price) {
				t.Errorf("the order %v differs from the price %v", order, r.Price)
			}
		}
	})
}

// checkAmount takes nil for a number that must be refused.
func checkAmount(t *testing.T, what string, got *payment.Amount, want *big.Rat) {
	t.Helper()
	if got == nil || want == nil {
		if (got == nil) != (want == nil) {
			t.Errorf("%s: got %v, want %v", what, got, want)
		}
		return
	}
	// The cost of all later arithmetic follows from these two.
	if exponent := got.Value.Exponent(); exponent < -200 || exponent > 200 || got.Value.Coefficient().BitLen() > 1000 {
		t.Fatalf("%s is too large to work with: its exponent is %d", what, exponent)
	}
	text := got.Text()
	shown, ok := new(big.Rat).SetString(text)
	if !ok || shown.Cmp(want) != 0 || strings.Trim(text, "0123456789.") != "" || len(text) > 82 {
		t.Errorf("%s: got %s, want %v", what, text, want)
	}
}

// exactNumber returns nil for a text that is no amount.
func exactNumber(text string) *big.Rat {
	isDigits := func(s string, most int) bool { return s != "" && len(s) <= most && strings.Trim(s, "0123456789") == "" }
	mantissa, exponent, hasExponent := strings.Cut(strings.Replace(text, "E", "e", 1), "e")
	whole, fraction, hasPoint := strings.Cut(mantissa, ".")
	shift, err := strconv.Atoi(exponent)
	if !isDigits(whole, 40) || hasPoint && !isDigits(fraction, 60) ||
		hasExponent && (err != nil || !isDigits(strings.TrimLeft(exponent, "+-"), 2)) {
		return nil
	}
	n, _ := new(big.Rat).SetString(text)
	limit := powerOfTen(40)
	// A zero counts as one digit, which its exponent moves like any other.
	if n.Cmp(limit) >= 0 || !new(big.Rat).Mul(n, limit).IsInt() || n.Sign() == 0 && shift-len(fraction) >= 40 {
		return nil
	}
	return n
}

func powerOfTen(n int) *big.Rat {
	return new(big.Rat).SetInt(new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n)), nil))
}

// numberAsJSON writes a string, or with bare a number if the text is one.
func numberAsJSON(text string, bare bool) string {
	var number json.Number
	if bare && json.Unmarshal([]byte(text), &number) == nil && number.String() == text {
		return text
	}
	quoted, _ := json.Marshal(text) //nolint:errchkjson // A string always encodes.
	return string(quoted)
}
