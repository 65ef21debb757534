package scheme_test

import (
	"fmt"
	"testing"
)

const unitsBlock = "payment:\n  id: id\n  outcome: {field: status, paid: [done]}\n  "

func TestDecimalsFromAField(t *testing.T) {
	s := presetWith(t, "github", unitsBlock+"received: {amount: n, currency: coin, decimals: scale}")
	const unreadable = "{unreadable:[received]}"
	for fields, want := range map[string]string{
		`"n":"52750000","coin":"usdc","scale":6`:              "{received:{amount:52.75,currency:USDC}}",
		`"n":"1000000000000000001","coin":"ETH","scale":"18"`: "{received:{amount:1.000000000000000001,currency:ETH}}",
		`"n":5,"coin":"USD","scale":0`:                        "{received:{amount:5,currency:USD}}",
		`"n":5,"coin":"USD"`:                                  unreadable,
		`"n":5,"coin":"USD","scale":-2`:                       unreadable,
		`"n":5,"coin":"USD","scale":37`:                       unreadable,
		`"n":5,"coin":"USD","scale":2,"scale":0`:              unreadable,
		`"n":5.5,"coin":"USD","scale":2`:                      unreadable,
		`"n":5,"scale":2`:                                     unreadable,
	} {
		if got := summary(s.Reports([]byte(`{"id":"c",` + fields + `}`))); got != "payment c "+want {
			t.Errorf("%s: got %s, want %s", fields, got, want)
		}
	}
	if _, err := applyFields(t, "github", unitsBlock+"price: {amount: n, currency: c, decimals: d, unit: major}"); err == nil {
		t.Error("decimals were accepted for major units")
	}
}

func TestNumericCurrencies(t *testing.T) {
	for _, c := range []struct {
		numeric        bool
		currency, want string
	}{
		{true, `980`, "{price:{amount:12.5,currency:UAH}}"},
		{true, `36`, "{price:{amount:12.5,currency:AUD}}"},
		{true, `"036"`, "{price:{amount:12.5,currency:AUD}}"},
		{true, `392`, "{price:{amount:1250,currency:JPY}}"},
		{true, `"eur"`, "{price:{amount:12.5,currency:EUR}}"},
		{true, `1`, "{unreadable:[price]}"},
		{false, `980`, "{unreadable:[price]}"},
	} {
		const price = "price: {amount: n, currency: c, unit: minor}\n  "
		s := presetWith(t, "github", fmt.Sprint(unitsBlock, price, "numeric_currencies: ", c.numeric))
		if got := summary(s.Reports([]byte(`{"id":"c","n":1250,"c":` + c.currency + `}`))); got != "payment c "+c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}
