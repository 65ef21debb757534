package gateway_test

import (
	"fmt"
	"html"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/test/internal/apptest"
	"github.com/postern/postern/test/internal/brokertest"
)

func TestOperatorActions(t *testing.T) {
	t.Parallel()
	onEachStore(t, map[string]func(*testing.T, backend){
		"counted redelivery": testCountedRedelivery, "counted suspects": testCountedSuspects,
		"named destinations": testNamedDestinations, "pending deliveries": testDiscardPending,
	})
}

// brokenApp is an app that answers 400 while the flag is set, which leaves its breaker closed.
func brokenApp(t *testing.T) (*apptest.App, *atomic.Bool) {
	broken := new(atomic.Bool)
	broken.Store(true)
	return apptest.New(t, func(w http.ResponseWriter, _ *http.Request, _ apptest.Received) {
		if broken.Load() {
			w.WriteHeader(http.StatusBadRequest)
		}
	}), broken
}

func testCountedRedelivery(t *testing.T, b backend) {
	app, broken := brokenApp(t)
	r := start(t, b.setting()+source("provider: generic", keys, to(app, "retry: []")))
	const dead = "POST events/redeliver?state=dead&source=shop"
	r.accepts("1")
	r.accepts("2")
	first := r.settled(model.Dead, 2)[1]
	counted := ask[api.Redelivery](r, dead+"&dry_run=true")

	r.accepts("3")
	r.settled(model.Dead, 3)
	testenv.Contains(t, fails(r, dead+"&if_match="+counted.Digest), "nothing was changed")
	// The number is the same again, but the set is another.
	ask[api.Event](r, "POST events/"+first.ID+"/discard")
	testenv.Contains(t, fails(r, dead+"&if_match="+counted.Digest), "nothing was changed")

	broken.Store(false)
	ask[api.Redelivery](r, dead+"&if_match="+ask[api.Redelivery](r, dead+"&dry_run=true").Digest)
	if r.settled(model.Delivered, 2); len(app.Received()) != 5 {
		t.Errorf("the app got %+v, want three failures and two redeliveries", app.Received())
	}
	if record := ask[api.Audit](r, "GET audit").Records[0]; record.Subject != "dead events of shop" {
		t.Errorf("the latest record is %+v", record)
	}
}

func testCountedSuspects(t *testing.T, b backend) {
	r := start(t, b.setting()+merging(apptest.New(t, nil)))
	r.accepts(deposit(0, 0))
	r.merges(deposit(1, 0))
	event := "POST events/" + r.settled(model.Delivered, 1)[0].ID
	count := func() string { return ask[api.Redelivery](r, event+"/redeliver?suspects=true&dry_run=true").Digest }
	shown := count()
	r.merges(deposit(2, 0))
	for _, path := range []string{event + "/redeliver", event + "/discard", "POST events/redeliver", "POST events/discard"} {
		testenv.Contains(t, fails(r, path+"?suspects=true&if_match="+shown), "not what was counted")
	}
	for _, want := range []bool{false, true} {
		if got := ask[api.Redelivery](r, event+"/redeliver?variant=1"); got.Unchanged != want {
			t.Errorf("got %+v, want Unchanged to be %v", got, want)
		}
	}
	testenv.Contains(t, fails(r, event+"/discard?suspects=true&if_match="+shown), "not what was counted")
	if e := ask[api.Event](r, event+"/discard?suspects=true&if_match="+count()); e.Suspects != 0 || len(r.events("")) != 2 {
		t.Errorf("the events are %+v", r.events(""))
	}
	testenv.Contains(t, fails(r, event+"/discard?variant=2"), "nothing was changed")
}

func testNamedDestinations(t *testing.T, b backend) {
	app, broken := brokenApp(t)
	var destinations []string
	for _, name := range []string{"a", "b", "c"} {
		destinations = append(destinations, fmt.Sprintf("{name: %s, url: %q, secret: %q, retry: []}", name, app.URL, apptest.Secret))
	}
	r := start(t, b.setting()+source("provider: generic", keys, "deliver: ["+strings.Join(destinations, ", ")+"]"))
	r.accepts("1")
	app.Await(3)
	r.settled(model.Pending, 0)
	id := r.events("")[0].ID
	broken.Store(false)
	testenv.Contains(t, fails(r, "POST events/"+id+"/redeliver?destination=a,x"), "nothing was queued", `"x"`)
	testenv.Contains(t, fails(r, "POST events/"+id+"/discard?destination=a,x"), "nothing was changed", `"x"`)
	ask[api.Event](r, "POST events/"+id+"/discard?destination=a,b")
	ask[api.Redelivery](r, "POST events/"+id+"/redeliver?destination=b")
	r.settled(model.Pending, 0)
	var states []model.DeliveryState
	for _, d := range r.event(id).Deliveries {
		states = append(states, d.State)
	}
	if diff := cmp.Diff([]model.DeliveryState{model.Dropped, model.Delivered, model.Dead}, states); diff != "" {
		t.Errorf("states (-want +got):\n%s", diff)
	}
}

func testDiscardPending(t *testing.T, b backend) {
	answer := make(chan struct{})
	app := apptest.New(t, func(_ http.ResponseWriter, r *http.Request, _ apptest.Received) {
		select {
		case <-answer:
		case <-r.Context().Done():
		}
	})
	r := start(t, b.setting()+source("provider: generic", keys, "object_id: invoice", to(app, "timeout: 5m")))
	ask[api.Holding](r, "POST sources/shop/pause")
	for step := range 4 {
		r.accepts(payment("A", fmt.Sprint("step", step)))
	}
	events := r.events("")
	slices.Reverse(events)
	discard := func(n int) string { return "POST events/" + events[n].ID + "/discard?pending=true" }

	// The first is due. Then the second is under way, and the third waits behind it.
	ask[api.Event](r, discard(0))
	ask[api.Holding](r, "POST sources/shop/resume")
	app.Await(1)
	testenv.Contains(t, fails(r, discard(1)), "under way")
	ask[api.Event](r, discard(2))
	close(answer)
	r.settled(model.Delivered, 2)
	if got := app.Received(); len(got) != 2 || got[0].ID() != events[1].ID || got[1].ID() != events[3].ID {
		t.Errorf("the app got %+v, want the second and the fourth event", got)
	}
}

func TestAnotherNodeSeesAnOpenBreaker(t *testing.T) {
	t.Parallel()
	var works atomic.Bool
	app := apptest.New(t, func(w http.ResponseWriter, _ *http.Request, _ apptest.Received) {
		if !works.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	})
	yaml := "store: " + testenv.NewPostgres(t).Database(t) + "\n" +
		source("provider: generic", keys, to(app, "retry: [50ms], breaker: {failures: 1, cooldown: 50ms}"))
	nodes := []*rig{start(t, yaml+"role: receive"), start(t, yaml)}
	await := func(want string) {
		for _, r := range nodes {
			testenv.Eventually(t, want, func() bool {
				return ask[api.Sources](r, "GET sources").Sources[0].State == want &&
					ask[api.Destinations](r, "GET destinations").Destinations[0].Condition == want
			})
		}
	}
	nodes[0].accepts("1")
	await("failing")
	works.Store(true)
	await("active")
}

var (
	formPattern  = regexp.MustCompile(`(?s)<form [^>]*method="post" action="([^"]*)".*?</form>`)
	inputPattern = regexp.MustCompile(`<input type="hidden" name="([^"]*)" value="([^"]*)"`)
)

// press sends the form that has a button with that text, and returns the page that follows.
func (r *rig) press(pass *http.Cookie, path, button string) string {
	r.t.Helper()
	page := r.visit(pass, http.MethodGet, path).Body
	for _, found := range formPattern.FindAllStringSubmatch(page, -1) {
		if !strings.Contains(found[0], ">"+button+"</button>") {
			continue
		}
		values := url.Values{}
		for _, input := range inputPattern.FindAllStringSubmatch(found[0], -1) {
			values.Add(input[1], html.UnescapeString(input[2]))
		}
		cookies := pass.Name + "=" + pass.Value
		answer := r.adminDo(http.MethodPost, html.UnescapeString(found[1]), form("Cookie", cookies), values.Encode())
		notice, _, _ := strings.Cut(answer.Header.Get("Set-Cookie"), ";")
		return r.adminDo(http.MethodGet, answer.Header.Get("Location"), form("Cookie", cookies+"; "+notice), "").Body
	}
	r.t.Fatalf("%s has no button %q:\n%s", path, button, page)
	return ""
}

func TestConsoleActsOnABroker(t *testing.T) {
	t.Parallel()
	eachBroker(t, nil, func(t *testing.T, b brokertest.Broker) {
		b.Delete()
		r := start(t, publishing(b.URL(), "retry: []"))
		pass := r.signIn(r.Token().Reveal())
		for _, invoice := range []string{"A", "B", "C", "D"} {
			r.accepts(payment(invoice, "finished"))
		}
		dead := r.settled(model.Dead, 4)
		testenv.Contains(t, r.press(pass, "/events/"+dead[0].ID, "Discard it"), "It is discarded for app.")
		b.Create(1 << 20)

		testenv.Contains(t, r.press(pass, "/sources", "Pause"), "Delivery is paused.")
		testenv.Contains(t, r.press(pass, "/events/"+dead[1].ID, "Redeliver"), "Queued 1 delivery", "delivery is paused")
		testenv.Contains(t, r.press(pass, "/events/redeliver?state=dead&count=1", "Redeliver 2 events"), "Queued 2 deliveries")
		testenv.Contains(t, r.press(pass, "/events/"+dead[2].ID, "Discard what is pending"), "It is discarded for app.")
		if r.settled(model.Pending, 2); len(b.Messages()) != 0 {
			t.Fatalf("the broker got %+v during the pause", b.Messages())
		}

		testenv.Contains(t, r.press(pass, "/sources", "Resume"), "The pause has ended.")
		r.settled(model.Delivered, 2)
		var got []string
		for _, m := range b.Messages() {
			got = append(got, m.ID())
		}
		want := []string{dead[1].ID, dead[3].ID}
		slices.Sort(got)
		slices.Sort(want)
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("messages (-want +got):\n%s", diff)
		}
	})
}
