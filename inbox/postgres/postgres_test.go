package postgres_test

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/postern/postern/inbox/postgres"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/store"
	"github.com/postern/postern/internal/store/dedupe"
	"github.com/postern/postern/internal/testenv"
)

func open(t testing.TB, url string) *store.Store {
	t.Helper()
	opened := testenv.Must(postgres.Open(t.Context(), url))(t)
	t.Cleanup(func() { testenv.Check(t, opened.Close()) })
	return testenv.Must(store.Of(opened))(t)
}

func register(t testing.TB, s *store.Store) model.DestinationID {
	t.Helper()
	routes := testenv.Must(s.Routes.Configure(t.Context(),
		model.Registration{Sources: []model.RegisteredSource{{Name: "shop",
			Destinations: []model.RegisteredDestination{{Name: "app"}}}}}))(t)
	return routes[model.Route{Source: "shop", Destination: "app"}]
}

// event returns one of four about an object.
func event(n int) model.Arrival {
	name, object := strconv.Itoa(n), strconv.Itoa(n/4)
	digest := sha256.Sum256([]byte(name))
	return model.Arrival{
		Source: "shop", EventID: name, Identity: digest, Fingerprint: digest, Object: object, ObjectKey: []byte(object), Rank: 1 + n%4,
		ReceivedAt: time.Now(), Body: digest[:], BodyDigest: digest,
	}
}

func TestNodes(t *testing.T) {
	t.Parallel()
	testenv.OnPostgres(t, func(t *testing.T, database func(*testing.T) string) {
		for name, test := range map[string]func(*testing.T, string){
			"start together": testStartTogether, "wake each other": testWakeups,
			"share singleton jobs": testSingletonJobs, "send heartbeats": testHeartbeats, "lock in order": testLockOrder,
		} {
			t.Run(name, func(t *testing.T) { test(t, database(t)) })
		}
	})
}

func testStartTogether(t *testing.T, url string) {
	var nodes sync.WaitGroup
	for range 8 {
		nodes.Go(func() {
			store, err := postgres.Open(t.Context(), url)
			if err == nil {
				err = store.Close()
			}
			if err != nil {
				t.Error(err)
			}
		})
	}
	nodes.Wait()
	var applied, strays int
	testenv.Check(t, testenv.Connect(t, url).QueryRowContext(t.Context(), `SELECT
		(SELECT count(*) FROM postern.migrations WHERE version_id = 1),
		(SELECT count(*) FROM pg_class WHERE relnamespace = 'public'::regnamespace)`).Scan(&applied, &strays))
	if applied != 1 || strays != 0 {
		t.Errorf("the migration was applied %d times, and left %d things outside its schema", applied, strays)
	}
}

func testWakeups(t *testing.T, url string) {
	sender, worker, log := open(t, url), open(t, url), new(testenv.Log)
	app := register(t, sender)
	wakeups := worker.Queue.Wakeups(app)
	ctx, stop := context.WithCancel(t.Context())
	var watching sync.WaitGroup
	defer watching.Wait()
	defer stop()
	for _, node := range []*store.Store{sender, worker} {
		watching.Go(func() { node.Cluster.Watch(ctx, slog.New(slog.NewJSONHandler(log, nil))) })
	}
	// More than starting up could account for.
	for n := range 6 {
		testenv.Must(sender.Events.Accept(ctx, event(4*n)))(t)
		testenv.Eventually(t, "a wake-up", func() bool { return len(wakeups) > 0 })
		<-wakeups
	}
	if strings.HasSuffix(t.Name(), "pooled/wake_each_other") {
		testenv.Eventually(t, "word of the pooler", func() bool { return strings.Contains(log.String(), "behind a connection pooler") })
	} else if log.String() != "" {
		t.Errorf("a sound server caused:\n%s", log)
	}
}

func testSingletonJobs(t *testing.T, url string) {
	first, second := open(t, url), open(t, url)
	clock := testenv.StopPostgresClock(t, url)
	runs := func(node *store.Store, want bool, inside func()) {
		t.Helper()
		ran := false
		testenv.Check(t, node.Cluster.RunSingleton(t.Context(), "job", 10*time.Second, func(context.Context) error {
			ran = true
			inside()
			return nil
		}))
		if ran != want {
			t.Errorf("ran is %t, want %t", ran, want)
		}
	}
	nothing := func() {}
	runs(first, true, func() {
		clock.Sleep(20 * time.Second)
		runs(second, false, nothing)
	})
	runs(second, true, nothing)
	runs(first, false, nothing)
	clock.Sleep(10 * time.Second)
	// A node that has died holds it no longer than its lease.
	err := first.Cluster.RunSingleton(t.Context(), "job", 10*time.Second, func(context.Context) error {
		clock.Sleep(time.Minute)
		runs(second, true, nothing)
		return nil
	})
	testenv.Contains(t, fmt.Sprint(err), "another node took over")
}

func testHeartbeats(t *testing.T, url string) {
	store, route := open(t, url), model.Route{Source: "shop", Destination: "app"}
	clock := testenv.StopPostgresClock(t, url)
	testenv.Check(t, store.Cluster.Heartbeat(t.Context(), []model.DestinationID{register(t, store)}))
	_, err := store.Redelivery.RemoveDestination(t.Context(), route, true)
	testenv.Contains(t, fmt.Sprint(err), "on every node")
	clock.Sleep(model.HeartbeatTTL)
	testenv.Must(store.Redelivery.RemoveDestination(t.Context(), route, false))(t)
}

func TestRefusals(t *testing.T) {
	t.Parallel()
	server := testenv.NewPostgres(t)
	newer, guest := server.Database(t), server.Database(t)
	testenv.Check(t, open(t, newer).Close())
	testenv.Exec(t, newer, `INSERT INTO postern.migrations (version_id, is_applied) VALUES (999, true); CREATE USER guest`)
	asGuest := strings.Replace(guest, "//postgres:", "//guest:", 1)
	for url, want := range map[string]string{
		newer: "its format is version 999",
		server.Database(t, "TEMPLATE template0 ENCODING 'LATIN1'"): "encoding is LATIN1",
		strings.Replace(newer, "/test", "/absent", 1):              "does not exist",
		strings.Replace(newer, "disable", "maybe", 1):              "sslmode is invalid",
		asGuest: "CREATE SCHEMA postern AUTHORIZATION",
		"":      "must be like postgres://",
		"postgres://user:not-for-logs/#@127.0.0.1:1/name":                 "percent-encoded",
		"postgres://user:%not-for-logs@127.0.0.1:1/name":                  "percent-encoded",
		"postgres://user:a@127.0.0.1:1,b@not-for-logs@127.0.0.1:1/name":   "percent-encoded",
		"postgres://user:a@127.0.0.1:1/not-for-logs?b=c@127.0.0.1:1/name": "percent-encoded",
		"postgres://127.0.0.1:1/not-for-logs?b=c@127.0.0.1:1/name":        "percent-encoded",
	} {
		if _, err := postgres.Open(t.Context(), url); !strings.Contains(fmt.Sprint(err), want) ||
			strings.Contains(err.Error(), "not-for-logs") {
			t.Errorf("Open(%s) = %v, want an error with %q and no password", url, err, want)
		}
	}
	testenv.Exec(t, guest, `CREATE SCHEMA postern AUTHORIZATION guest`)
	register(t, open(t, asGuest))
}

var toApp = model.Route{Source: "shop", Destination: "app"}

// Released nodes lock a new dedupe key first, and then the source that gets its first event. A node that took those
// locks in the other order would deadlock with them during an upgrade.
func testLockOrder(t *testing.T, url string) {
	node, conn := open(t, url), testenv.Connect(t, url)
	register(t, node)
	a := event(0)
	key := dedupe.Hash(dedupe.Identity, node.Routes.Salt("shop"), a.Identity[:])
	released := testenv.Must(testenv.Connect(t, url).BeginTx(t.Context(), nil))(t)
	testenv.Must(released.ExecContext(t.Context(), `INSERT INTO postern.marks VALUES (99, 1, 1, $1)`, key[:]))(t)
	accepted := make(chan error)
	go func() {
		_, err := node.Events.Accept(t.Context(), a)
		accepted <- err
	}()
	testenv.Eventually(t, "the node to wait for the key", func() (waits bool) {
		testenv.Check(t, conn.QueryRowContext(t.Context(), `SELECT EXISTS (SELECT 1 FROM pg_stat_activity
			WHERE datname = current_database() AND wait_event = 'transactionid')`).Scan(&waits))
		return waits
	})
	_, err := released.ExecContext(t.Context(), `SELECT 1 FROM postern.sources FOR UPDATE NOWAIT`)
	testenv.Check(t, errors.Join(err, released.Rollback(), <-accepted))
}
