package config_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/nats-io/nkeys"

	"github.com/postern/postern/internal/spec"
	"github.com/postern/postern/internal/testenv"
)

// deliverTo puts a destination on line 5.
func deliverTo(settings string) string {
	return "sources:\n  shop:\n    provider: github\n    keys: [{id: v1, secret: x}]\n" +
		"    deliver: [{" + settings + "}]\n"
}

func TestBrokerURLs(t *testing.T) {
	for settings, want := range map[string]string{
		"url: 'nats://a/pay.shop'":                              "nats://a:4222/pay.shop",
		"url: 'NATS://ann:hunter2@a:1,b,[::1]/pay'":             "nats://a:1,b:4222,[::1]:4222/pay",
		"url: 'nats://hunter2@a/pay', insecure_unsigned: true":  "nats://a:4222/pay",
		"url: 'kafka://ann:hunter2@a,[::1]:2/p_1', sasl: plain": "kafka://a:9092,[::1]:2/p_1",
	} {
		d := testenv.Must(load(t, deliverTo(settings)))(t).Sources[0].Destinations[0]
		if printed := fmt.Sprintf("%+v %#v", d, *d.Broker); d.URL != want || strings.Contains(printed, "hunter2") {
			t.Errorf("%s: got %s, want the URL %s and no password", settings, printed, want)
		}
	}
}

func TestBrokerMistakes(t *testing.T) {
	const nats, kafka, web = "url: 'nats://a/pay', ", "url: 'kafka://a/pay', ",
		"url: 'http://a', insecure_unsigned: true, "
	accountSeed := testenv.Must(testenv.Must(nkeys.CreateAccount())(t).Seed())(t)
	for settings, want := range map[string]string{
		"url: 'amqp://ann:hunter2@a/pay'":                      "nats:// or kafka://",
		"url: 'nats://ann:hunter2@a'":                          "must end with the subject",
		"url: 'nats://a/pay.*'":                                "wildcard",
		"url: 'nats://a/pay.>'":                                "wildcard",
		"url: 'nats://a/pay..shop'":                            "single dots",
		"url: 'nats://a/pay shop'":                             "single dots",
		"url: 'nats://a/pay/'":                                 "single dots",
		"url: 'nats://a/$JS.API.INFO'":                         "leading $",
		"url: 'nats://a/pay?token=hunter2'":                    "nothing after ?",
		"url: 'nats:///pay'":                                   "host or host:port",
		"url: 'nats://a,/pay'":                                 "host or host:port",
		"url: 'nats://a:70000/pay'":                            "host or host:port",
		"url: 'nats://a,nats://b/pay'":                         "host or host:port",
		"url: 'nats://ann:hunter2/pay'":                        "host or host:port",
		"url: 'nats://ann:12/hunter2@a/pay'":                   "percent-encoded",
		"url: 'nats://ann:hunter2%@a/pay'":                     "percent-encoded",
		"url: 'nats://ann:hunter2@a,ann:hunter2@b/pay'":        "give it once",
		"url: 'nats://hunter2@a/pay', token: hunter2":          "token: is a second way",
		"url: 'kafka://a/'":                                    "must end with the topic",
		"url: 'kafka://a/..'":                                  "249 letters",
		"url: 'kafka://a/pay:1'":                               "249 letters",
		"url: 'kafka://hunter2@a/pay', sasl: plain":            "without a password",
		nats + "username: ann":                                 "password: is missing",
		nats + "password: hunter2":                             "username: is missing",
		nats + "username: a, password: hunter2, token: b":      "token: is a second way",
		nats + "sasl: plain":                                   "only to kafka://",
		nats + "credentials_file: junk":                        "starts with SU",
		nats + "credentials_file: account":                     "starts with SU",
		nats + "credentials_file: hunter2":                     "cannot read",
		nats + "secret: 'hunter2!'":                            "whsec_",
		kafka + "username: ann, password: hunter2":             "sasl: is missing",
		kafka + "username: a, password: hunter2, sasl: gssapi": "must be one of",
		kafka + "sasl: plain":                                  "needs username and password",
		kafka + "token: hunter2":                               "only to nats://",
		kafka + "credentials_file: junk":                       "only to nats://",
		kafka + "tls: hunter2":                                 "true or false",
		kafka + "tls: {ca_file: junk}":                         "no PEM certificate",
		kafka + "tls: {cert_file: junk}":                       "key_file: is missing",
		kafka + "tls: {cert_file: junk, key_file: junk}":       "not a PEM certificate and its key",
		web + "tls: true":                                      "https:// in the URL is enough",
		web + "password: hunter2":                              "only to nats:// and kafka://",
	} {
		_, err := load(t, deliverTo(settings), "junk", "hunter2", "account", string(accountSeed))
		got := fmt.Sprint(err)
		if !strings.Contains(got, "postern.yaml:5: ") || !strings.Contains(got, want) ||
			strings.Contains(got, "hunter2") {
			t.Errorf("%s: got %s, want %q on line 5 and no secret", settings, got, want)
		}
	}
}

func TestBrokerPasswordInTheClear(t *testing.T) {
	for settings, warns := range map[string]bool{
		"url: 'nats://ann:hunter2@127.0.0.1,b/pay'":             true,
		"url: 'nats://b/pay', token: hunter2, tls: false":       true,
		"url: 'kafka://ann:hunter2@b/pay', sasl: plain":         true,
		"url: 'kafka://ann:hunter2@b/pay', sasl: scram-sha-256": false,
		"url: 'nats://ann:hunter2@b/pay', tls: true":            false,
		"url: 'nats://ann:hunter2@localhost,[::1]/pay'":         false,
		"url: 'nats://b/pay'":                                   false,
	} {
		got := testenv.Must(load(t, deliverTo(settings)))(t).Warnings.Error()
		if strings.Contains(got, "unencrypted") != warns || strings.Contains(got, "hunter2") {
			t.Errorf("%s: the warnings are %q", settings, got)
		}
	}
}

func TestBrokerEqual(t *testing.T) {
	const nats, kafka = "url: 'nats://a/pay', ", "url: 'kafka://a/pay', "
	all := []string{nats, kafka, "url: 'nats://b/pay'", "url: 'nats://a/other'", nats + "tls: true",
		nats + "token: a", nats + "token: b",
		nats + "username: a, password: a", nats + "username: a, password: b", nats + "username: b, password: a",
		kafka + "username: a, password: a, sasl: plain", kafka + "username: a, password: a, sasl: scram-sha-256",
		nats + "credentials_file: one", nats + "credentials_file: two", nats + "credentials_file: jwt"}
	for range 2 {
		ca := testenv.NewCA(t)
		certFile, keyFile := ca.Issue("postern")
		all = append(all, nats+"tls: {ca_file: '"+ca.File+"'}",
			nats+"tls: {cert_file: '"+certFile+"', key_file: '"+keyFile+"'}")
	}
	seed := func() string { return string(testenv.Must(testenv.Must(nkeys.CreateUser())(t).Seed())(t)) }
	first := seed()
	files := []string{"one", first, "two", seed(), "jwt", "eyJh.b.c\n" + first}
	read := func(more string) (brokers []*spec.Broker) {
		for _, settings := range all {
			brokers = append(brokers, testenv.Must(load(t, deliverTo(more+settings),
				files...))(t).Sources[0].Destinations[0].Broker)
		}
		return brokers
	}
	again := read("format: cloudevents, ")
	for i, a := range read("") {
		for j, b := range again {
			if a.Equal(b) != (i == j) {
				t.Errorf("Equal is %t for %q and %q", a.Equal(b), all[i], all[j])
			}
		}
	}
}
