package gateway_test

import (
	"crypto/tls"
	"encoding/base64"
	"html"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/oauth2-proxy/mockoidc"

	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/test/internal/issuertest"
)

const (
	clientSecret = "client_secret: the-clients-secret, "
	groupRoles   = "roles: {operator: [oncall], read-only: [auditors], support: [helpdesk, tier-1]}"
	jane         = `"email": "jane@example.com", "email_verified": true, "name": "Jane Doe", `
)

func withIssuer(i *issuertest.Issuer, settings string) string {
	return i.Setting("https://postern.example", settings) + tokens + source("provider: generic", keys)
}

// A visitor is one browser at postern.example, behind which any node may answer.
type visitor struct {
	t       *testing.T
	issuer  *issuertest.Issuer
	cookies map[string]string
}

func newVisitor(t *testing.T, i *issuertest.Issuer) visitor {
	return visitor{t, i, map[string]string{}}
}

func (v visitor) do(node *rig, method, path string) testenv.Answer {
	v.t.Helper()
	header := form("X-Forwarded-Proto", "https")
	for name, value := range v.cookies {
		header.Add("Cookie", name+"="+value)
	}
	proxy := &http.Transport{Proxy: http.ProxyURL(&url.URL{Scheme: "http", Host: node.AdminAddr()}), DisableKeepAlives: true}
	answer := testenv.Must(testenv.Do(v.t.Context(), proxy, method, "http://postern.example"+path, header, nil))(v.t)
	for _, line := range answer.Header.Values("Set-Cookie") {
		c := testenv.Must(http.ParseSetCookie(line))(v.t)
		v.cookies[c.Name] = c.Value
		if c.MaxAge < 0 {
			delete(v.cookies, c.Name)
		}
		if !c.HttpOnly || !c.Secure {
			v.t.Errorf("the cookie is %s", line)
		}
	}
	answer.Body = html.UnescapeString(answer.Body)
	return answer
}

// goToIssuer starts a sign-in, and returns the path to which the issuer sends the browser back.
func (v visitor) goToIssuer(node *rig, who issuertest.Person) string {
	v.t.Helper()
	target := v.do(node, http.MethodGet, "/sign-in/oidc?next=/payments").Header.Get("Location")
	if q := testenv.Must(url.Parse(target))(v.t).Query(); q.Get("code_challenge_method") != "S256" ||
		q.Get("code_challenge") == "" || q.Get("nonce") == "" || q.Get("scope") != "openid profile email groups" {
		v.t.Fatalf("the sign-in leads to %q", target)
	}
	v.issuer.QueueUser(who)
	transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: v.issuer.CA.Pool}, DisableKeepAlives: true}
	answer := testenv.Must(testenv.Do(v.t.Context(), transport, http.MethodGet, target, nil, nil))(v.t)
	return strings.TrimPrefix(answer.Header.Get("Location"), "https://postern.example")
}

func (v visitor) signIn(node *rig, claims string) testenv.Answer {
	v.t.Helper()
	return v.do(node, http.MethodGet, v.goToIssuer(node, issuertest.Person{InToken: claims}))
}

// wantRole finds the role by what the visitor can open.
func (v visitor) wantRole(node *rig, want string) {
	v.t.Helper()
	got := "none"
	for _, try := range [][2]string{{"support", "/payments"}, {"read-only", "/keys"}, {"operator", "/rejections/recover?source=shop"}} {
		if v.do(node, http.MethodGet, try[1]).Status == http.StatusOK {
			got = try[0]
		}
	}
	if got != want {
		v.t.Errorf("the role is %s, want %s", got, want)
	}
}

func TestWhatTheIssuerSaysDecidesTheRole(t *testing.T) {
	t.Parallel()
	i := issuertest.New(t)
	r := start(t, withIssuer(i, clientSecret+groupRoles))
	const invalid, oncall = "ID token could not be verified", `"groups": ["oncall"]`
	const overflow = `"_claim_names": {"groups": "src1"}, "_claim_sources": {"src1": {"endpoint": "https://graph.example"}}`
	for name, test := range map[string]struct{ inToken, onRequest, role, message string }{
		"the strongest of three": {inToken: `"groups": ["helpdesk", "oncall", "auditors", "other"]`, role: "operator"},
		"the stronger of two":    {inToken: `"groups": ["helpdesk", "auditors"]`, role: "read-only"},
		"support":                {inToken: `"groups": ["tier-1"]`, role: "support"},
		"one group as a string":  {inToken: `"groups": "helpdesk"`, role: "support"},
		"groups on request":      {onRequest: `"sub": "subject-1", ` + oncall, role: "operator"},

		"no listed group":         {inToken: `"groups": ["Oncall", "operator", ""]`, message: "in no group that has a role"},
		"no group":                {inToken: `"groups": []`, message: "in no group that has a role"},
		"several in a string":     {inToken: `"groups": "oncall,helpdesk"`, message: `"groups" is one string`},
		"objects":                 {inToken: `"groups": [{"name": "oncall"}]`, message: "not a list of names"},
		"no claim":                {message: `has sent no claim "groups"`},
		"another person's groups": {onRequest: `"sub": "subject-2", ` + oncall, message: `has sent no claim "groups"`},
		"an overflow":             {inToken: overflow, message: "too many groups"},
		"another nonce":           {inToken: `"nonce": "old", ` + oncall, message: invalid},
		"another audience":        {inToken: `"aud": "wiki", ` + oncall, message: invalid},
		"another client":          {inToken: `"aud": ["wiki", "postern"], "azp": "wiki", ` + oncall, message: invalid},
		"another issuer":          {inToken: `"iss": "https://other.example", ` + oncall, message: invalid},
		"expired":                 {inToken: `"exp": 1, ` + oncall, message: invalid},
	} {
		t.Run(name, func(t *testing.T) {
			v := newVisitor(t, i)
			answer := v.do(r, http.MethodGet, v.goToIssuer(r, issuertest.Person{InToken: test.inToken, OnRequest: test.onRequest}))
			if test.role == "" {
				test.role = "none"
				testenv.Contains(t, answer.Body, test.message)
			} else if to := answer.Header.Get("Location"); to != "/payments" {
				t.Errorf("the sign-in leads to %q: %s", to, answer.Body)
			}
			v.wantRole(r, test.role)
		})
	}
}

func TestASignInBelongsToOneBrowser(t *testing.T) {
	t.Parallel()
	i := issuertest.New(t)
	r := start(t, withIssuer(i, clientSecret+groupRoles))
	who := issuertest.Person{InToken: jane + `"groups": ["helpdesk"]`}
	owner, other := newVisitor(t, i), newVisitor(t, i)
	back := owner.goToIssuer(r, who)
	testenv.Contains(t, other.do(r, http.MethodGet, back).Body, "started in another browser")
	testenv.Contains(t, other.do(r, http.MethodGet, "/sign-in/oidc?code=1&state=").Body, "started in another browser")

	// With its own state, the other browser still lacks the verifier of the owner's code.
	_, state, _ := strings.Cut(other.goToIssuer(r, who), "&state=")
	code, _, _ := strings.Cut(back, "&state=")
	testenv.Contains(t, other.do(r, http.MethodGet, code+"&state="+state).Body, "did not accept the code")
	refused := other.do(r, http.MethodGet, "/sign-in/oidc?error=access_denied&state="+state)
	testenv.Contains(t, refused.Body, "has refused the sign-in: access_denied")
	other.wantRole(r, "none")

	back = owner.goToIssuer(r, who)
	owner.do(r, http.MethodGet, back)
	owner.wantRole(r, "support")
	testenv.Contains(t, owner.do(r, http.MethodGet, back).Body, "too old")

	const name = "__Host-postern_pass"
	session := testenv.Must(base64.RawURLEncoding.DecodeString(owner.cookies[name][1:]))(t)
	other.cookies[name] = "@" + base64.RawURLEncoding.EncodeToString([]byte(strings.Replace(string(session), "helpdesk", "oncall", 1)))
	other.wantRole(r, "none")
	if got := r.adminDo(http.MethodGet, "/api/v1/payments", bearer(owner.cookies[name]), ""); got.Status != http.StatusUnauthorized {
		t.Errorf("as a token, a session gets %d", got.Status)
	}
}

func TestThePersonIsInTheAuditLog(t *testing.T) {
	t.Parallel()
	i := issuertest.New(t)
	r := start(t, withIssuer(i, clientSecret+groupRoles))
	for claims, want := range map[string]string{
		jane: "oidc:jane@example.com",
		`"email": "jane@example.com", "email_verified": false, `: "oidc:jane@example.com (subject-1)",
		`"preferred_username": "on-call", `:                      "oidc:on-call (subject-1)",
		`"name": "<b>Zoë</b>\nadmin", `:                          `oidc:<b>Zoë</b>\u000aadmin (subject-1)`,
		``:                                                       "oidc:subject-1",
	} {
		v := newVisitor(t, i)
		v.signIn(r, claims+`"groups": ["oncall"]`)
		v.do(r, http.MethodPost, "/sources/shop/pause")
		v.do(r, http.MethodPost, "/sources/shop/resume")
		v.do(r, http.MethodPost, "/sign-out")
		records := ask[api.Audit](r, "GET audit?actor="+url.QueryEscape(want)).Records
		if len(records) != 4 || records[0].Action != "console.sign_out" || records[2].Action != "sources.pause" {
			t.Fatalf("the records of %s are %+v", want, ask[api.Audit](r, "GET audit?limit=4").Records)
		}
		testenv.Contains(t, records[3].Detail, "role operator; subject subject-1")
	}
	page := r.visit(r.signIn(readerToken), http.MethodGet, "/audit").Body
	if !strings.Contains(page, "name Jane Doe") || strings.Contains(page, "<b>Zo") {
		t.Errorf("the audit log's page is %s", page)
	}
}

func TestPeoplesSessions(t *testing.T) {
	t.Parallel()
	onEachStore(t, map[string]func(*testing.T, backend){"follow the configuration": testSessionsFollowTheConfiguration})
}

func testSessionsFollowTheConfiguration(t *testing.T, b backend) {
	i := issuertest.New(t)
	settings := func(roles string) string {
		return b.setting() + withIssuer(i, clientSecret+"session_lifetime: 1h, "+roles)
	}
	first := start(t, settings(groupRoles))
	second := first
	if b.server != nil {
		second = start(t, settings(groupRoles))
	}
	v := newVisitor(t, i)
	v.do(second, http.MethodGet, v.goToIssuer(first, issuertest.Person{InToken: jane + `"groups": ["oncall", "helpdesk"]`}))
	first.stop()
	first.run()
	v.wantRole(first, "operator")
	v.wantRole(second, "operator")

	testenv.Check(t, first.reload(settings("roles: {support: helpdesk}")))
	v.wantRole(first, "support")
	testenv.Check(t, first.reload(b.setting()+source("provider: generic", keys)))
	v.wantRole(first, "none")
	testenv.Contains(t, v.do(first, http.MethodGet, "/sign-in/oidc").Body, "not set up here")
	testenv.Check(t, first.reload(settings("roles: {operator: others}")))
	v.wantRole(first, "none")

	copied := newVisitor(t, i)
	copied.cookies["__Host-postern_pass"] = v.cookies["__Host-postern_pass"]
	v.do(first, http.MethodPost, "/sign-out")
	testenv.Check(t, first.reload(settings(groupRoles)))
	copied.wantRole(second, "none")

	v.signIn(first, jane+`"groups": ["oncall"]`)
	b.exec(`UPDATE @sign_ins SET expires_at = expires_at - 1800000`)
	v.wantRole(second, "operator")
	b.exec(`UPDATE @sign_ins SET expires_at = expires_at - 1800001`)
	v.wantRole(second, "none")
}

func TestWhileTheIssuerIsDown(t *testing.T) {
	t.Parallel()
	i := issuertest.New(t)
	down := func(w http.ResponseWriter, _ *http.Request) bool {
		w.WriteHeader(http.StatusBadGateway)
		return true
	}
	i.Intercept(down)
	r := start(t, withIssuer(i, clientSecret+groupRoles))
	v := newVisitor(t, i)
	page := v.do(r, http.MethodGet, "/sign-in/oidc")
	if page.Status != http.StatusServiceUnavailable || !strings.Contains(page.Body, `name="token"`) {
		t.Errorf("the sign-in answers %d: %s", page.Status, page.Body)
	}
	if got := r.visit(r.signIn(operatorToken), http.MethodGet, "/").Status; got != http.StatusOK {
		t.Errorf("a token's session gets %d", got)
	}
	i.Intercept(nil)
	v.signIn(r, `"groups": ["oncall"]`)
	i.Intercept(down)
	v.wantRole(r, "operator")
}

func TestTheClientsSecretIsReloadedAndNeverShown(t *testing.T) {
	t.Parallel()
	i, file := issuertest.New(t), filepath.Join(t.TempDir(), "oidc.secret")
	testenv.Check(t, os.WriteFile(file, []byte("the-clients-secret\r\n"), 0o600))
	settings := withIssuer(i, "client_secret_file: "+file+", "+groupRoles)
	r := start(t, settings)
	v := newVisitor(t, i)
	v.signIn(r, `"groups": ["oncall"]`)
	v.wantRole(r, "operator")

	// This issuer quotes the wrong secret in its refusal.
	i.SetSecret("a-new-secret")
	shown := v.signIn(r, `"groups": ["oncall"]`).Body
	testenv.Contains(t, shown, "does not accept Postern's client_id and client_secret")
	if strings.Contains(shown+r.log.String(), "the-clients-secret") || !strings.Contains(r.log.String(), mockoidc.InvalidClient) {
		t.Errorf("the page and the log are:\n%s\n%s", shown, r.log)
	}
	testenv.Check(t, os.WriteFile(file, []byte("a-new-secret\n"), 0o600))
	testenv.Check(t, r.reload(settings))
	v.wantRole(r, "none")
	v.signIn(r, `"groups": ["oncall"]`)
	v.wantRole(r, "operator")
}
