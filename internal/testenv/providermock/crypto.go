package providermock

import (
	"crypto/hmac"
	"crypto/md5" //nolint:gosec // Cryptomus prescribes it.
	"crypto/sha512"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"time"
)

func cryptoAPIs() map[string]api {
	return map[string]api{
		"nowpayments": nowPayments(), "btcpay": btcPay(), "cryptomus": cryptomus(), "heleket": cryptomus(), "bitpay": bitPay(),
		"oxapay": oxaPay(), "cryptopay": cryptoPay(), "coinpayments-ipn": coinPayments(), "binance-pay": binancePay(),
	}
}

func nowPayments() api {
	return api{
		authorised: header("x-api-key", Key),
		denied:     answer{http.StatusForbidden, `{"status":false,"statusCode":403,"code":"INVALID_API_KEY"}`},
		missing:    answer{http.StatusNotFound, `{"status":false,"statusCode":404,"code":"NOT_FOUND"}`},
		routes:     map[string]route{"GET /v1/payment/{id}": one("payments", "$")},
	}
}

func btcPay() api {
	const invoices = "GET /api/v1/stores/{store}/invoices"
	forbidden := answer{http.StatusForbidden, `{"code":"missing-permission"}`}
	inStore := func(next route) route {
		return func(c *call) answer {
			if c.PathValue("store") != Account {
				return forbidden
			}
			return next(c)
		}
	}
	return api{
		authorised: header("Authorization", "token "+Key),
		denied:     answer{http.StatusUnauthorized, `{"code":"unauthenticated"}`},
		missing:    forbidden,
		routes: map[string]route{
			invoices + "/{id}":                 inStore(one("payments", "$")),
			invoices + "/{id}/payment-methods": inStore(one("methods", "$")),
			invoices: inStore(func(c *call) answer {
				l := listing{collection: "payments", since: c.query("startDate"), layout: unixSeconds, offset: c.number("skip")}
				return c.list(l, func(p page) string { return p.items })
			}),
		},
	}
}

// field returns a text in a JSON body.
func (c *call) field(name string) string {
	var fields map[string]string
	if c.Header.Get("Content-Type") != "application/json" || json.Unmarshal(c.body, &fields) != nil {
		return ""
	}
	return fields[name]
}

func cryptomus() api {
	missing := answer{http.StatusUnprocessableEntity, `{"state":1,"message":"Payment was not found"}`}
	return api{
		authorised: func(c *call) bool {
			sum := md5.Sum(append(base64.StdEncoding.AppendEncode(nil, c.body), Key...)) //nolint:gosec // As above.
			return c.Header.Get("merchant") == Account && c.Header.Get("sign") == fmt.Sprintf("%x", sum)
		},
		denied: answer{http.StatusUnauthorized, `{"message":"Invalid Sign."}`},
		routes: map[string]route{
			"POST /v1/payment/info": func(c *call) answer {
				return c.find("payments", c.field("uuid"), `{"state":0,"result":$}`, missing)
			},
			"POST /v1/payment/list": func(c *call) answer {
				l := listing{collection: "payments", since: c.field("date_from"), layout: time.DateTime, after: c.query("cursor")}
				return c.list(l, func(p page) string {
					return fmt.Sprintf(`{"state":0,"result":{"items":%s,"paginate":{"nextCursor":%s}}}`, p.items, p.cursor())
				})
			},
		},
	}
}

func bitPay() api {
	return api{
		authorised: func(c *call) bool { return c.query("token") == Key && c.Header.Get("X-Accept-Version") == "2.0.0" },
		denied:     answer{http.StatusUnauthorized, `{"status":"error","error":"Invalid token"}`},
		missing:    answer{http.StatusNotFound, `{"status":"error","error":"Object not found"}`},
		routes:     map[string]route{"GET /invoices/{id}": one("payments", `{"facade":"pos/invoice","data":$}`)},
	}
}

func oxaPay() api {
	const envelope = `{"data":$,"message":"Operation completed successfully!","error":{},"status":200}`
	return api{
		authorised: header("merchant_api_key", Key),
		denied:     answer{http.StatusUnauthorized, `{"data":{},"error":{"key":"invalid_api_key"},"status":401}`},
		missing:    answer{http.StatusNotFound, `{"data":{},"error":{"key":"not_found"},"status":404}`},
		routes: map[string]route{
			"GET /v1/payment/{id}": one("payments", envelope),
			"GET /v1/payment": func(c *call) answer {
				offset := (c.number("page") - 1) * PageSize
				l := listing{collection: "payments", since: c.query("from_date"), layout: unixSeconds, offset: offset}
				return c.list(l, func(p page) string {
					return wrap(envelope, fmt.Sprintf(`{"list":%s,"meta":{"last_page":%d}}`, p.items, p.pages)).body
				})
			},
		},
	}
}

func cryptoPay() api {
	const envelope = `{"ok":true,"result":{"items":[$]}}`
	return api{
		authorised: header("Crypto-Pay-API-Token", Key),
		denied:     answer{http.StatusUnauthorized, `{"ok":false,"error":{"code":401,"name":"UNAUTHORIZED"}}`},
		routes: map[string]route{"GET /api/getInvoices": func(c *call) answer {
			return c.find("payments", c.query("invoice_ids"), envelope, wrap(envelope, ""))
		}},
	}
}

func secretMAC(text string) []byte {
	mac := hmac.New(sha512.New, []byte(Secret))
	mac.Write([]byte(text))
	return mac.Sum(nil)
}

// coinPayments answers every error with status 200.
func coinPayments() api {
	const envelope = `{"error":"ok","result":$}`
	missing := answer{body: `{"error":"Invalid payment ID!","result":[]}`}
	return api{
		authorised: func(c *call) bool {
			form, _ := url.ParseQuery(string(c.body))
			return form.Get("key") == Key && c.Header.Get("HMAC") == fmt.Sprintf("%x", secretMAC(string(c.body)))
		},
		denied: answer{body: `{"error":"HMAC signature does not match","result":[]}`},
		routes: map[string]route{"POST /api.php": func(c *call) answer {
			form, _ := url.ParseQuery(string(c.body))
			switch {
			case c.Header.Get("Content-Type") != "application/x-www-form-urlencoded", form.Get("version") != "1":
			case form.Get("format") != "json":
			case form.Get("cmd") == "get_tx_info" && form.Get("full") == "1":
				return c.find("payments", form.Get("txid"), envelope, missing)
			case form.Get("cmd") == "get_withdrawal_info":
				return c.find("payouts", form.Get("id"), envelope, missing)
			}
			return c.wrong("a form that is no known command")
		}},
	}
}

func binancePay() api {
	isNonce := regexp.MustCompile(`^[a-zA-Z]{32}$`).MatchString
	missing := answer{body: `{"status":"FAIL","code":"400202","errorMessage":"Order not found."}`}
	return api{
		authorised: func(c *call) bool {
			at, nonce := c.Header.Get("BinancePay-Timestamp"), c.Header.Get("BinancePay-Nonce")
			millis, _ := strconv.ParseInt(at, 10, 64)
			signature := fmt.Sprintf("%X", secretMAC(fmt.Sprintf("%s\n%s\n%s\n", at, nonce, c.body)))
			// Binance allows only a second, which a busy test machine may need.
			return time.Since(time.UnixMilli(millis)).Abs() < time.Minute && isNonce(nonce) &&
				c.Header.Get("BinancePay-Certificate-SN") == Key && c.Header.Get("BinancePay-Signature") == signature
		},
		denied: answer{http.StatusBadRequest, `{"status":"FAIL","code":"400002","errorMessage":"Incorrect signature result"}`},
		routes: map[string]route{"POST /binancepay/openapi/v2/order/query": func(c *call) answer {
			return c.find("payments", c.field("prepayId"), `{"status":"SUCCESS","code":"000000","data":$}`, missing)
		}},
	}
}
