package scheme_test

import (
	"fmt"
	"testing"

	"github.com/postern/postern/internal/payment"
	"github.com/postern/postern/internal/scheme"
	"github.com/postern/postern/internal/testenv"
)

func TestSequencesThatCouldBeMisread(t *testing.T) {
	const (
		deposit = `{"type":"wallet","uuid":"u","payer_currency":"USDT","payment_amount":"5",`
		euros   = `"amount":{"value":"20.00","currency":"EUR"}}`
		bare    = `{"resource":"payment","id":"tr_1","status":"paid",` + euros
	)
	for _, c := range []struct {
		preset string
		bodies []string
		// want is the outcome, the price, the received amount and the network.
		want string
	}{
		{"nowpayments", []string{`{"payment_id":1,"payment_status":"finished","price_amount":9,"price_currency":"usdttrc20",` +
			`"actually_paid":1,"pay_currency":"btc"}`}, "paid &{9 USDT} &{1 BTC} "},
		{"cryptomus", []string{deposit + `"status":"confirm_check","txid":null}`, deposit + `"status":"paid","txid":"a"}`},
			"paid <nil> &{5 USDT} "},
		{"heleket", []string{deposit + `"status":"paid","txid":"a"}`, deposit + `"status":"confirm_check","txid":"b"}`},
			"paid <nil> &{5 USDT} "},
		{"mollie", []string{bare, `{"resource":"refund","id":"re_1","paymentId":"tr_1","status":"refunded",` + euros},
			"refunded &{20.00 EUR} &{20.00 EUR} "},
		{"mollie", []string{bare, `{"resource":"chargeback","id":"chb_1","paymentId":"tr_1","reversedAt":null,` + euros},
			"disputed &{20.00 EUR} &{20.00 EUR} "},
		{"paystack", []string{`{"event":"charge.success","data":{"reference":"r","status":"success","amount":100,` +
			`"requested_amount":0,"currency":"NGN"}}`}, "paid &{1.00 NGN} &{1.00 NGN} "},
	} {
		s := testenv.Must(scheme.Preset(c.preset))(t)
		var reports []payment.Report
		for _, body := range c.bodies {
			reports = append(reports, s.Reports([]byte(body))...)
		}
		f := payment.Fold(reports)
		if got := fmt.Sprintf("%s %v %v %s", f.Outcome, f.Price.Money(), f.Received.Money(), f.Network); got != c.want {
			t.Errorf("%s: got %q, want %q, for %s", c.preset, got, c.want, c.bodies)
		}
	}
}
