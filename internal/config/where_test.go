package config_test

import (
	"fmt"
	"strings"
	"testing"
)

func TestWhere(t *testing.T) {
	const message, warns = "format: payment, ", "warning: "
	for _, c := range []struct{ provider, settings, want string }{
		{"stripe", `where: {livemode: true, data.object.metadata.desk: [otc, "retail-*"]}`, ""},
		{"stripe", message + `where: {data.order_id: "otc-*", "data.flags[]": test, data.price.currency: [EUR]}`, ""},
		{"stripe", "where: {}", "where: is empty"},
		{"stripe", "where: ", "where: is empty"},
		{"stripe", "where: livemode", `must be a set of "name: value"`},
		{"stripe", "where: {livemode: }", "where.livemode: has no value"},
		{"stripe", "where: {livemode: []}", "where.livemode: has no value"},
		{"stripe", `where: {livemode: ""}`, "where.livemode: is empty"},
		{"stripe", "where: {data: {object: 1}}", "name a nested field with dots"},
		{"stripe", "where: {$.livemode: true}", "must be a path"},
		{"stripe", `where: {desk: "otc|retail"}`, warns + "matched as one text"},
		{"stripe", `where: {"header:Stripe-Account": a}`, "is not signed"},
		{"standard-webhooks", `where: {"header:webhook-id": a}`, "only the body is kept"},
		{"adyen", "where: {live: true}", "does not sign that field"},
		{"nowpayments", message + "where: {order_id: a}", `did you mean "data.order_id"?`},
		{"cryptomus", "where: {sign: a}", "is the signature"},
		{"stripe", message + "where: {data.ordr_id: a}", `did you mean "data.order_id"?`},
		{"stripe", message + "where: {data.flags: test}", `did you mean "data.flags[]"?`},
		{"stripe", message + "where: {data.price: 1}", `did you mean "data.price.amount" or "data.price.currency"?`},
		{"stripe", message + "where: {livemode: true}", "reads the message and not the provider's event"},
		{"stripe", message + "where: {data.kind: payments}", "the values are payment, payout"},
		{"stripe", message + "where: {data.outcome: paid}", warns + "miss a later refund"},
	} {
		const yaml = "sources: {shop: {provider: %s, keys: [{id: v1, secret: %s}], " +
			"deliver: [{url: 'http://app', insecure_unsigned: true, %s}]}}"
		secret := "whsec_c2VjcmV0LWZvci10ZXN0cy0wMTIzNDU2Nzg5"
		if c.provider == "adyen" {
			secret = strings.Repeat("FA4E", 16)
		}
		loaded, err := load(t, fmt.Sprintf(yaml, c.provider, secret, c.settings))
		want, isWarning := strings.CutPrefix(c.want, warns)
		switch {
		case (err != nil) != (want != "" && !isWarning):
			t.Errorf("%s: got the error %v, want %q", c.settings, err, c.want)
		case err != nil && (!strings.Contains(err.Error(), want) || strings.Count(err.Error(), "where") > 2):
			t.Errorf("%s: got %v, want only %q", c.settings, err, want)
		case err == nil && (!strings.Contains(fmt.Sprint(loaded.Warnings), want) || want == "" && len(loaded.Warnings) > 0):
			t.Errorf("%s: got the warnings %v, want %q", c.settings, loaded.Warnings, want)
		}
	}
}
