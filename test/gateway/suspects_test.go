package gateway_test

import (
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/test/internal/apptest"
)

func TestSuspectDuplicates(t *testing.T) {
	t.Parallel()
	onEachStore(t, map[string]func(*testing.T, backend){
		"delivered": testSuspectsAreDelivered, "discarded": testSuspectsAreDiscarded,
		"pruned": testSuspectsOutliveRetention, "changed preset": testChangedPresetKeepsDuplicates,
	})
}

// merging is a source that takes all of a block's deposits for one event.
func merging(app *apptest.App, more ...string) string {
	return source(append(more, "provider: generic", keys, "event_id: [block, state]", to(app, ""))...)
}

func deposit(tx, attempt int) string {
	return fmt.Sprintf(`{"block":"mempool","state":"seen","tx":"t%d","attempt":%d}`, tx, attempt)
}

func (r *rig) merges(body string) {
	r.t.Helper()
	r.post(generic(secret, now(0), body), body).Want(r.t, http.StatusOK, "duplicate")
}

func testSuspectsAreDelivered(t *testing.T, b backend) {
	const deposits = 20
	app := apptest.New(t, nil)
	r := start(t, b.setting()+merging(app, "varies: attempt"))
	r.accepts(deposit(0, 1))
	r.merges(deposit(0, 2))
	if got := r.events("suspects=true"); len(got) != 0 {
		t.Fatalf("a retry is suspect: %+v", got)
	}
	for tx := 1; tx < deposits; tx++ {
		r.merges(deposit(tx, 1))
		r.merges(deposit(tx, 2))
	}
	testenv.Contains(t, r.fires("suspect_duplicates").Summary, "differ from the first event in: tx.")
	if got := r.events("suspects=true"); len(got) != 1 || got[0].Suspects != deposits-1 {
		t.Fatalf("got %+v, want one event with %d suspects", got, deposits-1)
	}
	if got := ask[api.Redelivery](r, "POST events/redeliver?suspects=true&dry_run=true"); got.Events != deposits-1 {
		t.Errorf("the dry run got %+v", got)
	}
	ask[api.Redelivery](r, "POST events/redeliver?suspects=true&source=shop")
	r.resolves("suspect_duplicates")
	r.merges(deposit(7, 3))
	r.settled(model.Delivered, deposits)
	ids, bodies := map[string]bool{}, map[string]bool{}
	for _, got := range app.Received() {
		ids[got.ID()], bodies[got.Body] = true, true
	}
	if len(app.Received()) != deposits || len(ids) != deposits || len(bodies) != deposits || len(r.events("suspects=true")) > 0 {
		t.Errorf("the app got %+v, want each deposit once under an id of its own", app.Received())
	}
}

func testSuspectsAreDiscarded(t *testing.T, b backend) {
	app := apptest.New(t, nil)
	r := start(t, b.setting()+merging(app))
	r.accepts(deposit(0, 0))
	for attempt := range 3 {
		r.merges(deposit(0, attempt+1))
	}
	testenv.Contains(t, r.fires("suspect_duplicates").Summary, "in: attempt.")
	path := "POST events/" + r.settled(model.Delivered, 1)[0].ID
	testenv.Contains(t, fails(r, path+"/erase"), "it has a suspect duplicate")
	if e := ask[api.Event](r, path+"/discard?variant=2"); e.Suspects != 2 {
		t.Errorf("%d suspects are left, want 2", e.Suspects)
	}
	if got := ask[api.Dismissal](r, "POST events/discard?suspects=true"); got.Suspects != 2 {
		t.Errorf("got %+v", got)
	}
	r.resolves("suspect_duplicates")
	testenv.Contains(t, fails(r, path+"/redeliver?suspects=true"), "no suspect duplicate")
	if got := app.Received(); len(got) != 1 {
		t.Errorf("the app got %+v", got)
	}
}

func testSuspectsOutliveRetention(t *testing.T, b backend) {
	app := apptest.New(t, nil)
	r := start(t, b.setting()+"retention: 1ms\n"+merging(app))
	awaitPruning := func(left int) {
		testenv.Eventually(t, "pruning", func() bool { return len(r.events("")) == left })
	}
	r.accepts(deposit(0, 1))
	awaitPruning(0)
	r.post(generic(secret, now(time.Minute), deposit(0, 1)), deposit(0, 1)).Want(t, http.StatusOK, "duplicate")
	if got := r.events(""); len(got) != 0 {
		t.Fatalf("the same body was kept: %+v", got)
	}
	r.merges(deposit(1, 1))
	r.accepts(`{"block":"1","state":"seen"}`)
	awaitPruning(1)
	ask[api.Redelivery](r, "POST events/"+r.events("suspects=true")[0].ID+"/redeliver?suspects=true")
	if got := app.Await(3)[2]; got.Body != deposit(1, 1) {
		t.Errorf("the app got %+v", got)
	}
}

// The first gateway computes identities as the released preset did.
func testChangedPresetKeepsDuplicates(t *testing.T, b backend) {
	app, s := apptest.New(t, nil), allSigners(t)["moralis"]
	moralis := func(more ...string) string {
		return b.setting() + source(append(more, "provider: moralis", "keys: [{id: v1, "+s.key+"}]", to(app, ""))...)
	}
	mempool := similarEvents()[slices.IndexFunc(similarEvents(), func(s series) bool { return s.name == "mempool" })]
	r := start(t, moralis("event_id: [streamId, chainId, block.hash, confirmed]"))
	send := func(tx, try, want string) {
		t.Helper()
		r.post(s.sign("", mempool.attempt(tx, try), time.Now())).Want(t, http.StatusOK, want)
	}
	send("1", "0", "ok")
	r.stop()
	r.write(moralis())
	r.run()
	send("2", "0", "ok")
	send("1", "1", "duplicate")
	send("2", "1", "duplicate")
	send("3", "0", "ok")
	r.settled(model.Delivered, 3)
	if got := r.events("suspects=true"); len(got) > 0 {
		t.Errorf("a retry is suspect: %+v", got)
	}
}
