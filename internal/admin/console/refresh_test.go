package console_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/postern/postern/internal/testenv"
)

func TestWhichPagesRefresh(t *testing.T) {
	s := newSite(t)
	s.pay("p1", "1042", "finished", "18")
	s.signIn("operator-token")
	for path, want := range map[string]bool{
		"/": true, "/events?live=1": true, s.link("/events"): true, s.link("/payments"): true, "/orders?id=1042": true,
		"/orders/1042": true, "/review": true, "/rejections": true, "/sources": true, "/keys": true,
		"/keys/rotation?source=shop": true, "/alerts": true,

		"/events": false, "/events?live=1&cursor=9": false, "/events/redeliver": false, "/events/redeliver?count=1": false,
		"/rejections/recover?source=shop": false, "/rejections?examine=20s": false,
	} {
		if got := !strings.Contains(s.page(path), `data-pace="0"`); got != want {
			t.Errorf("%s refreshes: %t, want %t", path, got, want)
		}
	}
	testenv.Contains(t, s.do(http.StatusNotFound, "GET /events/none", "").Body.String(), `data-pace="0"`)
}

func TestARefreshHasTheBadgesAndLeavesTheNotice(t *testing.T) {
	s := newSite(t)
	s.pay("p1", "1042", "finished", "18")
	s.signIn("operator-token")
	s.page("/review")
	s.wantRedirect("POST /sources/shop/pause", "back=/sources", "/sources")
	refreshed := s.do(http.StatusOK, "GET /sources", "", "Postern-Refresh", "true").Body.String()
	testenv.Contains(t, refreshed, `Review <span class="count warn">1<`)
	lacks(t, refreshed, "data-notice")
	testenv.Contains(t, s.page("/sources"), "data-notice")
}
