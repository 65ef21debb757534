package postgres_test

import (
	"context"
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/postern/postern/antireplay"
	"github.com/postern/postern/inbox/sqlite"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/store"
	"github.com/postern/postern/internal/testenv"
)

const copiedEvents = 24

var usedNonce = antireplay.Nonce{Audience: "payouts", Client: "billing", Value: "n1", SignedAt: time.Now(),
	Expires: time.Now().Add(time.Hour)}

// livedIn returns a SQLite inbox with deliveries in every state, a variant, a
// nonce, rejections, an alert, audit records, and more payload than one commit copies.
func livedIn(t *testing.T) *store.Store {
	s := testenv.Must(store.Of(testenv.Must(sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "inbox.db")))(t)))(t)
	t.Cleanup(func() { testenv.Check(t, s.Close()) })
	app := register(t, s)
	for n := range copiedEvents - 1 {
		a := event(n)
		a.Body = append(make([]byte, n*20_000), a.Body[:n]...)
		testenv.Must(s.Events.Accept(t.Context(), a))(t)
	}
	variant := event(100)
	variant.Identity = event(0).Identity
	testenv.Must(s.Events.Accept(t.Context(), variant))(t)
	picky := model.RegisteredDestination{Name: "picky", Where: `{"terms":[{"field":"desk","values":["otc"]}]}`}
	testenv.Must(s.Routes.Configure(t.Context(),
		model.Registration{Sources: []model.RegisteredSource{{Name: "shop", Destinations: []model.RegisteredDestination{picky}}}}))(t)
	testenv.Must(s.Events.Accept(t.Context(), event(101)))(t)
	testenv.Check(t, s.Nonces.Claim(t.Context(), usedNonce))
	testenv.Must(s.Rejections.KeepRejections(t.Context(), "shop", []model.Rejection{{Body: []byte{0xff}}, {}}))(t)
	testenv.Must(s.Alerts.Fire(t.Context(), model.Alert{Name: "dead_letters"}))(t)
	testenv.Must(s.Holds.Hold(t.Context(), model.Route{Source: "shop"}, model.Paused, 0, ""))(t)
	testenv.Must(s.Holds.Lift(t.Context(), model.Route{Source: "shop"}, model.Paused, ""))(t)
	var outcomes []model.Outcome
	for i, lease := range testenv.Must(s.Queue.Exchange(t.Context(), nil, model.LeaseRequest{Destination: app,
		Route: toApp, Count: 5, Bytes: 1 << 30, Duration: time.Hour}))(t).Leases {
		outcomes = append(outcomes, model.Outcome{Lease: lease, State: model.DeliveryStates()[i], RetryIn: time.Hour,
			Attempt: model.Attempt{Error: "é"}})
	}
	testenv.Must(s.Queue.Exchange(t.Context(), outcomes, model.LeaseRequest{}))(t)
	return s
}

func wantSame(t *testing.T, from, to *store.Store) {
	t.Helper()
	all := func(s *store.Store) (details []model.EventDetail) {
		for _, e := range testenv.Must(s.Query.Events(t.Context(), model.EventFilter{}, 0, 1000))(t) {
			details = append(details, testenv.Must(s.Query.Event(t.Context(), e.ID))(t))
		}
		return details
	}
	want, got := all(from), all(to)
	if len(got) < copiedEvents || !cmp.Equal(want, got, cmp.Transformer("text", func(b []byte) string { return string(b) })) {
		t.Fatalf("the copy's %d events differ from the %d in the file", len(got), len(want))
	}
	register(t, to)
	for n, want := range map[int]model.DedupeResult{3: model.Replay, 200: model.New} {
		if got := testenv.Must(to.Events.Accept(t.Context(), event(n)))(t); got.Result != want {
			t.Errorf("event %d has result %d, want %d", n, got.Result, want)
		} else if want == model.New && len(got.Filtered) != 1 {
			t.Errorf("the copy has lost a where: %+v", got)
		}
	}
	testenv.Must(to.Holds.Hold(t.Context(), model.Route{Source: "shop"}, model.Paused, 0, ""))(t)
	if log := testenv.Must(to.Audit.Audit(t.Context(), model.AuditFilter{}, 0, 10))(t); !cmp.Equal(log[1:],
		testenv.Must(from.Audit.Audit(t.Context(), model.AuditFilter{}, 0, 10))(t)) {
		t.Errorf("the audit log is %+v", log)
	}
	testenv.Contains(t, fmt.Sprint(to.Nonces.Claim(t.Context(), usedNonce)), antireplay.ErrReplay.Error())
	testenv.Must(to.Routes.Configure(t.Context(),
		model.Registration{Sources: []model.RegisteredSource{{Name: "new",
			Destinations: []model.RegisteredDestination{{Name: "app"}}}}}))(t)
}

// copySome stops after some commits.
func copySome(t *testing.T, from, to *store.Store, commits int) (model.CopyProgress, error) {
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	return store.Copy(ctx, from, to, func(model.CopyProgress) {
		if commits--; commits == 0 {
			interrupt()
		}
	})
}

func TestCopy(t *testing.T) {
	t.Parallel()
	testenv.OnPostgres(t, func(t *testing.T, database func(*testing.T) string) {
		from, to := livedIn(t), open(t, database(t))
		var done model.CopyProgress
		for err := context.Canceled; err != nil; {
			before := done.Copied
			if done, err = copySome(t, from, to, 1); done.Resumed != before || err != nil && done.Copied == before {
				t.Fatalf("after %d rows: got %+v, %v", before, done, err)
			}
			if _, refusal := to.Routes.Configure(t.Context(), model.Registration{Sources: nil}); (refusal == nil) != (err == nil) {
				t.Fatalf("the copy returned %v, and a node's start %v", err, refusal)
			}
		}
		if done.Copied != done.Total || done.Events != copiedEvents {
			t.Errorf("got %+v", done)
		}
		wantSame(t, from, to)
		if again := testenv.Must(copySome(t, from, to, 1))(t); again.Resumed != again.Total {
			t.Errorf("a finished copy was begun again: %+v", again)
		}

		// A gateway has run on the file since.
		register(t, from)
		_, err := copySome(t, from, to, -1)
		testenv.Contains(t, fmt.Sprint(err), "already holds an inbox")

		to = open(t, database(t))
		_, err = copySome(t, from, to, 6)
		testenv.Contains(t, fmt.Sprint(err), "canceled")
		register(t, from)
		testenv.Must(from.Events.Accept(t.Context(), event(copiedEvents)))(t)
		if restarted := testenv.Must(copySome(t, from, to, -1))(t); restarted.Resumed != 0 {
			t.Errorf("it resumed from a file that has changed: %+v", restarted)
		}
		wantSame(t, from, to)
	})
}
