package providermock

import (
	"fmt"
	"net/http"
	"strings"
	"time"
)

func cardAPIs() map[string]api {
	return map[string]api{
		"stripe": stripe(), "paddle": paddle(), "razorpay": razorpay(), "paystack": paystack(), "square": square(),
		"checkout-com": checkoutCom(), "mollie": mollie(), "revolut": revolut(), "gocardless": goCardless(),
	}
}

// bearer also needs each of the headers to be present.
func bearer(headers ...string) func(*call) bool {
	return func(c *call) bool {
		for _, name := range headers {
			if c.Header.Get(name) == "" {
				c.wrong("no " + name)
			}
		}
		scheme, token, _ := strings.Cut(c.Header.Get("Authorization"), " ")
		return strings.EqualFold(scheme, "Bearer") && token == Key
	}
}

// stripe keeps the intents of the connected account [Account] in the collection "connected".
func stripe() api {
	const list = `{"object":"list","has_more":false,"data":$}`
	intent := func(c *call) answer {
		switch c.Header.Get("Stripe-Account") {
		case "":
			return one("payments", "$")(c)
		case Account:
			return one("connected", "$")(c)
		}
		return answer{http.StatusForbidden, `{"error":{"type":"invalid_request_error","code":"account_invalid"}}`}
	}
	return api{
		authorised: bearer("Stripe-Version"),
		denied:     answer{http.StatusUnauthorized, `{"error":{"type":"invalid_request_error","message":"Invalid API Key provided"}}`},
		missing:    answer{http.StatusNotFound, `{"error":{"type":"invalid_request_error","code":"resource_missing"}}`},
		routes: map[string]route{
			"GET /v1/payment_intents/{id}":   with("expand[]", "latest_charge", intent),
			"GET /v1/charges/{id}":           one("charges", "$"),
			"GET /v1/checkout/sessions/{id}": one("sessions", "$"),
			"GET /v1/refunds/{id}":           one("refunds", "$"),
			"GET /v1/disputes/{id}":          one("disputes", "$"),
			"GET /v1/payouts/{id}":           one("payouts", "$"),
			"GET /v1/checkout/sessions":      related("sessions", list, "payment_intent"),
			"GET /v1/disputes":               related("disputes", list, "payment_intent", "charge"),
			"GET /v1/payment_intents": with("expand[]", "data.latest_charge", func(c *call) answer {
				l := listing{collection: "payments", since: c.query("created[gte]"), layout: unixSeconds, after: c.query("starting_after")}
				return c.list(l, func(p page) string { return fmt.Sprintf(`{"object":"list","has_more":%t,"data":%s}`, p.more, p.items) })
			}),
		},
	}
}

func paddle() api {
	transactions := func(c *call) answer {
		l := listing{collection: "payments", since: c.query("updated_at[GTE]"), layout: time.RFC3339, after: c.query("after")}
		return c.list(l, func(p page) string {
			next, query := *c.URL, c.URL.Query()
			query.Set("after", p.last)
			next.Scheme, next.Host, next.RawQuery = "http", c.Host, query.Encode()
			if c.TLS != nil {
				next.Scheme = "https"
			}
			return fmt.Sprintf(`{"data":%s,"meta":{"pagination":{"next":%q,"has_more":%t}}}`, p.items, &next, p.more)
		})
	}
	return api{
		authorised: bearer(),
		denied:     answer{http.StatusForbidden, `{"error":{"type":"request_error","code":"invalid_token"}}`},
		missing:    answer{http.StatusNotFound, `{"error":{"type":"request_error","code":"not_found"}}`},
		routes: map[string]route{
			"GET /transactions/{id}": with("include", "adjustments_totals", one("payments", `{"data":$}`)),
			"GET /transactions":      with("include", "adjustments_totals", transactions),
			"GET /adjustments":       related("adjustments", `{"data":$,"meta":{"pagination":{"has_more":false}}}`, "transaction_id"),
		},
	}
}

func razorpay() api {
	return api{
		authorised: func(c *call) bool {
			id, secret, _ := c.BasicAuth()
			return id == Key && secret == Secret
		},
		denied:  answer{http.StatusUnauthorized, `{"error":{"code":"BAD_REQUEST_ERROR","description":"Authentication failed"}}`},
		missing: answer{http.StatusBadRequest, `{"error":{"code":"BAD_REQUEST_ERROR","description":"The id provided does not exist"}}`},
		routes: map[string]route{
			"GET /v1/payments/{id}": one("payments", "$"),
			"GET /v1/orders/{id}":   one("orders", "$"),
			"GET /v1/payouts/{id}":  one("payouts", "$"),
			"GET /v1/payments": func(c *call) answer {
				l := listing{collection: "payments", since: c.query("from"), layout: unixSeconds, offset: c.number("skip")}
				return c.list(l, func(p page) string { return `{"entity":"collection","items":` + p.items + `}` })
			},
		},
	}
}

func paystack() api {
	const envelope = `{"status":true,"message":"Retrieved","data":$}`
	return api{
		authorised: bearer(),
		denied:     answer{http.StatusUnauthorized, `{"status":false,"message":"Invalid key"}`},
		missing:    answer{http.StatusBadRequest, `{"status":false,"message":"Transaction reference not found"}`},
		routes: map[string]route{
			"GET /transaction/verify/{id}": one("payments", envelope),
			"GET /transfer/{id}":           one("payouts", envelope),
			"GET /refund":                  related("refunds", envelope, "transaction"),
		},
	}
}

func square() api {
	return api{
		authorised: bearer("Square-Version"),
		denied:     answer{http.StatusUnauthorized, `{"errors":[{"category":"AUTHENTICATION_ERROR","code":"UNAUTHORIZED"}]}`},
		missing:    answer{http.StatusNotFound, `{"errors":[{"category":"INVALID_REQUEST_ERROR","code":"NOT_FOUND"}]}`},
		routes: map[string]route{
			"GET /v2/payments/{id}": one("payments", `{"payment":$}`),
			"GET /v2/payouts/{id}":  one("payouts", `{"payout":$}`),
		},
	}
}

// checkoutCom answers its errors without a body.
func checkoutCom() api {
	return api{
		authorised: bearer(), denied: answer{status: http.StatusUnauthorized}, missing: answer{status: http.StatusNotFound},
		routes: map[string]route{"GET /payments/{id}": one("payments", "$")},
	}
}

func mollie() api {
	return api{
		authorised: bearer(),
		denied:     answer{http.StatusUnauthorized, `{"status":401,"title":"Unauthorized Request","detail":"Failed to authenticate"}`},
		missing:    answer{http.StatusNotFound, `{"status":404,"title":"Not Found","detail":"No payment exists with that token"}`},
		routes: map[string]route{
			"GET /v2/payments/{id}":             one("payments", "$"),
			"GET /v2/payments/{id}/chargebacks": one("chargebacks", `{"_embedded":{"chargebacks":$},"_links":{}}`),
		},
	}
}

func revolut() api {
	return api{
		authorised: bearer("Revolut-Api-Version"),
		denied:     answer{http.StatusUnauthorized, `{"code":"unauthenticated"}`},
		missing:    answer{http.StatusNotFound, `{"code":"not_found"}`},
		routes: map[string]route{
			"GET /api/orders/{id}":   one("payments", "$"),
			"GET /api/payouts/{id}":  one("payouts", "$"),
			"GET /api/disputes/{id}": one("disputes", "$"),
		},
	}
}

func goCardless() api {
	failure := func(status int, reason string) answer {
		return answer{status, fmt.Sprintf(`{"error":{"type":"invalid_api_usage","code":%d,"errors":[{"reason":%q}]}}`, status, reason)}
	}
	return api{
		authorised: func(c *call) bool { return bearer()(c) && c.Header.Get("GoCardless-Version") == "2015-07-06" },
		denied:     failure(http.StatusUnauthorized, "access_token_not_found"),
		missing:    failure(http.StatusNotFound, "resource_not_found"),
		routes: map[string]route{
			"GET /payments/{id}": one("payments", `{"payments":$}`),
			"GET /payouts/{id}":  one("payouts", `{"payouts":$}`),
			"GET /refunds/{id}":  one("refunds", `{"refunds":$}`),
			"GET /payments": func(c *call) answer {
				l := listing{collection: "payments", since: c.query("created_at[gte]"), layout: time.RFC3339, after: c.query("after")}
				return c.list(l, func(p page) string {
					return fmt.Sprintf(`{"payments":%s,"meta":{"cursors":{"before":null,"after":%s}}}`, p.items, p.cursor())
				})
			},
		},
	}
}
