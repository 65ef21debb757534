package gateway_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/shopspring/decimal"

	"github.com/postern/postern/inbox"
	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/scheme"
	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/internal/testenv/providermock"
	"github.com/postern/postern/test/internal/apptest"
)

// An apiVector is a callback, and perhaps the lookup that must follow it. None of these providers has a time window.
type apiVector struct {
	Provider, Case, Secret, Method, URL string

	PublicKey string `json:"public_key"`
	Account   string `json:"key_id"`
	Headers   map[string]string
	Body      []byte `json:"body_b64"`
	Lookup    *struct {
		Method, URL string
		Answer      json.RawMessage
		Want        inbox.PaymentData
	}
}

func apiVectors(t *testing.T) (vectors []apiVector) {
	for line := range bytes.Lines(testenv.Must(os.ReadFile("../../verify/presets/testdata/more-vectors.jsonl"))(t)) {
		var v apiVector
		testenv.Check(t, json.Unmarshal(line, &v))
		vectors = append(vectors, v)
	}
	return vectors
}

// asking returns the settings of a source that asks a mock. Key is the setting of its key, if it has one.
func asking(t *testing.T, provider, key, account string, mock *providermock.Server) []string {
	s := testenv.Must(scheme.Preset(provider))(t)
	credentials := "api_key: " + providermock.Key
	if s.API.Needs("api_secret") {
		credentials += ", api_secret: " + providermock.Secret
	}
	settings := []string{"provider: " + provider, fmt.Sprintf("lookup: {url: %q, rate: 200/s, %s}", mock.URL, credentials)}
	if s.HasProof() {
		settings = append(settings, "keys: [{id: v1, "+key+"}]")
	}
	if s.SignsAccount() {
		settings = append(settings, "account: "+account)
	} else if s.API.Needs("account") && !s.NamesAccount() {
		settings = append(settings, "account: "+providermock.Account)
	}
	return settings
}

// toBoth returns the setting that delivers events to raw, and payment messages to app.
func toBoth(raw, app *apptest.App) string {
	return fmt.Sprintf(`deliver: [{name: raw, url: %q, secret: %q}, {name: app, url: %q, secret: %[2]q, format: payment}]`,
		raw.URL, apptest.Secret, app.URL)
}

// send starts a gateway for the vector, and posts the vector to it.
func (v apiVector) send(t *testing.T, mock *providermock.Server, more ...string) (x *till, raw *apptest.App) {
	key := "secret: " + v.Secret
	if v.PublicKey != "" {
		key = "public_key: " + strconv.Quote(v.PublicKey)
	}
	raw, app := apptest.New(t, nil), apptest.New(t, nil)
	settings := slices.Concat(asking(t, v.Provider, key, v.Account, mock), more, []string{toBoth(raw, app)})
	x = &till{rig: start(t, source(settings...)), app: app}
	request := wholeRequest{v.Method, testenv.Must(url.Parse(v.URL))(t).RawQuery, http.Header{}, string(v.Body)}
	for name, value := range v.Headers {
		request.header.Set(name, value)
	}
	if got := x.receive(request); got.Status != http.StatusOK {
		t.Fatalf("the callback gets %d %s", got.Status, got.Body)
	}
	return x, raw
}

func TestVectorsWithALookup(t *testing.T) {
	t.Parallel()
	for _, v := range apiVectors(t) {
		if v.Lookup == nil {
			continue
		}
		t.Run(v.Provider+"/"+v.Case, func(t *testing.T) {
			t.Parallel()
			mock, want := providermock.Start(t, v.Provider), v.Lookup.Want
			// The mock adds the provider's envelope itself.
			object := struct{ Data json.RawMessage }{slices.Clone(v.Lookup.Answer)}
			testenv.Check(t, json.Unmarshal(v.Lookup.Answer, &object))
			mock.Put("payments", want.PaymentID, string(object.Data))
			if v.Provider == "midtrans" {
				mock.Put("payments", want.OrderID, string(object.Data))
			}
			x, raw := v.send(t, mock)

			credit := "0.00"
			if want.Outcome == "paid" {
				credit = messageOf(t, x.app.Await(1)[0]).Data.Price.Amount
			}
			wantPayment(t, x.hears(want.PaymentID + " payment." + want.Outcome + " " + credit)[0].Data, want)
			rows := ask[api.Payments](x.rig, "GET payments").Payments
			if len(rows) != 1 || rows[0].PaymentID != want.PaymentID || rows[0].Outcome != want.Outcome {
				t.Errorf("the payments are %+v", rows)
			}

			request := v.Lookup.Method + " " + testenv.Must(url.Parse(v.Lookup.URL))(t).Path
			if asked := mock.Requests(); asked[len(asked)-1] != request {
				t.Errorf("the requests are %q, want %q", asked, request)
			}
			event := string(v.Body)
			if testenv.Must(scheme.Preset(v.Provider))(t).OnlyHints() {
				event = string(v.Lookup.Answer)
			}
			if got := raw.Received(); len(got) != 1 || got[0].Body != event {
				t.Errorf("the raw destination has %v, want only %s", got, event)
			}
		})
	}
}

// wantPayment compares amounts as numbers, and leaves out what a vector does not state.
func wantPayment(t *testing.T, got, want inbox.PaymentData) {
	t.Helper()
	stated := inbox.PaymentData{Kind: got.Kind, PaymentID: got.PaymentID, Outcome: got.Outcome}
	if want.OrderID != "" {
		stated.OrderID = got.OrderID
	}
	if want.Price != nil {
		stated.Price = got.Price
	}
	if want.Due != nil {
		stated.Due = got.Due
	}
	asNumbers := cmp.Comparer(func(a, b inbox.Money) bool {
		return a.Currency == b.Currency && decimal.RequireFromString(a.Amount).Equal(decimal.RequireFromString(b.Amount))
	})
	if diff := cmp.Diff(want, stated, asNumbers); diff != "" {
		t.Errorf("the payment (-want +got):\n%s", diff)
	}
}

func TestAlteredVectorsCreditOnlyWhatTheAPISays(t *testing.T) {
	t.Parallel()
	const (
		mercadoPago = `{"id":%s,"status":%q,"transaction_amount":150.5,"currency_id":"BRL"}`
		tBank       = `{"Success":true,"PaymentId":"4400001001","OrderId":"1001","Status":%q,"Amount":149050}`
	)
	type truth struct {
		objects map[string]string
		message string
	}
	truths := map[string][]truth{
		"mercadopago": {{map[string]string{
			"90000001001": fmt.Sprintf(mercadoPago, "90000001001", "pending"),
			"90000001009": fmt.Sprintf(mercadoPago, "90000001009", "approved"),
		}, "90000001001 payment.pending 0.00"}},
		"midtrans": {{map[string]string{
			"order-1002": `{"status_code":"201","transaction_id":"t2","order_id":"order-1002","transaction_status":"pending",
				"gross_amount":"150000.00","currency":"IDR"}`,
		}, "t2 payment.pending 0.00"}},
		"tbank": {
			{map[string]string{"4400001001": fmt.Sprintf(tBank, "AUTHORIZED")}, "4400001001 payment.review not_confirmed 0.00"},
			{map[string]string{"4400001001": fmt.Sprintf(tBank, "CONFIRMED")}, "4400001001 payment.paid 1490.50"},
		},
	}
	for _, v := range apiVectors(t) {
		if !strings.HasSuffix(v.Case, "still-verifies") || testenv.Must(scheme.Preset(v.Provider))(t).API == nil {
			continue
		}
		if truths[v.Provider] == nil {
			t.Errorf("%s: say what the API answers to %s", v.Provider, v.Case)
		}
		for _, truth := range truths[v.Provider] {
			t.Run(v.Provider+"/"+v.Case, func(t *testing.T) {
				t.Parallel()
				mock := providermock.Start(t, v.Provider)
				for id, object := range truth.objects {
					mock.Put("payments", id, object)
				}
				x, _ := v.send(t, mock, "test_payments: accept")
				x.hears(truth.message)
			})
		}
	}
}
