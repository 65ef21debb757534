package store_test

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/progress"
	"github.com/postern/postern/internal/testenv"
)

func shop(destination string) model.Route {
	return model.Route{Source: "shop", Destination: destination}
}

func testHolds(f *fixture) {
	ctx := f.Context()
	f.register(model.RegisteredSource{Name: "shop", Destinations: []model.RegisteredDestination{{Name: "app"}, {Name: "books"}}})
	testenv.Must(f.store.Holds.Hold(ctx, shop("books"), model.Paused, 0, ""))(f)
	testenv.Must(f.store.Holds.Hold(ctx, shop(""), model.Quarantined, time.Hour, "a drill"))(f)
	f.add(arrival("a", ""))
	f.restart()
	f.lease("app")

	// Each kind is lifted by itself.
	equal(f, "a pause was lifted", testenv.Must(f.store.Holds.Lift(ctx, shop("app"), model.Paused, ""))(f), false)
	f.clock.Sleep(time.Hour - time.Second)
	f.lease("app")
	f.clock.Sleep(time.Second)
	f.lease("app", "a")
	f.lease("books")
	equal(f, "a pause was lifted", testenv.Must(f.store.Holds.Lift(ctx, shop(""), model.Paused, ""))(f), true)
	f.lease("books", "a")
	equal(f, "holds", len(testenv.Must(f.store.Holds.Holds(ctx))(f)), 0)
	_, err := f.store.Holds.Hold(ctx, shop("other"), model.Paused, 0, "")
	equal(f, "an unknown destination", errors.Is(err, model.ErrNotFound), true)
}

func testHoldsKeepApart(f *fixture) {
	f.register(model.RegisteredSource{Name: "shop", Destinations: []model.RegisteredDestination{{Name: "app"}, {Name: "books"}}})
	hold := func(actor, destination string, kind model.HoldKind, d time.Duration) model.HoldChange {
		f.clock.Sleep(time.Second)
		ctx := model.ActingAs(f.Context(), model.Actor{Name: actor})
		return testenv.Must(f.store.Holds.Hold(ctx, shop(destination), kind, d, ""))(f)
	}
	resume := func(destination, digest string) bool {
		return testenv.Must(f.store.Holds.Lift(f.Context(), shop(destination), model.Paused, digest))(f)
	}
	holds := func() []model.Hold { return testenv.Must(f.store.Holds.Holds(f.Context()))(f) }

	// A destination's pause outlasts that of its source, whichever began first, and however that one ends.
	hold("ann", "books", model.Paused, 0)
	hold("bob", "", model.Paused, 0)
	hold("ann", "app", model.Paused, 0)
	equal(f, "two resumes", []bool{resume("", ""), resume("", "")}, []bool{true, false})
	equal(f, "the app's own resume", resume("app", ""), true)
	hold("bob", "", model.Paused, time.Minute)
	hold("ann", "app", model.Paused, 0)
	f.clock.Sleep(time.Minute)
	equal(f, "a resume after the end", resume("", ""), false)
	equal(f, "holds", len(holds()), 2)

	// A digest ends one hold, and not the one that has replaced it.
	shown := holds()[0].Digest()
	equal(f, "a resume by digest", resume("", shown), true)
	hold("bob", "app", model.Paused, 0)
	equal(f, "a resume by an old digest", resume("app", shown), false)
	equal(f, "resumes", []bool{resume("app", ""), resume("books", "")}, []bool{true, true})

	// No hold is shortened, by an operator or by a burst of replays.
	hold("ann", "", model.Quarantined, time.Hour)
	equal(f, "a shorter hold", hold("bob", "", model.Quarantined, time.Minute).Changed, false)
	longer := hold("cay", "", model.Quarantined, 0)
	equal(f, "a longer hold", fmt.Sprint(longer.Changed, " ", longer.Earlier.Actor), "true ann")
	equal(f, "a timed hold", hold("bob", "", model.Quarantined, 1000*time.Hour).Changed, false)
	threshold := model.QuarantineThreshold{Replays: 2, Window: time.Minute, Cooldown: time.Minute}
	testenv.Must(f.store.Holds.NoteReplays(f.Context(), "shop", [][sha256.Size]byte{{1}, {2}}, threshold))(f)
	f.clock.Sleep(2 * time.Hour)
	equal(f, "who set the hold", holds()[0].Actor, "cay")
}

func testConfirmedRedelivery(f *fixture) {
	f.add(arrival("a", ""))
	counted := testenv.Must(f.store.Redelivery.Redeliver(f.Context(), model.EventFilter{}, model.RedeliverOptions{DryRun: true}))(f)
	confirmed := model.RedeliverOptions{IfMatch: counted.Digest}

	// The first report of progress comes between the check and the first write.
	arrive := sync.OnceFunc(func() { f.add(arrival("b", "")) })
	ctx := progress.WithReporter(f.Context(), func(int64, int64) { arrive() })
	equal(f, "events", testenv.Must(f.store.Redelivery.Redeliver(ctx, model.EventFilter{}, confirmed))(f).Events, 1)
	_, err := f.store.Redelivery.Redeliver(f.Context(), model.EventFilter{}, confirmed)
	equal(f, "the count has changed", errors.Is(err, model.CountChanged), true)
}

func testQuarantine(f *fixture) {
	nodes, wire := f.nodes(), model.QuarantineThreshold{Replays: 3, Window: time.Minute, Cooldown: 10 * time.Minute}
	replay := func(began bool, requests ...byte) {
		f.Helper()
		var fingerprints [][sha256.Size]byte
		for _, n := range requests {
			fingerprints = append(fingerprints, sha256.Sum256([]byte{n}))
		}
		equal(f, "a quarantine began", testenv.Must(nodes[int(requests[0])%len(nodes)].Holds.NoteReplays(f.Context(),
			"shop", fingerprints, wire))(f), began)
	}
	held := func(want int) {
		f.Helper()
		equal(f, "holds", len(testenv.Must(f.store.Holds.Holds(f.Context()))(f)), want)
	}
	for range 5 {
		replay(false, 1, 2)
	}
	f.clock.Sleep(time.Minute)
	replay(false, 3)
	replay(false, 4)
	replay(true, 5)

	// A burst that goes on neither lengthens it nor begins another.
	for half := 1; half <= 130; half++ {
		f.clock.Sleep(30 * time.Second)
		replay(false, 1, 2, 3)
		held(map[bool]int{true: 1}[half < 20])
	}
	f.clock.Sleep(time.Minute)
	replay(true, 1, 2, 3)

	// Nor does one that comes back soon after a release.
	testenv.Must(f.store.Holds.Lift(f.Context(), shop(""), model.Quarantined, ""))(f)
	f.clock.Sleep(49 * time.Minute)
	replay(false, 1, 2, 3)
	held(0)
}

// recorded checks the audit log, oldest first.
func (f *fixture) recorded(want ...string) {
	f.Helper()
	var got []string
	for _, r := range testenv.Must(f.store.Audit.Audit(f.Context(), model.AuditFilter{}, 0, 100))(f) {
		got = append([]string{fmt.Sprintf("%s %s %s: %s", r.Name, r.Action, r.Subject, r.Detail)}, got...)
	}
	equal(f, "the audit log", got, want)
}

func testAudit(f *fixture) {
	ctx := model.ActingAs(f.Context(), model.Actor{Name: "oncall"})
	for n := range 60 {
		f.add(arrival(fmt.Sprint(n), ""))
	}
	testenv.Must(f.store.Redelivery.Redeliver(ctx, model.EventFilter{}, model.RedeliverOptions{DryRun: true}))(f)
	testenv.Must(f.store.Redelivery.Redeliver(ctx, model.EventFilter{}, model.RedeliverOptions{Subject: "all"}))(f)
	testenv.Must(f.store.Holds.Hold(ctx, shop(""), model.Paused, time.Hour, "a move\x00"))(f)
	if _, err := f.store.Redelivery.RemoveDestination(ctx, shop("app"), false); err == nil {
		f.Fatal("pending deliveries were dropped without force")
	}
	testenv.Must(f.store.Redelivery.RemoveDestination(ctx, shop("app"), true))(f)
	f.recorded("oncall events.redeliver all: queued 60 deliveries of 60 events", "oncall sources.pause shop: for 1h0m0s: a move\uFFFD",
		"oncall destinations.remove shop/app: dropped 60 deliveries")
}

func testKeys(f *fixture) {
	ctx, ref := f.Context(), model.KeyRef{Owner: model.SourceOwner(f.store.Routes.Salt("shop")), ID: "v1"}
	signed := arrival("a", "")
	signed.KeyID = "v1"
	f.add(signed)
	usedAt := f.clock.Now()
	f.clock.Sleep(time.Hour)
	signed.Fingerprint[0]++
	f.accept(signed, model.Duplicate)

	// No count was ever written, as after a crash.
	row := model.KeyRow{KeyRef: ref, Fingerprint: "f", Stored: true, Encrypted: []byte{0, 1}, Master: "m"}
	before := testenv.Must(f.store.Keys.KeyRevision(ctx))(f)
	revision := testenv.Must(f.store.Keys.ChangeKeys(ctx, "keys.add", "shop", func(book model.KeySnapshot) (model.KeyChange, error) {
		if got := book.Uses[ref].LastUsed; !got.Equal(usedAt) {
			f.Errorf("the key was last used at %v, want %v", got, usedAt)
		}
		return model.KeyChange{Rows: []model.KeyRow{row}, Detail: "v1"}, nil
	}))(f)
	if _, err := f.store.Keys.ChangeKeys(ctx, "keys.retire", "shop", func(model.KeySnapshot) (model.KeyChange, error) {
		return model.KeyChange{}, model.Refusal("no")
	}); err == nil {
		f.Fatal("a refusal was lost")
	}
	f.register(model.RegisteredSource{Name: "store", RenamedFrom: "shop"})
	equal(f, "the owner after a rename", model.SourceOwner(f.store.Routes.Salt("store")), ref.Owner)
	book := testenv.Must(f.store.Keys.Keys(ctx))(f)
	equal(f, "rows", book.Rows, []model.KeyRow{row})
	equal(f, "the revision", testenv.Must(f.store.Keys.KeyRevision(ctx))(f), revision)
	equal(f, "whether the revision rose", revision > before, true)
	f.recorded("postern keys.add shop: v1")
}

func testRecovery(f *fixture) {
	ctx := f.Context()
	f.add(about("p", "known", 1))
	arrivals := []model.Arrival{about("p", "a", 2), about("p", "known", 1), about("p", "b", 3), about("p", "a", 2), about("p", "b", 3)}
	arrivals[3].Fingerprint[0]++
	testenv.Must(f.store.Rejections.KeepRejections(ctx, "shop", make([]model.Rejection, len(arrivals)+1)))(f)
	ids := testenv.Must(f.store.Rejections.RejectionIDs(ctx, model.RejectionFilter{Source: "shop"}))(f)
	var all []model.Recovered
	for i, a := range arrivals {
		all = append(all, model.Recovered{Rejection: ids[i], Arrival: a})
	}
	for _, dryRun := range []bool{true, false} {
		equal(f, "rejections", testenv.Must(f.store.Rejections.RejectionIDs(ctx, model.RejectionFilter{}))(f), ids)
		recovery := f.store.Events.NewRecovery(ctx, "shop", "", dryRun)
		got := append(testenv.Must(recovery.Admit(ctx, all[:4]))(f), testenv.Must(recovery.Admit(ctx, all[4:]))(f)...)
		equal(f, "novelties", got, []model.DedupeResult{model.New, model.Replay, model.New, model.Duplicate, model.Replay})
	}
	equal(f, "rejections", testenv.Must(f.store.Rejections.RejectionIDs(ctx, model.RejectionFilter{}))(f), ids[5:])
	for _, event := range []string{"known", "a", "b"} {
		f.finish(model.Delivered, f.lease("app", event)...)
	}
	f.lease("app")
	f.recorded("postern rejections.recover shop: admitted 2, already known 3")
}
