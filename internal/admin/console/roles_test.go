package console_test

import (
	"net/http"
	"net/url"
	"path"
	"regexp"
	"strings"
	"testing"

	"github.com/postern/postern/internal/admin/console"
)

// The weakest role that may open each page. Every form is for operators.
const support, reader, operator = "support", "read-only", "operator"

var weakestRole = map[string]string{
	"/{$}": support, "/search": support, "/events": support, "/events/{id}": support, "/payments": support,
	"/payments/{ref}": support, "/review": support, "/orders": support, "/orders/{id}": support, "/sources": support,

	"/takings": reader, "/events/{id}/payload": reader, "/events/export": reader, "/rejections": reader,
	"/rejections/{id}": reader, "/keys": reader, "/keys/rotation": reader, "/alerts": reader, "/alerts/{id}": reader,
	"/audit": reader,

	"/events/redeliver": operator, "/rejections/recover": operator, "/erase": operator,
}

func TestEveryPageAgainstEveryRole(t *testing.T) {
	visitor := newSite(t)
	visitor.send(map[string]string{"payment_id": "p1", "payment_status": "waiting", "order_id": "o1"})
	visitor.do(http.StatusForbidden, "POST /sign-in", "token=app-token")
	as := map[string]*site{}
	for role, token := range map[string]string{support: "support-token", reader: "reader-token", operator: "operator-token"} {
		as[role] = visitor.copy()
		as[role].signIn(token)
	}
	fill := strings.NewReplacer(
		"/events/{id}", as[operator].link("/events"), "/orders/{id}", "/orders/o1",
		"{ref}", path.Base(as[operator].link("/payments")),
		"{$}", "", "{id}", "1", "{source}", "shop", "{name}", "app", "{verb}", "pause")
	queries := map[string]string{
		"/search": "?q=p1", "/orders": "?id=o1", "/keys/rotation": "?source=shop", "/rejections/recover": "?source=shop",
		"/events/redeliver": "?source=shop&count=1", "/erase": "?order=o1",
	}
	form := url.Values{"back": {"/sources"}, "source": {"shop"}, "id": {"v1"}, "reason": {"a test"}, "status": {"finished"}}
	records := func() int { return len(regexp.MustCompile(`<tr`).FindAllString(as[operator].page("/audit"), -1)) }
	before := records()

	for _, pattern := range console.Patterns() {
		method, page, _ := strings.Cut(pattern, " ")
		request := fill.Replace(pattern) + queries[page]
		if to := visitor.copy().do(http.StatusSeeOther, request, "").Header().Get("Location"); !strings.HasPrefix(to, "/sign-in") {
			t.Errorf("without a session, %s leads to %s", request, to)
		}
		if method != http.MethodGet {
			as[support].do(http.StatusForbidden, request, form.Encode())
			refused := as[reader].copy()
			refused.do(http.StatusSeeOther, request, form.Encode())
			if !strings.Contains(refused.page("/sources"), `class="notice bad" data-notice`) {
				t.Errorf("%s is not refused to a read-only token", request)
			}
			continue
		}
		weakest, decided := weakestRole[page]
		if !decided {
			t.Errorf("decide who may open %s, and add it to weakestRole", page)
			continue
		}
		want := http.StatusForbidden
		for _, role := range []string{support, reader, operator} {
			if role == weakest {
				want = http.StatusOK
			}
			if page == "/alerts/{id}" && want == http.StatusOK {
				want = http.StatusNotFound // No alert has fired.
			}
			as[role].do(want, request, "")
		}
	}
	if after := records(); after != before || before == 0 {
		t.Errorf("the audit log has grown from %d rows to %d", before, after)
	}
}
