package posterntest_test

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/postern/postern"
	"github.com/postern/postern/inbox"
	"github.com/postern/postern/internal/scenario"
	"github.com/postern/postern/internal/scheme"
	"github.com/postern/postern/internal/spec"
	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/keyring"
	"github.com/postern/postern/posterntest"
	"github.com/postern/postern/verify"
)

const secret = "whsec_YW4gYXBwJ3Mgc2VjcmV0LCBmb3IgdGVzdHMgYWxvbmU="

// These sign a header, the URL, a re-serialised body, and a field of the body. The last three use a GET, a token and
// an envelope.
func TestSendReachesTheHandlerOnce(t *testing.T) {
	for _, provider := range []string{
		"generic", "standard-webhooks", "shopify", "square", "nowpayments", "cryptomus", "blockonomics", "xendit", "liqpay",
	} {
		t.Run(provider, func(t *testing.T) {
			calls, result := 0, error(nil)
			g := posterntest.Start(t, postern.Config{Sources: []postern.Source{{
				Name: "shop",
				Verify: verify.Config{
					Provider: provider, Keys: []keyring.Key{{ID: "v1", Secret: keyring.NewSecret(secret)}},
				},
				AllowIPs: []netip.Prefix{netip.MustParsePrefix("203.0.113.0/24")},
				Deliver: []postern.Destination{{Handle: func(context.Context, *inbox.Delivery) error {
					calls++
					return result
				}}},
			}}})
			send := func(id, want string, wantCalls int) {
				t.Helper()
				body, _ := testenv.Must(scheme.Preset(provider))(t).Sample(id)
				if err := g.Send("shop", string(body)); fmt.Sprint(err) != want || calls != wantCalls {
					t.Errorf("got %v after %d calls, want %s after %d", err, calls, want, wantCalls)
				}
			}
			send("1", "<nil>", 1)
			send("1", "<nil>", 1)
			result = inbox.Permanent(errors.New("no such order"))
			send("2", "handler: no such order", 2)
			testenv.Contains(t, fmt.Sprint(g.Send("other", "{}")), "no such source")
		})
	}
}

func describe(m *inbox.PaymentMessage) string {
	credit := "unknown"
	if m.Data.Credit != nil {
		credit = m.Data.Credit.Amount
	}
	return strings.TrimSpace(fmt.Sprint(m.Type, " ", m.Data.OrderID, " ", credit, " ", m.Data.Review))
}

// shop starts a gateway whose handler notes each payment message, and then returns the result.
func shop(t *testing.T, provider verify.Config, result *error) (*posterntest.Gateway, *[]string) {
	var told []string
	provider.Keys = []keyring.Key{{ID: "v1", Secret: keyring.NewSecret(testenv.Must(scheme.Preset(provider.Provider))(t).NewSecret())}}
	provider.Account = "shop1" // Some providers sign it.
	note := func(_ context.Context, d *inbox.Delivery) error {
		told = append(told, describe(d.Payment))
		return *result
	}
	sources := []postern.Source{{Name: "shop", Verify: provider, Deliver: []postern.Destination{{Payments: true, Handle: note}}}}
	return posterntest.Start(t, postern.Config{Sources: sources}), &told
}

func TestPlayWaitsForEachMessage(t *testing.T) {
	t.Parallel()
	var result error
	g, told := shop(t, verify.Config{Provider: "stripe", Expect: map[string][]string{"account": {"acct_1"}}}, &result)
	want := func(err error, messages ...string) {
		t.Helper()
		if diff := cmp.Diff(messages, *told); err != nil || diff != "" {
			t.Errorf("got %v, and (-want +got):\n%s", err, diff)
		}
		*told = nil
	}
	want(g.Play("shop", posterntest.Scenario{Name: "refunded", OrderID: "1", Amount: "1.5", Currency: "KWD"}),
		"payment.pending 1 0.000", "payment.paid 1 1.500", "payment.refunded 1 0.000")
	want(g.Play("shop", posterntest.Scenario{Name: "shuffled", OrderID: "2"}), "payment.paid 2 20.00")

	want(g.RegisterOrder(postern.Order{ID: "3", Amount: "25", Currency: "USD"}))
	want(g.Play("shop", posterntest.Scenario{Name: "shuffled", OrderID: "3"}), "payment.review 3 0.00 amount_differs")
	want(g.RegisterOrder(postern.Order{ID: "3", Amount: "20", Currency: "USD"}), "payment.paid 3 20.00")

	testenv.Contains(t, fmt.Sprint(g.Play("shop", posterntest.Scenario{Name: "overpaid"})), "does not exist for stripe")
	result = errors.New("no stock")
	testenv.Contains(t, fmt.Sprint(g.Play("shop", posterntest.Scenario{Name: "paid"})), "payment_intent.created", "handler: no stock")
}

// The messages that send computes without a gateway must be those that a gateway sends.
func TestEveryScenarioThroughAGateway(t *testing.T) {
	t.Parallel()
	for _, preset := range scenario.Providers() {
		t.Run(preset, func(t *testing.T) {
			t.Parallel()
			s := testenv.Must(scheme.Preset(preset))(t)
			g, told := shop(t, verify.Config{Provider: preset}, new(error))
			for _, name := range scenario.Of(preset) {
				run := testenv.Must(scenario.New(s, nil, scenario.Options{Name: name, OrderID: name}))(t)
				var want []string
				for _, m := range scenario.Messages(&spec.Source{Scheme: s}, run.Callbacks, time.Now()) {
					want = append(want, describe(&m.PaymentMessage))
				}
				*told = nil
				testenv.Check(t, g.Play("shop", posterntest.Scenario{Name: name, OrderID: name}))
				if diff := cmp.Diff(want, *told); len(want) == 0 || diff != "" {
					t.Errorf("%s (-computed +sent):\n%s", name, diff)
				}
			}
		})
	}
}
