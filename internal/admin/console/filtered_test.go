package console_test

import (
	"strings"
	"testing"

	"github.com/postern/postern/internal/testenv"
)

func TestFilteredEventIsExplainedAndDelivered(t *testing.T) {
	s := newSite(t)
	s.engine.Spec().Sources[0].Destinations[0].Where = map[string][]string{"desk": {"otc"}}
	testenv.Check(t, s.engine.Configure(t.Context(), s.engine.Spec(), nil))
	s.send(map[string]string{"payment_id": "1", "payment_status": "waiting", "desk": "<b>x"})
	s.signIn("operator-token")

	const reason = "where wanted desk to be &#34;otc&#34;, but it was &#34;&lt;b&gt;x&#34;"
	list := s.page("/events?state=filtered")
	testenv.Contains(t, list, reason)
	_, rest, _ := strings.Cut(list, `href="/events/msg_`)
	id, _, _ := strings.Cut(rest, `"`)
	page := "/events/msg_" + id
	testenv.Contains(t, s.page(page), reason)
	testenv.Contains(t, s.page(page), "Deliver it to app anyway")
	testenv.Contains(t, s.page("/events/redeliver?state=filtered&count=1"), "It leaves out 1 delivery")

	// A colleague's page is old by the time of the second form.
	for _, want := range []string{"Queued 1 delivery", "it has since been delivered"} {
		s.wantRedirect("POST "+page+"/redeliver", "destination=app&was=filtered&back="+page, page)
		testenv.Contains(t, s.page(page), want)
	}
}
