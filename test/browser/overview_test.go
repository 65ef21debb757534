package browser_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/postern/postern/test/internal/apptest"
	"github.com/postern/postern/test/internal/site"
)

func TestOverviewAgreesWithItsLists(t *testing.T) {
	t.Parallel()
	s := site.New(t)
	s.Configure(apptest.New(t, nil), site.MasterKey+"\n"+namedTokens+"\nalerts: {signature_failures: 3, disable: payment_review}")
	s.Start("serve")
	s.Post(order(1)).Want(t, http.StatusOK, "ok")
	for n := 2; n <= 4; n++ {
		s.PostAs(site.Sign("whsec_2", 0, order(n)), order(n)).Want(t, http.StatusUnauthorized, "unauthorized")
	}
	b := newBrowser(t, s)
	wantList := func(link string, rows int) {
		t.Helper()
		b.until(fmt.Sprintf(`/\b%d\b/.test(document.getElementById(%q)?.innerText)`, rows, link))
		b.do(fmt.Sprintf(`document.getElementById(%q).focus()`, link))
		b.awaitRefresh()
		b.submit()
		b.holds(fmt.Sprintf(`location.search.includes('since=') && document.querySelectorAll('tbody tr').length === %d`, rows))
		b.open("/")
		b.hurry()
	}
	const health = `document.querySelector('[data-label=Health]').innerText`

	b.open("/")
	b.signIn(onCallToken)
	b.hurry()
	wantList("rejected", 3)
	b.until(health + ` === 'failing'`)

	s.Run(0, "whsec_2", "keys rotate --source stripe")
	s.Run(0, "", "rejections recover --source stripe")
	b.sees("3 of them recovered")
	wantList("accepted-stripe", 4)
	b.until(health + ` === 'healthy'`)
}
