package payment_test

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/postern/postern/internal/payment" //nolint:revive // The tables are easier to read.
)

// A desk gives one payment its reports as the store does, on a clock of its own.
type desk struct {
	Record
	reports  []Report
	now      time.Time
	messages []string
}

func openDesk(confirm bool) *desk {
	d := &desk{now: time.Unix(1_800_000_000, 0)}
	d.Kind, d.Policy = KindPayment, Policy{Asks: true, Confirm: confirm, AskAfter: time.Hour}
	return d
}

// later is a step that lets the API catch up with all callbacks.
var later = Report{Status: "(later)"}

func (d *desk) take(r Report) {
	if r.Status == later.Status {
		d.now = d.now.Add(time.Hour)
		return
	}
	if r.Answer != nil {
		r.Answer = d.Annotate(*r.Answer, d.now)
	}
	if r.Answer == nil || d.IsNews(d.reports, Fold(d.reports), r) {
		d.reports = append(d.reports, r)
	}
	facts := Fold(d.reports)
	if r.Answer != nil {
		d.RecheckIfRestored(d.Facts, facts, d.now)
		d.NoteAnswer(d.reports, facts, d.now)
	} else if r.Via != ViaOperator {
		d.NoteCallback(d.reports, len(d.reports)-1, facts, d.now)
	}
	if change, changed := d.Update(facts, Order{}, d.Policy, d.now); changed {
		d.messages = append(d.messages, change.Name)
	}
}

// api turns a report into an answer of an API that shows refunds and failures, but no disputes.
func api(r Report) Report {
	r.Via, r.At, r.Answer = ViaLookup, 0, &Answer{Shows: []Outcome{Refunded, Reversed}}
	return r
}

func priced(outcome Outcome, price int) Report {
	return Report{Outcome: outcome, Price: usd(price), Received: usd(price), OrderID: "1"}
}

func TestAnswers(t *testing.T) {
	paid, pending, failed := priced(Paid, 20), Report{Outcome: Pending}, Report{Outcome: Failed}
	missing := Report{Via: ViaLookup, Answer: &Answer{Missing: true}}
	refunded := func(value int) Report {
		r := paid
		r.Refunded = usd(value)
		return r
	}
	inCoin := func(price int, due string) Report {
		r := Report{Outcome: Paid, Due: amount(due + " LTC"), Received: amount(due + " LTC")}
		if price > 0 {
			r.Price = usd(price)
		}
		return r
	}
	disputed := func(id string) Report {
		r := paid
		r.Outcome, r.Dispute = Disputed, &Increment{ID: id, Amount: usd(5)}
		return r
	}
	for name, story := range map[string]struct {
		trusting       bool
		steps          []Report
		want, messages string
	}{
		"unanswered":    {false, []Report{paid}, "paid not_confirmed 0.00", ""},
		"confirmed":     {false, []Report{paid, api(paid)}, "paid 20.00", "paid"},
		"behind":        {false, []Report{paid, api(pending), api(pending), api(paid)}, "paid 20.00", "review paid"},
		"made up":       {false, []Report{paid, missing, later, missing}, "paid not_confirmed 0.00", "review"},
		"forged, ended": {false, []Report{paid, api(failed), later, api(failed)}, "paid not_confirmed 0.00", "review"},
		"an old answer": {false, []Report{api(pending), paid}, "paid not_confirmed 0.00", "pending"},
		"lost callback": {false, []Report{pending, api(paid), paid}, "paid 20.00", "pending paid"},

		"a forged price":       {false, []Report{priced(Paid, 900), api(paid)}, "paid 20.00", "paid"},
		"a forged later price": {false, []Report{paid, api(paid), priced(Paid, 900)}, "paid 20.00", "paid"},
		"a forged deposit": {
			false, []Report{priced(Paid, 900), api(Report{Outcome: Paid, Received: usd(1)})}, "paid 1.00", "paid",
		},
		"a forged bounce": {
			false, []Report{paid, api(paid), refund(5, "a", 5, false), api(refunded(5)), refund(9, "a", 5, true)},
			"paid 15.00", "paid updated",
		},
		"a real bounce": {
			false, []Report{paid, api(refunded(5)), refund(5, "a", 5, false), refund(9, "a", 5, true), api(refunded(0))},
			"paid 20.00", "paid updated",
		},
		"a forged win": {
			false, []Report{paid, api(paid), dispute(5, "a", usd(5)), api(disputed("")), won(9, "a")},
			"disputed 15.00", "paid disputed",
		},
		"a dispute under two ids": {false, []Report{paid, api(disputed("x")), dispute(5, "a", usd(5))}, "disputed 15.00", "disputed"},
		"a won dispute":           {false, []Report{paid, api(paid), api(disputed("")), api(paid)}, "paid 20.00", "paid disputed restored"},

		"behind a refund": {false, []Report{paid, api(paid), refund(5, "a", 5, false), api(refunded(0))}, "paid 15.00", "paid updated"},
		"a forged refund": {
			false, []Report{paid, api(paid), {Outcome: Refunded}, later, api(paid)}, "paid 20.00", "paid refunded restored",
		},
		"an unseen dispute": {false, []Report{paid, api(paid), dispute(5, "a", nil), later, api(paid)}, "disputed 0.00", "paid disputed"},
		"behind itself":     {false, []Report{paid, api(paid), api(pending), missing}, "paid 20.00", "paid"},
		"a late failure":    {false, []Report{paid, api(paid), failed, api(failed)}, "reversed 0.00", "paid reversed"},
		"a forged return":   {false, []Report{paid, api(paid), api(failed), {At: 9, Outcome: Paid}}, "reversed 0.00", "paid reversed"},
		"a real return":     {false, []Report{paid, api(paid), api(failed), api(paid)}, "paid 20.00", "paid reversed restored"},
		"no payment":        {false, []Report{{Outcome: Paid}, {Via: ViaLookup, Answer: &Answer{NoPayment: true}}}, "unknown", ""},

		"a refund in a foreign currency": {
			false, []Report{paid, api(refunded(5)), {Refunded: amount("1 ZAR")}}, "paid 15.00", "paid",
		},
		"a tiny dispute": {
			false, []Report{paid, api(paid), api(Report{Outcome: Disputed}), dispute(5, "a", usd(1))}, "disputed 0.00", "paid disputed",
		},
		"a forged due amount": {
			false, []Report{paid, api(Report{Outcome: Paid, Price: usd(20), Received: usd(1)}), {Due: usd(1)}}, "paid short 0.00", "review",
		},
		"a price that the API does not state": {
			false, []Report{inCoin(20, "2"), api(inCoin(0, "2")), inCoin(900, "2"), api(inCoin(0, "2"))}, "paid 20.00", "paid",
		},
		"a price for more coins than were due": {false, []Report{inCoin(900, "90"), api(inCoin(0, "2"))}, "paid 2", "paid"},
		"a price that cannot be read": {
			false, []Report{paid, api(Report{Outcome: Paid, Unreadable: []Total{TotalPrice}})}, "paid amount_unknown 0.00", "review",
		},
		"a thinner answer": {false, []Report{priced(Paid, 900), api(refunded(0)), api(Report{Outcome: Paid})}, "paid 20.00", "paid"},
		"settled at the API's price": {
			false, []Report{priced(Paid, 900), api(priced(Pending, 20)), {Via: ViaOperator, Outcome: Paid}}, "paid 20.00", "review paid",
		},
		"settled, then raised": {
			false, []Report{paid, {Via: ViaOperator, Outcome: Paid}, priced(Paid, 900), missing}, "paid 20.00", "paid updated",
		},
		"credited, corrected, forged": {
			false, []Report{paid, {Via: ViaOperator, Outcome: Paid}, {Via: ViaOperator, Outcome: Failed}, priced(Paid, 900), missing},
			"paid not_confirmed 0.00", "paid failed review",
		},
		"settled by hand": {false, []Report{paid, missing, {Via: ViaOperator, Outcome: Paid}, missing}, "paid 20.00", "review paid"},
		"settled, corrected": {
			false, []Report{{Via: ViaOperator, Outcome: Failed}, paid}, "paid not_confirmed 0.00", "failed",
		},
		"overruled by hand": {
			false, []Report{paid, api(paid), {Via: ViaOperator, Outcome: Failed}, api(paid)}, "failed 0.00", "paid failed",
		},

		"trusting":                  {true, []Report{paid}, "paid 20.00", "paid"},
		"trusting, behind":          {true, []Report{paid, api(pending), api(priced(Paid, 5))}, "paid 20.00", "paid"},
		"trusting, old amounts":     {true, []Report{api(priced(Pending, 20)), {Outcome: Paid}}, "paid not_confirmed 0.00", "pending"},
		"trusting, failure":         {true, []Report{paid, failed, api(failed)}, "reversed 0.00", "paid reversed"},
		"trusting, without amounts": {true, []Report{{Outcome: Paid}, api(paid)}, "paid 20.00", "paid"},
	} {
		d := openDesk(!story.trusting)
		for _, step := range story.steps {
			d.take(step)
		}
		if got, messages := summary(d.Record), strings.Join(d.messages, " "); got != story.want || messages != story.messages {
			t.Errorf("%s: got %q after %q, want %q after %q", name, got, messages, story.want, story.messages)
		}
	}
}

// Whatever a thief signs, and whenever the API is asked, the credit never exceeds what the API says.
func TestForgedCallbacksCreditNothing(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	forged := []Report{
		priced(Paid, 900), {Outcome: Paid, At: 99, Price: amount("900 EUR"), OrderID: "other"}, {Outcome: Pending},
		{Outcome: Paid, Transfers: []Increment{{ID: "t", Amount: usd(900)}}}, {Outcome: Failed, At: 5}, won(99, "a"),
		refund(99, "a", 5, true), {Outcome: Paid, At: 100, Refunded: usd(0)}, later,
		{Refunded: amount("1 ZAR")}, refund(7, "z", 1, false), dispute(7, "z", amount("1 ZAR")), {Due: usd(1)},
	}
	partly := priced(Paid, 20)
	partly.Refunded = usd(5)
	for range 3000 {
		i := random.IntN(5)
		truth := []Report{{Outcome: Pending}, {Outcome: Failed}, priced(Refunded, 20), priced(Paid, 20), partly}[i]
		limit := usd([]int{0, 0, 0, 20, 15}[i])
		d := openDesk(true)
		for range 8 {
			if random.IntN(3) == 0 {
				d.take(api(truth))
			} else {
				d.take(forged[random.IntN(len(forged))])
			}
			if d.HasCredit() && (d.Credit == nil || d.Credit.Value.GreaterThan(limit.Value) || d.OrderID != "1") {
				t.Fatalf("the API says %+v, and the payment is %s of order %q after %+v", truth, summary(d.Record), d.OrderID, d.reports)
			}
		}
		if n := len(slices.DeleteFunc(d.messages, func(name string) bool { return name != "paid" })); n > 1 {
			t.Fatalf("announced %d times after %+v", n, d.reports)
		}
	}
}

// lookupsUntilQuiet gives the same answer whenever one is due. It returns how many were, and over what time.
func (d *desk) lookupsUntilQuiet(firstSeen time.Time, answer Report) (count int, span time.Duration) {
	for ; count < 1000; count++ {
		at, _ := d.NextLookup(firstSeen, d.now)
		if at.IsZero() {
			break
		}
		if at.After(d.now) {
			d.now = at
		}
		d.take(answer)
	}
	return count, d.now.Sub(firstSeen)
}

func TestAnAnswerThatGivesMoneyBackIsCheckedAgain(t *testing.T) {
	d := openDesk(true)
	for _, step := range []Report{api(priced(Paid, 20)), api(priced(Refunded, 20)), later, api(priced(Paid, 20))} {
		d.take(step)
	}
	if count, _ := d.lookupsUntilQuiet(d.now, api(priced(Refunded, 20))); count != 1 || d.Outcome != Refunded {
		t.Errorf("after %d more lookups, the payment is %s", count, d.Outcome)
	}
}

func TestSchedule(t *testing.T) {
	const day = 24 * time.Hour
	paid := priced(Paid, 20)
	for name, c := range map[string]struct {
		callbacks         []Report
		answer            Report
		most              int
		shortest, longest time.Duration
	}{
		"confirmed":    {[]Report{paid}, paid, 1, 0, 0},
		"failed":       {[]Report{{Outcome: Failed, Price: usd(20)}}, paid, 0, 0, 0},
		"lost":         {[]Report{priced(Pending, 20)}, paid, 1, time.Hour, time.Hour},
		"abandoned":    {[]Report{priced(Pending, 20)}, priced(Pending, 20), 70, 30 * day, 31 * day},
		"expired":      {[]Report{priced(Expired, 20)}, priced(Expired, 20), 20, 7 * day, 8 * day},
		"underpaid":    {[]Report{priced(Underpaid, 20)}, priced(Underpaid, 20), 20, 7 * day, 8 * day},
		"forged":       {[]Report{paid}, priced(Pending, 20), 90, 30 * day, 31 * day},
		"only a claim": {[]Report{paid, dispute(5, "a", nil)}, paid, 7, 10 * time.Minute, 20 * time.Minute},
	} {
		d := openDesk(true)
		for _, callback := range c.callbacks {
			d.take(callback)
		}
		count, span := d.lookupsUntilQuiet(d.now, api(c.answer))
		if count > c.most || count == 0 && c.most > 0 || span < c.shortest || span > c.longest {
			t.Errorf("%s: %d lookups over %s, want at most %d over %s to %s", name, count, span, c.most, c.shortest, c.longest)
		}
	}
}
