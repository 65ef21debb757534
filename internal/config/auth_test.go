package config_test

import (
	"crypto/x509"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/postern/postern/internal/config"
	"github.com/postern/postern/internal/testenv"
)

const (
	githubSource = "sources:\n  shop:\n    provider: github\n    keys: [{id: a, secret: b}]\n"
	oauth2Login  = "token_url: 'https://login/token', client_id: postern, client_secret: hunter2"
)

// services returns a configuration for each kind of service. In each, the service's settings are on line 5.
func services(settings string) []string {
	service := "{insecure_unsigned: true, " + settings + "}\n"
	return []string{
		githubSource + "    deliver: " + service,
		strings.Replace(githubSource, "github", "generic", 1) + "    reconcile: " + service,
		githubSource + "alerts: {webhook: " + service + "  }",
	}
}

func TestAuthMistakes(t *testing.T) {
	const app = "url: 'https://app', "
	mistakes := map[string]string{
		app + "headers: {X-Key: hunter2, x-key: hunter2}":                       "x-key: is given twice",
		app + "headers: {X-Key: hunter2}, headers_file: {X-Key: key}":           "headers_file.X-Key: is given twice",
		app + "headers: {X-Key:hunter2}":                                        "a header has no value",
		app + "headers: {X-Key: a,hunter2}":                                     "quote a value that holds a comma",
		app + "headers: {'Bearer hunter2': a}":                                  "a header's name must be",
		app + "headers: ['X-Key: hunter2']":                                     "must give headers by name",
		app + "headers_file: key":                                               "must give headers by name",
		app + "headers_file: {X-Key: hunter2}":                                  "cannot read the file",
		app + `headers: {X-Key: "hunter2\r\nHost: a"}`:                          "one line of printable ASCII",
		app + "headers: {X-Key: “hunter2”}":                                     "curly quote",
		app + "headers: {Authorization: Bearer $TOKEN}":                         "without its braces",
		app + "headers: {X-Key: ''}":                                            "is empty",
		app + "headers: {Idempotency-Key: hunter2}":                             "a repeat of the first",
		"url: 'https://a:hunter2@app', headers: {Authorization: hunter2}":       "together with a user and password",
		"url: 'https://a:hunter2@app', oauth2: {" + oauth2Login + "}":           "together with a user and password",
		"url: 'http://app', tls: {}":                                            "tls: has no effect on an http:// URL",
		"headers: {X-Key: hunter2}":                                             "url: is missing",
		app + "tls: {ca_file: key}":                                             "holds no PEM certificate",
		app + "tls: {cert_file: key}":                                           "key_file: is missing",
		app + "oauth2: {}":                                                      "client_secret: is missing",
		app + "oauth2: {" + oauth2Login + ", client_secret_file: key}":          "keep one",
		app + "oauth2: {" + oauth2Login + ", scopes: 'a,b'}":                    "write several scopes as [a, b]",
		app + "oauth2: {" + oauth2Login + ", params: {client_secret: hunter2}}": "is set by Postern",
		app + "oauth2: {token_url: 'https://a:hunter2@login'}":                  "must hold no user or password",
		app + "oauth2: {token_url: 'http://login', tls: {}}":                    "make token_url https://",
	}
	for name := range strings.FieldsSeq("webhook-id WEBHOOK_SIGNATURE svix-id postern-stale Traceparent content-TYPE " +
		"Content-Length Host Connection TE Transfer-Encoding Upgrade Proxy-Authorization User-Agent Accept-Encoding") {
		mistakes[app+"headers: {"+name+": hunter2}"] = "headers." + name + ": is a header that Postern or HTTP itself sets"
	}
	for settings, want := range mistakes {
		for _, text := range services(settings) {
			_, err := load(t, text, "key", "hunter2")
			if got := fmt.Sprint(err); !strings.Contains(got, want) || !strings.Contains(got, ":5: ") || strings.Contains(got, "hunter2") {
				t.Errorf("%s\ngot %v, want %q on line 5 and no secret", text, err, want)
			}
		}
	}
}

func TestAuthorizationBesideOAuth2GetsAWarning(t *testing.T) {
	for _, text := range services("url: 'https://app', headers: {authorization: a}, oauth2: {" + oauth2Login + "}") {
		testenv.Contains(t, testenv.Must(load(t, text))(t).Warnings.Error(), "headers.authorization: is not sent")
	}
}

func TestForwardedHeaderCannotBeReplaced(t *testing.T) {
	_, err := load(t, services("url: 'https://app', headers: {x-github-event: push}")[0])
	testenv.Contains(t, fmt.Sprint(err), "forwards from the provider")
}

func TestCredentialsOverPlainHTTPGetAWarning(t *testing.T) {
	for settings, want := range map[string]int{
		"url: 'http://app', headers: {Authorization: a}":                                        1,
		"url: 'http://127.0.0.1', headers: {Authorization: a}":                                  0,
		"url: 'https://app', oauth2: {" + oauth2Login + "}":                                     0,
		"url: 'http://app', oauth2: {" + strings.Replace(oauth2Login, "https", "http", 1) + "}": 2,
	} {
		c := testenv.Must(load(t, services(settings)[0]))(t)
		if got := strings.Count(c.Warnings.Error(), "unencrypted"); got != want {
			t.Errorf("%s: got %d warnings, want %d", settings, got, want)
		}
	}
}

func TestTokenEndpointTrustsTheSystemBesidesThePrivateAuthority(t *testing.T) {
	ca := testenv.NewCA(t)
	c := testenv.Must(load(t, services("url: 'https://app', tls: {ca_file: " + ca.File + "}, oauth2: {" + oauth2Login + "}")[0]))(t)
	both := testenv.Must(x509.SystemCertPool())(t)
	both.AppendCertsFromPEM(testenv.Must(os.ReadFile(ca.File))(t))
	if auth := c.Sources[0].Destinations[0].Auth; !auth.TLS.RootCAs.Equal(ca.Pool) || !auth.OAuth2.TLS.RootCAs.Equal(both) {
		t.Error("the app must be checked against ca_file alone, and the token endpoint against the system's authorities too")
	}
}

func TestSecretsComeFromFiles(t *testing.T) {
	const master = "MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3ODlhYmNkZWY="
	var files []string
	for name, text := range map[string]string{
		"s": "0123456789abcdef", "master": master, "db": "postgres://a:b@db/c", "redis": "redis://:b@cache",
		"slack": "https://slack/1", "bot": "1:a",
	} {
		files = append(files, name, "\uFEFF"+text+"\r\n")
	}
	c := testenv.Must(load(t, `
admin_token_file: s
master_key_file: master
store_file: db
replay_cache_file: redis
alerts: {slack: {url_file: slack}, telegram: {token_file: bot, chat_id: 1}}
apis: {a: {listen: 9000, upstream: 'http://api', nonces_file: redis, clients: {c: {keys: stored}}}}
`+githubSource+`    deliver:
    - {name: n, url: 'nats://a/b', token_file: s}
    - {name: k, url: 'kafka://a/b', username: u, password_file: s, sasl: plain}
    - {name: h, url: 'https://app', insecure_unsigned: true, headers_file: {X-Key: s},
       oauth2: {token_url: 'https://login', client_id: a, client_secret_file: s}}
`, files...))(t)
	d := c.Sources[0].Destinations
	got := []string{
		testenv.Must(c.Admin.Token())(t).Reveal(), d[0].Broker.Login.Token.Reveal(), d[1].Broker.Login.Password.Reveal(),
		d[2].Auth.Headers[0].Value.Reveal(), d[2].Auth.OAuth2.ClientSecret.Reveal(),
		c.MasterKeys[0].Reveal(), c.Store, c.ReplayCache, c.APIs[0].Nonces.RedisURL, c.Alerts.Slack.URL, c.Alerts.Telegram.URL,
	}
	want := append(slices.Repeat([]string{"0123456789abcdef"}, 5), master, "postgres://a:b@db/c",
		"redis://:b@cache", "redis://:b@cache", "https://slack/1", "https://api.telegram.org/bot1:a/sendMessage")
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	for setting, want := range map[string]string{
		"store_file: s":      "store_file: must name a file that holds a postgres:// URL",
		"master_key_file: s": "master_key_file: must be 32 bytes",
	} {
		_, err := load(t, githubSource+setting, files...)
		testenv.Contains(t, fmt.Sprint(err), want)
	}
}

func TestAuthIsCheckedWithoutItsSecrets(t *testing.T) {
	const settings = `url: "${URL}", tls: {ca_file: ca}, headers: {X-Key: "${KEY}", NAME: a}, headers_file: {X-Other: key}, ` +
		`oauth2: {token_url: "${LOGIN}", client_id: a, client_secret_file: key}`
	for name, valid := range map[string]bool{"X-Shop": true, "Host": false} {
		for _, text := range services(strings.Replace(settings, "NAME", name, 1)) {
			_, unchecked, err := config.NewLoader(write(t, text), lookup).CheckWithoutSecrets()
			if (err == nil) != valid || len(unchecked) != 6 {
				t.Errorf("%s\ngot %v, and these are unchecked:\n%v", text, err, unchecked)
			}
		}
	}
}
