package antireplay_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/postern/postern/antireplay"
	"github.com/postern/postern/antireplay/redis"
	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/internal/testenv/noncetest"
)

// BenchmarkMiddleware sends the same signed 1 KiB requests, over 64 loopback
// connections, to one server with the guard and without it in turn.
func BenchmarkMiddleware(b *testing.B) {
	b.Run("memory", func(b *testing.B) { compare(b, memory(b, antireplay.MemoryConfig{Capacity: 1 << 30})) })
	b.Run("redis", func(b *testing.B) {
		store := testenv.Must(redis.New(redis.Config{URL: testenv.NewRedis(b).URL}))(b)
		defer func() { testenv.Check(b, store.Close()) }()
		noncetest.Admit(b, store, "ready", time.Hour)
		compare(b, store)
	})
}

func compare(b *testing.B, store antireplay.Store) {
	const connections, turn = 64, 10_000
	c := config(b)
	c.Store, c.MaxDrift = store, time.Millisecond
	bare := http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) })
	handlers := [2]http.Handler{bare, testenv.Must(antireplay.New(c))(b).Middleware(bare)}
	var side atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		handlers[side.Load()].ServeHTTP(w, r)
	}))
	defer server.Close()
	transport := &http.Transport{MaxIdleConnsPerHost: connections}
	url := server.URL + "/payouts"
	body := strings.Repeat("x", 1<<10)

	var spent [2]time.Duration
	for round := 0; b.Loop(); round++ {
		headers := make([]http.Header, turn)
		for i := range headers {
			one := newCall(0)
			one.target, one.body = "/payouts", body
			headers[i] = one.request().Header
		}
		for _, s := range []int{round % 2, 1 - round%2} {
			side.Store(int32(s))
			start := time.Now()
			var senders sync.WaitGroup
			for first := range connections {
				senders.Go(func() {
					for i := first; i < turn; i += connections {
						sent := strings.NewReader(body)
						got, err := testenv.Do(b.Context(), transport, http.MethodPost, url, headers[i], sent)
						if got.Status != http.StatusOK {
							b.Errorf("got %d, %v", got.Status, err)
							return
						}
					}
				})
			}
			senders.Wait()
			spent[s] += time.Since(start)
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(b.N*turn)/spent[1].Seconds(), "requests/s")
	b.ReportMetric(float64(spent[0])/float64(spent[1]), "share-of-bare")
}
