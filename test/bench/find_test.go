//go:build linux

package bench

import (
	"crypto/hmac"
	"crypto/sha256"
	"flag"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/postern/postern/internal/testenv"
)

var findEvents = flag.Int64("events", 1_000_000, "events in the store that BenchmarkFind searches")

const (
	adminToken = "the-benchmark-token"
	// Each look-up is made for this many ids, so that none is answered from the pages that the one before it has read.
	probes = 20
)

// The ids that are looked up are spread through a store in which every other event pays an order of its own.
func BenchmarkFind(b *testing.B) {
	onEachStore(b, func(b *testing.B, r rig) {
		g := r.gateway()
		g.admin, g.settings = testenv.FreeAddress(b), "admin_token: "+adminToken
		g.sources = "shop: {provider: generic, object_id: payment_id, keys: {id: v1, secret: " + secret + "}}"
		g.serve(nil)
		start := time.Now()
		for n := range probes {
			g.sendProbe(n)
			g.run(load{connections: 64, events: max(1, *findEvents/probes), orders: true})
		}
		stored := time.Since(start)
		g.awaitLedger()
		b.Logf("%d events were stored in %s, and the ledger had read them all after %s",
			*findEvents, stored.Round(time.Millisecond), time.Since(start).Round(time.Millisecond))

		// In a path, # stands for the probe's number.
		text := "the median and the slowest of " + strconv.Itoa(probes) + " look-ups"
		for _, lookUp := range []struct{ path, want string }{
			{"orders/order-#?timeline=true", `"outcome":"paid"`},
			{"payments?order_id=order-#", `"payment_id":"pay-#"`},
			{"payments?object_id=pay-#", `"payment_id":"pay-#"`},
			{"payments/pay-#", `"event_id":"evt-#"`},
			{"events?event_id=evt-#", `"event_id":"evt-#"`},
			{"events?object_id=pay-#", `"event_id":"evt-#"`},
			{"events/evt-#", `"event_id":"evt-#"`},
			{"search?q=order-#", `"matched":"order_id"`},
			{"search?q=pay-#", `"matched":"payment_id"`},
			{"search?q=evt-#", `"matched":"event_id"`},
			{"search?q=0xABCDEF#", `"matched":"transaction"`},
			{"search?q=nothing-#", `"payments":[]`},
		} {
			var times []time.Duration
			for n := range probes {
				number := strconv.Itoa(n)
				times = append(times, g.timeGet(strings.Replace(lookUp.path, "#", number, 1), strings.Replace(lookUp.want, "#", number, 1)))
			}
			text += fmt.Sprintf("\n%-30s %6.1f ms %6.1f ms", lookUp.path, 1000*median(times).Seconds(), 1000*slices.Max(times).Seconds())
		}
		b.Log(text)
		b.Logf("the report on all of them took %s", g.timeGet("reports/payments?since=7d", `"outcome":"paid"`).Round(time.Millisecond))
		for _, filter := range []string{"all=true", "source=stripe", "state=pending", "state=dead"} {
			var times []time.Duration
			for range *turns {
				times = append(times, g.timeCall(http.MethodPost, "events/redeliver?dry_run=true&"+filter, `"deliveries":`))
			}
			b.Logf("the count before a redelivery with %s took %s", filter, median(times).Round(time.Millisecond))
		}
	})
}

func (g *gateway) sendProbe(n int) {
	b, timestamp := g.rig.b, strconv.FormatInt(time.Now().Unix(), 10)
	body := fmt.Sprintf(`{"event_id":"evt-%[1]d","payment_id":"pay-%[1]d","order_id":"order-%[1]d","status":"paid",`+
		`"amount":"20.00","received":"20.00","currency":"USD","transactions":["abcdef%[1]d"]}`, n)
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(timestamp + "." + body))
	header := testenv.Header("X-Timestamp", timestamp, "X-Signature", fmt.Sprintf("%x", mac.Sum(nil)))
	testenv.Must(testenv.Do(b.Context(), &http.Transport{DisableKeepAlives: true}, http.MethodPost,
		"http://"+g.address+"/hooks/shop", header, strings.NewReader(body)))(b).Want(b, http.StatusOK, "ok")
}

func (g *gateway) timeGet(path, want string) time.Duration {
	return g.timeCall(http.MethodGet, path, want)
}

// timeCall measures one request to the admin API, on a new connection as a command would make it.
func (g *gateway) timeCall(method, path, want string) time.Duration {
	b, start := g.rig.b, time.Now()
	answer := testenv.Must(testenv.Do(b.Context(), &http.Transport{DisableKeepAlives: true}, method,
		"http://"+g.admin+"/api/v1/"+path, testenv.Header("Authorization", "Bearer "+adminToken), nil))(b)
	took := time.Since(start)
	testenv.Contains(b, answer.Body, want)
	return took
}
