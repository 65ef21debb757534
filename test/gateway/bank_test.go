package gateway_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/postern/postern/internal/testenv"
)

const bankKey = "the-api-key-0123456789"

// A bank is the API of a made-up provider, whose objects look like the callbacks of the preset generic.
type bank struct {
	*httptest.Server
	t  *testing.T
	mu sync.Mutex
	// ids holds the keys of objects, oldest first.
	ids     []string
	objects map[string]string
	asked   []bankRequest
	// fault, unless it is nil, may answer instead. It reports whether it has.
	fault func(w http.ResponseWriter, r *http.Request) bool
}

type bankRequest struct {
	id string
	at time.Time
}

func openBank(t *testing.T) *bank {
	b := &bank{t: t, objects: map[string]string{}}
	b.Server = httptest.NewServer(b)
	t.Cleanup(b.Close)
	return b
}

func (b *bank) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	id, isOne := strings.CutPrefix(r.URL.Path, "/payments/")
	b.mu.Lock()
	b.asked = append(b.asked, bankRequest{id, time.Now()})
	object, fault := b.objects[id], b.fault
	offset, _ := strconv.Atoi(r.URL.Query().Get("offset"))
	var page []string
	for _, id := range b.ids[min(offset, len(b.ids)):min(offset+2, len(b.ids))] {
		page = append(page, b.objects[id])
	}
	b.mu.Unlock()
	switch {
	case fault != nil && fault(w, r):
	case r.URL.Query().Get("key") != bankKey:
		http.Error(w, "no such key: "+r.URL.RawQuery, http.StatusUnauthorized)
	case r.URL.Path == "/payments":
		_, _ = io.WriteString(w, `{"items":[`+strings.Join(page, ",")+`]}`)
	case !isOne || r.Method != http.MethodGet:
		b.t.Errorf("the API was asked for %s %s", r.Method, r.URL.Path)
	case object == "":
		http.NotFound(w, r)
	default:
		_, _ = io.WriteString(w, object)
	}
}

// has sets the state of a payment of 20 USD. Each of more is a JSON member.
func (b *bank) has(id, order, status string, more ...string) {
	members := fmt.Sprintf(`"payment_id":%q,"order_id":%q,"status":%q,"amount":"20","currency":"USD"`, id, order, status)
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.objects[id] == "" {
		b.ids = append(b.ids, id)
	}
	b.objects[id] = "{" + strings.Join(append([]string{members}, more...), ",") + "}"
}

func (b *bank) fails(fault func(http.ResponseWriter, *http.Request) bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.fault = fault
}

func refusing(status int, header ...string) func(http.ResponseWriter, *http.Request) bool {
	return func(w http.ResponseWriter, r *http.Request) bool {
		for pair := range slices.Chunk(header, 2) {
			w.Header().Set(pair[0], pair[1])
		}
		http.Error(w, "you asked for "+r.URL.String(), status)
		return true
	}
}

// requests returns those for the ids with that prefix.
func (b *bank) requests(prefix string) []bankRequest {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(b.asked), func(r bankRequest) bool { return !strings.HasPrefix(r.id, prefix) })
}

func (b *bank) awaits(prefix string, n int) {
	b.t.Helper()
	testenv.Eventually(b.t, fmt.Sprintf("%d requests for %s", n, prefix), func() bool { return len(b.requests(prefix)) >= n })
}

// api describes the bank. The key is in the URL, from where it leaks most easily.
func (b *bank) api(request string) string {
	return `url: "` + b.URL + `", query: {key: "{api_key}"}, shows: [refunded, reversed], paid_at: paid_at,
      requests: {payment: {get: "/payments/{id}", id: "[a-z0-9]{1,20}", ` + request + `}},
      payment: {id: payment_id, order_id: order_id, currency: currency, price: amount, refunded: refunded, outcome:
        {field: status, pending: [new], expired: [expired], failed: [failed], paid: [paid], disputed: [disputed]}}`
}

// lookup returns the setting with which a generic source asks the bank.
func (b *bank) lookup(more string) string {
	return `lookup: {api_key: ` + bankKey + `, ` + b.api("") + `,
      list: {get: /payments, query: {offset: "{offset}"}, items: "items[]"}, ` + more + `}`
}

// hinting returns the settings of a source whose unsigned callbacks only name one of the bank's payments.
func (b *bank) hinting(more string) []string {
	return []string{
		`scheme: {algorithm: none, hint: true, lookup: {` + b.api("hint: {when: no other, id: payment_id}") + `}}`,
		`lookup: {api_key: ` + bankKey + `, ` + more + `}`,
	}
}
