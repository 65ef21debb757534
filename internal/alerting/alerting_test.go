package alerting_test

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/postern/postern/internal/alerting"
	"github.com/postern/postern/internal/httpx/httpclient"
	"github.com/postern/postern/internal/keys"
	"github.com/postern/postern/internal/ledger"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/spec"
	"github.com/postern/postern/internal/store"
	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/internal/testenv/fixture"
)

// A node is an evaluator on a real store. The test sets its keys, and the other nodes that it sees.
type node struct {
	t       *testing.T
	store   *store.Store
	gateway *spec.Gateway
	nodes   []model.Node
	keys    []keys.Key
	*alerting.Evaluator
}

func newNode(t *testing.T, s *store.Store, id string) *node {
	n := &node{t: t, store: s, gateway: fixture.Gateway(t), nodes: []model.Node{{ID: id, Verifies: true}}}
	reports, _ := fixture.Telemetry()
	n.Evaluator = alerting.NewEvaluator(alerting.Parts{
		LastReplacement: func(string) (keys.Replacement, bool) { return keys.Replacement{}, false },
		Alerts:          s.Alerts, Query: s.Query, Telemetry: reports, Spec: func() *spec.Gateway { return n.gateway },
		Nodes: func(context.Context) ([]model.Node, error) { return n.nodes, nil },
		Keys:  func(context.Context) ([]keys.Key, error) { return n.keys, nil },
		Now:   s.Now, Holds: s.Holds.Holds, RecentCounts: s.Counters.RecentCounts, LastLoss: s.Audit.LastLoss,
		OpenRestore: s.Restores.OpenRestore, ReturnedPayloads: s.Retention.ReturnedPayloads,
		RejectionBytes: s.Rejections.RejectionBytes, StuckPayments: s.Stuck.StuckPayments, Attention: s.Ledger.Attention,
		LookupHealth: s.Ledger.LookupHealth, Rejections: s.Rejections.Rejections,
	})
	return n
}

// fires runs a round, and checks the severity and name of each firing alert.
func (n *node) fires(want ...string) {
	n.t.Helper()
	testenv.Check(n.t, n.Round(n.t.Context()))
	var got []string
	for _, a := range testenv.Must(n.store.Alerts.Alerts(n.t.Context(), false, 0, 10))(n.t) {
		got = append(got, a.Severity+" "+a.Name)
	}
	if !slices.Equal(got, want) {
		n.t.Fatalf("firing: %q, want %q", got, want)
	}
}

func TestSignatureFailuresFireAtTheThresholdAndResolve(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newNode(t, fixture.Store(t), "a")
		count := func(series string, requests int64) {
			counts := map[model.Counter]int64{{Subject: "shop", Series: series}: requests}
			testenv.Check(t, n.store.Counters.AddCounts(t.Context(), model.CounterUpdate{Counts: counts}, time.Second))
		}
		count("invalid", 9)
		n.fires()
		count("invalid", 1)
		n.fires("critical signature_failures")
		time.Sleep(n.gateway.Alerts.Window + time.Minute)
		n.fires()

		n.gateway.Alerts.Disabled = []string{spec.SignatureFailures}
		count("invalid", 100)
		n.fires()
	})
}

func TestOnlyTheOwnerResolvesAnAlertWhileItRuns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := fixture.Store(t)
		owner, other := newNode(t, s, "a"), newNode(t, s, "b")
		owner.keys = []keys.Key{{ID: "v1", State: keys.Active, NotAfter: time.Now().Add(time.Hour)}}
		owner.fires("warning key_expiring")
		owner.keys[0].State = keys.Expired
		owner.fires("critical key_expiring")

		other.nodes = append(other.nodes, owner.nodes[0])
		other.fires("critical key_expiring")
		other.nodes = other.nodes[:1]
		other.fires()
	})
}

func TestUnreadEventsAreReported(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newNode(t, fixture.Store(t), "a")
		testenv.Must(n.store.Events.Accept(t.Context(), fixture.Arrival("1")))(t)
		time.Sleep(6 * time.Minute)
		n.fires()
		time.Sleep(time.Minute)
		n.fires("warning payments_behind")
		testenv.Must(n.store.Ledger.Read(t.Context(), ledger.Settings(n.gateway), model.ReadRequest{Source: "shop"}))(t)
		time.Sleep(time.Second)
		n.fires()
	})
}

func TestOldBacklogFiresOnlyAfterADelay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newNode(t, fixture.Store(t), "a")
		n.gateway.Alerts.Disabled = []string{spec.PaymentsBehind}
		old := fixture.Arrival("1")
		old.ReceivedAt = time.Now().Add(-time.Hour)
		testenv.Must(n.store.Events.Accept(t.Context(), old))(t)
		n.fires()
		time.Sleep(time.Minute)
		n.fires("warning backlog_growing")
		n.gateway.Sources[0].Destinations = nil
		n.fires("warning deliveries_orphaned")
	})
}

func TestNotifierRetriesAndHidesTheCredential(t *testing.T) {
	const path = "/a-credential-in-the-path"
	texts := make(chan string, 2)
	slack := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if len(texts) == 0 {
			http.Error(w, "no such hook: "+r.URL.Path, http.StatusBadGateway)
		}
		var message struct{ Text string }
		_ = json.NewDecoder(r.Body).Decode(&message) // An empty text fails the test.
		texts <- message.Text
	}))
	defer slack.Close()
	s, g := fixture.Store(t), fixture.Gateway(t)
	g.Alerts.Slack.URL = slack.URL + path
	reports, log := fixture.Telemetry()
	notifier := alerting.NewNotifier(s.Alerts, func() *spec.Gateway { return g }, new(httpclient.Pool), reports)
	alert := model.Alert{Name: spec.DeadLetters, Subject: "<!channel>", Severity: "critical"}
	testenv.Must(s.Alerts.Fire(t.Context(), alert))(t)
	testenv.Eventually(t, "the second attempt", func() bool {
		notifier.Round(t.Context())
		notifier.Wait()
		return len(texts) == 2
	})
	testenv.Contains(t, <-texts, "Postern critical: dead_letters, &lt;!channel&gt;")
	testenv.Contains(t, log.String(), "answered 502 no such hook: /[removed]")
	if strings.Contains(log.String(), path) {
		t.Errorf("the log has the credential: %s", log)
	}
}
