package config_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/testenv"
)

func TestMistakesInALookup(t *testing.T) {
	const signed = "keys: [{id: v1, secret: whsec_1}], provider: "
	for source, want := range map[string]string{
		"provider: mollie-classic":                                                  "lookup: is missing",
		"provider: yookassa, lookup: {api_key: k}":                                  "account: is missing",
		signed + "stripe, lookup: {}":                                               "lookup.api_key: is missing",
		signed + "stripe, lookup: {api_key: Bearer k}":                              "holds a space",
		signed + `stripe, lookup: {api_key: "k\u200bk"}`:                            "perhaps an invisible one",
		signed + "stripe, lookup: {api_key: k, api_key_file: f}":                    "keep one",
		signed + "stripe, lookup: {api_key: k, rate: 10}":                           "such as 10/s",
		signed + "stripe, lookup: {api_key: k, url: api.example}":                   "must start with https://",
		signed + `stripe, lookup: {api_key: k, url: "https://a.example/v1"}`:        "ends in a path that Postern adds",
		signed + `stripe, lookup: {api_key: k, url: "http://a.example"}`:            "is not https",
		signed + "stripe, lookup: {api_key: k, object: data}":                       "cannot be changed alone",
		signed + "stripe, payment: {order_id: data.object.a}, lookup: {api_key: k}": "changes order_id only for callbacks",
		signed + "razorpay, lookup: {api_key: k}":                                   "lookup.api_secret: is missing",
		signed + "btcpay, lookup: {api_key: k}":                                     "lookup.url: is missing",
		signed + "github, lookup: {api_key: k}":                                     "this provider has no lookup",
	} {
		file := filepath.Join(t.TempDir(), "postern.yaml")
		testenv.Check(t, os.WriteFile(file, []byte("sources: {s: {"+source+"}}"), 0o600))
		c, err := config.NewLoader(file, func(string) (string, bool) { return "", false }).Load()
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprint(c.Warnings)
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s:\ngot  %s\nwant %s", source, got, want)
		}
	}
}
