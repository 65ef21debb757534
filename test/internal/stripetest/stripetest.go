// Package stripetest is a small stand-in for Stripe's API on loopback, for tests of what operators see of lookups.
package stripetest

import (
	"cmp"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
)

// Key is the only API key that the API accepts.
const Key = "rk_live_stripetest0123456789"

// pageSize is far below Stripe's, so that a few payments need several pages.
const pageSize = 2

// An Intent is a payment of 20.00 USD. Its order has the id "for-" and the intent's id.
type Intent struct {
	ID, Status string
	Created    time.Time
	// Checkout leaves the order id out, as when only a Checkout session has it.
	Checkout bool
}

// JSON returns the intent as Stripe's API and its events give it.
func (i Intent) JSON() string {
	received := map[string]int{"succeeded": 2000}[i.Status]
	metadata := fmt.Sprintf(`{"order_id":"for-%s"}`, i.ID)
	if i.Checkout {
		metadata = "{}"
	}
	return fmt.Sprintf(`{"id":%q,"object":"payment_intent","status":%q,"amount":2000,"amount_received":%d,"currency":"usd",`+
		`"livemode":true,"created":%d,"metadata":%s}`, i.ID, i.Status, received, i.Created.Unix(), metadata)
}

// Event returns the body of the callback that says that an intent has succeeded.
func Event(id string) string {
	intent := Intent{ID: id, Status: "succeeded", Created: time.Now()}
	return fmt.Sprintf(`{"id":"evt_%s","type":"payment_intent.succeeded","livemode":true,"data":{"object":%s}}`, id, intent.JSON())
}

// An API is safe for concurrent use.
type API struct {
	URL string

	mu       sync.Mutex
	intents  []Intent
	failures []int
	outage   int
	requests int
}

// New returns an API that knows no payment. It stops when the test ends.
func New(t testing.TB) *API {
	a := new(API)
	server := httptest.NewServer(http.HandlerFunc(a.serve))
	t.Cleanup(server.Close)
	a.URL = server.URL
	return a
}

// Lookup returns the setting with which a source asks this API.
func (a *API) Lookup(key string) string {
	return fmt.Sprintf("lookup: {url: %q, api_key: %q, rate: 200/s}", a.URL, key)
}

// Put adds an intent, or replaces the one that has its id.
func (a *API) Put(intent Intent) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.intents = append(slices.DeleteFunc(a.intents, func(old Intent) bool { return old.ID == intent.ID }), intent)
}

// FailAll answers every request with a status, until it is called with 0.
func (a *API) FailAll(status int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.outage = status
}

// FailPages gives the statuses of the next requests for a page of the list. For 0, the page is served.
// A 429 asks for a pause of a second, and a 503 for one of an hour.
func (a *API) FailPages(statuses ...int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.failures = statuses
}

// Requests counts all requests so far.
func (a *API) Requests() int {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.requests
}

func (a *API) serve(w http.ResponseWriter, r *http.Request) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.requests++
	w.Header().Set("Content-Type", "application/json")
	id, isIntent := strings.CutPrefix(r.URL.Path, "/v1/payment_intents/")
	known := slices.IndexFunc(a.intents, func(i Intent) bool { return i.ID == id })
	switch given := r.Header.Get("Authorization"); {
	case a.outage != 0:
		w.WriteHeader(a.outage)
	case given != "Bearer "+Key || r.Method != http.MethodGet:
		w.WriteHeader(http.StatusUnauthorized)
		fmt.Fprintf(w, `{"error":{"message":%q}}`, "Invalid API Key provided: "+given) //nolint:gosec // It is JSON, in a test.
	case r.URL.Path == "/v1/payment_intents":
		a.servePage(w, r)
	case isIntent && known >= 0:
		fmt.Fprint(w, a.intents[known].JSON())
	default:
		w.WriteHeader(http.StatusNotFound)
		fmt.Fprint(w, `{"error":{"code":"resource_missing"}}`)
	}
}

func (a *API) servePage(w http.ResponseWriter, r *http.Request) {
	status := 0
	if len(a.failures) > 0 {
		status, a.failures = a.failures[0], a.failures[1:]
	}
	if status != 0 {
		pauses := map[int]string{http.StatusTooManyRequests: "1", http.StatusServiceUnavailable: "3600"}
		w.Header().Set("Retry-After", cmp.Or(pauses[status], "0"))
		w.WriteHeader(status)
		return
	}
	since, _ := strconv.ParseInt(r.FormValue("created[gte]"), 10, 64)
	start := slices.IndexFunc(a.intents, func(i Intent) bool { return i.ID == r.FormValue("starting_after") }) + 1
	var items []string
	for _, intent := range a.intents[start:] {
		if intent.Created.Unix() >= since {
			items = append(items, intent.JSON())
		}
	}
	page := strings.Join(items[:min(len(items), pageSize)], ",")
	fmt.Fprintf(w, `{"object":"list","data":[%s],"has_more":%t}`, page, len(items) > pageSize)
}
