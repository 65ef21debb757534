package bench

import (
	"bytes"
	"fmt"
	"strconv"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/stripe/stripe-go/v85/webhook"

	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/keyring"
	"github.com/postern/postern/test/internal/apptest"
	"github.com/postern/postern/verify"
)

// BenchmarkSignature checks one request with us and with the provider's own
// library in turn, and reports how many times as fast we are.
func BenchmarkSignature(b *testing.B) {
	const secret = apptest.Secret
	for _, size := range []int{1 << 10, 64 << 10} {
		body := bytes.Repeat([]byte("x"), size)
		b.Run(fmt.Sprintf("stripe/%dKiB", size>>10), func(b *testing.B) {
			signature := webhook.GenerateTestSignedPayload(&webhook.UnsignedPayload{Payload: body, Secret: secret}).Header
			header := testenv.Header("Stripe-Signature", signature)
			compareSignature(b, "stripe", verify.Request{Header: header, Body: body},
				func() error { return webhook.ValidatePayload(body, signature, secret) })
		})
		b.Run(fmt.Sprintf("standard-webhooks/%dKiB", size>>10), func(b *testing.B) {
			theirs, now := testenv.Must(standardwebhooks.NewWebhook(secret))(b), time.Now()
			header := testenv.Header("Webhook-Id", "msg_1", "Webhook-Timestamp", strconv.FormatInt(now.Unix(), 10),
				"Webhook-Signature", testenv.Must(theirs.Sign("msg_1", now, body))(b))
			compareSignature(b, "standard-webhooks", verify.Request{Header: header, Body: body},
				func() error { return theirs.Verify(body, header) })
		})
	}
}

func compareSignature(b *testing.B, provider string, r verify.Request, theirs func() error) {
	keys := []keyring.Key{{ID: "v1", Secret: keyring.NewSecret(apptest.Secret)}}
	v := testenv.Must(verify.New(verify.Config{Provider: provider, Keys: keys}))(b)
	ctx := b.Context()
	ours := func() error {
		_, err := v.Verify(ctx, r)
		return err
	}
	// Turns are long enough for each side to pay for its own garbage.
	turn := (16 << 20) / len(r.Body)
	var spent [2]time.Duration
	for b.Loop() {
		for side, check := range []func() error{ours, theirs} {
			start := time.Now()
			for range turn {
				if err := check(); err != nil {
					b.Fatal(err)
				}
			}
			spent[side] += time.Since(start)
		}
	}
	b.ReportMetric(float64(spent[0])/float64(b.N*turn), "ns/op")
	b.ReportMetric(float64(spent[1])/float64(spent[0]), "times-as-fast")
	b.ReportMetric(testing.AllocsPerRun(100, func() { _ = ours() }), "allocs/op")
}
