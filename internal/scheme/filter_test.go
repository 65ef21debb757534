package scheme_test

import (
	"strings"
	"testing"

	"github.com/postern/postern/internal/scheme"
	"github.com/postern/postern/internal/testenv"
)

// filterOf returns a filter as a node gets it from the store.
func filterOf(t testing.TB, preset, field string, values ...string) *scheme.Filter {
	t.Helper()
	s := testenv.Must(scheme.Preset(preset))(t)
	term := testenv.Must(s.FilterTerm(field, values))(t)
	return testenv.Must(scheme.ParseFilter(s.EventFilter([]scheme.Term{term}).Encode()))(t)
}

func TestFilter(t *testing.T) {
	const (
		passes, absent, unreadable = "", "it was absent or empty", "it could not be read"
		account                    = "notificationItems[].NotificationRequestItem.merchantAccountCode"
		adyen                      = `{"notificationItems":[{"NotificationRequestItem":{"merchantAccountCode":"EU"}},` +
			`{"NotificationRequestItem":{"merchantAccountCode":"US"}}]}`
	)
	packed := func(preset, event string) string {
		return string(testenv.Must(scheme.Preset(preset))(t).Pack([]byte(event)))
	}
	for name, c := range map[string]struct{ preset, field, values, body, found string }{
		"boolean":             {"stripe", "livemode", "true", `{"livemode":true}`, passes},
		"as YAML spells it":   {"stripe", "livemode", "True", `{"livemode":true}`, passes},
		"yes is true":         {"stripe", "livemode", "yes", `{"livemode":true}`, passes},
		"off is false":        {"stripe", "livemode", "Off", `{"livemode":false}`, passes},
		"no is not true":      {"stripe", "livemode", "no", `{"livemode":true}`, `it was "true"`},
		"Norway is not false": {"stripe", "country", "NO", `{"country":"false"}`, `it was "false"`},
		"other boolean":       {"stripe", "livemode", "true", `{"livemode":false}`, `it was "false"`},
		"pattern":             {"stripe", "a.desk", "otc retail-*", `{"a":{"desk":"retail-7"}}`, passes},
		"case counts":         {"stripe", "desk", "otc", `{"desk":"OTC"}`, `it was "OTC"`},
		"escapes do not":      {"stripe", "desk", "otc", `{"d\u0065sk":"\u006ftc"}`, passes},
		"long number":         {"stripe", "n", "9007199254740993", `{"n":9007199254740993}`, passes},
		"its nearest float":   {"stripe", "n", "9007199254740993", `{"n":9007199254740992}`, `it was "9007199254740992"`},
		"absent":              {"stripe", "desk", "*", `{}`, absent},
		"null":                {"stripe", "desk", "*", `{"desk":null}`, absent},
		"optional and absent": {"stripe", "desk?", "otc", `{"desk":null}`, passes},
		"optional and other":  {"stripe", "desk?", "otc", `{"desk":"x"}`, `it was "x"`},
		"second name":         {"stripe", "a|b", "1", `{"b":1}`, passes},
		"repeated":            {"stripe", "livemode?", "true", `{"livemode":true,"livemode":false}`, unreadable},
		"an object":           {"stripe", "data", "*", `{"data":{"a":1}}`, unreadable},
		"cut off":             {"stripe", "livemode", "true", `{"livemode":true,`, unreadable},
		"byte order mark":     {"stripe", "livemode", "true", "\uFEFF" + `{"livemode":true}`, passes},
		"one item of a batch": {"gocardless", "events[].action", "paid", `{"events":[{"action":"x"},{},{"action":"paid"}]}`, passes},
		"no item of a batch":  {"adyen", account, "UK", adyen, `it was "EU" and "US"`},
		"Adyen":               {"adyen", account, "US", adyen, passes},
		"form":                {"coinpayments-ipn", "custom", "a*b", "x=1&custom=a+%26b", passes},
		"repeated in a form":  {"coinpayments-ipn", "custom", "a", "custom=a&custom=b", unreadable},
		"signed fields":       {"robokassa", "Shp_desk", "otc", "OutSum=1&InvId=2&Shp_desk=otc&SignatureValue=0", passes},
		"fields in JSON":      {"wayforpay", "currency", "UAH", `{"currency":"UAH","merchantSignature":"0"}`, passes},
		"PHP's form":          {"plisio", "currency", "BTC", "currency=BTC&verify_hash=0", passes},
		"base64":              {"liqpay", "status", "success", packed("liqpay", `{"status":"success"}`), passes},
		"beside the envelope": {"liqpay", "status", "success", packed("liqpay", `{"a":1}`) + "&status=success", absent},
		"JWT":                 {"transak", "eventID", "X", packed("transak", `{"eventID":"X"}`), passes},
		"the query of a GET":  {"blockbee", "coin", "btc", "uuid=1&coin=btc", passes},
		"hostile":             {"stripe", "a", "b", `{"a":"\u001b[2J\u0000` + strings.Repeat("é", 9000) + `"}`, `it was "\x1b[2J\x00é`},
	} {
		found := ""
		if m := filterOf(t, c.preset, c.field, strings.Fields(c.values)...).Check([]byte(c.body), false); m != nil {
			found = m.Found
			if m.Unreadable != (c.found == unreadable) || len(found) > 200 {
				t.Errorf("%s: got %+v", name, m)
			}
		}
		if !strings.HasPrefix(found, c.found) || c.found == passes && found != "" {
			t.Errorf("%s: got %q, want %q", name, found, c.found)
		}
	}
}

// A store holds these texts, so they must be read in the same way for ever.
func TestStoredFilters(t *testing.T) {
	const terms = `{"terms":[{"field":"a","values":["1"]},{"field":"b","values":["2"],"waivable":true}]`
	for rest, body := range map[string]string{
		`}`: `{"a":1}`,
		`,"wrapping":{"recipe":"php-serialize"},"signature_field":"s"}`:      "a=1&s=0",
		`,"wrapping":{"selection":{"names":["a"],"numbers":["a"]}}}`:         "a=1.00&b=2",
		`,"wrapping":{"base64":"data"},"signature_field":"s"}`:               "data=eyJhIjoxfQ%3D%3D&s=0",
		`,"wrapping":{"jwt":"data"},"signature_field":"data"}`:               transakBody(`{"alg":"HS256"}`, `{"a":1}`),
		`,"wrapping":{"selection":{"prefix":"a"}},"signature_field":"sign"}`: `{"a":1,"b":2}`,
	} {
		f := testenv.Must(scheme.ParseFilter(terms + rest))(t)
		if m := f.Check([]byte(body), true); m != nil {
			t.Errorf("%s: got %+v, although b is waived", rest, m)
		}
		if m := f.Check([]byte(body), false); m == nil || m.Wanted != `b to be "2"` {
			t.Errorf("%s: got %+v, want b to be absent", rest, m)
		}
	}
}

func FuzzFilter(f *testing.F) {
	f.Add(`{"a":[{"b":"x"},{"b":"\u0000"}],"c":"{\"d\":1}"}`)
	f.Add("a=1&c.d=%ff")
	filter := filterOf(f, "stripe", "a[].b|c.d", "otc")
	f.Fuzz(func(t *testing.T, body string) {
		m := filter.Check([]byte(body), false)
		if m != nil && (strings.ContainsAny(m.Found, "\x00\n\x1b") || strings.ToValidUTF8(m.Found, "") != m.Found) {
			t.Errorf("the reason is not printable: %q", m.Found)
		}
	})
}
