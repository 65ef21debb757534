package e2e_test

import (
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"strings"
	"testing"

	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/test/internal/site"
)

// visitAs gets a page, or posts a form and returns the page that follows. Every node is asked under one host name, as
// behind a load balancer.
func visitAs(cookies http.CookieJar, node *site.Site, path string, form url.Values) string {
	t := node.T
	t.Helper()
	method := http.MethodGet
	if form != nil {
		method = http.MethodPost
	}
	body := strings.NewReader(form.Encode())
	request := testenv.Must(http.NewRequestWithContext(t.Context(), method, "http://"+node.Admin+path, body))(t)
	request.Host = "console.example"
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	response, err := (&http.Client{Transport: node.Transport, Jar: cookies}).Do(request)
	testenv.Check(t, err)
	defer response.Body.Close()
	return string(testenv.Must(io.ReadAll(response.Body))(t))
}

// A stubbornJar ignores the deletion of the session's cookie, as a stolen copy would.
type stubbornJar struct{ http.CookieJar }

func (j stubbornJar) SetCookies(u *url.URL, cookies []*http.Cookie) {
	for _, c := range cookies {
		if c.MaxAge >= 0 || !strings.Contains(c.Name, "pass") {
			j.CookieJar.SetCookies(u, []*http.Cookie{c})
		}
	}
}

func TestConsoleAcrossNodes(t *testing.T) {
	t.Parallel()
	const token, rotation = "the-on-call-token-1", "/keys/rotation?source=stripe"
	nodes := pair(t, nil, "retry_horizon: 1ms", "admin_tokens: {on-call: {token: "+token+", role: operator}}")
	one, two := nodes[0], nodes[1]
	cookies := stubbornJar{testenv.Must(cookiejar.New(nil))(t)}
	sent := 0
	bothAnswer := func(secret string, status int) {
		t.Helper()
		for i, node := range nodes {
			sent++
			if got := node.PostAs(site.Sign(secret, 0, site.Event(sent)), site.Event(sent)); got.Status != status {
				t.Fatalf("node %d answered %s with %d, want %d", i+1, secret, got.Status, status)
			}
		}
	}

	testenv.Contains(t, visitAs(cookies, two, rotation, nil), "Admin token")
	visitAs(cookies, one, "/sign-in", url.Values{"token": {token}})
	testenv.Contains(t, visitAs(cookies, two, rotation, nil), "on-call", "Store the key")

	bothAnswer("whsec_2", http.StatusUnauthorized)
	form := url.Values{"secret": {"whsec_2"}, "back": {rotation}}
	testenv.Contains(t, visitAs(cookies, two, "/keys/rotate?source=stripe", form), "notice good", "Added v2")
	bothAnswer("whsec_1", http.StatusOK)
	bothAnswer("whsec_2", http.StatusOK)
	testenv.Eventually(t, "the evidence", func() bool {
		return strings.Contains(visitAs(cookies, one, rotation, nil), `<span class="tag good">safe</span>`)
	})

	form = url.Values{"id": {"v1"}, "back": {rotation}}
	testenv.Contains(t, visitAs(cookies, one, "/keys/retire?source=stripe", form), "notice good", "Retired v1")
	bothAnswer("whsec_1", http.StatusUnauthorized)
	bothAnswer("whsec_2", http.StatusOK)
	testenv.Contains(t, visitAs(cookies, two, "/keys/retire?source=stripe", form), "Nothing was changed")

	visitAs(cookies, two, "/sign-out", url.Values{})
	for _, node := range nodes {
		testenv.Contains(t, visitAs(cookies, node, rotation, nil), "Admin token")
	}
	log := one.Run(0, "", "audit list")
	for _, action := range []string{"console.sign_in", "keys.rotate", "keys.retire", "console.sign_out"} {
		if strings.Count(log, action) != 1 {
			t.Errorf("want %s once in:\n%s", action, log)
		}
	}
}
