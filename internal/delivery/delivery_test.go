package delivery_test

import (
	"context"
	"crypto/sha256"
	"errors"
	"log/slog"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/postern/postern/inbox"
	"github.com/postern/postern/inbox/sqlite"
	"github.com/postern/postern/internal/delivery"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/spec"
	"github.com/postern/postern/internal/store"
	"github.com/postern/postern/internal/telemetry"
	"github.com/postern/postern/internal/testenv"
)

// These run on a real store and a fake clock, so the times in them are exact.

// A destination records when each attempt began.
type destination struct {
	spec.Destination
	answer func(context.Context, *inbox.Delivery) delivery.Result

	mu       sync.Mutex
	started  []time.Time
	inFlight int
	peak     int
}

func newDestination(name string, answer func(context.Context, *inbox.Delivery) delivery.Result) *destination {
	return &destination{answer: answer, Destination: spec.Destination{
		Name: name, Timeout: time.Minute, Concurrency: 4, BreakerFailures: 1000, BreakerCooldown: time.Minute,
	}}
}

func (d *destination) Send(ctx context.Context, lease *model.Lease) delivery.Result {
	attempt := &lease.Delivery
	d.mu.Lock()
	d.started, d.inFlight = append(d.started, time.Now()), d.inFlight+1
	d.peak = max(d.peak, d.inFlight)
	d.mu.Unlock()
	defer func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.inFlight--
	}()
	return d.answer(ctx, attempt)
}

func (d *destination) attempts() []time.Time {
	synctest.Wait()
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Clone(d.started)
}

var errDown = errors.New("down")

func succeed(context.Context, *inbox.Delivery) delivery.Result { return delivery.Result{} }
func fail(context.Context, *inbox.Delivery) delivery.Result    { return delivery.Result{Err: errDown} }

func hang(ctx context.Context, _ *inbox.Delivery) delivery.Result {
	<-ctx.Done()
	return delivery.Result{Err: ctx.Err()}
}

type bench struct {
	*testing.T
	store       *store.Store
	stop, abort context.CancelFunc
	stopped     chan struct{}
	events      int
}

func run(t *testing.T, test func(*bench), destinations ...*destination) {
	synctest.Test(t, func(t *testing.T) {
		b := &bench{T: t, stopped: make(chan struct{})}
		b.store = testenv.Must(store.Of(testenv.Must(sqlite.Open(t.Context(),
			filepath.Join(t.TempDir(), "inbox.db")))(t)))(t)
		source := model.RegisteredSource{Name: "shop"}
		for _, d := range destinations {
			source.Destinations = append(source.Destinations, model.RegisteredDestination{Name: d.Name})
		}
		ids := testenv.Must(b.store.Routes.Configure(t.Context(), model.Registration{
			Sources: []model.RegisteredSource{source},
		}))(t)
		reports := telemetry.New(slog.New(slog.DiscardHandler))
		var targets []delivery.Target
		for _, d := range destinations {
			route := model.Route{Source: "shop", Destination: d.Name}
			targets = append(targets, delivery.Target{Destination: &d.Destination, ID: ids[route], Route: route,
				Sender: d, Reporter: reports.Destination(route)})
		}
		dispatcher := delivery.New(b.store.Queue, func(model.Route, bool) {})
		dispatcher.Configure(targets)
		var stop, abort context.Context
		stop, b.stop = context.WithCancel(t.Context())
		abort, b.abort = context.WithCancel(t.Context())
		go func() {
			dispatcher.Run(stop, abort)
			close(b.stopped)
		}()
		defer func() {
			b.stop()
			b.abort()
			<-b.stopped
			testenv.Check(t, b.store.Close())
		}()
		test(b)
	})
}

func (b *bench) add(n int) {
	for range n {
		b.events++
		name := strconv.Itoa(b.events)
		digest := sha256.Sum256([]byte(name))
		testenv.Must(b.store.Events.Accept(b.Context(), model.Arrival{
			Source: "shop", EventID: name, Identity: digest, Fingerprint: digest, BodyDigest: sha256.Sum256(nil),
		}))(b)
	}
}

func (b *bench) want(destination string, state model.DeliveryState, n int) {
	b.Helper()
	synctest.Wait()
	got := len(testenv.Must(b.store.Query.Events(b.Context(),
		model.EventFilter{Destination: destination, State: state}, 0, 1000))(b))
	if got != n {
		b.Fatalf("%d deliveries to %s are %s, want %d", got, destination, state, n)
	}
}

func TestRetrySchedule(t *testing.T) {
	app := newDestination("app", func(_ context.Context, d *inbox.Delivery) delivery.Result {
		return delivery.Result{Err: errDown, RetryAfter: map[int]time.Duration{1: time.Millisecond,
			2: 10 * time.Minute, 4: 1000 * time.Hour}[d.Attempt]}
	})
	app.Retry = []time.Duration{time.Second, time.Second, time.Hour, time.Second}
	run(t, func(b *bench) {
		b.add(1)
		time.Sleep(32 * time.Hour)
		b.want("app", model.Dead, 1)
		at := app.attempts()
		for i, least := range []time.Duration{time.Second, 10 * time.Minute, time.Hour, 24 * time.Hour} {
			if wait := at[i+1].Sub(at[i]); wait < least || wait > least*6/5 {
				b.Errorf("wait %d is %s, want %s and at most a fifth more", i+1, wait, least)
			}
		}
	}, app)
}

func TestJitterSpreadsRetries(t *testing.T) {
	app := newDestination("app", fail)
	app.Retry = []time.Duration{time.Minute}
	run(t, func(b *bench) {
		b.add(20)
		time.Sleep(2 * time.Minute)
		if retries := app.attempts()[20:]; len(slices.CompactFunc(retries, time.Time.Equal)) < 10 {
			b.Errorf("the retries came together: %v", retries)
		}
	}, app)
}

func TestSlowDestinationStarvesNoOther(t *testing.T) {
	slow, fast := newDestination("slow", hang), newDestination("fast", succeed)
	run(t, func(b *bench) {
		b.add(50)
		b.want("fast", model.Delivered, 50)
		time.Sleep(slow.Timeout)
		b.want("slow", model.Dead, slow.Concurrency)
		if slow.peak != slow.Concurrency {
			b.Errorf("%d attempts at once, want %d", slow.peak, slow.Concurrency)
		}
	}, slow, fast)
}

func TestRateLimit(t *testing.T) {
	app := newDestination("app", succeed)
	app.Rate = 2
	run(t, func(b *bench) {
		b.add(30)
		time.Sleep(10*time.Second + 100*time.Millisecond)
		b.want("app", model.Delivered, 21)
	}, app)
}

func TestOpenBreakerUsesUpNoAttempts(t *testing.T) {
	var upAt time.Time
	app := newDestination("app", func(context.Context, *inbox.Delivery) delivery.Result {
		if time.Now().Before(upAt) {
			return delivery.Result{Err: errDown}
		}
		return delivery.Result{}
	})
	app.Concurrency, app.BreakerFailures, app.Retry = 1, 3, []time.Duration{time.Second}
	run(t, func(b *bench) {
		upAt = time.Now().Add(10 * time.Minute)
		b.add(5)
		time.Sleep(10*time.Minute - time.Second)
		if n := len(app.attempts()); n != 3+9 {
			b.Errorf("%d attempts while the app was down, want 3 and a trial each minute", n)
		}
		time.Sleep(2 * time.Minute)
		b.want("app", model.Delivered, 5)
	}, app)
}

func TestBadEventsDoNotOpenTheBreaker(t *testing.T) {
	app := newDestination("app", func(_ context.Context, d *inbox.Delivery) delivery.Result {
		switch n, _ := strconv.Atoi(d.EventID); {
		case n == 1:
			return delivery.Result{Err: errDown}
		case n <= 10:
			return delivery.Result{Err: errDown, Refused: true}
		}
		return delivery.Result{}
	})
	app.BreakerFailures, app.Retry = 3, slices.Repeat([]time.Duration{time.Second}, 9)
	run(t, func(b *bench) {
		b.add(1)
		time.Sleep(15 * time.Second)
		b.add(10)
		b.want("app", model.Delivered, 1)
	}, app)
}

func TestOpenBreakerFindsTheGoodEvent(t *testing.T) {
	app := newDestination("app", func(ctx context.Context, d *inbox.Delivery) delivery.Result {
		if d.EventID == "26" {
			return succeed(ctx, d)
		}
		return fail(ctx, d)
	})
	app.BreakerFailures, app.Retry = 3, []time.Duration{time.Second}
	run(t, func(b *bench) {
		b.add(25)
		time.Sleep(10 * time.Second)
		b.add(1)
		time.Sleep(app.BreakerCooldown)
		b.want("app", model.Delivered, 1)
	}, app)
}

func TestShutdownDrains(t *testing.T) {
	app := newDestination("app", func(ctx context.Context, d *inbox.Delivery) delivery.Result {
		if d.EventID == "1" {
			return hang(ctx, d)
		}
		time.Sleep(time.Second)
		return delivery.Result{}
	})
	run(t, func(b *bench) {
		b.add(10)
		synctest.Wait()
		b.stop()
		time.Sleep(5 * time.Second)
		b.abort()
		<-b.stopped
		b.want("app", model.Delivered, 3)
		b.want("app", model.Pending, 7)
	}, app)
}
