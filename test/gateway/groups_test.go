package gateway_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/testenv"
)

// acceptsFromStripe posts a new event that is signed with that secret.
func (r *rig) acceptsFromStripe(key, body string) {
	r.t.Helper()
	timestamp := now(0)
	signature := "t=" + timestamp + ",v1=" + generic(key, timestamp, body).Get("X-Signature")
	r.post(testenv.Header("Stripe-Signature", signature), body).Want(r.t, http.StatusOK, "ok")
}

// wantOnlyAlert checks that no alert of another name has ever fired.
func (r *rig) wantOnlyAlert(name string) {
	r.t.Helper()
	for _, a := range ask[api.Alerts](r, "GET alerts?all=true").Alerts {
		if a.Name != name {
			r.t.Errorf("%s has fired: %s", a.Name, a.Summary)
		}
	}
}

func testGroups(t *testing.T, b backend) {
	both := fmt.Sprintf("keys: [{id: account, secret: whsec_a, not_after: %q}, {id: connect, secret: whsec_c, group: connect}]", inDays(3))
	r := start(t, b.setting()+master("a")+"alerts: {old_key_after: 1ms}\n"+source("provider: stripe", both, "retry_horizon: 1ms"))
	r.acceptsFromStripe("whsec_c", "1")
	time.Sleep(3 * time.Millisecond) // The account's key is used after old_key_after.
	r.acceptsFromStripe("whsec_a", "2")
	time.Sleep(2 * time.Millisecond) // The horizon passes.
	r.wantKeys("account file active 1 false", "connect file active 1 false")
	if replaced := r.key("account").ReplacedAt; !replaced.IsZero() {
		t.Errorf("the account's key counts as replaced at %s", replaced)
	}
	testenv.Contains(t, fails(r, "POST keys/retire?source=shop&id=account"), "last valid key of its group")
	testenv.Contains(t, r.fires("key_expiring").Summary, "account", "no key is valid after it")
	r.wantOnlyAlert("key_expiring")

	testenv.Contains(t, r.adds("keys/rotate?source=shop&group=conect", "whsec_c2"), `name no group or the group "connect"`)
	testenv.Contains(t, r.adds("keys?source=shop&id=c2&group=a/b", "whsec_c2"), "group must be")
	testenv.Contains(t, r.adds("keys/rotate?source=shop&id=c2&group=connect&grace=1d", "whsec_c2"), "<nil>")
	r.stop()
	r.run()
	r.wantDaysLeft("account", 3)
	r.wantDaysLeft("connect", 1)
	r.acceptsFromStripe("whsec_c2", "3")
	r.wantKeys("account file active 1 false", "connect file active 1 true", "c2 store active 1 false")
	ask[api.Result](r, "POST keys/retire?source=shop&id=connect")

	// The file can move a stored key to another group.
	moved := "keys: [{id: account, secret: whsec_a}, {id: c2, secret: whsec_c2}]"
	testenv.Check(t, r.reload(b.setting()+master("a")+source("provider: stripe", moved, "retry_horizon: 1ms")))
	r.wantKeys("account file active 1 true", "c2 store active 1 false")
}

// openConsole signs in. It returns a function that gets a page, or posts a form and returns the page that follows.
func (r *rig) openConsole() func(path string, form url.Values) string {
	browser := &http.Client{Transport: r.transport, Jar: testenv.Must(cookiejar.New(nil))(r.t)}
	visit := func(path string, form url.Values) string {
		r.t.Helper()
		method := http.MethodGet
		if form != nil {
			method = http.MethodPost
		}
		body := strings.NewReader(form.Encode())
		request := testenv.Must(http.NewRequestWithContext(r.t.Context(), method, "http://"+r.AdminAddr()+path, body))(r.t)
		request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		response, err := browser.Do(request)
		testenv.Check(r.t, err)
		defer response.Body.Close()
		return string(testenv.Must(io.ReadAll(response.Body))(r.t))
	}
	visit("/sign-in", url.Values{"token": {r.Token().Reveal()}})
	return visit
}

func testGroupsInTheConsole(t *testing.T, b backend) {
	r := start(t, b.setting()+master("a")+source("provider: stripe", keys))
	visit := r.openConsole()
	visit("/keys/rotate?source=shop", url.Values{"new_group": {"true"}, "group": {"connect"}, "id": {"c1"}, "secret": {"whsec_c1"}})
	testenv.Contains(t, visit("/keys", nil), "group connect", `href="/keys/rotation?group=connect&amp;source=shop"`)
	page := visit("/keys/rotation?source=shop", nil)
	if !strings.Contains(page, "Store the new key") || strings.Contains(page, "beside the old") {
		t.Errorf("the second group is taken for a rotation:\n%s", page)
	}

	back := url.Values{"secret": {"whsec_c2"}, "grace": {"30d"}, "back": {"/keys/rotation?group=connect&source=shop"}}
	testenv.Contains(t, visit("/keys/rotate?group=connect&source=shop", back), "Retire c1")
	visit("/keys/extend?group=connect&source=shop", url.Values{"id": {"c1"}})
	r.wantDaysLeft("c1", 40)
	if end := r.key("v1").NotAfter; !end.IsZero() {
		t.Errorf("the other group's key ends at %s", end)
	}
}
