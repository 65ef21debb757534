package browser_test

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/test/internal/apptest"
	"github.com/postern/postern/test/internal/site"
)

// A shift is an operator at a console, with a gateway that delivers to "app" and to "books".
type shift struct {
	*browser
	site       *site.Site
	app, books *apptest.App
	// status is what the app answers.
	status *atomic.Int32
}

func TestActionsDoWhatThePageShowed(t *testing.T) {
	t.Parallel()
	s := shift{site: site.New(t), books: apptest.New(t, nil), status: new(atomic.Int32)}
	s.app = apptest.New(t, func(w http.ResponseWriter, _ *http.Request, _ apptest.Received) { w.WriteHeader(int(s.status.Load())) })
	s.site.Settings = fmt.Sprintf("event_id: [id, type]\n    deliver: [{name: books, url: %q, secret: %q}, "+
		"{name: app, url: %q, secret: %[2]q, retry: [], breaker: {failures: 1, cooldown: 1h}}]", s.books.URL, apptest.Secret, s.app.URL)
	s.site.Configure(nil, namedTokens)
	s.site.Start("serve")
	s.browser = newBrowser(t, s.site)
	s.open("/")
	s.signIn(onCallToken)

	s.redeliversWhatWasCounted()
	// Without scripts, a page stays as it was shown.
	disabled := emulation.SetScriptExecutionDisabledParams{Value: true}
	testenv.Must(chromedp.Call(s.tab, emulation.SetScriptExecutionDisabled, disabled))(t)
	s.choosesDestinations()
	s.decidesOnTheSuspectsShown()
	s.erasesOnce()
	s.settlesOnlyWhatWasShown()
	s.keepsHoldsApart()
	s.seesWhatIsWrong()
}

// dies sends some orders, and waits until the app has that many dead letters.
func (s shift) dies(total int, orders ...int) {
	s.status.Store(http.StatusBadRequest)
	for _, n := range orders {
		s.site.Post(order(n)).Want(s.t, http.StatusOK, "ok")
	}
	s.site.Await(fmt.Sprintf(`(?m)app +active +0 +- +%d\n.*books +active +0 `, total), "destinations list")
	s.status.Store(http.StatusOK)
}

func (s shift) redeliversWhatWasCounted() {
	s.dies(3, 1, 2, 3)
	s.open("/events/redeliver?state=dead")
	s.sees("3 events match")
	// The number stays the same, but the set does not.
	s.site.Run(0, "", "events discard "+s.idOf("pi_1"))
	s.dies(3, 4)
	s.press("Redeliver 3 events")
	s.sees("Nothing was queued, because other events match now", "3 events match")
	if got := len(s.app.Received()); got != 4 {
		s.t.Errorf("the app has had %d attempts, want 4", got)
	}
	s.press("Redeliver 3 events")
	s.sees("Queued 3 deliveries of 3 events")
	s.site.Await(`app +active +0 +- +0`, "destinations list")
}

func (s shift) choosesDestinations() {
	s.dies(1, 5)
	s.open("/events/" + s.idOf("pi_5"))
	s.until(`[...document.querySelectorAll('.targets :checked')].map(e => e.value).join() === 'app'`)
	s.press("Redeliver")
	s.sees("Queued 1 delivery of 1 event")
	s.site.Await(`app +active +0 +- +0`, "destinations list")

	// A colleague is faster.
	s.dies(1, 7)
	s.open("/events/" + s.idOf("pi_7"))
	s.site.Run(0, "", "events redeliver --state dead")
	s.press("Redeliver")
	s.sees("Nothing was changed, because a dead letter that you chose")
	s.press("Redeliver")
	s.sees("Choose at least one destination")
	if got := len(s.books.Received()); got != 6 {
		s.t.Errorf("books got %d deliveries of 6 events", got)
	}
}

// idOf returns the id of a payment's first event.
func (s shift) idOf(payment string) string {
	ids := regexp.MustCompile(`msg_\w+`).FindAllString(s.site.Run(0, "", "events list --object-id "+payment), -1)
	return ids[len(ids)-1]
}

func (s shift) decidesOnTheSuspectsShown() {
	suspect := func(name string) {
		s.site.Post(strings.Replace(order(5), "A-105", name, 1)).Want(s.t, http.StatusOK, "duplicate")
	}
	id := s.idOf("pi_5")
	suspect("B")
	s.open("/events/" + id)
	suspect("C")
	s.press("Deliver all")
	s.sees("Nothing was changed, because its suspect duplicates have changed", "It has 2 suspect duplicates")
	s.site.Run(0, "", "events redeliver "+id+" --variant 1")
	s.press("Deliver as a separate event")
	s.sees("Nothing was changed, because that variant is already the event")
	s.press("Discard all")
	s.sees("Suspect duplicates that are left: 0")
}

func (s shift) erasesOnce() {
	s.open("/events/" + s.idOf("pi_2"))
	s.press("Erase the payload")
	s.fill("reason", " ")
	s.submit()
	s.sees("must say why the payload is erased")
	s.site.Run(0, "", "events erase "+s.idOf("pi_2"))
	s.fill("reason", "ticket 7")
	s.submit()
	s.sees("Nothing was changed, because the payload was already erased")
}

func (s shift) settlesOnlyWhatWasShown() {
	s.open("/events/" + s.idOf("pi_3"))
	s.press("Payment's timeline")
	s.press("Correct its status")
	s.site.Run(0, "", "payments settle pi_3 --status refunded")
	s.fill("status", "canceled")
	s.submit()
	s.sees("Nothing was changed, because the payment has changed", "pi_3 refunded")
}

func (s shift) keepsHoldsApart() {
	hold := func(button, duration string) {
		s.press("Hold its deliveries")
		s.fill("for", duration)
		s.press(button)
	}
	s.open("/sources")
	hold("Pause only books", "1h")
	s.sees("Delivery to books is paused", "Paused for books by on-call")
	hold("Pause all", "1h")
	s.press("Resume")
	s.sees("The pause has ended", "Paused for books")
	s.site.Run(0, "", "sources resume stripe --destination books")
	s.press("Resume books")
	s.sees("Nothing was changed, because that hold had already ended")

	s.site.Run(0, "", "sources quarantine stripe --reason leak")
	hold("Quarantine", "1m")
	s.sees("Nothing was changed, because the quarantine by admin (it has no end)", "leak")
	s.press("Release")
	s.sees("The source is released")
}

func (s shift) seesWhatIsWrong() {
	s.site.Await(`app +active +0 +- +0`, "destinations list")
	s.status.Store(http.StatusServiceUnavailable)
	s.site.Post(order(6)).Want(s.t, http.StatusOK, "ok")
	s.site.Await(`stripe +failing .* 1\n`, "sources list")
	s.open("/sources")
	s.sees("stripe failing", "The breaker is open")

	s.site.Write("postern.yaml", fmt.Sprintf("listen: %s\nadmin_listen: %s\n%s\n"+
		"sources: {other: {provider: generic, keys: {id: v1, secret: s3cret}}}", s.site.Listen, s.site.Admin, namedTokens))
	testenv.Check(s.t, s.site.Process.Process.Signal(syscall.SIGHUP))
	s.site.Await(`stripe +- +unconfigured`, "sources list")
	s.open("/sources")
	s.sees("stripe unconfigured", "no longer in the configuration")
}
