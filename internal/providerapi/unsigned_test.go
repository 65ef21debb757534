package providerapi_test

import (
	"strings"
	"testing"

	"github.com/postern/postern/internal/scheme/lookup"
	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/internal/testenv/providermock"
	"github.com/postern/postern/keyring"
)

// The answers of these providers are tested through a whole gateway, in test/gateway.
func TestRefusalsOfUnsignedProviders(t *testing.T) {
	t.Parallel()
	for _, name := range providermock.UnsignedProviders() {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, name, provider{})
			if result := testenv.Must(askPayment(t, r.client, "42"))(t); result.Found {
				t.Errorf("an unknown payment gives %+v", result)
			}
			testenv.Check(t, r.client.Check(t.Context()))

			r.mock.Put("payments", "42", `{"id":"7","invoiceId":"7","external_id":"7","status":"paid","state":"PAID",
				"transaction_id":"7","order_id":"7","transaction_status":"settlement","PaymentId":"7","Status":"CONFIRMED"}`)
			_, err := askPayment(t, r.client, "42")
			wantFailure(t, err, lookup.Unusable, "another payment")

			wrong := clientOf(t, r.scheme, r.mock.URL)
			wrong.Access.Key = keyring.NewSecret("another-credential")
			wantFailure(t, wrong.Check(t.Context()), lookup.Denied, "the API key is wrong")

			for _, request := range r.scheme.API.Requests {
				for _, id := range []string{"", "..", "a/b", `a\b`, "a%2Fb", "a?b", "a#b", "a b", "a\n", strings.Repeat("a", 200)} {
					if request.Takes(id) {
						t.Errorf("the request %s takes the id %q", request.Name, id)
					}
				}
			}
		})
	}
}
