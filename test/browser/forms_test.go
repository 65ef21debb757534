package browser_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"

	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/test/internal/apptest"
	"github.com/postern/postern/test/internal/site"
)

// A slowProxy ends TLS in front of a console, as the manual describes.
type slowProxy struct {
	*httptest.Server
	// If loseNext is set, the next POST reaches the gateway, but its answer never reaches the browser.
	loseNext atomic.Bool
	posts    atomic.Int32
}

func newSlowProxy(t *testing.T, s *site.Site) *slowProxy {
	p := new(slowProxy)
	forward := &httputil.ReverseProxy{Transport: s.Transport, Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(&url.URL{Scheme: "http", Host: s.Admin})
		r.SetXForwarded()
		r.Out.Host = r.In.Host
	}}
	p.Server = httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/posts" {
			fmt.Fprint(w, p.posts.Load())
			return
		}
		if r.Method == http.MethodPost {
			p.posts.Add(1)
		}
		if r.Method == http.MethodPost && p.loseNext.Swap(false) {
			forward.ServeHTTP(httptest.NewRecorder(), r)
			<-r.Context().Done()
			return
		}
		forward.ServeHTTP(w, r)
	}))
	t.Cleanup(p.Close)
	return p
}

// pressTwice sends a form again while the browser still waits for the first answer.
func (p *slowProxy) pressTwice(b *browser, text string) {
	b.t.Helper()
	b.until(control(text))
	before := p.posts.Load()
	p.loseNext.Store(true)
	// The browser answers no script while it waits, so the page asks the proxy when to click again.
	evaluate[bool](b, fmt.Sprintf(`(button => (window.left = true, setTimeout(async () => {
		button.click();
		while (await (await fetch('/posts')).json() === %d);
		button.click();
	}), true))(%s)`, before, control(text)))
	testenv.Eventually(b.t, "two requests", func() bool { return p.posts.Load() == before+2 })
	b.until("!window.left")
}

func (b *browser) wantValue(name, want string) {
	b.t.Helper()
	b.until(fmt.Sprintf("[...document.querySelectorAll('main [name=%s]')].some(e => e.checkVisibility() && e.value === %q)", name, want))
}

// wantRefusal waits for an error beside a field, which must have the focus.
func (b *browser) wantRefusal(name, text string) {
	b.t.Helper()
	b.until(fmt.Sprintf("document.activeElement.name === %q && document.activeElement.closest('label').innerText.includes(%q)", name, text))
}

func (b *browser) wantSecureCookie() {
	b.t.Helper()
	cookies := testenv.Must(chromedp.Call(b.tab, network.GetCookies, network.GetCookiesParams{}))(b.t).Cookies
	if len(cookies) != 1 || !cookies[0].Secure || !cookies[0].HTTPOnly || !strings.HasPrefix(cookies[0].Name, "__Host-") {
		b.t.Errorf("the browser has these cookies: %+v", cookies)
	}
}

func TestFormsBehindATLSProxy(t *testing.T) {
	t.Parallel()
	s, app := site.New(t), apptest.New(t, nil)
	s.Configure(app, site.MasterKey+"\n"+namedTokens)
	s.Start("serve")
	s.Post(order(1)).Want(t, http.StatusOK, "ok")
	s.Await("delivered", "events list")
	proxy := newSlowProxy(t, s)
	b := newBrowser(t, s, chromedp.IgnoreCertErrors)
	b.origin = proxy.URL
	b.open("/")
	b.signIn(onCallToken)
	b.wantSecureCookie()

	// A link from another site, such as a chat, opens its page.
	b.run(chromedp.Navigate(`data:text/html,<a href="` + proxy.URL + `/events/evt_1">the event</a>`))
	b.press("the event")
	b.sees("Delivered on attempt 1")

	// A double click is one action, with its true result.
	proxy.pressTwice(b, "Redeliver")
	b.sees("Queued 1 delivery")
	s.AwaitDrained()
	if got := strings.Count(s.Run(0, "", "audit list"), "events.redeliver"); got != 1 {
		t.Errorf("it was redelivered %d times", got)
	}
	// On a fast link, the second click lands on the next page.
	before := proxy.posts.Load()
	if evaluate[bool](b, control("Redeliver")+".dispatchEvent(new MouseEvent('click', {detail: 2, bubbles: true, cancelable: true}))") {
		t.Errorf("the second half of a double click was not stopped; %d forms were sent", proxy.posts.Load()-before)
	}

	// Genuine requests are rejected for their time. More come between the count and the confirmation.
	late := func(n int) {
		s.PostAs(site.Sign(s.Secret, -10*time.Minute, order(n)), order(n)).Want(t, http.StatusUnauthorized, "unauthorized")
	}
	late(2)
	b.open("/rejections/recover?source=stripe")
	b.sees("If a clock was wrong, say below by how much")
	b.press("Postern's clock was wrong")
	b.fill("clock_error", "20")
	b.submit()
	b.wantRefusal("clock_error", "with its unit")
	b.fill("clock_error", "20m")
	b.submit()
	b.sees("1 event can be recovered")
	late(3)
	late(4)
	proxy.pressTwice(b, "Recover 1 event")
	b.sees("Recovered 1 event.", "left out 2 requests")

	// A refused value stays in its form, with the others.
	b.open("/sources")
	b.press("Hold its deliveries")
	b.fill("reason", `a "leak" <b>`)
	b.fill("for", "soon")
	b.press("Quarantine")
	b.wantRefusal("for", "with its unit")
	b.wantValue("reason", `a "leak" <b>`)
	b.wantValue("for", "soon")

	// The sign-in ends before the form is sent again.
	b.fill("for", "30m")
	b.run(chromedp.Evaluate[chromedp.Void](`void fetch('/sign-out', {method: 'POST'}).then(() => window.signedOut = true)`))
	b.until("window.signedOut")
	b.press("Quarantine")
	b.sees("nothing was changed")
	b.signIn(onCallToken)
	b.sees("Sources", "nothing was changed")
	b.wantValue("reason", `a "leak" <b>`)
	if list := s.Run(0, "", "sources list"); strings.Contains(list, "quarantined") {
		t.Errorf("the source is in quarantine:\n%s", list)
	}
	testenv.Contains(t, s.Run(0, "", "audit list"), "console.sign_out")

	// Enter repeats the button that was pressed, although it is not the form's first.
	b.fill("for", "20m")
	b.submit()
	b.sees("The source is in quarantine")

	// A filter takes a time as the console prints it. One that is refused shows no rows.
	b.open("/events?state=delivered")
	b.fill("until", "now")
	b.fill("since", "2020-12-26 23:20:03 UTC")
	b.submit()
	b.sees("evt_1")
	b.fill("since", "yesterday")
	b.submit()
	b.wantRefusal("since", "2027-01-31 23:20")
	b.wantValue("until", "now")
	b.until("!document.querySelector('#rows, #none')")

	// After Back, the form agrees with the rows.
	b.open("/events?state=delivered")
	b.run(chromedp.Evaluate[chromedp.Void](`void (document.querySelector('[name=state]').value = 'dead')`))
	b.press("Filter")
	b.sees("No events match")
	b.run(chromedp.Evaluate[chromedp.Void](`void history.back()`))
	b.sees("evt_1")
	b.wantValue("state", "delivered")

	b.open("/evnts")
	b.sees("no page at this address", "Rejections")
}
