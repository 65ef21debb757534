package gateway_test

import (
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/scheme"
	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/test/internal/apptest"
)

// A series is several events of one provider that differ only in $X. $TRY is what
// changes with each attempt.
type series struct {
	name, provider, body string
	values               []string
}

func (s series) attempt(value, try string) string {
	return strings.NewReplacer("$X", value, "$TRY", try).Replace(s.body)
}

func similarEvents() []series {
	two := []string{"1", "2"}
	all := []series{
		{"reports of two accounts", "adyen", "report.csv::REPORT_AVAILABLE:true:$TRY:Shop$X", two},
		{"refunds without refundInfo", "binance-pay",
			`{"bizType":"PAY_REFUND","bizIdStr":"42","bizStatus":"REFUND_SUCCESS","data":"{\"totalFee\":9,\"transactTime\":$X}"}`, two},
		{"part refunds", "bitpay",
			`{"event":{"name":"refund_success"},"data":{"id":"r$X","invoice":"42","status":"success","currentTime":$TRY}}`, two},
		{"confirmations", "coinpayments-ipn", "ipn_id=$TRY&ipn_type=api&txn_id=42&status=1&received_amount=1&received_confirms=$X", two},
		{"confirmations", "coinpayments-v2",
			`{"id":"d$TRY","type":"InvoicePending","invoice":{"id":"42","payments":[{"hotWallet":{"confirmations":$X}}]}}`,
			[]string{"1", "2", "3"}},
		{"addresses", "coinpayments-v2",
			`{"id":"d$TRY","type":"invoicePaymentCreated","invoice":{"id":"42","payments":[{"address":"a$X"}]}}`, two},
		{"a part confirms", "coinspaid",
			`{"id":42,"type":"invoice","status":"processing","transactions":[{"id":1,"confirmations":"$X"}]}`, two},
		{"bare payments", "mollie", `{"resource":"payment","id":"tr_42","status":"$X"}`, []string{"authorized", "paid"}},
		{"mempool", "moralis",
			`{"confirmed":false,"chainId":"btc","streamId":"s","retries":$TRY,"block":{"hash":"mempool"},"txs":[{"txid":"t$X"}]}`,
			strings.Fields("1 2 3 4 5 6 7 8 9 10 11")},
		{"a part confirms", "oxapay",
			`{"track_id":"42","type":"invoice","status":"Paying","txs":[{"tx_hash":"0x1","status":"$X"}]}`,
			[]string{"confirming", "confirmed"}},
		{"confirmations", "oxapay",
			`{"track_id":"42","type":"invoice","status":"Paying","txs":[{"tx_hash":"0x1","confirmations":$X}]}`, two},
		{"pending transactions", "plisio", "txn_id=42&status=pending&amount=0&tx_urls=$X", []string{"a", "a,b"}},
		{"confirmations", "plisio", "txn_id=42&status=pending&amount=0&tx_urls=a&confirmations=$X", two},
		{"pending transactions", "plisio-json",
			`{"txn_id":"42","status":"pending","amount":"0","tx_urls":[$X]}`, []string{`"a"`, `"a","b"`}},
	}
	for _, provider := range []string{"cryptomus", "heleket"} {
		all = append(all,
			series{"a failure becomes final", provider,
				`{"type":"payout","uuid":"42","status":"fail","is_final":$X}`, []string{"false", "true"}},
			series{"deposits to one wallet", provider,
				`{"type":"wallet","uuid":"42","status":"paid","payment_amount":"5","txid":"t$X"}`, two})
	}
	return append(all, similarProcessorEvents()...)
}

func TestSimilarEventsAreEachDelivered(t *testing.T) {
	t.Parallel()
	signers := allSigners(t)
	for _, c := range similarEvents() {
		t.Run(c.provider+"/"+c.name, func(t *testing.T) {
			s, app := signers[c.provider], apptest.New(t, nil)
			r := startPreset(t, c.provider, s, to(app, ""))
			for _, value := range c.values {
				line := r.logged(func() { r.post(s.sign("", c.attempt(value, "1"), time.Now())) })
				if line["verification_result"] != "verified" {
					t.Fatalf("the event with %s got %v", value, line)
				}
			}
			retry := r.logged(func() { r.post(s.sign("", c.attempt(c.values[0], "2"), time.Now().Add(-time.Minute))) })
			if !slices.Contains([]string{"duplicate", "replay"}, retry["verification_result"]) || retry["level"] != "INFO" {
				t.Errorf("a retry got %v", retry)
			}
			r.settled(model.Delivered, len(c.values))
			if got := len(app.Received()); got != len(c.values) {
				t.Errorf("the app got %d deliveries, want %d", got, len(c.values))
			}
		})
	}
}

// presetVerifier returns a source's verifier, without starting a gateway.
func presetVerifier(t *testing.T, name string, s signer) *scheme.Verifier {
	t.Helper()
	file := filepath.Join(t.TempDir(), "postern.yaml")
	yaml := source("provider: "+name, "keys: [{id: v1, "+s.key+"}]", "public_url: "+publicURL, "account: "+account,
		"insecure_any_account: true")
	testenv.Check(t, os.WriteFile(file, []byte(yaml), 0o600))
	loader := config.NewLoader(file, func(string) (string, bool) { return "", false })
	return testenv.Must(loader.Load())(t).Sources[0].Verifier
}

// signedEvent signs a body at a fixed time. It returns the event, and the body as sent.
func signedEvent(t *testing.T, v *scheme.Verifier, s signer, id, body string) (scheme.Event, string) {
	t.Helper()
	at := time.Unix(1_800_000_000, 0)
	header, sent := s.sign(id, body, at)
	proof := testenv.Must(v.Verify(t.Context(), scheme.Request{Method: http.MethodPost, Header: header, Body: []byte(sent), At: at}))(t)
	return proof.Event(), sent
}

// A preset has the provider's own event id, or lists all that a retry changes.
func TestRetriesAreNotSuspect(t *testing.T) {
	t.Parallel()
	own := strings.Fields(`alchemy btcpay checkout-com circle cobo coinbase-cdp coinbase-commerce fireblocks fireblocks-legacy
		gitlab gocardless paddle square standard-webhooks stripe airwallex authorize-net bridge-xyz bvnk`)
	signers := allSigners(t)
	for _, name := range bodyPresets() {
		c, s := integrations()[name], signers[name]
		v := presetVerifier(t, name, s)
		attempt := func(try int) (scheme.Event, string) {
			return signedEvent(t, v, s, "e1", strings.NewReplacer("$ID", "e1", "$TRY", strconv.Itoa(try), "$STATUS",
				c.done).Replace(c.body))
		}
		_, first := attempt(1)
		retry, _ := attempt(2)
		if retry.OwnID != slices.Contains(own, name) {
			t.Errorf("%s: OwnID is %v", name, retry.OwnID)
		}
		// The generic preset cannot know what its senders change.
		got := retry.Compare([]byte(first))
		if got.Identity != retry.Identity || len(got.Differs) > 0 && !retry.OwnID && name != "generic" {
			t.Errorf("%s: a retry has another identity, or differs in %q", name, got.Differs)
		}
	}
}

// These events merge, because nothing signed tells them apart. The operator is told.
func TestPresetsNameWhatMerges(t *testing.T) {
	t.Parallel()
	for provider, example := range map[string]string{
		"adyen": "ISSUER_COMMENTS", "binance-pay": "refundInfo", "bitpay": "invoice_refundComplete",
		"paystack": "refund.pending", "revolut": "second decline", "shopify": "shop/redact",
	} {
		testenv.Contains(t, strings.Join(testenv.Must(scheme.Preset(provider))(t).Notes, " "), example)
	}
}
