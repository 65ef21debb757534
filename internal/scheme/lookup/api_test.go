package lookup_test

import (
	"strings"
	"testing"

	"github.com/postern/postern/internal/scheme"
)

func TestMistakesInALookupBlock(t *testing.T) {
	t.Parallel()
	const (
		payment = "payment: {id: id, outcome: {field: status, paid: [done]}}"
		whole   = payment + `, requests: {one: {get: "/{id}"}}, `
	)
	request := func(settings string) string { return payment + ", requests: {one: {" + settings + "}}" }
	for block, want := range map[string]string{
		`requests: {one: {get: /a}}`:                      "payment: is missing",
		payment:                                           "requests: is missing",
		whole + "url: api.example":                        "must start with https://",
		whole + "url: https://a:b@api.example":            "must have no login",
		whole + "rate: fast":                              "such as 10/s",
		whole + "rate: 0/s":                               "such as 10/s",
		whole + `headers: {X-Key: "{key}"}`:               "unknown placeholder; those here are {api_key}",
		whole + `headers: {"X Key": a}`:                   "not the name of a header",
		whole + `basic: "{api_key}"`:                      "with a colon",
		whole + "oauth2: token":                           "such as /oauth2/token",
		whole + "signer: rot13":                           "cryptomus",
		whole + "shows: [paid]":                           "refunded",
		whole + "shows: [refunded: a ==]":                 "must be a condition",
		whole + "not_found: status is 400":                "must be a condition",
		whole + `list: {get: /a}`:                         "items: is missing",
		whole + `list: {get: /a, items: "[]"}`:            "way to the next page",
		request("id: a"):                                  "needs either get or post",
		request("get: /a, post: /a"):                      "needs either get or post",
		request("get: https://other.example/a"):           "must be a path that starts with /",
		request(`get: "/a?id={id}"`):                      "write its parameters under query",
		request("post: /a, json: {}, form: {}"):           "keep one",
		request(`get: "/{cursor}"`):                       "unknown placeholder",
		request(`get: /a, id: "("`):                       "must be a regular expression",
		request(`get: /a, id: "pay_.+"`):                  "example: must be a made-up id",
		request(`get: /a, id: "(?P<id>0):?.*"`):           "asked: is missing",
		request("get: /a, kind: related"):                 "asked: is missing",
		request("get: /a, kind: payout"):                  "needs a request of the kind payment",
		request("get: /a, hint: {when: a}"):               "id: is missing",
		request("get: /a, also: {b: {when: a}}"):          "also.b: needs either get or post",
		whole + `list: {get: /a, items: "[]", cursor: c}`: "cursor together with {cursor}",
	} {
		text := `{algorithm: hmac-sha256, signed: "{body}", signature: {header: X-Sig}, ` + payment + ", lookup: {" + block + "}}"
		if _, err := scheme.Parse("test.yaml", []byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngives the error %v, want %q", block, err, want)
		}
	}
}

func TestAHintSchemeTakesNoFurtherRequests(t *testing.T) {
	t.Parallel()
	const text = `{hint: true, algorithm: none, lookup: {payment: {id: id, outcome: {field: status, paid: [done]}},
  requests: {one: {get: "/{id}", hint: {id: id}, also: {refunds: {get: "/{id}/refunds"}}}}}}`
	if _, err := scheme.Parse("test.yaml", []byte(text)); err == nil || !strings.Contains(err.Error(), "cannot have also") {
		t.Errorf("the error is %v", err)
	}
}
