package store_test

import (
	"crypto/sha256"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/store"
	"github.com/postern/postern/internal/testenv"
)

// TestConformance is the suite that every database must pass. Each test gets an empty database.
func TestConformance(t *testing.T) {
	t.Parallel()
	onEachDatabase(t, func(t *testing.T, newDatabase func(*testing.T) database) {
		for name, test := range map[string]func(*fixture){
			"statements see inserted rows":    testStatementsSeeInsertedRows,
			"parameters in any order":         testParametersInAnyOrder,
			"failures undo a transaction":     testFailuresUndoTheTransaction,
			"reads return their error":        testReadsReturnTheirError,
			"inserts blame their own job":     testDeferredInsertsBlameTheirJob,
			"groups blame one item":           testGroupsBlameOneItem,
			"settings stay ours":              testSettingsStayOurs,
			"repeats":                         testRepeats,
			"racing repeats":                  testRacingRepeats,
			"sources are apart":               testSourcesAreApart,
			"any content":                     testAnyContent,
			"one failure spares its batch":    testFailureSparesBatch,
			"variants":                        testVariants,
			"repeats across restarts":         testRepeatsAcrossRestarts,
			"fan-out":                         testFanOut,
			"lease limits":                    testLeaseLimits,
			"fencing":                         testFencing,
			"leases after a restart":          testLeasesAfterRestart,
			"order per object":                testOrderPerObject,
			"staleness":                       testStaleness,
			"random histories":                testRandomHistories,
			"a crowd":                         testCrowd,
			"handlers commit once":            testHandlersCommitOnce,
			"handlers that fail":              testFailingHandlers,
			"handlers are fenced":             testHandlersAreFenced,
			"renamed destinations":            testRenamedDestinations,
			"redelivery":                      testRedelivery,
			"search for escaped text":         testSearchForEscapedText,
			"gaps of a search":                testSearchGaps,
			"state under a filter":            testStateUnderFilter,
			"search":                          testSearch,
			"smaller configuration":           testSmallerConfiguration,
			"renames":                         testRenames,
			"pruning":                         testPruning,
			"forgetting identities":           testForgettingIdentities,
			"forgetting timed fingerprints":   testForgettingFingerprints,
			"holds":                           testHolds,
			"confirmed redelivery":            testConfirmedRedelivery,
			"counts agree with redeliveries":  testCountsAgreeWithRedeliveries,
			"holds keep apart":                testHoldsKeepApart,
			"quarantine":                      testQuarantine,
			"audit":                           testAudit,
			"keys":                            testKeys,
			"recovery":                        testRecovery,
			"counters":                        testCounters,
			"the steps of a chart":            testBars,
			"old counts go in small steps":    testPruningCounts,
			"alerts and notifications":        testAlerts,
			"the health of alert channels":    testChannelHealth,
			"the failure that an alert shows": testLastFailure,
			"stuck payments":                  testStuckPayments,
			"conversion to encrypted rows":    testConversion,
			"reading every rejection":         testEachRejection,
			"timelines":                       testTimelines,
		} {
			run := func(t *testing.T, encrypts bool) {
				t.Parallel()
				newDatabase(t).withStoppedClock(t, func(t *testing.T, db database, clock testenv.Clock) {
					f := &fixture{T: t, db: db, clock: clock, encrypts: encrypts}
					f.store = f.open()
					defer func() { testenv.Check(t, f.store.Close()) }()
					f.register(shopWithApp())
					test(f)
				})
			}
			t.Run(name, func(t *testing.T) { run(t, false) })
			if slices.Contains(alsoEncrypted, name) {
				t.Run(name+", encrypted", func(t *testing.T) { run(t, true) })
			}
		}
	})
}

// alsoEncrypted are the tests that, between them, write and read what encrypt_payloads covers.
var alsoEncrypted = []string{
	"any content", "variants", "search", "search for escaped text", "recovery", "alerts and notifications",
	"the failure that an alert shows", "stuck payments", "timelines", "reading every rejection",
}

func shopWithApp() model.RegisteredSource {
	return model.RegisteredSource{Name: "shop", Destinations: []model.RegisteredDestination{{Name: "app"}}}
}

// A fixture is a store that starts with the source "shop" and its destination "app".
type fixture struct {
	*testing.T
	db     database
	clock  testenv.Clock
	store  *store.Store
	routes map[model.Route]model.DestinationID
	// encrypts is set if the store is to encrypt payloads.
	encrypts bool
}

func (f *fixture) register(sources ...model.RegisteredSource) {
	f.Helper()
	f.routes = testenv.Must(f.store.Routes.Configure(f.Context(), f.registration(sources...)))(f)
}

func (f *fixture) registration(sources ...model.RegisteredSource) model.Registration {
	return model.Registration{Sources: sources, Encryption: &model.Encryption{On: f.encrypts, Vault: openVault{}}}
}

func (f *fixture) restart() {
	f.Helper()
	testenv.Check(f, f.store.Close())
	f.store = f.open()
}

func (f *fixture) open() *store.Store {
	f.Helper()
	opened := f.db.open(f.T)
	if f.encrypts {
		testenv.Must(opened.Routes.Configure(f.Context(), f.registration()))(f)
	}
	return opened
}

// crash restarts the store, and waits for its leases where they outlive it.
func (f *fixture) crash() {
	f.Helper()
	if f.restart(); f.db.shared {
		f.clock.Sleep(leaseTime)
	}
}

// nodes returns the store, with a second one if the database can be shared.
func (f *fixture) nodes() []*store.Store {
	if !f.db.shared {
		return []*store.Store{f.store}
	}
	other := f.open()
	f.Cleanup(func() { testenv.Check(f, other.Close()) })
	return []*store.Store{f.store, other}
}

// arrival returns one attempt at an event, whose body is its name.
func arrival(event, attempt string) model.Arrival {
	return withBody(model.Arrival{
		Source: "shop", EventID: event,
		Identity: sha256.Sum256([]byte(event)), Fingerprint: sha256.Sum256([]byte(event + "/" + attempt)),
	}, event)
}

func withBody(a model.Arrival, body string) model.Arrival {
	a.Body, a.BodyDigest = []byte(body), sha256.Sum256([]byte(body))
	return a
}

// about returns an event that concerns an object.
func about(object, event string, rank int) model.Arrival {
	a := arrival(event, "")
	a.Object, a.ObjectKey, a.Status, a.Rank = object, []byte(object), event, rank
	return a
}

// accept returns the event's id.
func (f *fixture) accept(a model.Arrival, want model.DedupeResult) string {
	f.Helper()
	a.ReceivedAt = f.clock.Now()
	receipt := testenv.Must(f.store.Events.Accept(f.Context(), a))(f)
	if receipt.Result != want {
		f.Fatalf("event %q has result %d, want %d", a.EventID, receipt.Result, want)
	}
	return receipt.ID
}

func (f *fixture) add(arrivals ...model.Arrival) {
	f.Helper()
	for _, a := range arrivals {
		f.accept(a, model.New)
	}
}

const leaseTime = time.Minute

func (f *fixture) demand(destination string) model.LeaseRequest {
	for route, id := range f.routes {
		if route.Destination == destination {
			return model.LeaseRequest{Destination: id, Route: route, Count: 1000, Bytes: 1 << 20, Duration: leaseTime}
		}
	}
	f.Fatalf("no destination %q", destination)
	return model.LeaseRequest{}
}

// lease takes all that is due, which must be the wanted events.
func (f *fixture) lease(destination string, want ...string) []*model.Lease {
	f.Helper()
	grant := testenv.Must(f.store.Queue.Exchange(f.Context(), nil, f.demand(destination)))(f)
	var got []string
	for _, lease := range grant.Leases {
		got = append(got, lease.EventID)
	}
	equal(f, "leased events", got, want)
	return grant.Leases
}

func (f *fixture) finish(state model.DeliveryState, leases ...*model.Lease) {
	f.Helper()
	for _, lease := range leases {
		outcome := model.Outcome{Lease: lease, State: state, Failed: state != model.Delivered, RetryIn: time.Second}
		testenv.Must(f.store.Queue.Exchange(f.Context(), []model.Outcome{outcome}, model.LeaseRequest{}))(f)
	}
}

func (f *fixture) event(id string) model.EventDetail {
	f.Helper()
	return testenv.Must(f.store.Query.Event(f.Context(), id))(f)
}

// listed checks which events a filter finds, newest first.
func (f *fixture) listed(filter model.EventFilter, want ...string) {
	f.Helper()
	var got []string
	for _, e := range testenv.Must(f.store.Query.Events(f.Context(), filter, 0, 1000))(f) {
		got = append(got, e.EventID)
	}
	equal(f, "listed events", got, want)
}

func equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}
