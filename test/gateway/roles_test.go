package gateway_test

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"html"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/test/internal/apptest"
)

const (
	helpdeskToken = "the-helpdesk-token-1"
	everyRole     = "admin_tokens: {on-call: {token: " + operatorToken + ", role: operator}, reader: {token: " + readerToken +
		"}, helpdesk: {token: " + helpdeskToken + ", role: support}, shop: {token: " + shopToken + ", role: app}}\n"
)

// rolesOf lists who may make a request, apart from operators. Any other request that is not a GET is only for operators.
var rolesOf = map[string]string{
	"GET status": "read-only support", "GET sources": "read-only support", "GET destinations": "read-only support",
	"GET events": "read-only support", "GET events/1": "read-only support", "GET search": "read-only support",
	"GET payments": "read-only support", "GET payments/1": "read-only support", "GET reports/payments": "read-only support",
	"GET orders/1": "read-only support app", "PUT orders/1": "app",

	"GET traffic": "read-only", "GET events/export": "read-only", "GET keys": "read-only", "GET audit": "read-only",
	"GET rejections": "read-only", "GET rejections/causes": "read-only", "GET rejections/1": "read-only",
	"GET alerts": "read-only", "GET alerts/1": "read-only", "GET openapi.json": "read-only",

	"GET backup": "",
}

func TestEveryOperationAgainstEveryRole(t *testing.T) {
	t.Parallel()
	r := start(t, everyRole+source("provider: generic", keys))
	for _, op := range r.operations() {
		request := op[0] + " " + strings.TrimPrefix(op[1], api.Prefix)
		allowed, decided := rolesOf[request]
		if !decided && op[0] == http.MethodGet {
			t.Errorf("decide who may %s, and add it to rolesOf", request)
		}
		if got := r.adminDo(op[0], op[1], nil, ""); got.Status != http.StatusUnauthorized {
			t.Errorf("%s without a token: %d", request, got.Status)
		}
		for role, token := range map[string]string{
			"operator": operatorToken, "read-only": readerToken, "support": helpdeskToken, "app": shopToken,
		} {
			may := role == "operator" || slices.Contains(strings.Fields(allowed), role)
			got := r.adminDo(op[0], op[1], bearer(token), "")
			if (got.Status != http.StatusForbidden) != may || got.Status == http.StatusUnauthorized || got.Status >= 500 {
				t.Errorf("%s as %s: %d %.200s", request, role, got.Status, got.Body)
			}
		}
	}
}

// plantMarkers puts a text that starts with "private" into every place that support must not read.
func plantMarkers(t *testing.T, b backend) (r *rig, markers []string) {
	app := apptest.New(t, func(w http.ResponseWriter, _ *http.Request, _ apptest.Received) {
		w.WriteHeader(http.StatusInternalServerError)
		_, _ = io.WriteString(w, "private-answer")
	})
	provider := openBank(t)
	provider.fails(func(w http.ResponseWriter, _ *http.Request) bool {
		http.Error(w, `{"message":"private-lookup"}`, http.StatusBadRequest)
		return true
	})
	signed := `secret: "` + apptest.Secret + `"`
	r = start(t, b.setting()+everyRole+master("a")+source("provider: generic", keys, "forward_target: true",
		provider.lookup(""), "deliver:",
		`- {name: app, url: "`+app.URL+`", retry: [], `+signed+`}`,
		`- {name: books, url: "`+app.URL+`", retry: [], format: payment, `+signed+`}`,
		`- {name: picky, url: "`+app.URL+`", where: {desk: otc}, `+signed+`}`,
		`- {name: batch, pull: {token: `+pullToken+`}, retry: [], `+signed+`}`))

	body := callback("pay1", "ord1", "paid", `"email":"private-body"`, `"desk":"private-filtered"`)
	header := generic(secret, now(0), body, "Content-Type", "application/json; note=private-header")
	r.do(http.MethodPost, "/hooks/shop/private-target", header, body).Want(t, http.StatusOK, "ok")
	variant := strings.Replace(body, "private-body", "private-variant", 1)
	r.post(generic(secret, now(0), variant), variant).Want(t, http.StatusOK, "duplicate")
	r.refuses(generic("wrong", now(0), "{}", "X-Note", "private-rejected"), "{}", "bad_signature")
	testenv.Eventually(t, "the rejection", func() bool { return len(ask[api.Rejections](r, "GET rejections").Rejections) > 0 })
	r.pull("nack", `{"receipts": ["`+r.leases("wait=20s", 1)[0].Receipt+`"], "error": "private-nack"}`)
	ask[api.Asked](r, "POST payments/pay1/ask")
	ask[api.Payment](r, "POST payments/pay1/accept?reason=private-acceptance")
	testenv.Eventually(t, "the attempts", func() bool {
		return len(r.events("destination=books&state=dead")) > 0 && len(r.events("state="+string(model.Pending))) == 0
	})
	ask[api.Holding](r, "POST sources/shop/pause?destination=picky&reason=private-hold")
	const nameless = `{"email":"private-nameless"}`
	r.accepts(nameless)

	digest := func(text string) string {
		sum := sha256.Sum256([]byte(text))
		return hex.EncodeToString(sum[:])
	}
	return r, []string{
		"private-body", "private-filtered", "private-header", "private-target", "private-rejected",
		"private-nack", "private-answer", "private-acceptance", "private-hold", "private-nameless", "private-lookup",
		base64.StdEncoding.EncodeToString([]byte(body)), base64.StdEncoding.EncodeToString([]byte(variant)),
		digest(body), digest(nameless),
		ask[api.Keys](r, "GET keys").Keys[0].Fingerprint, ask[api.Status](r, "GET status").Nodes[0].MasterKeys[0],
	}
}

// readAPI returns the answers of every GET, for every id in the store.
func (r *rig) readAPI(token string) (all string) {
	ids := []string{"1", "pay1", "ord1", "ord1?timeline=true"}
	for _, e := range r.events("messages=true") {
		ids = append(ids, e.ID)
	}
	ids = append(ids, strconv.FormatInt(ask[api.Rejections](r, "GET rejections").Rejections[0].ID, 10))
	paths := []string{"events?messages=true", "search?q=ord1", "search?q=pay1", "reports/payments?since=1d"}
	for _, op := range r.operations() {
		path, takesID := strings.CutSuffix(strings.TrimPrefix(op[1], api.Prefix), "/1")
		switch {
		case op[0] != http.MethodGet:
		case takesID:
			for _, id := range ids {
				paths = append(paths, path+"/"+id)
			}
		default:
			paths = append(paths, path)
		}
	}
	for _, path := range paths {
		all += r.adminDo(http.MethodGet, api.Prefix+path, bearer(token), "").Body
	}
	return all
}

var linkOrForm = regexp.MustCompile(`(?:href|data-load|class="filters" action)="(/[^"#]*)`)

// crawl follows every link and filter of the console, and fails at one that does not work.
func (r *rig) crawl(pass *http.Cookie, paths ...string) (all string) {
	for i := 0; i < len(paths); i++ {
		page := r.visit(pass, http.MethodGet, paths[i])
		if page.Status != http.StatusOK {
			r.t.Errorf("%s answers %d", paths[i], page.Status)
		}
		all += page.Body
		for _, match := range linkOrForm.FindAllStringSubmatch(page.Body, -1) {
			// The field of a search cannot be sent empty.
			if path := html.UnescapeString(match[1]); !slices.Contains(paths, path) && path != "/search" {
				paths = append(paths, path)
			}
		}
	}
	return all
}

func TestSupport(t *testing.T) {
	t.Parallel()
	onEachStore(t, map[string]func(*testing.T, backend){"reads and probes no payload": testSupportReadsNoPayload})
}

func testSupportReadsNoPayload(t *testing.T, b backend) {
	r, markers := plantMarkers(t, b)
	pass := r.signIn(helpdeskToken)
	pages := r.crawl(pass, "/", "/search?q=ord1", "/search?q=nothing", "/events?messages=true")
	toReader, toSupport := r.readAPI(readerToken), r.readAPI(helpdeskToken)
	all := toSupport + pages + r.metrics()
	for _, marker := range markers {
		if !strings.Contains(toReader, marker) {
			t.Errorf("%s was not planted", marker)
		}
		if i := strings.Index(all, marker); i >= 0 {
			t.Errorf("support reads %s: %s", marker, all[max(0, i-200):i])
		}
	}
	for _, needed := range []string{"ord1", "pay1", "20.00", "answered 500", "dead", "filter leaves it out"} {
		testenv.Contains(t, toSupport, needed)
		testenv.Contains(t, pages, needed)
	}
	for _, button := range regexp.MustCompile(`<button[^>]*>([^<]*)`).FindAllStringSubmatch(pages, -1) {
		if !slices.Contains([]string{"Sign out", "Filter", "Find"}, button[1]) {
			t.Errorf("support is offered %s", button[0])
		}
	}

	// In every parameter of every operation, a right guess gets the same answer as a wrong one.
	var document struct {
		Paths map[string]map[string]struct{ Parameters []struct{ Name string } }
	}
	text := r.adminDo(http.MethodGet, api.Prefix+"openapi.json", bearer(readerToken), "").Body
	testenv.Check(t, json.Unmarshal([]byte(text), &document))
	guess := func(token, method, path, text string) string {
		answer := r.adminDo(method, strings.ReplaceAll(path, "GUESS", text), bearer(token), "")
		return strconv.Itoa(answer.Status) + strings.ReplaceAll(answer.Body, text, "GUESS")
	}
	tells := func(token, method, path string) bool {
		return guess(token, method, path, "private-body") != guess(token, method, path, "private-bodx")
	}
	if !tells(readerToken, http.MethodGet, api.Prefix+"events?q=GUESS") {
		t.Error("even a search does not tell a right guess")
	}
	for path, methods := range document.Paths {
		for method, op := range methods {
			for _, p := range op.Parameters {
				target := strings.NewReplacer("{id}", "GUESS", "{source}", "shop", "{name}", "app").Replace(path) + "?" + p.Name + "=GUESS"
				if tells(helpdeskToken, strings.ToUpper(method), target) {
					t.Errorf("support can probe with %s %s", method, target)
				}
			}
		}
	}
	if to := r.visit(pass, http.MethodGet, "/events?q=private-body").Header.Get("Location"); to != "/search?q=private-body" {
		t.Errorf("a search for text leads to %q", to)
	}
	testenv.Contains(t, r.visit(pass, http.MethodGet, "/search?q=private-body").Body, "No order, payment, event or transaction")
}
