package compat_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/test/internal/apptest"
	"github.com/postern/postern/test/internal/checkout"
	"github.com/postern/postern/test/internal/site"
)

// These number the events for site.Event, and say how the released binary leaves each.
// Events 0 to 3 are about one payment, 4 to 7 about the next, and so on.
const (
	delivered = 0
	paused    = 1
	dead      = 4
	retrying  = 8
	behind    = 9 // It waits for the event that is being retried.
	refused   = 12

	// Today's binary is the first to receive this one.
	fresh = 2
)

func TestReleasedStoresOpen(t *testing.T) {
	t.Parallel()
	for _, commit := range checkout.ReleasedCommits(t) {
		t.Run(commit, func(t *testing.T) {
			released := buildRelease(t, commit)
			t.Run("SQLite", func(t *testing.T) {
				t.Parallel()
				testUpgrade(t, released, "postern.db")
				testOldPayments(t, released, "postern.db")
				testOldBackup(t, released)
			})
			t.Run("PostgreSQL", func(t *testing.T) {
				t.Parallel()
				server := testenv.NewPostgres(t)
				testUpgrade(t, released, server.Database(t))
				testOldPayments(t, released, server.Database(t))
			})
		})
	}
}

func testUpgrade(t *testing.T, released, store string) {
	u := newUpgrade(t, store)
	today := u.Binary

	u.Binary = released
	u.Start("serve")
	u.fill()
	before := u.listings()
	if status := u.Stop(syscall.SIGTERM); status != 0 {
		t.Fatalf("the released binary ended with status %d:\n%s", status, u.Output)
	}

	u.Binary = today
	u.upgraded.Store(true)
	u.Start("serve")
	after := u.listings()
	for command, records := range before {
		if diff := cmp.Diff(records, onlyFieldsOf(records, after[command])); diff != "" {
			t.Errorf("postern %s (-released +today):\n%s", command, diff)
		}
	}
	u.checkRepeats()
	u.checkPendingWork(before["events export"])
	u.checkAlert()
}

// An upgrade is one site, on which the released binary runs first and today's binary second.
type upgrade struct {
	*site.Site
	app, pager *apptest.App
	upgraded   atomic.Bool
	// pausedNow is closed once the source is paused.
	pausedNow chan struct{}
	// headers holds the signature with which each stored event came.
	headers map[int]http.Header
}

func newUpgrade(t *testing.T, store string) *upgrade {
	u := &upgrade{Site: site.New(t), pausedNow: make(chan struct{}), headers: map[int]http.Header{}}
	u.app = apptest.New(t, u.answer)
	u.pager = apptest.New(t, nil)
	u.Settings = fmt.Sprintf("tolerance: 10m\n    deliver: {url: %q, secret: %q, retry: [1s], timeout: 1m}",
		u.app.URL, apptest.Secret)
	// A busy machine could raise the disabled alerts.
	alerts := fmt.Sprintf("alerts: {webhook: {url: %q, secret: %q}, disable: [slow_acknowledgements, clock_skew]}",
		u.pager.URL, apptest.Secret)
	u.Configure(nil, strings.Join([]string{"store: " + store, site.MasterKey, alerts}, "\n"))
	return u
}

// answer fails two events until the upgrade. One of them fails only after the pause, so
// that its retry is left for today's binary.
func (u *upgrade) answer(w http.ResponseWriter, r *http.Request, got apptest.Received) {
	if u.upgraded.Load() {
		return
	}
	switch got.Body {
	case site.Event(retrying):
		select {
		case <-u.pausedNow:
		case <-r.Context().Done():
		}
		http.Error(w, "try again", http.StatusInternalServerError)
	case site.Event(dead):
		http.Error(w, "no such order", http.StatusInternalServerError)
	}
}

// fill leaves each kind of record in the store.
func (u *upgrade) fill() {
	t := u.T
	receive := func(n int, secret string) {
		u.headers[n] = site.Sign(secret, 0, site.Event(n))
		u.PostAs(u.headers[n], site.Event(n)).Want(t, http.StatusOK, "ok")
	}
	u.Run(0, "whsec_stored", "keys add --source stripe --id v2")
	receive(delivered, u.Secret)
	receive(dead, u.Secret)
	u.Await("ch_0", "events list --state delivered")
	u.Await("ch_1", "events list --state dead")
	u.pager.Await(1)

	receive(retrying, u.Secret)
	u.app.Await(4)
	u.Run(0, "", "sources pause --source stripe --reason upgrade")
	close(u.pausedNow)
	u.Await("try again", "events show evt_8")
	receive(behind, u.Secret)
	receive(paused, "whsec_stored")

	unknown := site.Sign("whsec_unknown", 0, site.Event(refused))
	u.PostAs(unknown, site.Event(refused)).Want(t, http.StatusUnauthorized, "unauthorized")
	u.Await("bad_signature", "rejections list")
}

// listings returns the JSON records that each command prints.
func (u *upgrade) listings() map[string][]any {
	var rejection struct{ ID json.Number }
	testenv.Check(u.T, json.Unmarshal([]byte(u.Run(0, "", "rejections list --json")), &rejection))
	showRejection := "rejections show --json " + rejection.ID.String()

	listings := map[string][]any{}
	for command, want := range map[string]int{
		"events export": 5, "payments list --json": 3, "destinations list --json": 1, "keys list --json": 2,
		"rejections list --json": 1, showRejection: 1, "audit list --json": 2, "alerts list --json": 1,
	} {
		output := u.Run(0, "", command)
		for line := range strings.Lines(output) {
			var record map[string]any
			testenv.Check(u.T, json.Unmarshal([]byte(line), &record))
			// These are sentences that each version writes in its own words.
			for _, field := range []string{"why", "hint", "summary", "next_step"} {
				delete(record, field)
			}
			listings[command] = append(listings[command], record)
		}
		if len(listings[command]) != want {
			u.T.Fatalf("%s %s: want %d records in:\n%s", u.Binary, command, want, output)
		}
	}
	return listings
}

// onlyFieldsOf removes from a JSON value the fields that the older value lacks, since an
// answer may gain fields.
func onlyFieldsOf(older, value any) any {
	switch value := value.(type) {
	case map[string]any:
		fields, _ := older.(map[string]any)
		for name := range value {
			if field, known := fields[name]; known {
				onlyFieldsOf(field, value[name])
			} else {
				delete(value, name)
			}
		}
	case []any:
		items, _ := older.([]any)
		for i := range min(len(items), len(value)) {
			onlyFieldsOf(items[i], value[i])
		}
	}
	return value
}

// checkRepeats sends each stored event again: first the very same request, which is a
// replay, and then with a new signature by the stored key, which is a duplicate.
func (u *upgrade) checkRepeats() {
	for n, header := range u.headers {
		body := site.Event(n)
		u.PostAs(header, body).Want(u.T, http.StatusOK, "duplicate")
		u.PostAs(site.Sign("whsec_stored", time.Minute, body), body).Want(u.T, http.StatusOK, "duplicate")
		shown := u.Run(0, "", fmt.Sprintf("events show evt_%d --json", n))
		testenv.Contains(u.T, shown, `"duplicates":1`, `"replays":1`)
	}
}

// checkPendingWork lets today's binary deliver all that the released one left. Stored
// holds the events as the released binary exported them.
func (u *upgrade) checkPendingWork(stored []any) {
	t := u.T
	const attemptsBefore = 4
	if got := len(u.app.Received()); got != attemptsBefore {
		t.Fatalf("the app has had %d attempts while the source was paused, want %d", got, attemptsBefore)
	}
	u.Post(site.Event(fresh)).Want(t, http.StatusOK, "ok")
	u.Run(0, "whsec_unknown", "keys add --source stripe --id v3")
	u.Run(0, "", "rejections recover --source stripe")
	u.Run(0, "", "events redeliver --source stripe --state dead")
	u.Run(0, "", "sources resume --source stripe")
	u.Await(`(?s)(msg_.*){7}`, "events list --state delivered")

	storedIDs := map[any]any{}
	for _, record := range stored {
		event := record.(map[string]any)
		storedIDs[event["body"]] = event["id"]
	}
	numbers := map[string]int{}
	for n := range refused + 1 {
		numbers[site.Event(n)] = n
	}
	type delivery struct {
		Event             int
		Sequence, Attempt string
	}
	got := map[string][]delivery{}
	for _, r := range u.app.Received()[attemptsBefore:] {
		if id, old := storedIDs[r.Body]; old && id != r.ID() {
			t.Errorf("event %d was stored as %s and delivered as %s", numbers[r.Body], id, r.ID())
		}
		payment := r.Header.Get("Postern-Object")
		d := delivery{numbers[r.Body], r.Header.Get("Postern-Sequence"), r.Header.Get("Postern-Attempt")}
		got[payment] = append(got[payment], d)
	}
	want := map[string][]delivery{
		"ch_0": {{paused, "2", "1"}, {fresh, "3", "1"}},
		"ch_1": {{dead, "1", "3"}},
		"ch_2": {{retrying, "1", "2"}, {behind, "2", "1"}},
		"ch_3": {{refused, "1", "1"}},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("the deliveries after the upgrade (-want +got):\n%s", diff)
	}
}

// checkAlert expects today's binary to resolve the alert that the released one raised for
// the dead letter, without raising it again.
func (u *upgrade) checkAlert() {
	type notice struct{ ID, Name, State string }
	var got []notice
	testenv.Eventually(u.T, "a second notice", func() bool {
		got = nil
		for _, r := range u.pager.Received() {
			var message struct{ Data notice }
			testenv.Check(u.T, json.Unmarshal([]byte(r.Body), &message))
			got = append(got, message.Data)
		}
		got = slices.Compact(got) // A notice may arrive twice.
		return len(got) >= 2
	})
	want := []notice{{got[0].ID, "dead_letters", "firing"}, {got[0].ID, "dead_letters", "resolved"}}
	if diff := cmp.Diff(want, got); diff != "" {
		u.T.Errorf("the notices (-want +got):\n%s", diff)
	}
}
