package config_test

import (
	"fmt"
	"testing"

	"github.com/postern/postern/internal/testenv"
)

func TestProxySettingsAreChecked(t *testing.T) {
	const sources = "\nsources: {shop: {provider: stripe, keys: {id: v1, secret: whsec_1}}}"
	for settings, want := range map[string]string{
		"proxy_protocol: true":                                      ":1: proxy_protocol: needs trusted proxies",
		"trusted_proxies: []\nclient_ip_header: X-Real-IP":          ":2: client_ip_header: needs trusted proxies",
		"trusted_proxies: 10.0.0.1\nclient_ip_header: 'X-Real-IP:'": "must be the name of one header",
		"trusted_proxies: 10.0.0.1\nproxy_protocol: v2":             "must be true or false",
	} {
		_, err := load(t, settings+sources)
		testenv.Contains(t, fmt.Sprint(err), want)
	}
}

func TestTargetThatReachesNobodyIsWarnedOf(t *testing.T) {
	c := testenv.Must(load(t, "sources: {shop: {provider: stripe, keys: {id: v1, secret: whsec_1}, forward_target: true, "+
		"deliver: {url: 'http://127.0.0.1:1', insecure_unsigned: true, format: payment}}}"))(t)
	testenv.Contains(t, fmt.Sprint(c.Warnings), "forward_target: reaches no destination")
}
