package gateway_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/test/internal/apptest"
)

// A pair is a primary with an asynchronous standby.
type pair struct {
	t                *testing.T
	primary, standby *testenv.Postgres
	url              string
}

func newPair(t *testing.T) *pair {
	t.Helper()
	p := &pair{t: t, primary: testenv.NewPostgres(t)}
	p.url = p.primary.Database(t)
	p.standby = p.primary.Standby()
	return p
}

func (p *pair) setting() string {
	return "store: " + strings.Replace(p.url, p.primary.Address, p.primary.Address+","+p.standby.Address, 1) + "\n"
}

// lag lets the standby have all that has been committed so far, and nothing more.
func (p *pair) lag() {
	p.t.Helper()
	db := testenv.Connect(p.t, p.url)
	var position string
	testenv.Check(p.t, db.QueryRowContext(p.t.Context(), `SELECT pg_current_wal_lsn()::text`).Scan(&position))
	testenv.Eventually(p.t, "the standby", func() (flushed bool) {
		testenv.Check(p.t, db.QueryRowContext(p.t.Context(),
			`SELECT count(*) > 0 FROM pg_stat_replication WHERE flush_lsn >= $1::pg_lsn`, position).Scan(&flushed))
		return flushed
	})
	p.standby.Crash()
}

func (p *pair) failOver() {
	p.primary.Crash()
	p.standby.Start()
	p.standby.Promote()
}

// acceptsSoon repeats a request, as a provider would, while the answer is 503.
func (r *rig) acceptsSoon(source, body string) {
	r.t.Helper()
	testenv.Eventually(r.t, "an acknowledgement", func() bool {
		return r.do(http.MethodPost, "/hooks/"+source, generic(secret, now(0), body), body).Status == http.StatusOK
	})
}

// awaitLoss waits for an alert of the loss. Until then, a read may fail on a dead connection.
func (r *rig) awaitLoss() {
	r.t.Helper()
	testenv.Eventually(r.t, "store_lost_commits", func() bool { return strings.Contains(r.log.String(), "store_lost_commits") })
}

// After the failover, the new events have the row numbers that the lost ones had.
func TestAttemptSettlesOnlyItsOwnEvent(t *testing.T) {
	t.Parallel()
	const events = 5
	answerOld, answerNew := make(chan struct{}), make(chan struct{})
	var newAttempts atomic.Int32
	app := apptest.New(t, func(w http.ResponseWriter, r *http.Request, got apptest.Received) {
		answer, status := answerOld, http.StatusOK
		if strings.HasPrefix(got.Body, "new") && newAttempts.Add(1) <= events {
			answer, status = answerNew, http.StatusInternalServerError
		}
		select {
		case <-answer:
			w.WriteHeader(status)
		case <-r.Context().Done():
		}
	})
	p := newPair(t)
	r := start(t, p.setting()+source("provider: generic", keys,
		to(app, "concurrency: 16, timeout: 3m, retry: [10ms], breaker: {failures: 100}")))
	p.lag()
	for n := range events {
		r.accepts(fmt.Sprint("old", n))
	}
	app.Await(events)
	p.failOver()
	for n := range events {
		r.acceptsSoon("shop", fmt.Sprint("new", n))
	}
	app.Await(2 * events)
	close(answerOld)
	r.awaitLoss()
	testenv.Eventually(t, "the old attempts", func() bool { return len(r.log.Lines("attempt")) >= events })
	// This event's delivery is recorded after the old attempts are.
	r.accepts("marker")
	if got := r.settled(model.Delivered, 1); string(r.event(got[0].ID).Body) != "marker" {
		t.Fatalf("an old attempt has settled %+v", got)
	}
	close(answerNew)
	r.settled(model.Delivered, events+1)
	if got := newAttempts.Load(); got != 2*events {
		t.Errorf("the new events had %d attempts, want two each", got)
	}
}

func TestLostConfigurationIsRegisteredAgain(t *testing.T) {
	t.Parallel()
	p, first, second := newPair(t), apptest.New(t, nil), apptest.New(t, nil)
	before := p.setting() + source("provider: generic", keys, to(first, ""))
	r, unchanged := start(t, before), start(t, before)
	p.lag()
	both := fmt.Sprintf("deliver: [{name: app, url: %q, secret: %[3]q}, {name: books, url: %[2]q, secret: %[3]q}]",
		first.URL, second.URL, apptest.Secret)
	testenv.Check(t, r.reload(p.setting()+source("provider: generic", keys, both)+
		"  added: {provider: generic, "+keys+", "+to(second, "")+"}\n"))
	r.acceptsSoon("added", "lost, and sent again")
	lost := second.Await(1)[0]

	p.failOver()
	unchanged.acceptsSoon("shop", "at a node that lacks the destination")
	r.acceptsSoon("shop", "at the node that has it")
	r.acceptsSoon("added", lost.Body)
	first.Await(2)
	for _, got := range second.Await(4) {
		if (got.Body == lost.Body) != (got.ID() == lost.ID()) {
			t.Errorf("%q has the id %s, and %q had %s", got.Body, got.ID(), lost.Body, lost.ID())
		}
	}
}
