package payment_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/shopspring/decimal"

	. "github.com/postern/postern/internal/payment" //nolint:revive // The tables are easier to read.
)

// amount reads "20 USD", or "20" for an amount without a currency.
func amount(text string) *Amount {
	value, currency, _ := strings.Cut(text, " ")
	return &Amount{Value: decimal.RequireFromString(value), Currency: currency}
}

func usd(value int) *Amount { return amount(fmt.Sprint(value, " USD")) }

func refund(at int64, id string, value int, undone bool) Report {
	return Report{At: at, Refunds: []Increment{{ID: id, Amount: usd(value), Undone: undone}}}
}

func dispute(at int64, id string, value *Amount) Report {
	return Report{At: at, Outcome: Disputed, Dispute: &Increment{ID: id, Amount: value}}
}

func won(at int64, id string) Report {
	return Report{At: at, Outcome: Paid, Dispute: &Increment{ID: id, Undone: true}}
}

// play gives a payment its reports one at a time. It returns the record, and how often payment.paid was sent.
func play(reports []Report, order Order) (r Record, announced int) {
	r.Kind = KindPayment
	for i := range reports {
		if change, changed := r.Update(Fold(reports[:i+1]), order, Policy{}, time.Unix(1, 0)); changed && change.IsPaid() {
			announced++
		}
	}
	return r, announced
}

func summary(r Record) string {
	credit := "unknown"
	if r.Credit != nil {
		credit = r.Credit.Text()
	}
	return strings.Join(strings.Fields(fmt.Sprintln(r.Outcome, r.Review, credit)), " ")
}

// shuffled returns the reports in another order, with some repeats.
func shuffled(random *rand.Rand, reports []Report) []Report {
	mixed := slices.Clone(reports)
	for range random.IntN(3) {
		mixed = append(mixed, reports[random.IntN(len(reports))])
	}
	random.Shuffle(len(mixed), func(i, j int) { mixed[i], mixed[j] = mixed[j], mixed[i] })
	return mixed
}

func TestStories(t *testing.T) {
	paid := Report{At: 10, Outcome: Paid, Price: usd(20), Received: usd(20)}
	untimed := Report{Outcome: Paid, Price: usd(20)}
	total := func(at int64, outcome Outcome, refunded int) Report {
		return Report{At: at, Outcome: outcome, Refunded: usd(refunded)}
	}
	usdt := func(outcome Outcome, received string) Report {
		return Report{Outcome: outcome, Price: usd(20), Due: amount("20.04 USDT"), Received: amount(received)}
	}
	foreignRefund := func(text string) Report {
		return Report{At: 12, Refunds: []Increment{{ID: "foreign", Amount: amount(text)}}}
	}
	for name, story := range map[string]struct {
		reports []Report
		want    string
	}{
		"a late part payment":      {[]Report{usdt(Paid, "25 USDT"), usdt(Underpaid, "5 USDT")}, "paid 20.00"},
		"finished by hand":         {[]Report{usdt(Paid, "5 USDT")}, "paid short 0.00"},
		"another asset":            {[]Report{usdt(Paid, "25 USDC")}, "paid currency_differs 0.00"},
		"nothing while it waited":  {[]Report{usdt(Pending, "0 USDT"), {Outcome: Paid}}, "paid 20.00"},
		"no amounts":               {[]Report{{Outcome: Paid}}, "paid unknown"},
		"an unreadable amount":     {[]Report{{Outcome: Paid, Unreadable: []Total{TotalReceived}}}, "paid amount_unknown 0"},
		"readable elsewhere":       {[]Report{paid, {Outcome: Paid, Unreadable: []Total{TotalReceived}}}, "paid 20.00"},
		"a price that was lowered": {[]Report{{At: 1, Outcome: Pending, Price: usd(30)}, paid}, "paid 20.00"},
		"a failed attempt":         {[]Report{{At: 9, Outcome: Failed}, paid}, "paid 20.00"},
		"a failure after success":  {[]Report{paid, {At: 11, Outcome: Failed}}, "reversed 0.00"},
		"the same without a time":  {[]Report{untimed, {Outcome: Failed}}, "paid 20.00"},
		"a retry is promised":      {[]Report{paid, {At: 11, Outcome: Pending, Retryable: true}}, "reversed 0.00"},
		"and succeeds":             {[]Report{paid, {At: 11, Outcome: Pending, Retryable: true}, {At: 12, Outcome: Paid}}, "paid 20.00"},

		"two refunds":               {[]Report{paid, refund(11, "a", 5, false), refund(12, "b", 5, false)}, "paid 10.00"},
		"a refund told in two ways": {[]Report{paid, refund(11, "a", 5, false), total(11, Paid, 5)}, "paid 15.00"},
		"refunds that add up":       {[]Report{paid, refund(11, "a", 5, false), refund(12, "b", 15, false)}, "refunded 0.00"},
		"a refund without currency": {[]Report{paid, {Refunds: []Increment{{ID: "a", Amount: amount("5")}}}}, "paid 15.00"},
		"a refund in another one":   {[]Report{paid, {Refunded: amount("50 EUR")}}, "paid 20.00"},
		"refunds in two currencies": {[]Report{paid, refund(11, "a", 5, false), foreignRefund("3 ZAR")}, "paid 15.00"},
		"totals in two currencies":  {[]Report{paid, total(11, Paid, 5), {At: 12, Refunded: amount("3 ZAR")}}, "paid 15.00"},
		"in full, in the coin":      {[]Report{usdt(Paid, "25 USDT"), total(11, Paid, 5), foreignRefund("25 USDT")}, "refunded 0.00"},
		"a refund of no credit":     {[]Report{{Outcome: Underpaid, Price: usd(20)}, refund(11, "a", 5, false)}, "underpaid 0.00"},
		"a refund that bounced":     {[]Report{paid, total(11, Refunded, 20), refund(12, "a", 20, true)}, "paid 20.00"},
		"a lower total, later":      {[]Report{paid, total(11, Refunded, 20), total(12, Paid, 0)}, "paid 20.00"},
		"a bounce told in two ways": {
			[]Report{paid, total(11, Paid, 5), total(12, Paid, 15), total(18, Paid, 5), refund(19, "b", 10, true)}, "paid 15.00",
		},
		"refunded again": {[]Report{paid, total(11, Refunded, 20), refund(12, "a", 20, true), total(13, Refunded, 20)}, "refunded 0.00"},

		"a dispute for a part":      {[]Report{paid, dispute(11, "d", usd(5))}, "disputed 15.00"},
		"a dispute for no amount":   {[]Report{paid, dispute(11, "d", nil)}, "disputed 0.00"},
		"a dispute, then a refund":  {[]Report{paid, dispute(11, "d", usd(20)), refund(12, "a", 20, false)}, "refunded 0.00"},
		"paid again does not win":   {[]Report{paid, dispute(11, "d", usd(20)), {At: 12, Outcome: Paid}}, "disputed 0.00"},
		"a dispute won":             {[]Report{paid, dispute(11, "d", usd(20)), won(12, "d")}, "paid 20.00"},
		"one of two disputes won":   {[]Report{paid, dispute(11, "d", usd(8)), dispute(11, "e", usd(5)), won(12, "e")}, "disputed 12.00"},
		"won, and opened again":     {[]Report{paid, won(12, "d"), dispute(13, "d", usd(20))}, "disputed 0.00"},
		"won without a signed time": {[]Report{untimed, dispute(0, "d", nil), won(0, "d")}, "disputed 0.00"},
	} {
		random := rand.New(rand.NewPCG(1, 2))
		for range 30 {
			reports := shuffled(random, story.reports)
			if r, _ := play(reports, Order{}); summary(r) != story.want {
				t.Errorf("%s: got %q, want %q, for %+v", name, summary(r), story.want, reports)
				break
			}
		}
	}
}

// randomReport may say anything, even what no provider would.
func randomReport(random *rand.Rand) Report {
	some := func() *Amount {
		if random.IntN(2) == 0 {
			return nil
		}
		return amount(fmt.Sprint(5*random.IntN(5), " ", []string{"USD", "USD", "USD", "BTC"}[random.IntN(4)]))
	}
	increment := func() Increment {
		return Increment{ID: fmt.Sprint(random.IntN(2)), Amount: some(), Undone: random.IntN(3) == 0, Unconfirmed: random.IntN(2) == 0}
	}
	r := Report{
		At: random.Int64N(4), Outcome: append(Outcomes(), "", Paid, Paid, Paid, Paid)[random.IntN(14)],
		Status: fmt.Sprint(random.IntN(3)), OrderID: []string{"", "1", "2"}[random.IntN(3)],
		Network: []string{"", "a", "b"}[random.IntN(3)],
		Price:   some(), Due: some(), Received: some(), Transactions: []string{fmt.Sprint(random.IntN(3))},
	}
	switch random.IntN(8) {
	case 0:
		r.Refunded = some()
	case 1:
		r.Refunds = []Increment{increment()}
	case 2:
		r.Transfers = []Increment{increment()}
	case 3:
		r.Dispute = new(increment())
	}
	return r
}

func TestAnyOrderSameResult(t *testing.T) {
	random, endedPaid := rand.New(rand.NewPCG(3, 4)), 0
	for range 3000 {
		reports := make([]Report, 1+random.IntN(5))
		for i := range reports {
			reports[i] = randomReport(random)
		}
		order := []Order{{}, {ID: "1", Expected: usd(20)}}[random.IntN(2)]
		var first []byte
		for range 4 {
			r, announced := play(shuffled(random, reports), order)
			state, _ := json.Marshal(r.State) //nolint:errchkjson // A decimal always encodes.
			if first == nil {
				first = state
			}
			isPaid := r.Outcome == Paid && r.Review == ""
			if string(state) != string(first) || announced > 1 || isPaid && announced == 0 {
				t.Fatalf("payment.paid was sent %d times, and two orders of %+v gave:\n%s\n%s", announced, reports, first, state)
			}
			if isPaid {
				endedPaid++
			}
		}
	}
	if endedPaid < 500 {
		t.Errorf("only %d stories ended paid, so the test proves little", endedPaid)
	}
}

func TestOperatorOutranksWhatCameBefore(t *testing.T) {
	paid, refunded := Report{Outcome: Paid, Price: usd(20)}, Report{Outcome: Refunded, Refunded: usd(20)}
	says := func(outcome Outcome) Report { return Report{Via: ViaOperator, Outcome: outcome} }
	for _, story := range []struct {
		reports []Report
		want    string
	}{
		{[]Report{paid, says(Failed)}, "failed 0.00"},
		{[]Report{paid, refunded, says(Paid)}, "paid 20.00"},
		{[]Report{paid, dispute(0, "", nil), refund(0, "a", 5, false), says(Paid)}, "paid 15.00"},
		{[]Report{paid, says(Refunded), says(Paid)}, "paid 20.00"},
		{[]Report{says(Expired), paid}, "paid 20.00"},
		{[]Report{paid, says(Paid), refunded}, "refunded 0.00"},
		{[]Report{paid, says(Refunded), says("")}, "paid 20.00"},
	} {
		if r, _ := play(story.reports, Order{}); summary(r) != story.want {
			t.Errorf("got %q, want %q, for %+v", summary(r), story.want, story.reports)
		}
	}
}

func TestConfirmingARefundKeepsItsAmount(t *testing.T) {
	f := Fold([]Report{{Outcome: Paid, Price: usd(20), Refunded: usd(20)}, {Via: ViaOperator, Outcome: Refunded}})
	if !f.Refunded.Equal(usd(20)) {
		t.Errorf("refunded is %v", f.Refunded)
	}
}

func TestUnreadableAmountTakesNoCreditBack(t *testing.T) {
	reports := []Report{{Outcome: Paid, Price: usd(20)}, {Unreadable: []Total{TotalRefunded}}}
	r, _ := play(reports, Order{})
	if _, conflict := Conflict(reports, 1, r.Facts); summary(r) != "paid 20.00" || !conflict {
		t.Errorf("got %q, and the conflict is %v", summary(r), conflict)
	}
}

func TestAmounts(t *testing.T) {
	for text, want := range map[string]string{
		"20 USD": "20.00", "0.005 USD": "0.005", "25.10 USDT": "25.1", "1E-8 BTC": "0.00000001", "5e2 JPY": "500",
	} {
		if got := amount(text).Text(); got != want {
			t.Errorf("%s is written as %s, want %s", text, got, want)
		}
	}
	for _, text := range []string{"", "-1", "1e999999", "1e99", "1e-99", "NaN", "0x10", "1,000", " 1", strings.Repeat("9", 5000)} {
		if d, err := ParseDecimal(text); err == nil {
			t.Errorf("%.20q was read as %s", text, d)
		}
	}
}
