package scenario_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/postern/postern/inbox"
	"github.com/postern/postern/internal/scenario"
	"github.com/postern/postern/internal/scheme"
	"github.com/postern/postern/internal/spec"
	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/internal/yamlread"
	"github.com/postern/postern/keyring"
)

// awkwardOrder needs escaping in JSON and in a form, and looks like a placeholder.
const awkwardOrder = `№ 7 "a\b" <&x=1>;+%2 {price}/`

// newSource returns a source of a preset. Expect holds fields and their values, in turn.
func newSource(t *testing.T, preset string, expect ...string) *spec.Source {
	t.Helper()
	s := testenv.Must(scheme.Preset(preset))(t)
	source := &spec.Source{Name: "shop", Scheme: s, Policy: scheme.Policy{Account: "a1"}}
	for pair := range slices.Chunk(expect, 2) {
		source.Policy.Expect = append(source.Policy.Expect, testenv.Must(s.Expect(pair[0], strings.Split(pair[1], ",")))(t))
	}
	keys := []keyring.Key{{ID: "v1", Secret: keyring.NewSecret(s.NewSecret())}}
	source.Verifier = testenv.Must(scheme.NewVerifier(s, keys, source.Policy))(t)
	return source
}

// receive signs and verifies a callback, and returns it as it is stored, with its dedupe key.
func receive(t *testing.T, source *spec.Source, c scenario.Callback) (_ scenario.Callback, identity string) {
	t.Helper()
	r := c.Request(time.Now())
	r.Method, r.URL = http.MethodPost, "https://shop.example/hooks/shop"
	r.GuessContentType()
	r = testenv.Must(source.Verifier.Sign(r, ""))(t)
	proof, err := source.Verifier.Verify(t.Context(), r)
	if err != nil {
		t.Fatalf("%s: %v\n%s", c.Name, err, r.Body)
	}
	c.Body = proof.Body()
	return c, fmt.Sprint(proof.Event().Identity)
}

// play passes a scenario through the verifier, and returns the messages that it causes.
func play(t *testing.T, source *spec.Source, o scenario.Options) (*scenario.Run, []scenario.Message) {
	t.Helper()
	run := testenv.Must(scenario.New(source.Scheme, source.Policy.Expect, o))(t)
	var stored []scenario.Callback
	seen := map[string]bool{}
	for _, c := range run.Callbacks {
		c, identity := receive(t, source, c)
		if seen[identity] != c.Repeat {
			t.Errorf("%s: taken for a duplicate: %v, want %v", c.Name, seen[identity], c.Repeat)
		}
		seen[identity], stored = true, append(stored, c)
	}
	messages := scenario.Messages(source, stored, time.Now())
	if len(messages) == 0 {
		t.Fatal("there is no message")
	}
	return run, messages
}

type ending struct {
	Outcome, Review, OrderID, Credit, Flags string
	Announced                               int
}

func endingOf(t *testing.T, messages []scenario.Message) ending {
	t.Helper()
	last := messages[len(messages)-1].Data
	e := ending{Outcome: last.Outcome, Review: last.Review, OrderID: last.OrderID, Flags: strings.Join(last.Flags, " ")}
	if last.Credit == nil {
		e.Credit = "unknown"
	} else if strings.Trim(last.Credit.Amount, "0.") != "" {
		e.Credit = last.Credit.Amount + " " + last.Credit.Currency
	}
	for _, m := range messages {
		if m.Data.PaymentID != last.PaymentID {
			t.Errorf("there are two payments, %s and %s", m.Data.PaymentID, last.PaymentID)
		}
		if m.Type == "payment.paid" {
			e.Announced++
		}
	}
	return e
}

func wantedEnding(preset, name, price string) ending {
	switch {
	case name == "overpaid" && preset == "btcpay": // It has no price, so all that came is credited.
		return ending{Outcome: "paid", Credit: "50 BTC", Flags: "overpaid", Announced: 1}
	case preset == "authorize-net": // It names no currency.
		return ending{Outcome: "paid", Credit: "unknown", Announced: 1}
	case name == "overpaid":
		return ending{Outcome: "paid", Credit: price, Flags: "overpaid", Announced: 1}
	case name == "underpaid" && slices.Contains([]string{"airwallex", "checkout-com", "mollie", "paystack"}, preset):
		return ending{Outcome: "paid", Review: "short", Flags: "short"}
	case name == "underpaid":
		return ending{Outcome: "underpaid", Flags: "short"}
	case name == "expired":
		return ending{Outcome: "expired"}
	case name == "refunded":
		return ending{Outcome: "refunded", Announced: 1}
	}
	return ending{Outcome: "paid", Credit: price, Announced: 1}
}

func TestEveryScenarioEndsAsItsNameSays(t *testing.T) {
	if n := len(scenario.Providers()); n < 20 {
		t.Fatalf("only %d presets have scenarios", n)
	}
	for _, preset := range withAnyCurrency() {
		source := newSource(t, preset)
		price := map[string]string{"btcpay": "40 BTC", "oxapay": "40 USDT", "xrocket": "40 USDT"}[preset]
		if price == "" {
			price = "40.00 USD"
		}
		for _, name := range scenario.Names() {
			t.Run(preset+"/"+name, func(t *testing.T) {
				o := scenario.Options{Name: name, OrderID: awkwardOrder, Amount: "40"}
				if !slices.Contains(scenario.Of(preset), name) {
					_, err := scenario.New(source.Scheme, nil, o)
					testenv.Contains(t, fmt.Sprint(err), "does not exist for "+preset, "it has paid, ")
					if strings.Contains(fmt.Sprint(err), "none is written") {
						t.Error("the file gives no reason")
					}
					return
				}
				run, messages := play(t, source, o)
				want := wantedEnding(preset, name, price)
				want.OrderID = awkwardOrder
				if diff := cmp.Diff(want, endingOf(t, messages)); diff != "" {
					t.Errorf("(-want +got):\n%s", diff)
				}
				if surprises := run.Surprises(source); surprises != nil {
					t.Errorf("surprises: %q", surprises)
				}
				other, again := play(t, source, scenario.Options{Name: name})
				if again[0].Data.PaymentID == messages[0].Data.PaymentID || other.OrderID == "" {
					t.Errorf("a second run has the payment %s and the order %q", again[0].Data.PaymentID, other.OrderID)
				}
			})
		}
	}
}

// The presets and the scenarios each have their own table of units, so they check each other.
func TestCreditIsTheAmountInAnyCurrency(t *testing.T) {
	prices := []string{"1234 JPY", "12.340 KWD", "5900 ISK", "5900 CLP", "150000.00 IDR", "500 XOF", "0.01 EUR"}
	for _, preset := range slices.DeleteFunc(withAnyCurrency(), func(p string) bool { return p == "btcpay" || p == "authorize-net" }) {
		source := newSource(t, preset)
		for _, price := range append(prices, "0.00012345 BTC", "0.1234567891 ETH", "25.5 USDT") {
			amount, currency, _ := strings.Cut(price, " ")
			o := scenario.Options{Name: "paid", Amount: amount, Currency: strings.ToLower(currency)}
			if _, err := scenario.New(source.Scheme, nil, o); err != nil && !slices.Contains(prices, price) {
				testenv.Contains(t, err.Error(), "takes no coins")
				continue
			}
			run, messages := play(t, source, o)
			want := ending{Outcome: "paid", OrderID: run.OrderID, Credit: run.Price.Text() + " " + currency, Announced: 1}
			if got := endingOf(t, messages); got != want {
				t.Errorf("%s, %s: got %+v", preset, price, got)
			}
		}
	}
}

func TestBadOptions(t *testing.T) {
	for _, c := range []struct {
		preset string
		scenario.Options
		want string
	}{
		{"stripe", scenario.Options{Name: "settled"}, "scenario must be one of paid, underpaid"},
		{"github", scenario.Options{Name: "paid"}, "scenario needs a source whose provider is one of adyen,"},
		{"stripe", scenario.Options{Name: "paid", Amount: "-1"}, "amount must be a decimal number"},
		{"stripe", scenario.Options{Name: "paid", Amount: "1e999999"}, "amount must be a decimal number"},
		{"stripe", scenario.Options{Name: "paid", Amount: "20,50"}, "amount must be a decimal number"},
		{"stripe", scenario.Options{Name: "paid", Amount: "0.00"}, "amount must be more than zero"},
		{"stripe", scenario.Options{Name: "paid", Amount: "1.5", Currency: "JPY"}, "stripe takes 0 for JPY"},
		{"stripe", scenario.Options{Name: "underpaid", Amount: "0.01"}, "amount is too small"},
		{"stripe", scenario.Options{Name: "paid", Currency: "BTC"}, "currency must be an ISO 4217 code"},
		{"plisio", scenario.Options{Name: "paid", Currency: "$"}, "currency must be a code"},
		{"plisio", scenario.Options{Name: "paid", OrderID: strings.Repeat("x", 257)}, "order must be text"},
		{"plisio", scenario.Options{Name: "paid", OrderID: "\xff"}, "order must be text"},
	} {
		_, err := scenario.New(newSource(t, c.preset).Scheme, nil, c.Options)
		testenv.Contains(t, fmt.Sprint(err), c.want)
	}
}

func TestSurprises(t *testing.T) {
	for want, c := range map[string]struct {
		source         *spec.Source
		name, currency string
	}{
		"the amounts are in BTC":          {newSource(t, "btcpay"), "paid", "USD"},
		"will not be flagged as overpaid": {newSource(t, "oxapay"), "overpaid", "USD"},
		"reads the price as 20.00 EUR":    {newSource(t, "stripe", "data.object.currency", "eur"), "paid", "USD"},
		"reads no order id":               {newSource(t, "blockonomics"), "paid", "BTC"},
		`reads the order id as "7"`:       {newSource(t, "generic", "order_id", "7"), "paid", "USD"},
	} {
		run, _ := play(t, c.source, scenario.Options{Name: c.name, Currency: c.currency})
		testenv.Contains(t, fmt.Sprint(run.Surprises(c.source)), want)
	}
}

func TestOrderIDIsWhereTheSourceReadsIt(t *testing.T) {
	for _, c := range []struct{ preset, field, surprise string }{
		{"stripe", "data.object.metadata.cart", ""},
		{"stripe", ".metadata.cart", ""},
		{"coinpayments-ipn", "custom", ""},
		{"paystack", "data.reference", `reads the order id as "ref_`},
	} {
		source := newSource(t, c.preset)
		doc, top, err := yamlread.Parse("source", []byte("payment: {order_id: "+c.field+"}"), nil)
		testenv.Check(t, err)
		source.Scheme.ReadFields(top.Object(scheme.FieldNames()...))
		testenv.Check(t, doc.Err())
		run, messages := play(t, source, scenario.Options{Name: "refunded", OrderID: "1042"})
		if got := endingOf(t, messages); got.Outcome != "refunded" || (got.OrderID == "1042") != (c.surprise == "") {
			t.Errorf("%s: got %+v", c.field, got)
		}
		testenv.Contains(t, fmt.Sprint(run.Surprises(source)), c.surprise)
	}
}

func TestMessagesFollowTheSourcesChecks(t *testing.T) {
	last := func(source *spec.Source) inbox.PaymentMessage {
		_, messages := play(t, source, scenario.Options{Name: "paid"})
		return messages[len(messages)-1].PaymentMessage
	}
	source := newSource(t, "stripe", "livemode", "false")
	if m := last(source); m.Type != "payment.review" || m.Data.Review != "test_payment" {
		t.Errorf("in test mode: got %+v", m)
	}
	source.Review.AcceptTests, source.Review.RequireOrder = true, true
	if m := last(source); m.Type != "payment.paid" {
		t.Errorf("with tests accepted: got %+v", m)
	}
}

func TestBodiesHoldWhatExpectPins(t *testing.T) {
	const item = "notificationItems[].NotificationRequestItem."
	for _, c := range []struct{ preset, field, values, want string }{
		{"stripe", "livemode", "true", `"livemode":true`},
		{"stripe", "livemode", "false,true", `"livemode":`},
		{"stripe", "account", "acct_1", `"account":"acct_1"`},
		{"stripe", "data.object.metadata.shop.id", "7", `"shop":{"id":7}`},
		{"stripe", "absent|livemode", "true", `"livemode":true`},
		{"stripe", "list[-1].name", `a"b`, `"list":[{"name":"a\"b"}]`},
		{"btcpay", "storeId", "123", `"storeId":"123"`},
		{"nowpayments", "invoice_id", "123456789012345678901", `"invoice_id":"123456789012345678901"`},
		{"cryptomus", "merchant", "007", `"merchant":"007"`},
		{"adyen", item + "merchantAccountCode", "Mine", `"merchantAccountCode":"Mine"`},
		{"coinpayments-ipn", "merchant", "a&b c", `merchant=a%26b+c`},
		{"plisio", "merchant_id", "m1", `merchant_id=m1`},
	} {
		source := newSource(t, c.preset, c.field, c.values)
		run, _ := play(t, source, scenario.Options{Name: "paid"})
		sample := testenv.Must(scenario.Sample(source.Scheme, source.Policy.Expect, "1"))(t)
		for _, callback := range append(run.Callbacks, sample) {
			callback, _ = receive(t, source, callback)
			testenv.Contains(t, string(callback.Body), c.want)
		}
	}

	source := newSource(t, "standard-webhooks", "header:webhook-id", "mine")
	receive(t, source, testenv.Must(scenario.Sample(source.Scheme, source.Policy.Expect, "1"))(t))

	source = newSource(t, "stripe", "livemode.inner", "1")
	_, err := scenario.Sample(source.Scheme, source.Policy.Expect, "1")
	testenv.Contains(t, fmt.Sprint(err), "cannot give livemode.inner the value that expect pins")
}
