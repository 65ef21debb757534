package scenario_test

import (
	"slices"
	"testing"

	"github.com/postern/postern/internal/scenario"
)

// fixedCurrencyEndings says how 40 units end at each provider that has one currency, or names none.
func fixedCurrencyEndings() map[string]ending {
	paid := func(order, credit string) ending {
		return ending{Outcome: "paid", OrderID: order, Credit: credit, Announced: 1}
	}
	return map[string]ending{
		"blockonomics": paid("", "40 BTC"), "robokassa": paid(awkwardOrder, "unknown"),
		"tbank": paid(awkwardOrder, "40.00 RUB"), "yoomoney": paid(awkwardOrder, "40.00 RUB"),
	}
}

func withAnyCurrency() []string {
	return slices.DeleteFunc(scenario.Providers(), func(name string) bool { return fixedCurrencyEndings()[name] != ending{} })
}

func TestScenariosInAFixedCurrency(t *testing.T) {
	for preset, paid := range fixedCurrencyEndings() {
		for _, name := range scenario.Of(preset) {
			want := paid
			if name == "expired" || name == "refunded" {
				want = wantedEnding(preset, name, "")
				want.OrderID = awkwardOrder
			}
			_, messages := play(t, newSource(t, preset), scenario.Options{Name: name, OrderID: awkwardOrder, Amount: "40"})
			if got := endingOf(t, messages); got != want {
				t.Errorf("%s, %s: got %+v, want %+v", preset, name, got, want)
			}
		}
	}
}
