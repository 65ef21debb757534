package gateway_test

import (
	"bytes"
	"compress/gzip"
	"database/sql"
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/test/internal/apptest"
)

const ann, bob = "ann@customer.example", "bob@customer.example"

func TestErasure(t *testing.T) {
	t.Parallel()
	onEachStore(t, map[string]func(*testing.T, backend){
		"an order":       testOrderIsErased,
		"copies":         testCopiesAreErased,
		"parts":          testPartsOfAPaymentAreErased,
		"lookups":        testLookupErrorIsErased,
		"still needed":   testNeededEventStopsAnErasure,
		"refused resend": testRefusedResendIsNotKept,
		"only refused":   testRefusedPaymentIsErased,
		"long read":      testWipeFollowsALongRead,
		"field names":    testFieldNamesInAnAlertAreErased,
	})
}

// holds reports whether a text is in the store's files, or in a backup that is made now.
func (b backend) holds(r *rig, text string) bool {
	r.t.Helper()
	if b.server != nil {
		dump := string(b.server.Dump(b.location))
		return b.server.DataFilesHave(b.location, text) ||
			strings.Contains(dump, text) || strings.Contains(dump, hex.EncodeToString([]byte(text)))
	}
	for _, file := range testenv.Must(filepath.Glob(b.location + "*"))(r.t) {
		if bytes.Contains(testenv.Must(os.ReadFile(file))(r.t), []byte(text)) {
			return true
		}
	}
	return strings.Contains(r.adminDo(http.MethodGet, "/api/v1/backup", bearer(r.Token().Reveal()), "").Body, text)
}

// wantGone allows for the long transactions of other tests on the same server, after which the gateway tries again.
func (b backend) wantGone(r *rig, erased api.Erasure, text string) {
	r.t.Helper()
	if erased.Remains != "" && b.server != nil {
		testenv.Eventually(r.t, "the wipe", func() bool { return !b.holds(r, text) })
	} else if erased.Remains != "" || b.holds(r, text) {
		r.t.Errorf("the store's files still have %s: %+v", text, erased)
	}
}

func paidBy(customer, event, payment, order string) string {
	return fmt.Sprintf(`{"event_id":%q,"payment_id":%q,"order_id":%q,"status":"paid","amount":"20","currency":"USD","email":%q}`,
		event, payment, order, customer)
}

func (r *rig) refusesForged(body string) {
	r.t.Helper()
	r.refuses(generic("wrong", now(0), body), body, "bad_signature")
}

func (r *rig) wantRejections(n int) {
	r.t.Helper()
	if kept := ask[api.Rejections](r, "GET rejections").Rejections; len(kept) != n {
		r.t.Errorf("%d refused requests are kept, want %d", len(kept), n)
	}
}

func testOrderIsErased(t *testing.T, b backend) {
	// The app names the customer in each answer, also to a payment message.
	app := apptest.New(t, func(w http.ResponseWriter, _ *http.Request, got apptest.Received) {
		customer := bob
		if strings.Contains(got.Body, `"order_id":"1"`) {
			customer = ann
		}
		_, _ = io.WriteString(w, "thanks, "+customer)
	})
	destination := func(name, more string) string {
		return fmt.Sprintf(`{name: %s, url: %q, secret: %q, %s}`, name, app.URL, apptest.Secret, more)
	}
	r := start(t, b.setting()+source("provider: generic", keys, "object_id: payment_id", "deliver: ["+destination("raw", "")+", "+
		destination("money", "format: payment")+", "+destination("picky", "where: {email: nobody}")+"]"))
	first := paidBy(ann, "e1", "p1", "1")
	r.accepts(first)
	r.accepts(strings.Replace(paidBy(ann, "e2", "p2", "1"), `"paid"`, `"failed"`, 1))
	r.accepts(paidBy(bob, "e3", "p3", "11"))
	r.repeats(generic(secret, now(time.Second), first+" "), first+" ", "duplicate")
	r.refusesForged(paidBy(ann, "e4", "p1", ""))
	r.refusesForged(paidBy(ann, "e5", "p5", "1"))
	r.refusesForged(paidBy(bob, "e6", "p6", "11"))
	var zipped bytes.Buffer
	zipper := gzip.NewWriter(&zipped)
	_, _ = io.WriteString(zipper, first)
	testenv.Check(t, zipper.Close())
	r.refuses(generic("wrong", now(0), first, "Content-Encoding", "gzip"), zipped.String(), "bad_signature")
	app.Await(6)
	testenv.Eventually(t, "the deliveries", func() bool { return len(r.events("state=pending")) == 0 })
	if b.server != nil {
		testenv.Exec(t, b.location, `ANALYZE`)
	}
	before := ask[api.Order](r, "GET orders/1")

	counted := ask[api.Erasure](r, "POST events/erase?order=1&dry_run=true")
	want := api.Erasure{Events: 2, Variants: 1, Rejections: 3, Quotes: 6, DryRun: true, Digest: counted.Digest}
	if diff := cmp.Diff(want, counted); diff != "" || !b.holds(r, ann) {
		t.Fatalf("the dry run has erased something, or has counted wrongly:\n%s", diff)
	}
	testenv.Contains(t, fails(r, "POST events/erase?order=1&if_match=other"), "count again")
	b.wantGone(r, ask[api.Erasure](r, "POST events/erase?order=1&reason=asked&if_match="+counted.Digest), ann)

	if diff := cmp.Diff(before, ask[api.Order](r, "GET orders/1")); diff != "" {
		t.Errorf("the order has changed:\n%s", diff)
	}
	r.wantRejections(1)
	testenv.Contains(t, fmt.Sprintf("%s %v", r.event("e3").Body, r.event("e3").Deliveries), `"email":"`+bob, "thanks, "+bob)
	r.repeats(generic(secret, now(2*time.Second), first), first, "duplicate")
	if again := ask[api.Erasure](r, "POST events/erase?payment=p1"); !again.IsEmpty() || len(app.Received()) != 6 {
		t.Errorf("a resend has brought back %+v, and the app has got %d requests", again, len(app.Received()))
	}
}

func testCopiesAreErased(t *testing.T, b backend) {
	r := start(t, b.setting()+source("provider: generic", keys, "event_id: id")+"  mirror: {provider: generic, "+keys+"}\n")
	body, other := `{"id":"1","email":"`+ann+`"}`, `{"id":"1","email":"`+ann+`","n":2}`
	r.accepts(body)
	r.accepts(`{"id":"2","email":"` + bob + `"}`)
	r.repeats(generic(secret, now(time.Second), other), other, "duplicate")
	id := r.event("1").ID
	ask[api.Redelivery](r, "POST events/1/redeliver?variant=1")
	r.do(http.MethodPost, "/hooks/mirror", generic(secret, now(0), other), other).Want(t, http.StatusOK, "ok")

	erased := ask[api.Event](r, "POST events/"+id+"/erase").Erasure
	if erased.Events != 3 || erased.Copies != 2 || len(r.event("2").Body) == 0 {
		t.Errorf("the erasure is %+v", erased)
	}
	b.wantGone(r, *erased, ann)

	// The mirror has never had this one, so it is a new event there.
	r.do(http.MethodPost, "/hooks/mirror", generic(secret, now(0), body), body).Want(t, http.StatusOK, "ok")
	returned := r.fires("erased_payload_returned").About.Event
	b.wantGone(r, *ask[api.Event](r, "POST events/"+returned+"/erase").Erasure, ann)
	testenv.Eventually(t, "the alert to end", func() bool { return len(ask[api.Alerts](r, "GET alerts").Alerts) == 0 })
}

func testPartsOfAPaymentAreErased(t *testing.T, b backend) {
	r := start(t, b.setting()+twoShops)
	r.payByCard("A")
	r.pay("shop", "pi_1", "B", "paid", "")
	testenv.Contains(t, fails(r, "POST events/erase?payment=pi_1"), "several payments")
	if erased := ask[api.Erasure](r, "POST events/erase?payment=ch_1"); erased.Events != 2 || len(r.event("pi_1-paid").Body) == 0 {
		t.Errorf("the erasure of a charge is %+v", erased)
	}
	r.pay("other", "p2", "B", "paid", "")
	testenv.Contains(t, fails(r, "POST events/erase?order=B"), "several scopes")
	if erased := ask[api.Erasure](r, "POST events/erase?order=B&order_scope=-"); erased.Events != 1 || len(r.event("p2-paid").Body) == 0 {
		t.Errorf("the erasure in the shared scope is %+v", erased)
	}
}

func testLookupErrorIsErased(t *testing.T, b backend) {
	const name = "Ann Customer" // A lookup's error leaves out long words, such as an address.
	provider := openBank(t)
	provider.fails(func(w http.ResponseWriter, _ *http.Request) bool {
		// An alert changes this text, because of its right-to-left mark.
		http.Error(w, name+" \u202e is blocked", http.StatusBadRequest)
		return true
	})
	x := openTill(t, b, provider.lookup(""))
	x.accepts(callback("a", "1", "paid"))
	timeline := func() string {
		return x.adminDo(http.MethodGet, "/api/v1/payments/a", bearer(x.Token().Reveal()), "").Body
	}
	testenv.Eventually(t, "the failed lookup", func() bool { return strings.Contains(timeline(), name) })
	testenv.Contains(t, x.fires("lookups_failing").Summary, name)
	x.hears("a payment.review not_confirmed 0.00") // The API keeps refusing this payment.
	provider.has("a", "1", "paid")
	provider.fails(nil)
	x.hears("a payment.paid 20.00")
	testenv.Eventually(t, "the alert's end", func() bool { return len(ask[api.Alerts](x.rig, "GET alerts").Alerts) == 0 })

	b.wantGone(x.rig, ask[api.Erasure](x.rig, "POST events/erase?payment=a"), name)
	if shown := timeline(); strings.Contains(shown, name) || strings.Contains(shown, "damaged") || x.orderOutcome("1") != "paid" {
		t.Errorf("the payment is %s", shown)
	}
}

func testNeededEventStopsAnErasure(t *testing.T, b backend) {
	r := start(t, b.setting()+source("provider: generic", keys, "object_id: payment_id",
		pulledWith("retry: []")))
	r.accepts(paidBy(ann, "e1", "p1", "1"))
	testenv.Contains(t, fails(r, "POST events/erase?payment=p1"), "nothing was erased", "pending delivery")
	r.pull("nack", `{"receipts":`+receiptsOf(r.leases("", 1))+`,"error":"no account for `+ann+`"}`)
	if summary := r.fires("dead_letters").Summary; strings.Contains(summary, ann) {
		t.Errorf("the alert quotes the nack: %s", summary)
	}
	testenv.Contains(t, r.event("e1").Deliveries[0].History[0].Error, ann)
	if kept := ask[api.Erasure](r, "POST events/erase?payment=p1&dry_run=true").Kept; len(kept) != 1 || len(r.event("e1").Body) == 0 {
		t.Errorf("the events that are still needed are %+v", kept)
	}
	ask[api.Event](r, "POST events/e1/discard")
	r.resolves("dead_letters")
	b.wantGone(r, ask[api.Erasure](r, "POST events/erase?payment=p1"), ann)
}

func testRefusedResendIsNotKept(t *testing.T, b backend) {
	r := start(t, b.setting()+source("provider: stripe", keys))
	body := func(id string, attempt int) string {
		return fmt.Sprintf(`{"id":%q,"type":"customer.created","pending_webhooks":%d,"email":%q}`, id, attempt, ann)
	}
	r.acceptsStripe(body("evt_1", 1))
	ask[api.Event](r, "POST events/evt_1/erase")
	for _, resent := range []string{body("evt_1", 1), body("evt_1", 2), body("evt_2", 1)} {
		r.refuses(stripe(-time.Hour, resent), resent, "stale_timestamp")
	}
	r.wantRejections(1)
}

func testRefusedPaymentIsErased(t *testing.T, b backend) {
	r := start(t, b.setting()+source("provider: generic", keys))
	r.refusesForged(paidBy(ann, "e1", "pay_00001", "1"))
	r.refusesForged(`{"email":"` + ann + `","payment_id":"pay_00001","amou`)
	r.refusesForged(`{"email":"` + bob + `","payment_id":"pay_000011","amou`)
	testenv.Contains(t, fails(r, "POST events/erase?payment=pay_0000"), "not found")
	b.wantGone(r, ask[api.Erasure](r, "POST events/erase?payment=pay_00001"), ann)
	r.wantRejections(1)
}

func testWipeFollowsALongRead(t *testing.T, b backend) {
	if b.server != nil {
		// Its long transaction must not hold up the other tests.
		b.server = testenv.NewPostgres(t)
		b.location = b.server.Database(t)
	}
	r := start(t, b.setting()+source("provider: generic", keys))
	r.accepts(paidBy(ann, "e1", "p1", "1"))
	driver, table, options := "sqlite3", "postern_payloads", &sql.TxOptions{ReadOnly: true}
	if b.server != nil {
		driver, table, options.Isolation = "pgx", "postern.payloads", sql.LevelRepeatableRead
	}
	db := testenv.Must(sql.Open(driver, b.location))(t)
	reading := testenv.Must(db.BeginTx(t.Context(), options))(t)
	testenv.Check(t, reading.QueryRowContext(t.Context(), `SELECT count(*) FROM `+table).Scan(new(int)))

	testenv.Contains(t, ask[api.Event](r, "POST events/e1/erase").Erasure.Remains, "still in the database's files")
	r.accepts(paidBy(bob, "e2", "p2", "2"))
	r.stop()
	testenv.Check(t, reading.Rollback())
	testenv.Check(t, db.Close())
	if b.server != nil {
		b.exec(`DELETE FROM @duties`) // The next try is then due at once.
	}
	r.run()
	testenv.Eventually(t, "the wipe", func() bool { return !b.holds(r, ann) })
}

// The gateway's user is no superuser.
func TestLargeTableIsOnlyVacuumed(t *testing.T) {
	t.Parallel()
	server := testenv.NewPostgres(t)
	testenv.Exec(t, server.Database(t), `CREATE USER plain`)
	b := backend{t: t, location: server.Database(t, "OWNER", "plain"), server: server}
	r := start(t, "store: "+strings.Replace(b.location, "//postgres", "//plain", 1)+"\n"+source("provider: generic", keys))
	r.accepts(paidBy(ann, "e1", "p1", "1"))
	b.exec(`INSERT INTO @payloads (event, content_type, header, body)
		SELECT -n, '', '', convert_to(repeat('x', 1500), 'UTF8') FROM generate_series(1, 12000) n`)
	testenv.Eventually(t, "an erasure that no transaction holds up", func() bool {
		return strings.HasSuffix(ask[api.Event](r, "POST events/e1/erase").Erasure.Remains, "VACUUM FULL postern.payloads")
	})
	b.exec(`VACUUM FULL @payloads`)
	if b.holds(r, ann) {
		t.Error("the advice has not removed the bytes")
	}
	var timeline string
	testenv.Eventually(t, "the timeline to be noted", func() bool {
		b.query(`SELECT timeline FROM @origin`, &timeline)
		return timeline != ""
	})
}

func TestConsoleErasesAfterTheCount(t *testing.T) {
	t.Parallel()
	r := start(t, source("provider: generic", keys, "object_id: payment_id"))
	pass := r.signIn(r.Token().Reveal())
	r.accepts(paidBy(ann, "e1", "p1", "A&1"))
	testenv.Contains(t, r.visit(pass, http.MethodGet, "/orders?id=A%261").Body, `href="/erase?order=A%261&`)
	testenv.Contains(t, r.visit(pass, http.MethodGet, "/erase?order=A%261").Body, "This erases 1 event,")
	open := r.openConsole()
	testenv.Contains(t, open("/erase?order=A%261", map[string][]string{"reason": {"asked"}, "if_match": {"old"}, "back": {"/"}}),
		"the count has changed")
	testenv.Contains(t, open("/erase?order=A%261", map[string][]string{"reason": {"asked"}, "back": {"/"}}), "Erased 1 event,")
	if e := r.event("e1"); e.ErasedAt.IsZero() || e.State == model.Pending {
		t.Errorf("the event is %+v", e)
	}
}

func testFieldNamesInAnAlertAreErased(t *testing.T, b backend) {
	r := start(t, b.setting()+source("provider: generic", keys))
	r.accepts(`{"event_id":"e1","shares":{}}`)
	other := `{"event_id":"e1","shares":{"annsmith":1}}`
	r.post(generic(secret, now(time.Second), other), other).Want(t, http.StatusOK, "duplicate")
	testenv.Contains(t, r.fires("suspect_duplicates").Summary, "annsmith")
	ask[struct{}](r, "POST events/"+r.event("e1").ID+"/discard?suspects=true")
	r.resolves("suspect_duplicates")
	b.wantGone(r, ask[api.Erasure](r, "POST events/"+r.event("e1").ID+"/erase"), "annsmith")
}
