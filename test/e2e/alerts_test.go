package e2e_test

import (
	"encoding/json"
	"html"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/test/internal/apptest"
	"github.com/postern/postern/test/internal/site"
)

// visitor signs in to a node's console. It returns a function that gets a page, or posts a form that is not nil.
func visitor(s *site.Site, token string) func(path string, form url.Values) string {
	cookies := testenv.Must(cookiejar.New(nil))(s.T)
	visit := func(path string, form url.Values) string { return visitAs(cookies, s, path, form) }
	visit("/sign-in", url.Values{"token": {token}})
	return visit
}

// hiddenFields returns what a browser would send from a page's form with that action.
func hiddenFields(page, action string) url.Values {
	_, form, _ := strings.Cut(page, `action="`+action+`"`)
	form, _, _ = strings.Cut(form, "</form>")
	fields := url.Values{}
	for _, field := range regexp.MustCompile(`type="hidden" name="(\w+)" value="([^"]*)"`).FindAllStringSubmatch(form, -1) {
		fields.Set(field[1], html.UnescapeString(field[2]))
	}
	return fields
}

func TestAnAlertOfOneNodeIsCuredOnAnother(t *testing.T) {
	t.Parallel()
	var fixed atomic.Bool
	app := apptest.New(t, func(w http.ResponseWriter, _ *http.Request, _ apptest.Received) {
		if !fixed.Load() {
			w.WriteHeader(http.StatusGone)
		}
	})
	chat := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.Error(w, "no hook at "+r.URL.RequestURI(), http.StatusNotFound)
	}))
	t.Cleanup(chat.Close)
	const token = "a-token-that-both-nodes-have-0123456789"
	pager := apptest.New(t, nil)
	nodes := pair(t, app, "", "admin_token: "+token+"\n"+toPager(pager, ""))
	// Only the first node has the channel that fails.
	file := testenv.Must(os.ReadFile(filepath.Join(nodes[0].Dir, "postern.yaml")))(t)
	slack := `alerts: {slack: {url: "` + chat.URL + `/T0/s3cret?key=hush-hush"}, `
	nodes[0].Write("postern.yaml", strings.Replace(string(file), "alerts: {", slack, 1))

	nodes[0].Post(site.Event(1)).Want(t, http.StatusOK, "ok")
	paged(t, pager, "destination_disabled", "firing")
	var alert api.Alert
	testenv.Check(t, json.Unmarshal([]byte(nodes[1].Run(0, "", "alerts list --json")), &alert))
	const resume = "/sources/stripe/resume"
	for _, node := range nodes {
		status := node.Await("slack is FAILING since .* wait: 1.* answered 404", "status")
		list, visit := node.Run(0, "", "alerts list"), visitor(node, token)
		testenv.Contains(t, list, "slack is FAILING", "It does not clear by itself", "events discard "+app.Received()[0].ID())
		page := visit("/alerts", nil)
		testenv.Contains(t, page, "/alerts/"+alert.ID, "The alert channel slack is failing", "answered 404")
		if all := status + list + page; strings.Contains(all, "s3cret") || strings.Contains(all, "hush") {
			t.Errorf("the channel's credential is shown:\n%s", all)
		}
		testenv.Contains(t, visit("/alerts/"+alert.ID, nil), resume, "answered 410")
	}

	// Either node may own the alert. The cure goes through the one that did not fire it.
	const logged = `"msg":"alert"`
	other := nodes[0]
	if strings.Contains(other.Output.String(), logged) {
		other = nodes[1]
	}
	fixed.Store(true)
	visit := visitor(other, token)
	testenv.Contains(t, visit(resume, hiddenFields(visit("/alerts/"+alert.ID, nil), resume)), "has ended")
	paged(t, pager, "destination_disabled", "firing", "resolved")
	for _, node := range nodes {
		node.AwaitDrained()
		if all := node.Run(0, "", "alerts list --all"); strings.Count(all, "destination_disabled") != 1 {
			t.Errorf("want one alert:\n%s", all)
		}
		if page := visitor(node, token)("/alerts/"+alert.ID, nil); strings.Contains(page, resume) {
			t.Errorf("the resolved alert still offers its cure:\n%s", page)
		}
	}
	testenv.Eventually(t, "one log line for the firing, and one for the end", func() bool {
		return strings.Count(nodes[0].Output.String()+nodes[1].Output.String(), logged) == 2
	})
	if n := len(pager.Received()); n != 2 {
		t.Errorf("the pager got %d notifications, want 2", n)
	}
}
