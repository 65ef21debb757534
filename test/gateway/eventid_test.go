package gateway_test

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/test/internal/apptest"
)

// In these tests a source has merged deposits, and its event_id is then corrected.
func TestCorrectedEventID(t *testing.T) {
	t.Parallel()
	onEachStore(t, map[string]func(*testing.T, backend){
		"variants are delivered once": testVariantsAreDeliveredOnce, "older format": testOlderVariantsAreDeliveredOnce,
		"resent": testMergedEventIsResent, "erased": testErasedEventStaysKnown, "twice": testEventIDChangesTwice,
		"header": testEventIDMovesToAHeader,
	})
}

// A depositRig is a gateway whose source's event_id changes.
type depositRig struct {
	*rig
	store backend
	app   *apptest.App
	// first is the id of deposit 0.
	first string
}

// startMerging has accepted deposit 0, and merged the others with it.
func startMerging(b backend, varies string, others ...int) *depositRig {
	app := apptest.New(b.t, nil)
	r := &depositRig{rig: start(b.t, b.setting()+merging(app, "varies: "+varies)), store: b, app: app}
	r.accepts(deposit(0, 1))
	r.first = r.settled(model.Delivered, 1)[0].ID
	for _, tx := range others {
		r.merges(deposit(tx, 1))
	}
	return r
}

func (r *depositRig) change(fields ...string) {
	r.t.Helper()
	testenv.Check(r.t, r.reload(r.store.setting()+source(append(fields, "provider: generic", keys, "varies: attempt", to(r.app, ""))...)))
}

func (r *depositRig) correct(more ...string) {
	r.change(append(more, "event_id: [tx, state]", "former_event_ids: [[block, state]]")...)
}

// promote reports whether the variant became a new event.
func (r *depositRig) promote(variant int) bool {
	r.t.Helper()
	return ask[api.Redelivery](r.rig, fmt.Sprintf("POST events/%s/redeliver?variant=%d", r.first, variant)).Events == 1
}

// forgetStates leaves the variants as a format without states has them.
func (r *depositRig) forgetStates() {
	r.store.exec(`UPDATE @variants SET state = '', differs = '', own_digest = $1, checksum = 0`, []byte{})
}

// hasDelivered checks that the app got the first n deposits once each, and that nothing waits.
func (r *depositRig) hasDelivered(n int) {
	r.t.Helper()
	testenv.Eventually(r.t, "deliveries", func() bool { return len(r.events("state=pending")) == 0 })
	var got, want []string
	for _, delivery := range r.app.Received() {
		got = append(got, delivery.Body[:len(delivery.Body)-len(`1}`)])
	}
	for tx := range n {
		want = append(want, deposit(tx, 1)[:len(deposit(tx, 1))-len(`1}`)])
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		r.t.Errorf("the app got %v, want %v", got, want)
	}
	if suspects := r.events("suspects=true"); len(suspects) > 0 {
		r.t.Errorf("suspects are left: %+v", suspects)
	}
}

func testVariantsAreDeliveredOnce(t *testing.T, b backend) {
	r := startMerging(b, "attempt", 1, 2, 3)
	r.promote(1)
	r.correct()
	r.promote(2)
	r.accepts(deposit(3, 2))
	if r.promote(3) || r.promote(2) {
		t.Error("a variant that is an event already was queued")
	}
	for tx := range 4 {
		r.merges(deposit(tx, 3))
	}
	r.accepts(deposit(4, 1))
	r.hasDelivered(5)
}

func testOlderVariantsAreDeliveredOnce(t *testing.T, b backend) {
	r := startMerging(b, "[attempt, tx]", 1, 2, 3)
	r.merges(deposit(1, 2))
	r.merges(deposit(2, 2))
	r.promote(1)
	r.forgetStates()
	r.correct()
	r.promote(2)
	if r.promote(1) || r.promote(4) || r.promote(5) {
		t.Error("another attempt at a delivered variant was queued")
	}
	r.accepts(deposit(3, 2))
	r.promote(3)
	for tx := range 4 {
		r.merges(deposit(tx, 3))
	}
	r.hasDelivered(4)
}

// Where no time is signed, a provider's resend is the first request byte for byte.
func testMergedEventIsResent(t *testing.T, b backend) {
	r := startMerging(b, "[attempt, tx]")
	header := generic(secret, now(0), deposit(1, 1))
	r.repeats(header, deposit(1, 1), "duplicate")
	r.correct()
	r.repeats(header, deposit(1, 1), "duplicate")
	r.repeats(header, deposit(1, 1), "replay")
	testenv.Contains(t, r.fires("suspect_duplicates").Summary, "in: tx.")
	ask[api.Redelivery](r.rig, "POST events/redeliver?suspects=true")
	r.repeats(header, deposit(1, 1), "replay")
	r.merges(deposit(1, 2))
	r.hasDelivered(2)
}

func testErasedEventStaysKnown(t *testing.T, b backend) {
	r := startMerging(b, "attempt")
	ask[api.Event](r.rig, "POST events/"+r.first+"/erase")
	r.correct()
	r.merges(deposit(1, 1))
	r.promote(1)
	r.merges(deposit(1, 2))
	r.merges(deposit(0, 2))
	ask[api.Event](r.rig, "POST events/"+r.first+"/discard?variant=2")

	r.correct("retry_horizon: 1ms")
	r.accepts(deposit(2, 1))
	r.post(generic(secret, now(time.Minute), deposit(0, 1)), deposit(0, 1)).Want(t, http.StatusOK, "duplicate")
	r.hasDelivered(3)
}

func testEventIDChangesTwice(_ *testing.T, b backend) {
	r := startMerging(b, "attempt")
	r.correct()
	r.merges(deposit(0, 2))
	r.accepts(deposit(1, 1))
	r.change("event_id: [tx]", "former_event_ids: [[block, state], [tx, state]]")
	r.merges(deposit(0, 3))
	r.merges(deposit(1, 3))
	r.accepts(deposit(2, 1))
	r.hasDelivered(3)
}

// A stored event has lost its headers, so only its content shows which request repeats it.
func testEventIDMovesToAHeader(t *testing.T, b backend) {
	app := apptest.New(t, nil)
	withFields := func(fields ...string) string {
		const scheme = `scheme: {algorithm: hmac-sha256, signed: "{header:X-Id}.{body}", signature: {header: X-Sig}}`
		return b.setting() + source(append(fields, scheme, keys, "varies: attempt", to(app, ""))...)
	}
	r := &depositRig{rig: start(t, withFields("event_id: [block, state]")), store: b, app: app}
	send := func(tx, attempt int, want string) {
		t.Helper()
		id, body := strconv.Itoa(tx), deposit(tx, attempt)
		signature := hex.EncodeToString(mac(sha256.New, secret, id+"."+body))
		r.post(testenv.Header("X-Id", id, "X-Sig", signature), body).Want(t, http.StatusOK, want)
	}
	send(0, 1, "ok")
	r.first = r.settled(model.Delivered, 1)[0].ID
	send(1, 1, "duplicate")
	send(2, 1, "duplicate")
	testenv.Check(t, r.reload(withFields(`event_id: ["header:X-Id"]`, "former_event_ids: [[block, state]]")))
	send(3, 1, "ok")
	r.promote(1)
	send(2, 2, "duplicate")
	r.promote(2)
	for tx := range 4 {
		send(tx, 3, "duplicate")
		send(tx, 4, "duplicate")
	}
	r.hasDelivered(4)
}
