package browser_test

import (
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/postern/postern/test/internal/apptest"
	"github.com/postern/postern/test/internal/site"
)

// lookInto opens the page of a firing alert, by the button beside its title.
func (b *browser) lookInto(title string) {
	b.t.Helper()
	b.open("/alerts")
	b.until(`[...document.querySelectorAll('.alert')].some(a => a.querySelector('h2').innerText.includes("` + title +
		`") && (a.querySelector('.button').focus(), true))`)
	b.submit()
}

func TestAnAlertLeadsToItsCure(t *testing.T) {
	t.Parallel()
	var fixed atomic.Bool
	app := apptest.New(t, func(w http.ResponseWriter, _ *http.Request, _ apptest.Received) {
		if !fixed.Load() {
			w.WriteHeader(http.StatusGone)
		}
	})
	chat := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "channel_is_archived", http.StatusGone)
	}))
	t.Cleanup(chat.Close)
	s := site.New(t)
	s.Configure(app, namedTokens+"\n"+site.MasterKey+"\nalerts: {slack: {url: "+chat.URL+"}}")
	s.Start("serve")
	s.Post(site.Event(0)).Want(t, http.StatusOK, "ok")
	for n := 1; n <= 11; n++ {
		s.PostAs(site.Sign("whsec_2", 0, site.Event(n)), site.Event(n)).Want(t, http.StatusUnauthorized, "unauthorized")
	}
	s.PostAs(site.Sign("whsec_forged", 0, site.Event(99)), site.Event(99))
	s.Await("slack is FAILING", "status")
	b := newBrowser(t, s)
	b.open("/alerts")
	b.signIn(onCallToken)
	b.sees("The alert channel slack is failing", "channel_is_archived")

	b.lookInto("Destination disabled")
	b.sees("It does not clear by itself", "answered 410")
	fixed.Store(true)
	b.press("Resume app")
	b.sees("The hold on app has ended")

	// The provider has begun to use a new key. The old one ends before its last callback arrives.
	s.Run(0, "whsec_2", "keys rotate --source stripe --grace 1ms")
	s.Post(site.Event(12)).Want(t, http.StatusUnauthorized, "unauthorized")
	s.Await("expired_key_in_use", "alerts list")
	b.lookInto("Expired key in use")
	b.press("Extend v1")
	b.sees("1 event would be recovered now")
	b.press("Recover…")
	b.press("Recover 1 event")

	b.lookInto("Signature failures")
	b.sees("11 events would be recovered now", "It clears by itself")
	b.press("Recover…")
	b.press("Recover 11 events")
	s.Await("No alerts are firing", "status")
	b.open("/")
	b.sees("healthy")
	b.open("/alerts")
	b.until(`document.body.innerText.includes('Nothing is firing') && !document.body.innerText.includes('set webhook')`)
	b.press("Signature failures")
	b.sees("The alert has ended")
}
