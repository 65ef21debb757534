package scheme_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/postern/postern/internal/payment"
	"github.com/postern/postern/internal/scheme"
	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/internal/yamlread"
	"github.com/postern/postern/keyring"
	"github.com/postern/postern/verify/presets"
)

const chargeBlock = `
payment:
  id: charge.id
  order_id: charge.reference
  price: {amount: charge.total, currency: charge.currency, unit: minor}
  received: {amount: "charge.transfers[].value", currency: charge.coin}
  outcome: {field: charge.status, paid: [done], pending: [new], expired: [timeout]}
`

const plainSignature = "algorithm: hmac-sha256\nsigned: '{body}'\nsignature: {header: X-Sig}"

// applyFields gives a preset the settings of a source.
func applyFields(t *testing.T, preset, fields string) (*scheme.Scheme, error) {
	t.Helper()
	s := loadPreset(t, preset)
	doc, top, err := yamlread.Parse("source", []byte(fields), nil)
	testenv.Check(t, err)
	s.ReadFields(top.Object(scheme.FieldNames()...))
	return s, doc.Err()
}

func presetWith(t *testing.T, preset, fields string) *scheme.Scheme {
	t.Helper()
	return testenv.Must(applyFields(t, preset, fields))(t)
}

func onlyReport(t *testing.T, s *scheme.Scheme, body string) payment.Report {
	t.Helper()
	reports := s.Reports([]byte(body))
	if len(reports) != 1 {
		t.Fatalf("got %d reports from %.300s", len(reports), body)
	}
	return reports[0]
}

// summary has a line for each report: its kind, its id and its stored form without quotes.
func summary(reports []payment.Report) string {
	var lines []string
	for _, r := range reports {
		lines = append(lines, fmt.Sprint(r.Kind, " ", r.ID, " ", strings.ReplaceAll(r.Encode(), `"`, "")))
	}
	return strings.Join(lines, "\n")
}

func TestOneBlockInEveryPlace(t *testing.T) {
	const body = `{"payment_id":"other","refunded":"1","charge":{"id":"c1","reference":1042,"status":"DONE","total":2050,` +
		`"currency":"eur","coin":"usdt","transfers":[{"value":"0.1"},{"value":0.2}]}}`
	const want = "payment c1 {order_id:1042,outcome:paid,status:DONE,price:{amount:20.5,currency:EUR}," +
		"received:{amount:0.3,currency:USDT}}"
	for place, s := range map[string]*scheme.Scheme{
		"a scheme":                testenv.Must(scheme.Parse("scheme", []byte(plainSignature+chargeBlock)))(t),
		"a preset without":        presetWith(t, "standard-webhooks", chargeBlock),
		"a preset with a block":   presetWith(t, "generic", chargeBlock),
		"a preset with its cases": presetWith(t, "stripe", chargeBlock),
	} {
		if got := summary(s.Reports([]byte(body))); got != want {
			t.Errorf("%s:\n got %s\nwant %s", place, got, want)
		}
	}
}

func TestAmountsThatCannotBeRead(t *testing.T) {
	s := presetWith(t, "github", chargeBlock)
	for _, total := range []string{
		"1e999999", strings.Repeat("9", 5000), "-5", `"NaN"`, `"1,5"`, `" 5"`, "true", `{"a":1}`, "[5]", "20.5", `1,"total":2`,
	} {
		r := onlyReport(t, s, `{"charge":{"id":"c","status":"done","currency":"USD","total":`+total+`}}`)
		if r.Price != nil || !slices.Equal(r.Unreadable, []payment.Total{payment.TotalPrice}) || r.Outcome != payment.Paid {
			t.Errorf("%.20s: got %s", total, r.Encode())
		}
	}
	long := `{"charge":{"id":"c","coin":"BTC","transfers":[` + strings.Repeat(`{"value":1},`, 10_000) + `{"value":1}]}}`
	if got := summary(s.Reports([]byte(long))); got != "payment c {unreadable:[received]}" {
		t.Errorf("a list that is too long to sum gave %s", got)
	}
	for fields, want := range map[string]string{
		`"total":null,"currency":"USD","transfers":[],"coin":"BTC"`: "{}",
		`"total":"","transfers":[{}]`:                               "{}",
		`"total":0,"currency":"JPY"`:                                "{price:{amount:0,currency:JPY}}",
		`"total":5`:                                                 "{unreadable:[price]}",
		`"total":5,"currency":"XYZ"`:                                "{unreadable:[price]}",
		`"total":5,"currency":"U S"`:                                "{unreadable:[price]}",
		`"coin":"BTC","transfers":[{"value":1},{}]`:                 "{unreadable:[received]}",
		`"coin":"BTC","transfers":{"0":{"value":1}}`:                "{unreadable:[received]}",
		`"coin":"BTC","transfers":"[{\"value\":1E-8}]"`:             "{received:{amount:0.00000001,currency:BTC}}",
		`"status":"odd","reference":"a\u0000b"`:                     "{status:odd}",
	} {
		if got := summary(s.Reports([]byte(`{"charge":{"id":"c",` + fields + `}}`))); got != "payment c "+want {
			t.Errorf("%s: got %s, want %s", fields, got, want)
		}
	}
}

func TestReportsOfUnusualBodies(t *testing.T) {
	const adyenItem = `{"notificationItems":[{"NotificationRequestItem":{"pspReference":"p","success":"true","eventCode":`
	for _, c := range []struct{ name, preset, body, want string }{
		{"cut short", "generic", `{"payment_id":"p","status":"paid"`, ""},
		{"text after it", "generic", `{"payment_id":"p","status":"paid"} x`, ""},
		{"two ids", "generic", `{"payment_id":"p","payment_id":"q","status":"paid"}`, ""},
		{"two statuses", "generic", `{"payment_id":"p","status":"new","st\u0061tus":"paid"}`, "payment p {}"},
		{"byte order mark", "generic", "\uFEFF {\"payment_id\":1,\"status\":\"new\"}\r\n", "payment 1 {outcome:pending,status:new}"},
		{"form", "generic", "payment_id=1&status=paid&kind=payout&x=%zz", "payout 1 {outcome:paid,status:paid}"},
		{"long id", "generic", `{"payment_id":"` + strings.Repeat("a", 300) + `"}`,
			"payment sha256:9835fa6bf4e20a9b9ea812506302e98982721a6cf8d2cae67af57129bf21ae90 {}"},
		{"id spelled in an unsigned way", "nowpayments", `{"payment_id":5.1000000010000000001e9}`, "payment 5100000001 {}"},
		{"multipart", "plisio", "--b\r\nContent-Disposition: form-data; name=\"txn_id\"\r\n\r\nt\r\n--b--", "payment t {}"},
		{"unsigned time and mode", "adyen", `{"live":"false",` + adyenItem[1:] + `"CANCELLATION","eventDate":"2026-01-01T00:00:00Z"}}]}`,
			"payment p {outcome:failed,status:CANCELLATION:true}"},
		{"report", "adyen", adyenItem + `"REPORT_AVAILABLE"}}]}`, ""},
		{"win without its payment", "adyen", adyenItem + `"CHARGEBACK_REVERSED"}}]}`, "payment p {status:CHARGEBACK_REVERSED:true}"},
		{"session without an intent", "stripe",
			`{"type":"checkout.session.completed","data":{"object":{"id":"cs","payment_intent":null,"payment_status":"paid"}}}`, ""},
		{"subscription", "stripe", `{"type":"customer.subscription.updated","data":{"object":{"id":"s","status":"canceled"}}}`, ""},
		{"contested unit", "stripe", `{"type":"payout.x","data":{"object":{"id":"po","amount":500,"currency":"ugx"}}}`,
			"payout po {unreadable:[price]}"},
		{"Check", "cloudpayments", "TransactionId=1&Amount=5&Currency=RUB&Status=Completed&OperationType=Payment", ""},
		{"recurring charge", "nowpayments", `{"id":"1","status":"FINISHED"}`, "payment 1 {outcome:paid,status:FINISHED}"},
		{"recipient", "bitpay", `{"event":{"name":"recipient_verified"},"data":{"id":"r","status":"complete"}}`, ""},
		{"own accounts", "fireblocks",
			`{"data":{"id":"t","status":"COMPLETED","source":{"type":"VAULT_ACCOUNT"},"destination":{"type":"VAULT_ACCOUNT"}}}`, ""},
		{"standing address", "oxapay", `{"type":"static_address","track_id":"t","status":"Paid","amount":9,"currency":"USD","txs":[` +
			`{"tx_hash":"a","status":"confirmed","sent_amount":1,"currency":"TRX"},` +
			`{"tx_hash":"b","status":"confirming","sent_amount":2,"currency":"BTC"}]}`,
			"payment t:a {outcome:paid,status:Paid,received:{amount:1,currency:TRX},transactions:[a]}\n" +
				"payment t:b {outcome:confirming,status:Paid,received:{amount:2,currency:BTC},transactions:[b]}"},
	} {
		if got := summary(loadPreset(t, c.preset).Reports([]byte(c.body))); got != c.want {
			t.Errorf("%s, %s:\n got %s\nwant %s", c.preset, c.name, got, c.want)
		}
	}
}

func TestSourceChangesOneEntry(t *testing.T) {
	event := func(kind, fields string) string {
		return `{"type":"` + kind + `.x","data":{"object":{"id":"a","payment_intent":"a","currency":"ugx",` + fields + `}}}`
	}
	const metadata = `"metadata":{"order_id":"1","ref":"order-2"}`
	for _, c := range []struct{ entry, body, want string }{
		{"order_id: data.object.metadata.ref", event("payment_intent", metadata), "{order_id:order-2}"},
		{"order_id: .metadata.ref", event("checkout.session", metadata), "{order_id:order-2,status:checkout.session.x}"},
		{"order_id: {field: .metadata.ref, pattern: '^order-(.+)'}", event("charge", metadata), "{order_id:2}"},
		{"order_id: .metadata.ref", event("charge.dispute", metadata), "{order_may_follow:true}"},
		{"order_id: []", event("payment_intent", metadata), "{order_may_follow:true}"},
		{"decimals: {0: UGX}", event("charge", `"amount":500,`+metadata), "{order_id:1,price:{amount:500,currency:UGX}}"},
		{"price: {amount: .net, currency: 'fixed:EUR'}", event("charge", `"net":5,`+metadata),
			"{order_id:1,price:{amount:5,currency:EUR}}"},
		{"outcome: {paid: requires_capture}", event("payment_intent", `"status":"requires_capture",`+metadata),
			"{order_id:1,outcome:paid,status:requires_capture}"},
	} {
		s := presetWith(t, "stripe", "payment: {"+c.entry+"}")
		if got := summary(s.Reports([]byte(c.body))); got != "payment a "+c.want || s.HasOwnObjects() {
			t.Errorf("%s: got %s, want %s", c.entry, got, c.want)
		}
	}
	if presetWith(t, "stripe", "payment: []").HasPayments() {
		t.Error("[] does not turn payments off")
	}
}

func TestMistakesInAPaymentBlock(t *testing.T) {
	const start = "payment:\n  id: id\n  outcome: {field: status, paid: done}\n  "
	for _, c := range []struct{ preset, fields, want string }{
		{"github", start + "prise: total", `source:4: payment.prise: unknown field; did you mean "price"?`},
		{"github", start + "price: total", "source:4: payment.price: needs a currency"},
		{"github", start + "price: {amount: a, currency: c, unit: cents}", "source:4: payment.price.unit: must be one of major, minor"},
		{"github", start + "price: {currency: c}", "source:4: payment.price.amount: is missing"},
		{"github", start + "order_id: a..b", "source:4: payment.order_id: must be a path"},
		{"github", start + "order_id: a[0].b", "source:4: payment.order_id: after a list, write []"},
		{"github", start + "order_id: header:X-Order", "source:4: payment.order_id: a payment is read from the body alone"},
		{"github", start + "order_id:", "source:4: payment.order_id: has no value"},
		{"github", start + "refund: {amount: a}", "source:4: payment.refund.id: is missing"},
		{"github", start + "flags: {test: mode == test}", "source:4: payment.flags.test: must be a condition"},
		{"github", start + "each: events", "source:4: payment.each: must be the path of one list"},
		{"github", start + "decimals: {BTC: 8}", "source:4: payment.decimals.BTC: must start with a number"},
		{"github", start + "cases:\n    - when: a\n      due: total", "source:6: payment.cases[0].due: needs a currency"},
		{"github", start + "cases:\n    - kind: payout\n    - when: a", "source:6: payment.cases[1]: is never reached"},
		{"github", "payment:\n  id: id\n  outcome: {field: s, done: a}", "source:3: payment.outcome.done: unknown field"},
		{"github", "payment:\n  id: id\n  outcome: {field: s, paid: a, failed: A}", `source:3: payment.outcome.failed: lists "A" twice`},
		{"github", "payment:\n  id: id\n  outcome: {paid: a}", "source:3: payment.outcome: needs a field"},
		{"github", "payment:\n  id: id", "source:1: payment.outcome: needs statuses"},
		{"github", "payment:\n  order_id: id", "source:1: payment.id: is missing"},
		{"github", "payment: &p {id: a, cases: [*p]}", "has too many levels of cases"},
		{"stripe", "payment:\n  kind: payout", "source:2: payment.kind: cannot be changed alone"},
		{"adyen", "payment:\n  order_id: .additionalData.order", "source:2: payment.order_id: this provider does not sign that field"},
		{"adyen", "payment:\n  flags: {test: live = false}", "source:2: payment.flags.test: this provider does not sign that field"},
		{"cryptomus", "payment:\n  order_id: sign", "source:2: payment.order_id: is the signature"},
	} {
		_, err := applyFields(t, c.preset, c.fields)
		testenv.Contains(t, fmt.Sprint(err), c.want)
	}
	_, err := scheme.Parse("scheme", []byte("algorithm: hmac-sha256\nsigned: '{method}'\nsignature: {header: S}\n"+
		"insecure_unsigned_body: true"+chargeBlock))
	testenv.Contains(t, fmt.Sprint(err), "scheme:5: payment: needs a signed body")
}

// A payer can replace a transaction before it confirms, to raise its fee or to take the money back.
func TestBTCPayCountsNoReplacedTransaction(t *testing.T) {
	s := loadPreset(t, "btcpay")
	event := func(eventType, rest string) payment.Report {
		return onlyReport(t, s, fmt.Sprintf(`{"type":%q,"invoiceId":"inv","timestamp":1790000000%s}`, eventType, rest))
	}
	transfer := func(eventType, status string) func(hash, value string) payment.Report {
		return func(hash, value string) payment.Report {
			const members = `,"paymentMethodId":"BTC-CHAIN","payment":{"id":"%s-0","value":%q,"status":%q}`
			return event(eventType, fmt.Sprintf(members, hash, value, status))
		}
	}
	seen, confirmed := transfer("InvoiceReceivedPayment", "Processing"), transfer("InvoicePaymentSettled", "Settled")
	instant, settled := transfer("InvoiceReceivedPayment", "Settled"), event("InvoiceSettled", "")
	for name, story := range map[string]struct {
		reports []payment.Report
		want    string
	}{
		"a higher fee":       {[]payment.Report{seen("a", "0.5"), seen("b", "0.5"), confirmed("b", "0.5"), settled}, "0.5"},
		"money taken back":   {[]payment.Report{seen("a", "0.1"), seen("b", "9"), confirmed("a", "0.1"), settled}, "0.1"},
		"two parts":          {[]payment.Report{seen("a", "1"), seen("b", "2"), confirmed("a", "1"), confirmed("b", "2"), settled}, "3"},
		"not paid yet":       {[]payment.Report{seen("a", "1"), seen("b", "2"), confirmed("a", "1")}, "3"},
		"no confirmations":   {[]payment.Report{seen("a", "1"), seen("b", "2"), settled}, "3"},
		"settled at arrival": {[]payment.Report{instant("a", "1"), confirmed("b", "2"), settled}, "3"},
	} {
		for range 2 {
			if got := payment.Fold(story.reports).Received; got == nil || got.Value.String() != story.want {
				t.Errorf("%s: received %v, want %s", name, got, story.want)
			}
			slices.Reverse(story.reports)
		}
	}
}

func TestNoItemOfABatchIsDropped(t *testing.T) {
	const count = 12_000
	items := make([]string, count)
	for i := range items {
		items[i] = fmt.Sprintf(`{"id":"EV%d","created_at":"2026-01-01T00:00:00.%05dZ","resource_type":"payments",`+
			`"action":"confirmed","links":{"payment":"PM%[1]d"}}`, i, i)
	}
	reports := loadPreset(t, "gocardless").Reports([]byte(`{"events":[7,` + strings.Join(items, ",") + `]}`))
	if len(reports) != count {
		t.Fatalf("got %d reports", len(reports))
	}
	if last := reports[count-1]; last.ID != "PM11999" || last.EventID != "EV11999" || last.At != 1767225600119 {
		t.Errorf("the last report is %+v", last)
	}
}

func TestOutcomeOfAWord(t *testing.T) {
	for _, line := range []string{
		"stripe payment succeeded paid", "stripe payment complete ", "stripe payment canceled failed",
		"stripe payment failed failed", "stripe payout in_transit confirming", "stripe payment nonsense ",
		"btcpay payment settled paid", "btcpay payment InvoiceExpired expired", "btcpay payout Completed paid",
		"binance-pay payment PAID paid", "binance-pay payment REFUNDED ", "binance-pay payment REFUND_SUCCESS ",
		"bitpay payment paid confirming", "bitpay payment success ", "cryptomus payment cancel expired",
		"cryptomus payout cancel failed", "adyen payment AUTHORISATION:true paid", "coinbase-commerce payment UNRESOLVED ",
		"coinpayments-ipn payout 1 pending", "square payment COMPLETED paid", "generic payment reversed reversed",
		"paystack payment success paid", "cloudpayments payment Completed paid", "github payment paid ",
	} {
		words := strings.Split(line, " ")
		s := loadPreset(t, words[0])
		if got := s.OutcomeOf(payment.Kind(words[1]), words[2]); string(got) != words[3] {
			t.Errorf("%s: got %q", line, got)
		}
	}
	if words := loadPreset(t, "btcpay").StatusWords(); !slices.Contains(words, "Settled") || !slices.Contains(words, "InvoiceRefund") {
		t.Errorf("got %v", words)
	}
}

func TestRanksFollowOutcomes(t *testing.T) {
	ranks := func(s *scheme.Scheme, statuses string) (text string) {
		for status := range strings.FieldsSeq(statuses) {
			rank, final := s.Rank(status)
			text += fmt.Sprint(rank, map[bool]string{true: "!"}[final], " ")
		}
		return strings.TrimSpace(text)
	}
	const own = "statuses: {ranks: [waiting, partially_paid], final: [expired, finished], after_final: refunded}"
	for _, c := range []struct{ preset, fields, statuses, want string }{
		{"generic", "", "new sending expired failed underpaid PAID disputed reversed refunded odd",
			"10 50 970! 980! 990 1000! 1010! 1020! 1030! 0"},
		{"nowpayments", "", "sending partially_paid finished REJECTED", "40 990 1000! 980!"},
		{"nowpayments", own, "partially_paid expired finished refunded", "20 1000! 1000! 0"},
		{"bitpay", "", "paid expired confirmed complete", "20 970! 995 1000!"},
		{"stripe", "", "complete void", "1000! 1000!"},
	} {
		if got := ranks(presetWith(t, c.preset, c.fields), c.statuses); got != c.want {
			t.Errorf("%s, %s: got %s, want %s", c.preset, c.statuses, got, c.want)
		}
	}
}

func TestHappenedAt(t *testing.T) {
	for _, c := range []struct {
		fields, created string
		want            int64
	}{
		{"", "1790000000", 1790000000000}, {"", "1790000000123", 1790000000123}, {"", "200", 200_000},
		{"", `"2026-09-21T16:13:20.5+02:00"`, 1790000000500}, {"", `"soon"`, 0}, {"", "1e99", 0}, {"", "-1", 0}, {"", "0", 0},
		{"object_id: data.id", "1790000000", 0}, {"status: type", "1790000000", 0},
		{"{object_id: data.id, event_time: created}", "1790000000", 1790000000000},
	} {
		keys := []keyring.Key{{ID: "v1", Secret: keyring.NewSecret("whsec_1")}}
		v := testenv.Must(scheme.NewVerifier(presetWith(t, "stripe", c.fields), keys, scheme.Policy{}))(t)
		request := scheme.Request{Method: http.MethodPost, Header: http.Header{}, At: time.Now()}
		request.Body = []byte(`{"type":"customer.subscription.updated","created":` + c.created + `}`)
		proof := testenv.Must(v.Verify(t.Context(), testenv.Must(v.Sign(request, ""))(t)))(t)
		if got := proof.Event().HappenedAt; got.IsZero() != (c.want == 0) || c.want != 0 && got.UnixMilli() != c.want {
			t.Errorf("%s, %s: got %v", c.fields, c.created, got)
		}
	}
}

func TestSamplesArePaid(t *testing.T) {
	for _, name := range presets.Names() {
		s := loadPreset(t, name)
		if !s.HasPayments() || s.OnlyHints() {
			continue
		}
		body, _ := s.Sample("abc")
		r, reads := onlyReport(t, s, string(s.Pack(body))), s.Describe().Payments.Reads
		hasAmount := r.Price != nil || r.Received != nil
		if r.Outcome != payment.Paid || r.Kind != payment.KindPayment || !strings.Contains(r.ID, "abc") || r.Unreadable != nil ||
			slices.Contains(reads, "order id") && r.OrderID == "" || slices.Contains(reads, "price") && !hasAmount {
			t.Errorf("%s: got %s", name, summary([]payment.Report{r}))
		}
	}
}

func FuzzReports(f *testing.F) {
	var schemes []*scheme.Scheme
	for _, name := range presets.Names() {
		schemes = append(schemes, loadPreset(f, name))
	}
	for _, c := range moneyCases(f) {
		f.Add(uint8(slices.Index(presets.Names(), c.Provider)), []byte(c.Body))
	}
	f.Fuzz(func(t *testing.T, preset uint8, body []byte) {
		for _, r := range schemes[int(preset)%len(schemes)].Reports(body) {
			for _, text := range append([]string{r.ID, r.EventID, r.OrderID, r.Status, r.Network}, r.Transactions...) {
				if len(text) > payment.MaxText || !utf8.ValidString(text) || strings.ContainsRune(text, 0) {
					t.Errorf("a report has the text %q", text)
				}
			}
			if r.ID == "" || r.At < 0 || r.Outcome != "" && r.Outcome.Rank() == 0 || r.Data("", "").PaymentID != r.ID {
				t.Errorf("got %+v", r)
			}
		}
	})
}

func BenchmarkReports(b *testing.B) {
	cases := moneyCases(b)
	c := cases[slices.IndexFunc(cases, func(c moneyCase) bool { return c.Provider == "stripe" })]
	s, body := loadPreset(b, c.Provider), []byte(c.Body)
	b.ReportAllocs()
	for b.Loop() {
		s.Reports(body)
	}
}
