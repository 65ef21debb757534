//go:build linux

package bench

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/postern/postern/internal/testenv"
)

// knownPayments is so many that no id is named again within the gap between two of its lookups.
const knownPayments = 10

// A hintedAPI is Mollie's API. It knows only the ids that start with tr_known, and answers after 50 ms.
type hintedAPI struct {
	mu sync.Mutex
	// perSecond counts the requests in each second, and last holds the time of the latest one for each known id.
	perSecond map[int64]int
	last      map[string]time.Time
}

func (a *hintedAPI) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	id, now := path.Base(r.URL.Path), time.Now()
	known := strings.HasPrefix(id, "tr_known")
	a.mu.Lock()
	a.perSecond[now.Unix()]++
	if known {
		a.last[id] = now
	}
	a.mu.Unlock()
	time.Sleep(50 * time.Millisecond)
	if !known {
		http.NotFound(w, r)
		return
	}
	//nolint:gosec // The id is the benchmark's own.
	fmt.Fprintf(w, `{"resource":"payment","id":%q,"mode":"live","status":"open","amount":{"value":"%d.00","currency":"EUR"}}`,
		id, now.Unix())
}

// timeHint returns the time from a hint about a known payment to its lookup.
func (a *hintedAPI) timeHint(g *gateway, n int) time.Duration {
	b, id, start := g.rig.b, fmt.Sprint("tr_known", n%knownPayments), time.Now()
	url := "http://" + g.address + "/hooks/hints"
	testenv.Must(testenv.Do(b.Context(), http.DefaultTransport, http.MethodPost, url, nil, strings.NewReader("id="+id)))(b).
		Want(b, http.StatusOK, "ok")
	var at time.Time
	testenv.Eventually(b, "the lookup", func() bool {
		a.mu.Lock()
		defer a.mu.Unlock()
		at = a.last[id]
		return at.After(start)
	})
	return at.Sub(start)
}

// BenchmarkHints floods one source with made-up hints. Meanwhile it times another source's acknowledgements, and the
// lookups of known payments. A flood of forged signatures, which only uses up the cores, is the baseline.
func BenchmarkHints(b *testing.B) {
	onEachStore(b, func(b *testing.B, r rig) {
		const rate = 10
		api := &hintedAPI{perSecond: map[int64]int{}, last: map[string]time.Time{}}
		server := httptest.NewServer(api)
		defer server.Close()
		g := r.gateway()
		g.sources = fmt.Sprintf("hints: {provider: mollie-classic, lookup: {api_key: live_1, url: %q, rate: %d/s}}", server.URL, rate)
		g.serve(nil)
		probes := 0
		for ; probes < knownPayments; probes++ {
			api.timeHint(g, probes)
		}
		during := func(what string, work func()) {
			done := make(chan struct{})
			go func() {
				defer close(done)
				work()
			}()
			var acks, lookups []time.Duration
			for {
				select {
				case <-done:
					b.Logf("%s:\n  another source's acknowledgement: %s\n  lookup of a known payment: %s",
						what, spread(acks), spread(lookups))
					return
				case <-time.After(time.Second / 2):
				}
				acks = append(acks, g.run(load{connections: 1, events: 5}).answers[http.StatusOK]...)
				lookups, probes = append(lookups, api.timeHint(g, probes)), probes+1
			}
		}
		time.Sleep(3 * time.Second)
		during("at rest", func() { time.Sleep(15 * time.Second) })

		db := g.open()
		_, before, _ := g.sizes(db)
		logSize := func() int64 { return testenv.Must(os.Stat(filepath.Join(g.dir, "log")))(b).Size() }
		logBefore := logSize()
		var flood outcome
		during("beside a million hints", func() { flood = load{connections: 64, events: 1e6, hints: true}.run(b.Context(), g.address) })
		_, after, wal := g.sizes(db)
		peak := g.memory("VmHWM")
		b.Logf("the flood took %s: %d saved, %d refused; peak %d MiB; the store grew by %d KiB (WAL %d MiB), the log by %d KiB",
			flood.took.Round(time.Second), len(flood.answers[http.StatusOK]), len(flood.answers[http.StatusServiceUnavailable]),
			peak, (after-before)>>10, wal>>20, (logSize()-logBefore)>>10)
		during("beside forged signatures", func() {
			load{connections: 64, lasts: 20 * time.Second, forged: true}.run(b.Context(), g.address)
		})

		api.mu.Lock()
		defer api.mu.Unlock()
		most := 0
		for _, n := range api.perSecond {
			most = max(most, n)
		}
		// A request that is a little late falls into the next second.
		if b.Logf("the API got at most %d requests in a second", most); most > rate+1 || peak > 256 {
			b.Error("the flood has exceeded the rate limit or 256 MiB")
		}
	})
}
