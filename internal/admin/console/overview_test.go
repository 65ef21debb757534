package console_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/postern/postern/internal/scheme"
	"github.com/postern/postern/internal/spec"
	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/keyring"
)

// changed returns the site's configuration with a change to its source.
func (s *site) changed(change func(*spec.Source)) *spec.Gateway {
	g := *s.engine.Spec()
	g.Sources = slices.Clone(g.Sources)
	change(&g.Sources[0])
	testenv.Check(s.t, g.BuildVerifiers())
	return &g
}

// wantAccepted checks the tile, and the list that it opens.
func (s *site) wantAccepted(period string, want int) {
	s.t.Helper()
	s.signIn("operator-token") // The last sign-in may have ended.
	overview := "/?range=" + period
	testenv.Contains(s.t, s.text(overview), fmt.Sprintf("Accepted %d callbacks in %s", want, period))
	if rows := strings.Count(s.page(s.href(overview, "/events?since=")), `href="/events/msg_`); rows != want {
		s.t.Errorf("the list for %s has %d rows, want %d", period, rows, want)
	}
}

func TestARangeCoversItsWholeLength(t *testing.T) {
	for period, length := range map[string]time.Duration{
		"10m": 10 * time.Minute, "1h": time.Hour, "24h": 24 * time.Hour, "7d": 7 * 24 * time.Hour,
	} {
		synctest.Test(t, func(t *testing.T) {
			s := newSite(t)
			// The two callbacks come a little before and after the range begins, in one step of most charts.
			gap := min(max(length/180, 30*time.Second), 3*time.Minute)
			time.Sleep(20 * time.Minute)
			for _, payment := range []string{"outside", "inside"} {
				s.receive(payment, "finished")
				testenv.Check(t, s.engine.Meter.Flush(t.Context()))
				time.Sleep(gap)
			}
			time.Sleep(length - 3*gap/2)
			s.wantAccepted(period, 1)
		})
	}
}

func TestARecoveredEventCountsWhenItArrived(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSite(t)
		rotated := s.changed(func(source *spec.Source) {
			source.Keys = []keyring.Key{{ID: "v2", Secret: keyring.NewSecret("the-secret-that-we-lack")}}
		})
		request := scheme.Request{Method: http.MethodPost, Header: http.Header{}, Body: []byte(`{"payment_id":"p1"}`), At: time.Now()}
		signed := testenv.Must(rotated.Sources[0].Verifier.Sign(request, ""))(t)
		r := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/hooks/shop", strings.NewReader(string(signed.Body)))
		r.Header = signed.Header
		s.engine.Ingress.ServeHTTP(httptest.NewRecorder(), r)
		s.wantAccepted("24h", 0)

		time.Sleep(2 * time.Hour)
		testenv.Check(t, s.engine.Configure(t.Context(), rotated, nil))
		s.do(http.StatusOK, "POST /api/v1/rejections/recover?source=shop", "", "Authorization", "Bearer operator-token")
		s.wantAccepted("1h", 0)
		s.wantAccepted("24h", 1)
		testenv.Contains(t, s.text("/?range=24h"), "1 of them recovered", "Rejected 1 requests in 24h, listed unless recovered")
	})
}

func TestOverviewCountsRenamedAndRemovedSources(t *testing.T) {
	s := newSite(t)
	s.receive("p1", "waiting")
	s.wantAccepted("1h", 1)
	renamed := s.changed(func(source *spec.Source) { source.Name, source.RenamedFrom = "store", "shop" })
	testenv.Check(t, s.engine.Configure(t.Context(), renamed, nil))
	testenv.Contains(t, s.page(s.href("/", "/events?source=store&since=")), `href="/events/msg_`)
	lacks(t, s.text("/"), "shop")

	replaced := s.changed(func(source *spec.Source) { source.Name, source.RenamedFrom = "other", "" })
	testenv.Check(t, s.engine.Configure(t.Context(), replaced, nil))
	lacks(t, s.text("/"), "Backlog 0 deliveries")
	status := s.do(http.StatusOK, "GET /api/v1/status", "", "Authorization", "Bearer operator-token").Body.String()
	testenv.Contains(t, strings.Join(strings.Fields(status), ""), `"name":"store"`, `"pending":1`)
	testenv.Contains(t, s.page(s.href("/", "/events?source=store&state=pending")), `href="/events/msg_`)
}
