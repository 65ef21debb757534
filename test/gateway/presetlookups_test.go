package gateway_test

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v4"

	"github.com/postern/postern/internal/scheme"
	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/internal/testenv/providermock"
	"github.com/postern/postern/test/internal/apptest"
)

// A mockedTill is a till whose source has a preset, and asks the mock of that provider's API.
type mockedTill struct {
	*till
	mock   *providermock.Server
	signer signer
}

func openMockedTill(t *testing.T, name string, s signer) mockedTill {
	t.Helper()
	mock, app, api := providermock.Start(t, name), apptest.New(t, nil), testenv.Must(scheme.Preset(name))(t).API
	lookup := fmt.Sprintf("url: %q, api_key: %s", mock.URL, providermock.Key)
	if api.Needs("api_secret") {
		lookup += ", api_secret: " + providermock.Secret
	}
	settings := []string{
		"provider: " + name, "keys: [{id: v1, " + s.key + "}]", "public_url: " + publicURL,
		"lookup: {" + lookup + "}", to(app, "format: payment"),
	}
	if api.Needs("account") && name != "btcpay" { // BTCPay's callbacks name the store.
		settings = append(settings, "account: "+providermock.Account)
	}
	return mockedTill{&till{rig: start(t, source(settings...)), app: app}, mock, s}
}

func (x mockedTill) takes(body string) {
	x.t.Helper()
	if answer := x.post(x.signer.sign("e1", body, time.Now())); answer.Status != http.StatusOK {
		x.t.Fatalf("the callback got %d %s", answer.Status, answer.Body)
	}
}

func TestPresetsConfirmTheirPayments(t *testing.T) {
	t.Parallel()
	var genuine map[string]struct{ ID, Paid string }
	testenv.Check(t, yaml.Unmarshal(testenv.Must(os.ReadFile("../../internal/providerapi/testdata/answers.yaml"))(t), &genuine))
	signers := allSigners(t)
	for _, name := range providermock.Providers() {
		t.Run(name, func(t *testing.T) {
			x, id := openMockedTill(t, name, signers[name]), genuine[name].ID
			x.mock.Put("payments", id, providermock.Paid(name, id, time.Now()))
			x.takes(genuine[name].Paid)
			x.app.Await(1)
			m := messageOf(t, x.app.Received()[0])
			if !strings.HasPrefix(brief(m), id+" payment.paid 20") || m.Data.Via != "lookup" || m.Data.OrderID != "1042" {
				t.Errorf("the first message is %s", x.app.Received()[0].Body)
			}
		})
	}
}

func TestBatchOfRefundsLowersEachCredit(t *testing.T) {
	t.Parallel()
	x := openMockedTill(t, "gocardless", secretSigners(t)["gocardless"])
	var paid, refunds []string
	for _, id := range []string{"PM1", "PM2"} {
		x.mock.Put("payments", id, providermock.Paid("gocardless", id, time.Now()))
		x.mock.Put("refunds", "RF"+id, fmt.Sprintf(`{"id":"RF%s","links":{"payment":%[1]q}}`, id))
		paid = append(paid, fmt.Sprintf(`{"id":"EV%s","resource_type":"payments","action":"confirmed","links":{"payment":%[1]q}}`, id))
		refunds = append(refunds, fmt.Sprintf(`{"id":"EVRF%s","resource_type":"refunds","links":{"refund":"RF%[1]s"}}`, id))
	}
	x.takes(`{"events":[` + strings.Join(paid, ",") + `]}`)
	x.hears("PM1 payment.paid 20.00", "PM2 payment.paid 20.00")

	for _, id := range []string{"PM1", "PM2"} {
		x.mock.Put("payments", id, strings.Replace(providermock.Paid("gocardless", id, time.Now()), `_refunded":0`, `_refunded":500`, 1))
	}
	x.takes(`{"events":[` + strings.Join(refunds, ",") + `]}`)
	x.hears("PM1 payment.updated 15.00", "PM2 payment.updated 15.00")
}

func TestRevolutDisputeIsOpenedAndWon(t *testing.T) {
	t.Parallel()
	x := openMockedTill(t, "revolut", secretSigners(t)["revolut"])
	x.mock.Put("payments", "o1", providermock.Paid("revolut", "o1", time.Now()))
	x.takes(`{"event":"ORDER_COMPLETED","order_id":"o1"}`)
	x.hears("o1 payment.paid 20.00")

	const dispute = `{"id":"d1","state":%q,"amount":2000,"currency":"USD","payment":{"order_id":"o1"}}`
	x.mock.Put("disputes", "d1", fmt.Sprintf(dispute, "needs_response"))
	x.takes(`{"event":"DISPUTE_ACTION_REQUIRED","dispute_id":"d1"}`)
	x.hears("o1 payment.disputed 0.00")
	x.mock.Put("disputes", "d1", fmt.Sprintf(dispute, "won"))
	x.takes(`{"event":"DISPUTE_WON","dispute_id":"d1"}`)
	x.hears("o1 payment.restored 20.00")
}
