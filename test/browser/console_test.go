package browser_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/test/internal/apptest"
	"github.com/postern/postern/test/internal/site"
)

const (
	onCallToken  = "the-on-call-token-1"
	supportToken = "the-support-token-1"
	namedTokens  = "admin_tokens: {on-call: {token: " + onCallToken + ", role: operator}, support: {token: " + supportToken + "}}"
)

func order(n int) string {
	return fmt.Sprintf(`{"id":"evt_%d","type":"payment_intent.succeeded","data":{"object":{"id":"pi_%[1]d","status":"succeeded",`+
		`"amount":12345678901234567890.10,"metadata":{"order":"A-10%[1]d"}}}}`, n)
}

func TestConsole(t *testing.T) {
	t.Parallel()
	var broken atomic.Bool
	s, app := site.New(t), apptest.New(t, func(w http.ResponseWriter, _ *http.Request, _ apptest.Received) {
		if broken.Load() {
			http.Error(w, "<b>no such order</b>", http.StatusInternalServerError)
		}
	})
	s.Settings = fmt.Sprintf("deliver: {url: %q, secret: %q, retry: []}", app.URL, apptest.Secret)
	s.Configure(nil, site.MasterKey+"\n"+namedTokens)
	s.Start("serve")
	b := newBrowser(t, s)

	// Signing in leads on to the page that was asked for.
	b.open("/events?state=dead")
	b.signIn("a guess")
	b.sees("missing or wrong")
	b.signIn(onCallToken)
	b.sees("No events match", "on-call")
	if cookies := evaluate[string](b, "document.cookie"); cookies != "" {
		t.Errorf("a script can read %q", cookies)
	}

	// The live tail shows events as they come.
	b.press("Events")
	b.sees("No events yet", "postern send")
	b.press("Follow live")
	s.Post(order(1)).Want(t, http.StatusOK, "ok")
	s.Await("delivered", "events list")
	broken.Store(true)
	for n := 2; n <= 4; n++ {
		s.Post(order(n)).Want(t, http.StatusOK, "ok")
	}
	s.PostAs(site.Sign(s.Secret, -30*time.Second, order(2)), order(2)).Want(t, http.StatusOK, "duplicate")
	s.Await(`(?s)(dead.*){3}`, "events list")
	b.sees("evt_4")

	// From an order number to the cause, by keyboard.
	b.run(chromedp.KeyEvent("/"))
	b.until("document.activeElement.id === 'find'")
	b.fill("q", "A-102")
	b.submit()
	b.sees("evt_2")
	if rows := evaluate[int](b, "document.querySelectorAll('#rows tr').length"); rows != 1 {
		t.Fatalf("%d events were found", rows)
	}
	b.press("pi_2")
	b.sees("Timeline", "dead")
	b.press("succeeded")
	b.sees("Its retries are used up", "500", "<b>no such order</b>", `"amount": 12345678901234567890.10`, "key v1", "Duplicate")

	// One is redelivered, and then the rest.
	broken.Store(false)
	b.press("Redeliver")
	b.sees("Queued 1 delivery", "answered 200")
	b.open("/events?state=dead")
	b.press("Redeliver these")
	b.sees("2 events match")
	if got := len(app.Received()); got != 5 {
		t.Fatalf("after the count, the app has had %d attempts, want 5", got)
	}
	b.press("Redeliver 2 events")
	b.sees("Queued 2 deliveries")
	app.Await(7)

	// The provider has a secret that we lack. Its payment is found all the same.
	s.PostAs(site.Sign("whsec_2", 0, order(5)), order(5)).Want(t, http.StatusUnauthorized, "unauthorized")
	s.PostAs(site.Sign("whsec_forged", 0, order(6)), order(6)).Want(t, http.StatusUnauthorized, "unauthorized")
	b.open("/events?q=A-105")
	b.sees("Rejected requests that mention it", "Bad signature")

	// The guided rotation mends that.
	b.press("Keys")
	b.press("Rotate")
	b.fill("secret", "whsec_2")
	b.press("Store the key")
	b.sees("Key v2 is in place")
	b.press("Rejections")
	b.sees("2 requests")
	b.press("Recover")
	b.sees("1 event can be recovered", "Bad signature: 1")
	b.press("Recover 1 event")
	if got := app.Await(8)[7]; got.Body != order(5) {
		t.Errorf("the app got %s", got.Body)
	}
	s.PostAs(site.Sign("whsec_2", 0, order(7)), order(7)).Want(t, http.StatusOK, "ok")
	b.open("/keys/rotation?source=stripe")
	b.sees("The sender uses it", "not yet")
	b.press("Extend it")
	b.sees("expiry was changed")
	b.open("/keys/rotation?source=stripe")
	b.run(chromedp.Click(chromedp.CSS(".steps .current [name=force]")))
	b.press("Retire v1")
	b.sees("The key is retired")
	s.Post(order(8)).Want(t, http.StatusUnauthorized, "unauthorized")

	b.press("Sources")
	b.press("Hold its deliveries")
	b.fill("reason", "a migration")
	b.press("Quarantine")
	b.sees("Quarantined", "a migration")
	b.press("Release")
	b.sees("The source is released")

	b.press("Audit")
	for _, action := range []string{"events.redeliver", "keys.rotate", "rejections.recover", "keys.retire", "sources.quarantine"} {
		b.until(fmt.Sprintf(`[...document.querySelectorAll('tr')].some(row => row.innerText.includes('on-call') && `+
			`row.innerText.includes(%q))`, action))
	}

	// A read-only token is offered nothing that changes anything.
	b.press("Sign out")
	b.open("/events/evt_1")
	b.signIn(supportToken)
	b.sees("read-only", "Delivered on attempt 1")
	if forms := evaluate[int](b, "document.querySelectorAll('main form').length"); forms != 0 {
		t.Errorf("the page has %d forms", forms)
	}
}

func TestMarkupStaysText(t *testing.T) {
	t.Parallel()
	const markup = `</pre></td>'><script>alert(1)</script><img id=planted src=x onerror=alert(2)><a href=javascript:alert(3)>{{.}}`
	s, app := site.New(t), apptest.New(t, func(w http.ResponseWriter, _ *http.Request, _ apptest.Received) {
		http.Error(w, markup, http.StatusBadRequest)
	})
	s.Configure(app, namedTokens)
	s.Start("serve")
	body := fmt.Sprintf(`{"id":%q,"type":%[1]q,"data":{"object":{"id":%[1]q,"status":%[1]q}},"turned":"%s"}`, markup, "\u202e\u009b2J")
	s.Post(body).Want(t, http.StatusOK, "ok")
	s.PostAs(testenv.Header("Stripe-Signature", markup, "X-Note", markup), markup+"\x1b[2J").Want(t,
		http.StatusUnauthorized, "unauthorized")
	app.Await(1)
	id := regexp.MustCompile(`msg_\w+`).FindString(s.Run(0, "", "events list"))
	s.Await("400", "events show "+id)

	b := newBrowser(t, s)
	b.open("/")
	b.signIn(onCallToken)
	b.fill("q", markup)
	b.submit()
	b.sees("Rejected requests that mention it")
	for _, path := range []string{evaluate[string](b, "location.pathname + location.search"), "/events/" + id,
		"/payments", "/payments/1", "/rejections/1"} {
		b.open(path)
		b.sees(markup)
		if planted := evaluate[int](b, `document.querySelectorAll('#planted, body script, [href^="javascript"]').length`); planted != 0 {
			t.Errorf("%s has %d planted elements", path, planted)
		}
		if strings.ContainsAny(evaluate[string](b, "document.body.textContent"), "\u202e\u009b\x1b") {
			t.Errorf("%s has a character that does not show", path)
		}
	}
	for _, command := range []string{"events list", "events show " + id, "events export", "payments list",
		"rejections list --json", "rejections show 1"} {
		if output := s.Run(0, "", command); strings.ContainsAny(output, "\u202e\u009b\x1b") {
			t.Errorf("%s prints %q", command, output)
		}
	}
	if strings.ContainsAny(s.Output.String(), "\u202e\u009b\x1b") {
		t.Errorf("the log is %q", s.Output)
	}
}

// It follows a link of each kind, from the overview on.
func TestEveryPageOfTheDemoFitsAPhone(t *testing.T) {
	t.Parallel()
	s := site.New(t)
	s.Start("dev", "--demo", "--listen", s.Listen, "--admin-listen", s.Admin)
	s.Await("dead", "events list --state dead")
	s.Await("bad_signature", "rejections list")
	b := newBrowser(t, s)
	b.run(chromedp.EmulateViewport(375, 700, chromedp.EmulateMobile))
	b.open("/")
	b.signIn(strings.TrimSpace(string(testenv.Must(os.ReadFile(filepath.Join(s.Dir, "postern.token")))(t))))

	particulars := regexp.MustCompile(`msg_\w+|\d+|[?#].*`)
	seen := map[string]bool{"/": true, "/events/export": true, "/events//payload": true}
	for paths := []string{"/"}; len(paths) > 0; paths = paths[1:] {
		b.open(paths[0])
		if status := evaluate[int](b, "performance.getEntriesByType('navigation')[0].responseStatus"); status != http.StatusOK {
			t.Errorf("%s is a %d", paths[0], status)
		}
		if width := evaluate[int](b, "document.documentElement.scrollWidth"); width > 375 {
			t.Errorf("%s is %d wide", paths[0], width)
		}
		for _, path := range evaluate[[]string](b, `[...document.querySelectorAll('a[href^="/"]')].map(a => a.getAttribute('href'))`) {
			if kind := particulars.ReplaceAllString(path, ""); !seen[kind] {
				seen[kind], paths = true, append(paths, path)
			}
		}
	}
	if len(seen) < 18 {
		t.Errorf("only these were reached: %v", seen)
	}
}
