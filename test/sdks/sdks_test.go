// Package sdks_test points providers' own SDKs at the mocks with which lookups are tested. So a mock's paths,
// authentication, envelopes and pages are not only our belief.
package sdks_test

import (
	"encoding/json"
	"errors"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/stripe/stripe-go/v85"

	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/internal/testenv/providermock"
)

// A reading is what an SDK has read from a mock.
type reading struct {
	Order                       string
	UnknownFails, WrongKeyFails bool
	List, Others                []string
}

// listed is more than a page. Mollie's SDK takes only ids of this form, and no other SDK minds.
var listed = []string{"tr_1", "tr_2", "tr_3"}

// start returns a mock with the listed payments and one older payment, and a time between them.
func start(t *testing.T, provider string) (mock *providermock.Server, since time.Time) {
	mock, since = providermock.Start(t, provider), time.Date(2027, 1, 15, 10, 0, 0, 0, time.UTC)
	for _, id := range listed {
		mock.PutAt("payments", id, providermock.Paid(provider, id, since), since)
	}
	mock.PutAt("payments", "tr_old", providermock.Paid(provider, "tr_old", since), since.Add(-time.Second))
	for _, collection := range []string{"payouts", "refunds", "orders", "charges", "sessions", "disputes"} {
		mock.Put(collection, "x", `{"id":"`+collection+`"}`)
	}
	for _, collection := range []string{"chargebacks", "adjustments", "sessions", "disputes"} {
		mock.Put(collection, "tr_1", `[{"id":"`+collection+`","resource":"chargeback","items":[],"totals":{},"_links":{}}]`)
	}
	return mock, since
}

func TestNodeSDKs(t *testing.T) {
	t.Parallel()
	node := testenv.Program(t, "node")
	if _, err := os.Stat("testdata/node_modules"); err != nil && os.Getenv("POSTERN_TEST_STRICT") == "" {
		testenv.Skip(t, `the providers' SDKs are not installed; "make test" installs them`)
	}
	for provider, want := range map[string]reading{
		"bitpay":       {},
		"checkout-com": {},
		"gocardless":   {List: listed, Others: []string{"payouts", "refunds"}},
		"mercadopago":  {Others: []string{"disputes"}},
		"midtrans":     {},
		"mollie":       {Others: []string{"chargebacks"}},
		"nowpayments":  {},
		"opennode":     {Others: []string{"payouts"}},
		"paddle":       {List: listed, Others: []string{"adjustments"}},
		"paypal":       {Others: []string{"refunds"}},
		"paystack":     {Others: []string{"payouts"}},
		"razorpay":     {List: listed, Others: []string{"orders"}},
		"square":       {Others: []string{"payouts"}},
		"xendit":       {},
	} {
		t.Run(provider, func(t *testing.T) {
			t.Parallel()
			mock, since := start(t, provider)
			// Some SDKs speak only HTTPS, and Mollie's has a fixed list of authorities.
			server := httptest.NewTLSServer(mock)
			defer server.Close()
			//nolint:gosec // The arguments are this test's own.
			ask := exec.CommandContext(t.Context(), node, "testdata/ask.cjs",
				provider, server.URL, providermock.Key, providermock.Secret, since.Format(time.RFC3339))
			var complaints strings.Builder
			ask.Env, ask.Stderr = []string{"NODE_TLS_REJECT_UNAUTHORIZED=0"}, &complaints
			output, err := ask.Output()
			if err != nil {
				t.Fatalf("%v: %s", err, &complaints)
			}
			var got reading
			testenv.Check(t, json.Unmarshal(output, &got))
			compare(t, got, want)
		})
	}
}

func compare(t *testing.T, got, want reading) {
	t.Helper()
	want.Order, want.UnknownFails, want.WrongKeyFails = "1042", true, true
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("the SDK has read something else (-want +got):\n%s", diff)
	}
}

func TestStripeSDK(t *testing.T) {
	t.Parallel()
	mock, since := start(t, "stripe")
	backends := stripe.WithBackends(stripe.NewBackendsWithConfig(&stripe.BackendConfig{
		URL: &mock.URL, LeveledLogger: &stripe.LeveledLogger{Level: stripe.LevelNull},
	}))
	ctx, client := t.Context(), stripe.NewClient(providermock.Key, backends)
	expanded := &stripe.PaymentIntentRetrieveParams{Expand: []*string{new("latest_charge")}}

	got := reading{Order: testenv.Must(client.V1PaymentIntents.Retrieve(ctx, "tr_1", expanded))(t).Metadata["order_id"]}
	_, err := client.V1PaymentIntents.Retrieve(ctx, "tr_unknown", expanded)
	refusal, ok := errors.AsType[*stripe.Error](err)
	got.UnknownFails = ok && refusal.Code == stripe.ErrorCodeResourceMissing
	_, err = stripe.NewClient("another-key", backends).V1PaymentIntents.Retrieve(ctx, "tr_1", expanded)
	got.WrongKeyFails = err != nil

	recent := &stripe.PaymentIntentListParams{
		CreatedRange: &stripe.RangeQueryParams{GreaterThanOrEqual: since.Unix()}, Expand: []*string{new("data.latest_charge")},
	}
	for intent, err := range client.V1PaymentIntents.List(ctx, recent).All(ctx) {
		testenv.Check(t, err)
		got.List = append(got.List, intent.ID)
	}

	mock.Put("connected", "pi_1", `{"id":"connected"}`)
	expanded.SetStripeAccount(providermock.Account)
	got.Others = []string{
		testenv.Must(client.V1PaymentIntents.Retrieve(ctx, "pi_1", expanded))(t).ID,
		testenv.Must(client.V1Charges.Retrieve(ctx, "x", nil))(t).ID,
		testenv.Must(client.V1Refunds.Retrieve(ctx, "x", nil))(t).ID,
		testenv.Must(client.V1Payouts.Retrieve(ctx, "x", nil))(t).ID,
		testenv.Must(client.V1Disputes.Retrieve(ctx, "x", nil))(t).ID,
		client.V1Disputes.List(ctx, &stripe.DisputeListParams{PaymentIntent: new("tr_1")}).Data()[0].ID,
		testenv.Must(client.V1CheckoutSessions.Retrieve(ctx, "x", nil))(t).ID,
		client.V1CheckoutSessions.List(ctx, &stripe.CheckoutSessionListParams{PaymentIntent: new("tr_1")}).Data()[0].ID,
	}
	others := []string{"connected", "charges", "refunds", "payouts", "disputes", "disputes", "sessions", "sessions"}
	compare(t, got, reading{List: listed, Others: others})
}
