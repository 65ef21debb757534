package browser_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/postern/postern/test/internal/site"
	"github.com/postern/postern/test/internal/stripetest"
)

func TestAskTheProvider(t *testing.T) {
	t.Parallel()
	s, provider := site.New(t), stripetest.New(t)
	s.Settings = provider.Lookup(stripetest.Key)
	s.Configure(nil, namedTokens)
	s.Start("serve")
	provider.FailAll(http.StatusBadGateway)
	s.Post(stripetest.Event("pi_1")).Want(t, http.StatusOK, "ok")

	b := newBrowser(t, s)
	b.open("/review")
	b.signIn(onCallToken)
	b.press("pi_1")
	b.sees("still waiting for the provider's API")
	b.press("Ask the provider now")
	b.until(`document.querySelector('.notice.bad')?.innerText.includes('The lookup failed')`)

	provider.FailAll(0)
	b.press("Ask the provider now")
	b.until(`document.querySelector('.notice.bad')?.innerText.includes('does not know this payment')`)
	b.sees("stolen signing secret")

	// The provider's text stays text.
	provider.Put(stripetest.Intent{ID: "pi_1", Status: "<i>odd</i>", Created: time.Now()})
	b.press("Ask the provider now")
	b.sees(`says "<i>odd</i>". The payment is in review`)

	provider.Put(stripetest.Intent{ID: "pi_1", Status: "succeeded", Created: time.Now()})
	b.press("Ask the provider now")
	b.sees(`says "succeeded". The payment's outcome is paid.`)
	b.press("Ask the provider now")
	b.sees("GET /v1/payment_intents/{id}", "answered 502", "<i>odd</i>", "The result was the same", "Price 20.00 USD")
	if evaluate[bool](b, `document.querySelector('.timeline i') !== null`) {
		t.Error("the provider's status became markup")
	}
}
