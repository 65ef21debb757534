package posterntest_test

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"testing"

	"github.com/postern/postern"
	"github.com/postern/postern/inbox"
	"github.com/postern/postern/internal/scheme"
	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/keyring"
	"github.com/postern/postern/posterntest"
	"github.com/postern/postern/verify"
)

const secret = "whsec_YW4gYXBwJ3Mgc2VjcmV0LCBmb3IgdGVzdHMgYWxvbmU="

// These sign a header, the URL, a re-serialised body, and a field of the body.
func TestSendReachesTheHandlerOnce(t *testing.T) {
	for _, provider := range []string{"generic", "standard-webhooks", "shopify", "square", "nowpayments", "cryptomus"} {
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
