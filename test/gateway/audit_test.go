package gateway_test

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/test/internal/apptest"
)

func TestAuditLog(t *testing.T) {
	t.Parallel()
	onEachStore(t, map[string]func(*testing.T, backend){
		"filters":        testAuditFilters,
		"the file":       testFileChangesAreAudited,
		"stored queries": testStoredQueriesAreReadable,
	})
}

// audited checks the actions that a query finds, oldest first.
func (r *rig) audited(query string, want ...string) []api.Record {
	r.t.Helper()
	records := ask[api.Audit](r, "GET audit?"+query).Records
	slices.Reverse(records)
	var got []string
	for _, record := range records {
		got = append(got, record.Action)
	}
	if !slices.Equal(got, want) {
		r.t.Fatalf("%q finds %+v, want %q", query, records, want)
	}
	return records
}

func testAuditFilters(t *testing.T, b backend) {
	r := start(t, b.setting()+master("a")+source("provider: generic", keys, to(apptest.New(t, nil), ""))+
		"  shop2: {provider: generic, keys: stored}\n")
	r.accepts("1")
	id := r.settled(model.Delivered, 1)[0].ID
	ask[struct{}](r, "POST events/"+id+"/erase?reason=Ticket+7")
	ask[struct{}](r, "POST sources/shop/pause?destination=app&reason=50%25+done")
	ask[struct{}](r, "POST sources/shop2/pause")
	ask[struct{}](r, "POST sources/shop2/resume")
	testenv.Contains(t, r.adds("keys/rotate?source=shop", "next"), "<nil>")

	r.audited("source=shop", "events.erase", "sources.pause", "keys.rotate")
	r.audited("action=sources&source=shop2", "sources.pause", "sources.resume")
	r.audited("action=sources.resume&actor=admin&since=1h", "sources.resume")
	r.audited("q=ticket", "events.erase")
	r.audited("q="+id, "events.erase")
	r.audited("q=%25", "sources.pause")
	for _, none := range []string{"actor=adm", "until=1h", "since=" + url.QueryEscape(inDays(1)), "action=orders"} {
		r.audited(none)
	}
	testenv.Contains(t, fails(r, "GET audit?source=shpo"), "shpo")
	testenv.Contains(t, fails(r, "GET audit?action=kyes"), "must start with one of")

	first := ask[api.Audit](r, "GET audit?source=shop&limit=2")
	r.audited("source=shop&limit=2&cursor="+first.NextCursor, "events.erase")
}

func testStoredQueriesAreReadable(t *testing.T, b backend) {
	r := start(t, b.setting()+source("provider: generic", keys))
	r.accepts("1")
	id := r.events("")[0].ID
	at := time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC).UnixMilli()
	const insert = `INSERT INTO @audit (token, at, actor, address, action, subject, detail) `
	for _, subject := range []string{"q=%2338378&since=2h&source=shop&state=dead", id + " destination=app&force=true", "all=true"} {
		b.exec(insert+`VALUES ($1, $2, 'admin', '', 'events.redeliver', $3, '')`, subject, at, subject)
	}
	// A search reads on past the records that do not match.
	b.exec(`WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 500) ` + insert +
		`SELECT 't' || i, 1, 'admin', '', 'console.sign_in', '', '' FROM n`)

	const redeliver = "events.redeliver"
	testenv.Contains(t, fmt.Sprint(r.audited("action=events", redeliver, redeliver, redeliver)),
		`dead events of shop, with the text "#38378", received from 2026-03-01 10:00:00 UTC`, id+" to app, forced", "all events")
	r.audited("source=shop", redeliver, redeliver)
	r.audited("q=%2338378", redeliver)
}

const aliceToken = "admin_tokens: {alice: {token: the-token-of-alice-1}}\n"

func testFileChangesAreAudited(t *testing.T, b backend) {
	jwks := func(path string) string {
		return "  fire: {provider: fireblocks, insecure_any_account: true, keys: {id: set, jwks_url: 'https://127.0.0.1:1/" + path + "'}}\n"
	}
	r := start(t, b.setting()+source("provider: generic", keys)+jwks("a"))
	testenv.Check(t, r.Reload(t.Context(), r.loader.Load))
	r.audited("")

	two := strings.Replace(keys, "}]", "}, {id: v2, secret: second-secret}]", 1)
	testenv.Check(t, r.reload(b.setting()+aliceToken+source("provider: generic", two)+jwks("b")))
	r.audited("source=fire", "keys.file_change")
	testenv.Contains(t, r.audited("source=shop&actor=postern", "keys.file_add")[0].Detail, "added key v2 (fingerprint ")

	// A rename changes no key. A file that is refused changes nothing.
	renamed := strings.Replace(source("provider: generic", two, "renamed_from: shop"), "shop:", "store:", 1)
	testenv.Check(t, r.reload(b.setting()+aliceToken+renamed+jwks("b")))
	testenv.Contains(t, fmt.Sprint(r.reload(b.setting()+source("provider: nothing", keys))), "unknown provider")
	r.audited("source=store", "keys.file_add")

	r.stop()
	promoted := strings.Replace(aliceToken, "}}", ", role: operator}}", 1)
	r.write(b.setting() + promoted + strings.Replace(renamed, "second-secret", "third-secret", 1))
	r.run()
	r.audited("source=store", "keys.file_add", "keys.file_change")
	r.audited("source=fire", "keys.file_change", "keys.file_remove")
	log := fmt.Sprint(r.audited("action=tokens", "tokens.file_add", "tokens.file_change"))
	testenv.Contains(t, log, "token alice", "it had role read-only; it now has role operator")
}

func TestFileChangeIsAuditedOnceInACluster(t *testing.T) {
	t.Parallel()
	store := "store: " + testenv.NewPostgres(t).Database(t) + "\n"
	file := func(node, tokens string) string {
		return store + "node_name: " + node + "\n" + tokens + source("provider: generic", keys)
	}
	one, two := start(t, file("one", "")), start(t, file("two", ""))
	testenv.Check(t, one.reload(file("one", aliceToken)))
	for _, node := range []*rig{two, one} {
		node.stop()
		node.run()
	}
	testenv.Check(t, two.reload(file("two", aliceToken)))
	testenv.Contains(t, two.audited("", "tokens.file_add")[0].Detail, "node one")
}

func TestChangesOfRolesAreAudited(t *testing.T) {
	t.Parallel()
	file := func(roles string) string {
		return `oidc: {issuer: "https://127.0.0.1:1", client_id: postern, client_secret: the-client-secret,
  redirect_url: "http://127.0.0.1/sign-in/oidc", roles: {` + roles + "}}\n" + source("provider: generic", keys)
	}
	r := start(t, file("operator: [oncall], support: [helpdesk]"))
	r.audited("")
	testenv.Check(t, r.reload(file("operator: [helpdesk], read-only: [sales]")))
	r.stop()
	r.run()
	testenv.Contains(t, fmt.Sprint(r.audited("action=oidc", "oidc.file_change", "oidc.file_remove", "oidc.file_add")),
		"it had role support; it now has role operator", "removed group oncall", "added group sales (role read-only)")
}
