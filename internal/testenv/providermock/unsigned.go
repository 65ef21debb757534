package providermock

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"net/http"
	"slices"
)

// This file plays the providers whose callbacks alone do not prove that the shop has the money.

func unsignedAPIs() map[string]api {
	return map[string]api{
		"yookassa": yooKassa(), "mollie-classic": mollie(), "coingate": coinGate(), "opennode": openNode(),
		"mercadopago": mercadoPago(), "midtrans": midtrans(), "strike": strike(), "paypal": payPal(),
		"xendit": xendit(), "flutterwave": flutterwave(), "tbank": tBank(), "monobank": monobank(),
	}
}

// UnsignedProviders lists the presets that have a mock in this file. [Paid] has samples for only some of them.
func UnsignedProviders() []string { return slices.Sorted(maps.Keys(unsignedAPIs())) }

func login(name, password string) func(*call) bool {
	return func(c *call) bool {
		gotName, gotPassword, ok := c.BasicAuth()
		return ok && gotName == name && gotPassword == password
	}
}

func yooKassa() api {
	return api{
		authorised: login(Account, Key),
		denied:     answer{http.StatusUnauthorized, `{"type":"error","code":"invalid_credentials"}`},
		missing:    answer{http.StatusNotFound, `{"type":"error","code":"not_found"}`},
		routes: map[string]route{
			"GET /v3/payments/{id}": one("payments", "$"),
			"GET /v3/refunds/{id}":  one("refunds", "$"),
			"GET /v3/payouts/{id}":  one("payouts", "$"),
		},
	}
}

func coinGate() api {
	return api{
		authorised: bearer(),
		denied:     answer{http.StatusUnauthorized, `{"message":"Auth Token is not valid","reason":"BadAuthToken"}`},
		missing:    answer{http.StatusUnprocessableEntity, `{"message":"Order does not exist","reason":"OrderNotFound"}`},
		routes:     map[string]route{"GET /v2/orders/{id}": one("payments", "$")},
	}
}

func openNode() api {
	return api{
		authorised: header("Authorization", Key),
		denied:     answer{http.StatusUnauthorized, `{"success":false,"message":"Failed to authenticate token"}`},
		missing:    answer{http.StatusNotFound, `{"success":false,"message":"Not found"}`},
		routes: map[string]route{
			"GET /v1/charge/{id}":     one("payments", `{"data":$}`),
			"GET /v1/withdrawal/{id}": one("payouts", `{"data":$}`),
		},
	}
}

func mercadoPago() api {
	return api{
		authorised: bearer(),
		denied:     answer{http.StatusUnauthorized, `{"message":"invalid access token","error":"unauthorized","status":401}`},
		missing:    answer{http.StatusNotFound, `{"message":"Payment not found","error":"not_found","status":404}`},
		routes: map[string]route{
			"GET /v1/payments/{id}":    one("payments", "$"),
			"GET /v1/chargebacks/{id}": one("disputes", "$"),
		},
	}
}

// midtrans finds a payment under the id that it was put with, which may be its order's or its transaction's.
func midtrans() api {
	return api{
		authorised: login(Key, ""),
		denied:     answer{body: `{"status_code":"401","status_message":"Unknown Merchant server_key/id"}`},
		missing:    answer{body: `{"status_code":"404","status_message":"Transaction doesn't exist."}`},
		routes:     map[string]route{"GET /v2/{id}/status": one("payments", "$")},
	}
}

// strike keeps a list of receives under their request's id.
func strike() api {
	return api{
		authorised: bearer(),
		denied:     answer{http.StatusUnauthorized, `{"data":{"status":401,"code":"UNAUTHORIZED"}}`},
		missing:    answer{http.StatusNotFound, `{"data":{"status":404,"code":"NOT_FOUND"}}`},
		routes: map[string]route{
			"GET /v1/invoices/{id}":                  one("payments", "$"),
			"GET /v1/receive-requests/{id}/receives": one("receives", `{"items":$}`),
			"GET /v1/payouts/{id}":                   one("payouts", "$"),
			"GET /v1/payments/{id}":                  one("outgoing", "$"),
		},
	}
}

func payPal() api {
	const tokenPath, token = "/v1/oauth2/token", "mock-access-token" //nolint:gosec // Only this mock takes it.
	return api{
		authorised: func(c *call) bool {
			if c.URL.Path == tokenPath {
				return login(Key, Secret)(c)
			}
			return header("Authorization", "Bearer "+token)(c)
		},
		denied:  answer{http.StatusUnauthorized, `{"error":"invalid_client"}`},
		missing: answer{http.StatusNotFound, `{"name":"RESOURCE_NOT_FOUND"}`},
		routes: map[string]route{
			"POST " + tokenPath: func(c *call) answer {
				if string(c.body) != "grant_type=client_credentials" {
					return c.wrong("another grant")
				}
				return wrap(`{"access_token":"$","token_type":"Bearer","expires_in":32400}`, token)
			},
			"GET /v2/payments/captures/{id}":     one("payments", "$"),
			"GET /v2/payments/refunds/{id}":      one("refunds", "$"),
			"GET /v1/customer/disputes/{id}":     one("disputes", "$"),
			"GET /v1/payments/payouts-item/{id}": one("payouts", "$"),
		},
	}
}

func xendit() api {
	return api{
		authorised: login(Key, ""),
		denied:     answer{http.StatusUnauthorized, `{"error_code":"INVALID_API_KEY"}`},
		missing:    answer{http.StatusNotFound, `{"error_code":"INVOICE_NOT_FOUND_ERROR"}`},
		routes:     map[string]route{"GET /v2/invoices/{id}": one("payments", "$")},
	}
}

func flutterwave() api {
	const envelope = `{"status":"success","message":"ok","data":$}`
	return api{
		authorised: bearer(),
		denied:     answer{http.StatusUnauthorized, `{"status":"error","message":"Invalid authorization key","data":null}`},
		missing:    answer{http.StatusBadRequest, `{"status":"error","message":"No transaction was found for this id","data":null}`},
		routes: map[string]route{
			"GET /v3/transactions/{id}/verify": one("payments", envelope),
			"GET /v3/transfers/{id}":           one("payouts", envelope),
		},
	}
}

func tBank() api {
	missing := answer{body: `{"Success":false,"ErrorCode":"255","Message":"Платеж не найден."}`}
	return api{
		// The values are joined in the order of their names: Password, PaymentId, TerminalKey.
		authorised: func(c *call) bool {
			token := sha256.Sum256([]byte(Key + c.field("PaymentId") + c.field("TerminalKey")))
			return c.field("TerminalKey") != "" && c.field("Token") == fmt.Sprintf("%x", token)
		},
		denied: answer{body: `{"Success":false,"ErrorCode":"204","Message":"Неверные параметры."}`},
		routes: map[string]route{
			"POST /v2/GetState": func(c *call) answer { return c.find("payments", c.field("PaymentId"), "$", missing) },
		},
	}
}

func monobank() api {
	missing := answer{http.StatusNotFound, `{"errCode":"NOT_FOUND","errText":"invoice not found"}`}
	return api{
		authorised: header("X-Token", Key),
		denied:     answer{http.StatusForbidden, `{"errCode":"FORBIDDEN","errText":"forbidden"}`},
		routes: map[string]route{
			"GET /api/merchant/invoice/status": func(c *call) answer { return c.find("payments", c.query("invoiceId"), "$", missing) },
		},
	}
}
