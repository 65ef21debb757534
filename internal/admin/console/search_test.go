package console_test

import (
	"html"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/postern/postern/internal/testenv"
)

// Package html/template escapes a query only in the attributes that it knows to be addresses.
func TestTemplatesEscapeEveryQuery(t *testing.T) {
	attribute := regexp.MustCompile(`([\w-]+)="((?:\{\{.*?\}\}|[^"])*)"`)
	queryValue := regexp.MustCompile(`[?&]\w+=\{\{(.*?)\}\}`)
	checked := 0
	for _, file := range testenv.Must(filepath.Glob("pages/*.html"))(t) {
		for _, a := range attribute.FindAllStringSubmatch(string(testenv.Must(os.ReadFile(file))(t)), -1) {
			if name := a[1]; name == "href" || name == "action" || name == "formaction" {
				continue
			}
			for _, value := range queryValue.FindAllStringSubmatch(a[2], -1) {
				checked++
				if !strings.Contains(value[1], "urlquery") {
					t.Errorf("%s: %s needs urlquery", file, a[0])
				}
			}
		}
	}
	if checked == 0 {
		t.Error("no query was found")
	}
}

func TestAddressesKeepTheirText(t *testing.T) {
	t.Parallel()
	const id = "#1 50%off&a+b"
	s := newSite(t)
	s.pay(id, id, "finished", "1")
	s.signIn("operator-token")
	query := url.QueryEscape(id)
	addresses := regexp.MustCompile(`(?:href|action|data-load)="(/[^"]*off[^"]*)"`)
	for _, path := range []string{
		"/events?q=" + query, "/events?state=dead&q=" + query, "/search?q=" + query, "/review",
		"/payments?status=none&order_id=" + query, s.link("/payments"), s.link("/events"),
	} {
		found := addresses.FindAllStringSubmatch(s.page(path), -1)
		if found == nil {
			t.Errorf("%s has no address with the id", path)
		}
		for _, match := range found {
			q := testenv.Must(url.Parse(html.UnescapeString(match[1])))(t).Query()
			if q.Get("q") != id && q.Get("id") != id && q.Get("order_id") != id && q.Get("payment") != id {
				t.Errorf("%s has the address %s", path, match[1])
			}
		}
	}
}

func TestEmptySearchSaysWhatItLeftOut(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.receive("p1", "waiting")
	s.signIn("reader-token")
	testenv.Contains(t, s.text("/events?q=p1&state=dead"), "pass your filter were searched: state “dead”", "Search without the filter")
	testenv.Contains(t, s.text("/events?q=p1&cursor=1"), "No older events match")
	testenv.Contains(t, s.text("/events?q=p2"), "payloads and variants of the stored events were searched")
}

func TestRefusedFilterShowsNoResults(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.signIn("operator-token")
	for path, want := range map[string]string{
		"/events?q=1&since=soon": "This must be", "/payments?until=soon": "This must be", "/events?source=shpo": "did you mean",
	} {
		page := s.do(http.StatusBadRequest, "GET "+path, "").Body.String()
		testenv.Contains(t, page, want, "not included")
		lacks(t, page, " match<", "Redeliver these", "data-load")
	}
}

func TestRightToLeftRunsAreIsolated(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.receive("שלום עולם 12-34", "١٢-٣٤")
	s.receive("many", strings.Repeat("ש1", 3000))
	s.signIn("reader-token")
	testenv.Contains(t, s.page("/events?q="+url.QueryEscape("שלום")),
		"<bdi>שלום עולם</bdi> 12-34", "<bdi>١٢</bdi>-<bdi>٣٤</bdi>", `value="שלום"`)
	testenv.Contains(t, s.page(s.link("/events")), `<bdo dir="ltr">`)
}
