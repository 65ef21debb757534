package e2e_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/test/internal/apptest"
	"github.com/postern/postern/test/internal/site"
)

// These tests follow docs/runbooks.md.

// pair starts the nodes "one" and "two" on one database.
func pair(t *testing.T, app *apptest.App, settings, more string) [2]*site.Site {
	url, nodes := testenv.NewPostgres(t).Database(t), [2]*site.Site{site.New(t), site.New(t)}
	for i, name := range []string{"one", "two"} {
		nodes[i].Settings = settings
		nodes[i].Configure(app, fmt.Sprintf("store: %s\nnode_name: %s\n%s\n%s", url, name, site.MasterKey, more))
		nodes[i].Start("serve")
	}
	return nodes
}

// toPager returns the setting that sends alerts to an app.
func toPager(pager *apptest.App, more string) string {
	return fmt.Sprintf("alerts: {webhook: {url: %q, secret: %q}, %s}", pager.URL, apptest.Secret, more)
}

// paged waits until the pager has been told of an alert in those states, and no others.
func paged(t *testing.T, pager *apptest.App, name string, want ...string) {
	t.Helper()
	var got []string
	testenv.Eventually(t, fmt.Sprint(name, want), func() bool {
		got = nil
		// A notice may be sent again, under its id.
		for _, r := range slices.CompactFunc(pager.Received(), func(a, b apptest.Received) bool { return a.ID() == b.ID() }) {
			var notice struct{ Data struct{ Name, State string } }
			if testenv.Check(t, json.Unmarshal([]byte(r.Body), &notice)); notice.Data.Name == name {
				got = append(got, notice.Data.State)
			}
		}
		return len(got) >= len(want)
	})
	if !slices.Equal(got, want) {
		t.Fatalf("the pager heard of %s as %v, want %v", name, got, want)
	}
}

// wantDelivered checks that the app got the first n events once each, and each
// payment's in order.
func wantDelivered(t *testing.T, app *apptest.App, n int) {
	t.Helper()
	got, want := map[string][]string{}, map[string][]string{}
	for i := range n {
		want[fmt.Sprint("ch_", i/4)] = append(want[fmt.Sprint("ch_", i/4)], site.Event(i)[:20])
	}
	for _, d := range app.Await(n) {
		got[d.Header.Get("Postern-Object")] = append(got[d.Header.Get("Postern-Object")], d.Body[:20])
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("deliveries (-want +got):\n%s", diff)
	}
}

func TestRotationUnderLoad(t *testing.T) {
	t.Parallel()
	app := apptest.New(t, nil)
	nodes := pair(t, app, "retry_horizon: 2s", "")
	var secret atomic.Pointer[string]
	secret.Store(new("whsec_1"))
	var payments, sent atomic.Int64
	var finish atomic.Bool
	var senders sync.WaitGroup
	defer senders.Wait()
	defer finish.Store(true)
	for range 4 {
		senders.Go(func() {
			for !finish.Load() {
				first := 4 * int(payments.Add(1)-1)
				for n := first; n < first+4; n++ {
					if got := nodes[n%2].PostAs(site.Sign(*secret.Load(), 0, site.Event(n)), site.Event(n)); got.Status != http.StatusOK {
						t.Errorf("event %d got %d", n, got.Status)
					}
					sent.Add(1)
					time.Sleep(10 * time.Millisecond)
				}
			}
		})
	}
	flow := func() {
		goal := sent.Load() + 50
		testenv.Eventually(t, "load", func() bool { return sent.Load() > goal })
	}

	flow()
	testenv.Contains(t, nodes[0].Run(1, "", "keys retire --source stripe --id v1"), "the last valid key")
	// The provider switches the moment that the command returns.
	for i, next := range []string{"whsec_2", "whsec_3"} {
		if output := nodes[i].Run(0, next+"\n", "keys rotate --source stripe --grace 72h"); strings.Contains(output, "warning") {
			t.Error(output)
		}
		secret.Store(&next)
		flow()
		old := fmt.Sprint("v", i+1)
		nodes[1-i].Await(old+` .* yes: `, "keys list")
		testenv.Contains(t, nodes[1-i].Run(0, "", "keys retire --source stripe --id "+old), "retired")
		flow()
	}
	finish.Store(true)
	senders.Wait()
	nodes[0].AwaitDrained()
	wantDelivered(t, app, int(sent.Load()))

	nodes[0].Stop(syscall.SIGKILL)
	nodes[0].Start("serve")
	for _, node := range nodes {
		for secret, status := range map[string]int{"whsec_1": 401, "whsec_2": 401, "whsec_3": 200} {
			if got := node.PostAs(site.Sign(secret, 0, site.Event(0)), site.Event(0)); got.Status != status {
				t.Errorf("%s got %d, want %d", secret, got.Status, status)
			}
		}
	}
	if log := nodes[1].Run(0, "", "audit list"); strings.Count(log, "keys.rotate") != 2 || strings.Count(log, "keys.retire") != 2 {
		t.Errorf("the audit log is:\n%s", log)
	}
}

func TestWrongSecretIsRecoveredFrom(t *testing.T) {
	t.Parallel()
	s, app, pager := site.New(t), apptest.New(t, nil), apptest.New(t, nil)
	s.Settings = "tolerance: 3s"
	s.Configure(app, toPager(pager, "window: 2s"))
	s.Start("serve")
	s.Post(site.Event(0)).Want(t, http.StatusOK, "ok")

	s.Secret = `'"whsec_1"'`
	s.Configure(app, toPager(pager, "window: 2s"))
	s.AwaitOutput("configuration reloaded")
	for n := range 12 {
		for _, offset := range []time.Duration{0, time.Second} {
			header := site.Sign("whsec_1", offset, site.Event(n))
			header.Set("Authorization", "Basic bm90LWZvci1rZWVwaW5n")
			s.PostAs(header, site.Event(n)).Want(t, http.StatusUnauthorized, "unauthorized")
		}
		forged := site.Event(100 + n)
		s.PostAs(site.Sign("whsec_guess", 0, forged), forged)
		s.PostAs(site.Sign("whsec_1", 0, site.Event(n)), forged)
		// This one is genuine, and was too old when it came.
		s.PostAs(site.Sign("whsec_1", -time.Hour, forged), forged)
	}
	lastSigned := time.Now().Add(time.Second)
	paged(t, pager, "signature_failures", "firing")
	testenv.Contains(t, s.Run(0, "", "alerts list"), "postern rejections recover --source stripe")
	shown := s.Run(0, "", "rejections show 1")
	if testenv.Contains(t, shown, "without the quotes", "Authorization: [removed]"); strings.Contains(shown, "bm90") {
		t.Error("a credential was kept")
	}
	testenv.Contains(t, s.Run(0, "", "rejections recover --source stripe"), "Recovered 0 events from 60 rejections")

	s.Stop(syscall.SIGKILL)
	s.Secret = "whsec_1"
	s.Configure(app, toPager(pager, "window: 2s"))
	s.Start("serve")
	time.Sleep(time.Until(lastSigned.Add(3 * time.Second))) // Today's window would refuse them all.
	testenv.Contains(t, s.Run(0, "", "rejections recover --source stripe --dry-run"),
		"Would recover 11 events from 60 rejections. Already known: 13")
	testenv.Contains(t, s.Run(0, "", "rejections recover --source stripe"), "Recovered 11 events", "24 bad_signature, 12 stale_timestamp")
	testenv.Contains(t, s.Run(0, "", "rejections recover --source stripe"), "Recovered 0 events from 36 rejections")
	s.Post(site.Event(5)).Want(t, http.StatusOK, "duplicate")
	s.AwaitDrained()
	wantDelivered(t, app, 12)
	paged(t, pager, "signature_failures", "firing", "resolved")
}

func TestBurstQuarantinesUntilReleased(t *testing.T) {
	t.Parallel()
	app, pager := apptest.New(t, nil), apptest.New(t, nil)
	nodes := pair(t, app, "", toPager(pager, ""))
	var captured []http.Header
	for n := range 24 {
		captured = append(captured, nodes[0].Sign(site.Event(n)))
		nodes[n%2].PostAs(captured[n], site.Event(n)).Want(t, http.StatusOK, "ok")
	}
	time.Sleep(3 * time.Second) // Until then, a repeat could be the provider's own.

	// Forgeries, one request again and again, and a bulk resend only alert.
	for n := range 72 {
		nodes[n%2].PostAs(site.Sign("whsec_guess", 0, site.Event(n)), site.Event(n))
		nodes[n%2].PostAs(captured[0], site.Event(0)).Want(t, http.StatusOK, "duplicate")
		nodes[n%2].PostAs(site.Sign("whsec_1", time.Duration(n/24)*time.Second, site.Event(n%24)),
			site.Event(n%24)).Want(t, http.StatusOK, "duplicate")
	}
	paged(t, pager, "replay_burst", "firing")
	for _, node := range nodes {
		testenv.Contains(t, node.Run(0, "", "sources list"), "active")
	}
	app.Await(24)

	// Neither node sees enough by itself.
	for n, header := range captured {
		nodes[n%2].PostAs(header, site.Event(n)).Want(t, http.StatusOK, "duplicate")
	}
	paged(t, pager, "source_quarantined", "firing")
	for n := 24; n < 64; n++ {
		nodes[n%2].Post(site.Event(n)).Want(t, http.StatusOK, "ok")
	}
	nodes[0].Stop(syscall.SIGTERM)
	nodes[0].Start("serve")
	if n := len(app.Received()); n != 24 {
		t.Fatalf("%d events were delivered in quarantine", n-24)
	}
	testenv.Contains(t, nodes[0].Run(0, "", "sources release --source stripe"), "stripe is active")
	nodes[0].AwaitDrained()
	wantDelivered(t, app, 64)
	paged(t, pager, "source_quarantined", "firing", "resolved")
	nodes[1].Await(`(?s)admin .*sources.release.*postern .*sources.quarantine`, "audit list")
}

func payment(id, status string) string {
	return fmt.Sprintf(`{"id":"evt_%s_%s","type":"payment_intent.%[2]s","data":{"object":{"id":%[1]q,"status":%[2]q}}}`, id, status)
}

func TestLostCallbackIsReconciled(t *testing.T) {
	t.Parallel()
	var known atomic.Bool
	app, pager := apptest.New(t, nil), apptest.New(t, nil)
	service := apptest.New(t, func(w http.ResponseWriter, _ *http.Request, _ apptest.Received) {
		if !known.Load() {
			http.Error(w, "the provider is away", http.StatusBadGateway)
			return
		}
		_, _ = io.WriteString(w, `{"status": "succeeded"}`)
	})
	s := site.New(t)
	s.Settings = fmt.Sprintf("reconcile: {after: 1s, url: %q, secret: %q}", service.URL, apptest.Secret)
	s.Configure(app, toPager(pager, ""))
	s.Start("serve")
	for _, body := range []string{payment("pi_paid", "succeeded"), payment("pi_paid", "processing"), payment("pi_lost", "processing")} {
		s.Post(body).Want(t, http.StatusOK, "ok")
	}
	paged(t, pager, "payment_stuck", "firing")
	testenv.Contains(t, s.Run(0, "", "payments list --state stuck"), "pi_lost")
	s.Await("answered 502", "payments show pi_lost")

	s.Stop(syscall.SIGTERM)
	known.Store(true)
	s.Start("serve")
	s.Await(`(?s)state +final.*processing +event 1.*answered 502.*succeeded +reconciliation`, "payments show pi_lost")
	paged(t, pager, "payment_stuck", "firing", "resolved")
	s.Await(`processing .* app delivered, stale`, "payments show pi_paid")
	for _, asked := range service.Received() {
		testenv.Contains(t, asked.Body, `"type":"payment.reconcile"`, `"object_id":"pi_lost"`, `"status":"processing"`)
	}
	// The callback is still delivered if it does come.
	s.Post(payment("pi_lost", "succeeded")).Want(t, http.StatusOK, "ok")
	app.Await(4)
}

func TestNodeWithAWrongClockIsNamed(t *testing.T) {
	t.Parallel()
	url, pager := testenv.NewPostgres(t).Database(t), apptest.New(t, nil)
	nodes := [2]*site.Site{site.New(t), site.New(t)}
	for i, name := range []string{"one", "two"} {
		nodes[i].Configure(nil, fmt.Sprintf("store: %s&application_name=%s\nnode_name: %[2]s\n%s", url, name, toPager(pager, "")))
		nodes[i].Start("serve")
	}
	// Processes on one machine share its clock, so the store's is set back where
	// node two reads it. To that node, this is its own clock running ahead.
	setBack := func(ms int) {
		testenv.Exec(t, url, fmt.Sprintf(`CREATE OR REPLACE FUNCTION postern.now() RETURNS bigint LANGUAGE sql AS $$
			SELECT floor(date_part('epoch', clock_timestamp()) * 1000)::bigint -
				CASE WHEN current_setting('application_name') = 'two' AND current_query() = 'SELECT postern.now()'
				THEN %d ELSE 0 END $$`, ms))
	}
	setBack(120_000)
	// Node two stores its report and its alert in two commits.
	status := nodes[0].Await(`(?m)^one .* [-+]0\.\ds.*\ntwo .* \+(119|120)\.\ds(?s:.*)clock_skew: node two`, "status")
	if strings.Contains(status, "node one") {
		t.Errorf("the status is:\n%s", status)
	}
	if metrics := nodes[1].Get("/metrics").Body; !regexp.MustCompile(`\npostern_clock_offset_seconds (119|120)`).MatchString(metrics) {
		t.Errorf("the metrics are:\n%s", metrics)
	}
	paged(t, pager, "clock_skew", "firing")
	setBack(0)
	paged(t, pager, "clock_skew", "firing", "resolved")
}

func TestLoneNodeNoticesItsDrift(t *testing.T) {
	t.Parallel()
	s, app := site.New(t), apptest.New(t, nil)
	s.Configure(app, "node_name: lone")
	s.Start("serve")
	for n := range 4 {
		s.PostAs(site.Sign(s.Secret, -2*time.Minute, site.Event(n)), site.Event(n)).Want(t, http.StatusOK, "ok")
	}
	s.Await(`clock of node lone is 2m\w* ahead of the times that stripe signs`, "alerts list")

	// The drift grows past the window.
	for n := 4; n < 8; n++ {
		late := site.Sign(s.Secret, -7*time.Minute, site.Event(n))
		s.PostAs(late, site.Event(n)).Want(t, http.StatusUnauthorized, "unauthorized")
	}
	s.PostAs(site.Sign(s.Secret, -time.Hour, site.Event(99)), site.Event(99))
	s.Stop(syscall.SIGTERM)
	s.Start("serve")
	testenv.Contains(t, s.Run(0, "", "rejections recover --source stripe"), "Recovered 0 events", "--clock-error")
	testenv.Contains(t, s.Run(0, "", "rejections recover --source stripe --clock-error 7m"), "Recovered 4 events", "1 stale_timestamp")
	for n := 8; n < 12; n++ {
		s.Post(site.Event(n)).Want(t, http.StatusOK, "ok")
	}
	if all := s.Await("resolved clock_skew", "alerts list --all"); strings.Count(all, "clock_skew") != 1 {
		t.Errorf("the restart did not leave one alert:\n%s", all)
	}
	wantDelivered(t, app, 12)
}
