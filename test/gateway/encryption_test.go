package gateway_test

import (
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/server"
	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/test/internal/apptest"
)

func TestEncryption(t *testing.T) {
	t.Parallel()
	onEachStore(t, map[string]func(*testing.T, backend){
		"no text is readable":       testNoTextIsReadable,
		"an old store is converted": testOldStoreIsConverted,
		"the master key":            testMasterKeyOfPayloads,
		"a lost master key":         testLostMasterKey,
		"an unread event":           testUnreadEventCountsOnceItsKeyTurnsUp,
		"a lost message":            testMessageUnderALostKey,
		"damaged rows":              testUndecryptableRows,
	})
}

func encrypted(masters string) string { return master(masters) + "encrypt_payloads: true\n" }

// Each place where a stranger's text can be stored gets a word of its own.
var (
	privateWord  = regexp.MustCompile(`private-[a-z]+-text`)
	privateWords = []string{
		"private-answer-text", "private-api-text", "private-body-text", "private-desk-text", "private-field-text",
		"private-header-text", "private-nack-text", "private-refused-text", "private-target-text", "private-url-text",
		"private-variant-text",
	}
)

func privateWordsIn(text string) []string {
	return slices.Compact(slices.Sorted(slices.Values(privateWord.FindAllString(text, -1))))
}

// privateShop returns a source whose app and API quote customers.
func privateShop(t *testing.T) string {
	app := apptest.New(t, func(w http.ResponseWriter, _ *http.Request, _ apptest.Received) {
		http.Error(w, "private-answer-text", http.StatusInternalServerError)
	})
	provider := openBank(t)
	provider.fails(func(w http.ResponseWriter, _ *http.Request) bool {
		http.Error(w, "private-api-text", http.StatusBadRequest)
		return true
	})
	deliver := fmt.Sprintf(`deliver: [{name: app, url: %q, secret: %q, retry: []}, {name: otc, url: %[1]q, secret: %[2]q,
      where: {desk: otc}}, {name: batch, pull: {token: %s}, secret: %[2]q, retry: []}]`, app.URL, apptest.Secret, pullToken)
	return source("provider: generic", keys, "forward_target: true", deliver, provider.lookup(""))
}

// storesPrivateWords makes a private shop store all of privateWords.
func (r *rig) storesPrivateWords() {
	r.t.Helper()
	body := callback("a", "1", "paid", `"desk":"private-desk-text"`, `"note":"private-body-text"`)
	r.do(http.MethodPost, "/hooks/shop/private-target-text", generic(secret, now(0), body), body).Want(r.t, http.StatusOK, "ok")
	r.merges(strings.Replace(body, `"note":"private-body-text"`, `"private-field-text":"private-variant-text"`, 1))
	r.do(http.MethodPost, "/hooks/shop?private-url-text", generic("wrong", now(0), "private-refused-text", "X-Name", "private-header-text"),
		"private-refused-text").Want(r.t, http.StatusUnauthorized, "unauthorized")
	receipt := r.leases("wait=10s", 1)[0].Receipt
	r.pull("nack", `{"receipts":["`+receipt+`"],"error":"private-nack-text"}`)
	r.showsPrivateWords()
}

// showsPrivateWords waits until the admin API shows all of privateWords, and checks that searches find them.
func (r *rig) showsPrivateWords() {
	r.t.Helper()
	testenv.Eventually(r.t, "all private words", func() bool {
		rejections := ask[api.Rejections](r, "GET rejections?q=private-refused-text").Rejections
		if len(rejections) != 1 {
			return false
		}
		e, rejection := r.event(r.events("")[0].ID), ask[api.Rejection](r, fmt.Sprint("GET rejections/", rejections[0].ID))
		payment := r.adminDo(http.MethodGet, "/api/v1/payments/a", testenv.Header("Authorization", "Bearer "+r.Token().Reveal()), "").Body
		shown := fmt.Sprintf("%+v %s %s %+v %s %s", e, e.Body, e.Variants[0].Body, rejection, rejection.Body, payment)
		return slices.Equal(privateWordsIn(shown), privateWords)
	})
	testenv.Contains(r.t, r.fires("suspect_duplicates").Summary, "private-field-text")
	for text, want := range map[string]int{"private-body-text": 1, "private-variant-text": 1, "private-other-text": 0} {
		if got := r.events("q=" + text); len(got) != want {
			r.t.Errorf("a search for %s finds %d events", text, len(got))
		}
	}
}

// readableWords returns the private words that are in a live store's files and in a backup, or else in a dump.
func (r *rig) readableWords(b backend) []string {
	r.t.Helper()
	if b.server != nil {
		return privateWordsIn(b.dump())
	}
	backup := r.adminDo(http.MethodGet, "/api/v1/backup", testenv.Header("Authorization", "Bearer "+r.Token().Reveal()), "")
	testenv.Contains(r.t, backup.Body[:min(len(backup.Body), 100)], "SQLite format 3")
	all := backup.Body
	// Closing the -shm file would drop the locks of the gateway, which runs in this process.
	for _, name := range []string{b.location, b.location + "-wal"} {
		all += string(testenv.Must(os.ReadFile(name))(r.t))
	}
	return privateWordsIn(all)
}

// dump returns the rows of all tables of a PostgreSQL store.
func (b backend) dump() (text string) {
	b.t.Helper()
	testenv.Check(b.t, testenv.Connect(b.t, b.location+"&bytea_output=escape").QueryRowContext(b.t.Context(), `
		SELECT string_agg(query_to_xml(format('SELECT t::text FROM postern.%I t', tablename), true, false, '')::text, '')
		FROM pg_tables WHERE schemaname = 'postern'`).Scan(&text))
	return text
}

func (r *rig) awaitEncryption(done bool) {
	r.t.Helper()
	testenv.Eventually(r.t, "the state of the encryption", func() bool {
		state := ask[api.Status](r, "GET status").Encryption
		return state != nil && state.Done == done
	})
}

func testNoTextIsReadable(t *testing.T, b backend) {
	r := start(t, b.setting()+encrypted("a")+privateShop(t))
	if state := ask[api.Status](r, "GET status").Encryption; state == nil || !state.Done {
		t.Errorf("a new store has the state %+v", state)
	}
	r.storesPrivateWords()
	if got := r.readableWords(b); len(got) > 0 {
		t.Errorf("the store holds %q", got)
	}
}

func testOldStoreIsConverted(t *testing.T, b backend) {
	shop := privateShop(t)
	r := start(t, b.setting()+master("a")+shop)
	r.storesPrivateWords()
	if got := r.readableWords(b); !slices.Equal(got, privateWords) || ask[api.Status](r, "GET status").Encryption != nil {
		t.Fatalf("without encrypt_payloads, the store holds only %q", got)
	}
	testenv.Check(t, r.reload(b.setting()+encrypted("a")+shop))
	r.awaitEncryption(true)
	if got := r.readableWords(b); len(got) > 0 {
		t.Errorf("the store still holds %q", got)
	}
	// Turning it off again keeps all readable, and the next conversion finds what was stored meanwhile.
	testenv.Check(t, r.reload(b.setting()+master("a")+shop))
	r.showsPrivateWords()
	r.accepts("private-later-text")
	if got := r.readableWords(b); !slices.Contains(got, "private-later-text") {
		t.Errorf("after it was turned off, the store holds only %q", got)
	}
	testenv.Check(t, r.reload(b.setting()+encrypted("a")+shop))
	r.awaitEncryption(true)
	if got := r.readableWords(b); len(got) > 0 {
		t.Errorf("the store still holds %q", got)
	}
}

// cannotStart returns why a stopped gateway refuses a configuration.
func (r *rig) cannotStart(yaml string) string {
	r.t.Helper()
	r.write(yaml)
	c, err := r.loader.Load()
	if err == nil {
		_, err = server.Open(r.t.Context(), c, server.Outputs{Log: slog.New(slog.DiscardHandler)})
	}
	return fmt.Sprint(err)
}

func (b backend) storedBodies() (bodies string) {
	b.t.Helper()
	b.query(`SELECT max(`+map[bool]string{true: `hex(body)`, false: `encode(body, 'hex')`}[b.server == nil]+`) FROM @payloads`, &bodies)
	return bodies
}

func testMasterKeyOfPayloads(t *testing.T, b backend) {
	app := apptest.New(t, nil)
	shop := b.setting() + source("provider: generic", keys, to(app, ""))
	r := start(t, encrypted("a")+shop)
	ask[api.Holding](r, "POST sources/shop/pause")
	r.accepts("before")
	testenv.Contains(t, fmt.Sprint(r.reload(encrypted("b")+shop)), "master_key holds only")
	r.stop()
	testenv.Contains(t, r.cannotStart("encrypt_payloads: true\n"+shop), "encrypt_payloads", "needs a master key")
	testenv.Contains(t, r.cannotStart(shop), "encrypted under the master key", "master_key is not set")
	testenv.Contains(t, r.cannotStart(master("b")+"skip_unusable_keys: true\n"+shop), "master_key holds only")

	r.write(encrypted("ba") + shop)
	r.run()
	before := b.storedBodies()
	if got := ask[api.Result](r, "POST keys/reseal").Details; len(got) != 1 || b.storedBodies() != before {
		t.Errorf("resealing did %q, and must not rewrite a payload", got)
	}
	if got := ask[api.Result](r, "POST keys/reseal"); len(got.Details) != 0 || len(got.Warnings) != 1 {
		t.Errorf("resealing again must only warn, and did %+v", got)
	}
	testenv.Check(t, r.reload(encrypted("b")+shop))
	r.accepts("after")
	r.stop()
	testenv.Contains(t, r.cannotStart(encrypted("a")+shop), "master_key holds only")
	var dataKeys int
	b.query(`SELECT count(DISTINCT substr(body, 9, 8)) FROM @payloads`, &dataKeys)
	if dataKeys != 2 {
		t.Error("the old master key and an old backup would decrypt the new payloads")
	}
	r.write(encrypted("b") + shop)
	r.run()
	ask[api.Holding](r, "POST sources/shop/resume")
	r.settled(model.Delivered, 2)
	if got := app.Received(); got[0].Body+got[1].Body != "beforeafter" && got[1].Body+got[0].Body != "beforeafter" {
		t.Errorf("the app got %+v", got)
	}
}

func testLostMasterKey(t *testing.T, b backend) {
	app := apptest.New(t, nil)
	shop := b.setting() + source("provider: generic", keys, to(app, ""))
	r := start(t, encrypted("a")+shop)
	ask[api.Holding](r, "POST sources/shop/pause")
	r.accepts(charge("old"))
	r.post(generic("wrong", now(0), "refused"), "refused")
	r.stop()
	r.loseMasterKey(shop)
	r.accepts(charge("new"))
	ask[api.Holding](r, "POST sources/shop/resume")
	r.settled(model.Delivered, 1)
	testenv.Contains(t, r.event(r.settled(model.Dead, 1)[0].ID).Damage, "cannot be decrypted")
	r.recovers("", 0, 0, 1)
	ask[api.Result](r, "POST keys/reseal")

	// The key turns up again.
	testenv.Check(t, r.reload(encrypted("ba")+shop))
	ask[api.Redelivery](r, "POST events/redeliver?state=dead")
	if got := app.Await(2); got[1].Body != charge("old") {
		t.Errorf("the app got %+v", got)
	}
}

func testUndecryptableRows(t *testing.T, b backend) {
	const event = `(SELECT seq FROM @events WHERE event_id = $1)`
	app := apptest.New(t, nil)
	names := []string{"moved", "cut", "unknown key"}
	r, ids := queued(b, app, append(names, "whole")...)
	testenv.Check(t, r.reload(b.setting()+encrypted("a")+source("provider: generic", keys, to(app, ""))))
	r.awaitEncryption(true)
	var whole []byte
	b.query(`SELECT body FROM @payloads WHERE event = (SELECT seq FROM @events WHERE event_id = 'whole')`, &whole)
	for name, body := range map[string][]byte{
		"moved": whole, "cut": whole[:20], "unknown key": slices.Concat(whole[:8], []byte("12345678"), whole[16:]),
	} {
		b.exec(`UPDATE @payloads SET body = $1 WHERE event = `+strings.Replace(event, "$1", "$2", 1), body, name)
	}
	ask[api.Holding](r, "POST sources/shop/resume")
	for _, e := range r.settled(model.Dead, len(names)) {
		testenv.Contains(t, r.event(e.ID).Damage, "cannot be decrypted")
	}
	r.settled(model.Delivered, 1)
	if got := r.events("q=100.00"); len(got) != 1 {
		t.Errorf("a search finds %+v, want the whole event", got)
	}
	for _, name := range names {
		r.post(generic(secret, now(time.Minute), charge(name)), charge(name)).Want(t, http.StatusOK, "duplicate")
	}
	r.settled(model.Delivered, len(ids))
}

func TestNodesAgreeOnEncryption(t *testing.T) {
	t.Parallel()
	server, app := testenv.NewPostgres(t), apptest.New(t, nil)
	b := backend{t: t, location: server.Database(t), server: server}
	shop := b.setting() + source("provider: generic", keys, to(app, ""))
	const receives, delivers = "role: receive\nnode_name: door\n", "role: deliver\nnode_name: worker\n"
	door, worker := start(t, receives+master("a")+shop), start(t, delivers+shop)
	testenv.Contains(t, fmt.Sprint(door.reload(receives+encrypted("a")+shop)), "these nodes lack the master key", "worker")

	testenv.Check(t, worker.reload(delivers+master("a")+shop))
	testenv.Check(t, door.reload(receives+encrypted("a")+shop))
	door.accepts("private-first-text")
	if got := app.Await(1); got[0].Body != "private-first-text" {
		t.Errorf("the app got %+v", got)
	}
	door.awaitEncryption(false)
	testenv.Check(t, worker.reload(delivers+encrypted("a")+shop))
	door.awaitEncryption(true)

	testenv.Check(t, door.reload(receives+encrypted("ba")+shop))
	testenv.Contains(t, fails(door, "POST keys/reseal"), "these nodes lack the master key", "worker")

	plain := start(t, master("a")+shop)
	plain.accepts("private-second-text")
	door.awaitEncryption(false)
	plain.stop()
	door.awaitEncryption(true)
	if got := door.readableWords(b); len(got) > 0 {
		t.Errorf("the store holds %q", got)
	}
}

// The standby never got the data key. The node that had made it is gone, and another one goes on using it.
func TestFailoverLosesTheDataKey(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	shop := p.setting() + source("provider: generic", keys)
	r := start(t, master("a")+shop)
	p.lag()
	start(t, encrypted("a")+shop).stop()
	testenv.Check(t, r.reload(encrypted("a")+shop))
	p.failOver()
	r.acceptsSoon("shop", "after the failover")
	r.stop()
	r.run()
	if got := r.event(r.events("")[0].ID); string(got.Body) != "after the failover" {
		t.Errorf("got %+v", got)
	}
}
