package browser_test

import (
	"fmt"
	"html"
	"net/http"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/oauth2-proxy/mockoidc"

	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/test/internal/issuertest"
	"github.com/postern/postern/test/internal/site"
)

func TestSignInAtTheIssuer(t *testing.T) {
	t.Parallel()
	issuer, s := issuertest.New(t), site.New(t)
	// As at a real issuer, the person sends a form. That page is on another site, because its scheme differs.
	issuer.Intercept(func(w http.ResponseWriter, r *http.Request) bool {
		asks := r.URL.Path == mockoidc.AuthorizationEndpoint && r.Method == http.MethodGet
		if asks {
			const page = `<!doctype html><form method="post" action="%s"><button>Continue as Jane</button></form>`
			_, _ = fmt.Fprintf(w, page, html.EscapeString(r.URL.RequestURI()))
		}
		return asks
	})
	s.Configure(nil, issuer.Setting("http://"+s.Admin, "client_secret: the-clients-secret, roles: {support: [helpdesk]}"))
	s.Start("serve")
	s.Post(site.Event(1)).Want(t, http.StatusOK, "ok")
	b := newBrowserWith(t, s, strings.TrimSuffix(issuer.Issuer(), mockoidc.IssuerBase), chromedp.Flag("ignore-certificate-errors", true))

	issuer.QueueUser(issuertest.Person{InToken: `"email": "jane@example.com", "groups": ["sales"]`})
	b.open("/events?source=stripe")
	b.press("Sign in with single sign-on")
	b.press("Continue as Jane")
	b.sees("in no group that has a role")

	issuer.QueueUser(issuertest.Person{InToken: `"email": "jane@example.com", "groups": ["helpdesk"]`})
	b.press("Sign in with single sign-on")
	b.press("Continue as Jane")
	b.until(`location.pathname + location.search === "/events?source=stripe"`)
	b.sees("oidc:jane@example.com", "support")
	b.fill("q", "evt_1")
	b.submit()
	b.press("Event charge.updated")
	b.sees("does not see payloads")
	b.press("Sign out")
	b.sees("Admin token")
	testenv.Contains(t, s.Run(0, "", "audit list --action console.sign_out"), "oidc:jane@example.com")
}
