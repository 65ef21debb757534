package postern_test

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/postern/postern"
	"github.com/postern/postern/inbox"
	"github.com/postern/postern/inbox/postgres"
	"github.com/postern/postern/inbox/sqlite"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/spec"
	"github.com/postern/postern/internal/store"
	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/keyring"
	"github.com/postern/postern/verify"
)

const secret = "whsec_for-tests"

func shop(d ...postern.Destination) postern.Source {
	return postern.Source{Name: "shop", Deliver: d, Verify: verify.Config{Provider: "stripe",
		Keys: []keyring.Key{{ID: "v1", Secret: keyring.NewSecret(secret)}}}}
}

func openStore(t *testing.T) inbox.Store {
	store := testenv.Must(sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "app.db")))(t)
	t.Cleanup(func() { testenv.Check(t, store.Close()) })
	return store
}

// A service has a running gateway, and a table to credit.
type service struct {
	*postern.Gateway
	t     *testing.T
	store inbox.Store
	log   *testenv.Log
	stop  func()
}

func serve(t *testing.T, d postern.Destination) *service { return serveSource(t, shop(d)) }

func serveSource(t *testing.T, source postern.Source) *service {
	s := &service{t: t, store: openStore(t), log: new(testenv.Log)}
	testenv.Check(t, s.store.Transact(t.Context(), func(ctx context.Context, tx *sql.Tx) error {
		_, err := tx.ExecContext(ctx, `CREATE TABLE credits (id TEXT)`)
		return err
	}))
	s.Gateway = testenv.Must(postern.New(t.Context(), postern.Config{
		Store: s.store, Sources: []postern.Source{source}, Log: slog.New(slog.NewJSONHandler(s.log, nil)),
	}))(t)
	ctx, cancel := context.WithCancel(t.Context())
	stopped := make(chan error)
	go func() { stopped <- s.Run(ctx) }()
	s.stop = sync.OnceFunc(func() {
		cancel()
		testenv.Check(t, <-stopped)
	})
	t.Cleanup(s.stop)
	return s
}

func credit(ctx context.Context, tx *sql.Tx, d *inbox.Delivery) error {
	_, err := tx.ExecContext(ctx, `INSERT INTO credits VALUES ($1)`, d.ID)
	return err
}

func (s *service) wantCredits(want int) {
	s.t.Helper()
	synctest.Wait()
	var got int
	testenv.Check(s.t, s.store.Transact(s.t.Context(), func(ctx context.Context, tx *sql.Tx) error {
		return tx.QueryRowContext(ctx, `SELECT count(*) FROM credits`).Scan(&got)
	}))
	if got != want {
		s.t.Errorf("%d credits, want %d", got, want)
	}
}

func call(h http.Handler, r *http.Request) testenv.Answer {
	w := httptest.NewRecorder()
	h.ServeHTTP(w, r)
	return testenv.Answer{Status: w.Code, Body: w.Body.String()}
}

// stripeSignature follows Stripe's documented recipe. The tests in test/gateway sign with Stripe's own SDK.
func stripeSignature(body string) string {
	now := time.Now().Unix()
	mac := hmac.New(sha256.New, []byte(secret))
	fmt.Fprintf(mac, "%d.%s", now, body)
	return fmt.Sprintf("t=%d,v1=%x", now, mac.Sum(nil))
}

func (s *service) request(path, id string) *http.Request {
	body := fmt.Sprintf(`{"id":%q,"type":"charge.succeeded","data":{"object":{"id":"ch_%[1]s"}}}`, id)
	r := httptest.NewRequestWithContext(s.t.Context(), http.MethodPost, path, strings.NewReader(body))
	r.Header.Set("Stripe-Signature", stripeSignature(body))
	return r
}

func (s *service) accepts(id string) {
	s.t.Helper()
	call(s, s.request("/hooks/shop", id)).Want(s.t, http.StatusOK, "ok")
}

func (s *service) admin(method, path string) testenv.Answer {
	r := httptest.NewRequestWithContext(s.t.Context(), method, path, nil)
	r.Header.Set("Authorization", "Bearer token")
	return call(s.Admin(keyring.NewSecret("token")), r)
}

func TestHandlersResults(t *testing.T) {
	failed := errors.New("no such order")
	for name, c := range map[string]struct {
		first   func() error
		results string
		wait    time.Duration
		logged  string
	}{
		"success":  {func() error { return nil }, "delivered", 0, ""},
		"an error": {func() error { return failed }, "failed delivered", 2 * time.Second, "no such order"},
		"a later retry": {func() error { return fmt.Errorf("book: %w", inbox.RetryAfter(time.Minute, failed)) },
			"failed delivered", time.Minute, "book: no such order"},
		"no retry": {func() error { return inbox.Permanent(failed) }, "dead", 0, "no such order"},
		"a panic": {func() error { panic("out of range") }, "failed delivered", 2 * time.Second,
			"postern_test.go"},
		"a nil pointer": {func() error { return (*inbox.RetryError)(nil) }, "failed delivered", 2 * time.Second,
			"panic: "},
		"an exit": {func() error { runtime.Goexit(); return nil }, "failed delivered", 2 * time.Second,
			"ended its goroutine"},
	} {
		for _, transactional := range []bool{false, true} {
			t.Run(fmt.Sprint(name, " ", transactional), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					began, waited := time.Now(), make(chan time.Duration, 1)
					handle := func(_ context.Context, d *inbox.Delivery) error {
						if d.Attempt == 1 {
							return c.first()
						}
						waited <- time.Since(began)
						return nil
					}
					d, credits := postern.Destination{Handle: handle}, 0
					if transactional {
						d, credits = postern.Destination{HandleTx: func(ctx context.Context, tx *sql.Tx,
							d *inbox.Delivery) error {
							testenv.Check(t, credit(ctx, tx, d))
							return handle(ctx, d)
						}}, strings.Count(c.results, "delivered")
					}
					s := serve(t, d)
					s.accepts("1")
					time.Sleep(2 * time.Minute)
					s.wantCredits(credits)
					var results []string
					for _, line := range s.log.Lines("attempt") {
						results = append(results, line["result"])
					}
					if diff := cmp.Diff(strings.Fields(c.results), results); diff != "" {
						t.Fatal(diff)
					}
					if testenv.Contains(t, s.log.String(), c.logged); c.wait > 0 {
						if got := <-waited; got < c.wait || got > c.wait*5/4 {
							t.Errorf("the retry came after %s, want %s", got, c.wait)
						}
					}
				})
			})
		}
	}
}

func TestCommittedDeliveryIsRedeliveredOnlyByForce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := serve(t, postern.Destination{HandleTx: credit})
		s.accepts("evt_1")
		call(s, s.request("/pay/shop/", "evt_1")).Want(t, http.StatusOK, "duplicate")
		s.wantCredits(1)
		testenv.Contains(t, s.admin("POST", "/api/v1/events/evt_1/redeliver").Body, "409",
			"a transactional handler has committed it")
		testenv.Contains(t, s.admin("POST", "/api/v1/events/redeliver?all=true").Body, `"deliveries":0,"handled":1`)
		s.wantCredits(1)
		testenv.Contains(t, s.admin("POST", "/api/v1/events/evt_1/redeliver?force=true").Body, `"deliveries":1`)
		s.wantCredits(2)
	})
}

// Handlers with a backlog take turns with receiving, and use up no retries waiting.
func TestHandlersYieldToReceiving(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const events, work = 60, 900 * time.Millisecond
		s := serve(t, postern.Destination{Retry: []time.Duration{}, Concurrency: 32,
			HandleTx: func(ctx context.Context, tx *sql.Tx, d *inbox.Delivery) error {
				time.Sleep(work)
				return credit(ctx, tx, d)
			}})
		for n := range events {
			began := time.Now()
			if s.accepts(fmt.Sprint(n)); time.Since(began) > 2*work {
				t.Fatalf("event %d waited %s", n, time.Since(began))
			}
		}
		time.Sleep(10 * time.Minute)
		s.wantCredits(events)
	})
}

func TestRunLetsAttemptsFinish(t *testing.T) {
	for work, want := range map[time.Duration]string{5 * time.Second: "delivered", time.Hour: "interrupted"} {
		synctest.Test(t, func(t *testing.T) {
			s := serve(t, postern.Destination{Handle: func(ctx context.Context, _ *inbox.Delivery) error {
				select {
				case <-time.After(work):
				case <-ctx.Done():
				}
				return ctx.Err()
			}})
			s.accepts("1")
			synctest.Wait()
			s.stop()
			if lines := s.log.Lines("attempt"); len(lines) != 1 || lines[0]["result"] != want {
				t.Errorf("got %v, want one attempt that is %s", lines, want)
			}
			if s.Run(t.Context()) == nil {
				t.Error("it ran twice")
			}
		})
	}
}

func TestRefusals(t *testing.T) {
	s := serve(t, postern.Destination{HandleTx: credit})
	call(s, s.request("/hooks/other", "1")).Want(t, http.StatusNotFound, "no such source")
	forged := s.request("/hooks/shop", "1")
	forged.Header = s.request("/", "2").Header
	call(s, forged).Want(t, http.StatusUnauthorized, "unauthorized")

	drained := s.request("/hooks/shop", "1")
	testenv.Must(io.ReadAll(drained.Body))(t)
	call(s, drained).Want(t, http.StatusServiceUnavailable, "service unavailable")
	testenv.Contains(t, s.log.String(), "already read, probably by a middleware")

	nobody := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/api/v1/events", nil)
	nobody.Header.Set("Authorization", "Bearer ")
	if got := call(s.Admin(keyring.Secret{}), nobody); got.Status != http.StatusUnauthorized {
		t.Errorf("an empty token got %d", got.Status)
	}
}

func TestNewRefusesBadConfigurations(t *testing.T) {
	store := openStore(t)
	for want, spoil := range map[string]func(*postern.Config, *postern.Source, *postern.Destination){
		"must come from sqlite.Open": func(c *postern.Config, _ *postern.Source, _ *postern.Destination) {
			c.Store = nil
		},
		"no source": func(c *postern.Config, _ *postern.Source, _ *postern.Destination) {
			c.Sources = nil
		},
		"used twice": func(c *postern.Config, s *postern.Source, _ *postern.Destination) {
			c.Sources = append(c.Sources, *s)
		},
		"a name must be": func(_ *postern.Config, s *postern.Source, _ *postern.Destination) {
			s.Name = "a/b"
		},
		`did you mean "stripe"`: func(_ *postern.Config, s *postern.Source, _ *postern.Destination) {
			s.Verify.Provider = "strype"
		},
		`Sources["shop"].Verify.Keys["v1"]: a key needs`: func(_ *postern.Config, s *postern.Source,
			_ *postern.Destination) {
			s.Verify.Keys[0].Secret = keyring.Secret{}
		},
		"Fields:1": func(_ *postern.Config, s *postern.Source, _ *postern.Destination) {
			s.Fields = "object: id"
		},
		"not a valid prefix": func(_ *postern.Config, s *postern.Source, _ *postern.Destination) {
			s.AllowIPs = []netip.Prefix{{}}
		},
		"one of Handle, HandleTx and HTTP": func(_ *postern.Config, _ *postern.Source, d *postern.Destination) {
			d.HandleTx = nil
		},
		"Types: is empty": func(_ *postern.Config, _ *postern.Source, d *postern.Destination) {
			d.Types = []string{}
		},
		"must be positive": func(_ *postern.Config, _ *postern.Source, d *postern.Destination) {
			d.Retry = []time.Duration{0}
		},
	} {
		c := postern.Config{Store: store, Sources: []postern.Source{shop(postern.Destination{HandleTx: credit})}}
		spoil(&c, &c.Sources[0], &c.Sources[0].Deliver[0])
		if _, err := postern.New(t.Context(), c); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func TestHandlerGetsEveryEventBesideTheBinary(t *testing.T) {
	store := testenv.Must(store.Of(openStore(t)))(t)
	binary := []model.RegisteredSource{
		{Name: "shop", Destinations: []model.RegisteredDestination{{Name: spec.DefaultDestination().Name}}},
	}
	testenv.Must(store.Routes.Configure(t.Context(), model.Registration{Sources: binary}))(t)
	testenv.Must(postern.New(t.Context(), postern.Config{
		Store: store, Sources: []postern.Source{shop(postern.Destination{HandleTx: credit})},
	}))(t)
	if queues := testenv.Must(store.Query.Backlogs(t.Context()))(t); len(queues) != 2 {
		t.Errorf("got %+v, want a queue each", queues)
	}
}

func TestAppsTablesAreNotShadowed(t *testing.T) {
	t.Parallel()
	url := testenv.NewPostgres(t).Database(t)
	testenv.Exec(t, url, `CREATE USER postern SUPERUSER; CREATE TABLE events (mine int)`)
	url = strings.Replace(url, "//postgres:", "//postern:", 1)
	try := func() [2]error {
		store := testenv.Must(postgres.Open(t.Context(), url))(t)
		defer func() { testenv.Check(t, store.Close()) }()
		testenv.Must(postern.New(t.Context(), postern.Config{Store: store, Sources: []postern.Source{shop()}}))(t)
		_, err := postern.New(t.Context(), postern.Config{
			Store: store, Sources: []postern.Source{shop(postern.Destination{HandleTx: credit})},
		})
		return [2]error{err, store.Transact(t.Context(), func(ctx context.Context, tx *sql.Tx) error {
			_, err := tx.ExecContext(ctx, `SELECT mine FROM events`)
			return err
		})}
	}
	const remedy = "ALTER ROLE CURRENT_USER SET search_path = public"
	for _, err := range try() {
		testenv.Contains(t, fmt.Sprint(err), remedy)
	}
	testenv.Exec(t, url, remedy)
	for _, err := range try() {
		testenv.Check(t, err)
	}
}

func TestLinksNoDriverOrBroker(t *testing.T) {
	linked := testenv.Must(exec.CommandContext(t.Context(), "go", "list", "-deps", ".").Output())(t)
	testenv.Contains(t, string(linked), "postern/internal/store")
	found := regexp.MustCompile(`.*(sqlite|pgx|valkey|nats|franz|opentelemetry|cobra).*`).FindAll(linked, -1)
	if found != nil {
		t.Errorf("it links %s", found)
	}
}

// The file refuses a key without an id. A program that has one must still start.
func TestNewWarnsOfWhatOnlyTheFileRefuses(t *testing.T) {
	source, log := shop(), new(testenv.Log)
	source.Verify.Keys[0].ID = ""
	c := postern.Config{Store: openStore(t), Sources: []postern.Source{source}}
	c.Log = slog.New(slog.NewTextHandler(log, nil))
	testenv.Must(postern.New(t.Context(), c))(t)
	testenv.Contains(t, log.String(), "level=WARN", "Verify.Keys[0].ID: must be", "source=shop")
}
