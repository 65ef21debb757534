package console_test

import (
	"context"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/postern/postern/internal/testenv"
)

// audited counts the records of an action.
func (s *site) audited(action string) int {
	log := s.do(http.StatusOK, "GET /api/v1/audit", "", "Authorization", "Bearer operator-token").Body.String()
	return strings.Count(log, fmt.Sprintf(`"action":%q`, action))
}

func TestAFormIsCarriedOutOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSite(t)
		s.receive("p1", "waiting")
		s.signIn("operator-token")
		event := s.link("/events")
		var clicks sync.WaitGroup
		for range 4 {
			tab := s.copy()
			clicks.Go(func() { testenv.Contains(t, tab.submit(event+"/redeliver", "once=a", event), "Queued 1 delivery") })
		}
		clicks.Wait()
		time.Sleep(time.Minute)
		testenv.Contains(t, s.submit(event+"/redeliver", "once=a", event), "Nothing was changed now", "60s ago, was: Queued 1")
		if got := s.audited("events.redeliver"); got != 1 {
			t.Errorf("one form was carried out %d times", got)
		}
		s.submit(event+"/redeliver", "once=b", event)
		if got := s.audited("events.redeliver"); got != 2 {
			t.Errorf("two forms were carried out %d times", got)
		}
	})
}

// leaver is a request's body. The browser leaves as soon as it has sent it.
type leaver struct {
	*strings.Reader
	leave context.CancelFunc
}

func (l leaver) Read(data []byte) (int, error) {
	l.leave()
	return l.Reader.Read(data)
}

func TestAnActionOutlastsItsRequest(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.signIn("operator-token")
	ctx, leave := context.WithCancel(t.Context())
	defer leave()
	body := leaver{strings.NewReader("once=a&back=/sources"), leave}
	r := httptest.NewRequestWithContext(ctx, http.MethodPost, "/sources/shop/pause", body)
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	r.AddCookie(s.cookies["postern_pass"])
	s.admin.ServeHTTP(httptest.NewRecorder(), r)
	if !s.isPaused() {
		t.Error("the source was not paused")
	}
}

func TestNoSecretGoesIntoACookie(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.do(http.StatusSeeOther, "POST /keys/rotate?source=shop", "back=/keys&id=typed-id&secret=typed-secret")
	notice := decoded(t, s.cookies["postern_notice"])
	testenv.Contains(t, notice, "typed-id")
	lacks(t, notice, "typed-secret")
}

func TestALongValueDoesNotCostTheMessage(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.signIn("operator-token")
	s.do(http.StatusSeeOther, "POST /sources/shop/pause", "back=/sources&for=soon&reason="+strings.Repeat("%3C", 5000))
	if size := len(s.cookies["postern_notice"].String()); size > 4096 {
		t.Errorf("a browser drops a cookie of %d bytes", size)
	}
	testenv.Contains(t, s.text("/sources"), "must be a positive duration")
}

// The code that handles every form relies on these.
func TestEveryFormKeepsTheRules(t *testing.T) {
	t.Parallel()
	posted := regexp.MustCompile(`(?s)<form [^>]*method="post".*?</form>`)
	password := regexp.MustCompile(`<input type="password" name="(\w+)"`)
	forms := 0
	for _, file := range testenv.Must(filepath.Glob("pages/*.html"))(t) {
		for _, form := range posted.FindAllString(string(testenv.Must(os.ReadFile(file))(t)), -1) {
			if strings.Contains(form, `action="/sign-`) {
				continue
			}
			forms++
			if !strings.Contains(form, `{{template "back"`) {
				t.Errorf("%s: a double click would send this twice:\n%s", file, form)
			}
			for _, field := range password.FindAllStringSubmatch(form, -1) {
				if field[1] != "secret" {
					t.Errorf("%s: the field %s would go into a cookie", file, field[1])
				}
			}
		}
	}
	if forms < 10 {
		t.Errorf("only %d forms were found", forms)
	}
}

func decoded(t *testing.T, c *http.Cookie) string {
	return string(testenv.Must(base64.RawURLEncoding.DecodeString(c.Value))(t))
}

func TestAnUnknownAddressHasAPage(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	testenv.Contains(t, s.do(http.StatusNotFound, "GET /health", "").Body.String(), "no page at this address")
	s.signIn("reader-token")
	testenv.Contains(t, s.do(http.StatusNotFound, "GET /evnts", "").Body.String(), "no page at this address", `href="/events"`)
}

func TestOnlyAFormWithValuesStopsTheRefresh(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.receive("p1", "waiting")
	s.signIn("operator-token")
	event := s.link("/events")
	afterSignIn := func(action, form, back string) string {
		clear(s.cookies)
		s.do(http.StatusSeeOther, "POST "+action, form+"&back="+back)
		s.signIn("operator-token")
		page := s.page(back)
		testenv.Contains(t, page, "nothing was changed")
		return page
	}
	testenv.Contains(t, afterSignIn("/sources/shop/pause", "reason=leak", "/sources"), ` refused"`)
	lacks(t, afterSignIn(event+"/redeliver", "destination=app", event), ` refused"`)
}
