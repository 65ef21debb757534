//go:build linux

package bench

import (
	"bytes"
	"context"
	"encoding/json"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/testenv"
)

const pullToken = "a-token-for-the-benchmark"

// servePulled starts the gateway with a pull destination, and one consumer that notes in a sink when each message came.
// The consumer decodes a batch of 100, acknowledges it, and only then asks for the next.
func (g *gateway) servePulled(to *sink) (stop func()) {
	b := g.rig.b
	g.serveWith("pull: {token: " + pullToken + "}")
	ctx, cancel := context.WithCancel(b.Context())
	transport := new(http.Transport)
	call := func(operation string, body []byte) []byte {
		answer, err := testenv.Do(ctx, transport, http.MethodPost, "http://"+g.address+"/pull/stripe/app/"+operation,
			testenv.Header("Authorization", "Bearer "+pullToken), bytes.NewReader(body))
		if ctx.Err() == nil && (err != nil || answer.Status != http.StatusOK) {
			b.Errorf("%s: %d, %v", operation, answer.Status, err)
		}
		return []byte(answer.Body)
	}
	var consumer sync.WaitGroup
	consumer.Go(func() {
		for {
			var leased api.Leased
			if json.Unmarshal(call("lease?max=100&wait=1m", nil), &leased) != nil {
				return
			}
			var ack api.Ack
			for _, m := range leased.Messages {
				to.note(time.Now())
				ack.Receipts = append(ack.Receipts, m.Receipt)
			}
			if body, err := json.Marshal(ack); err == nil && ack.Receipts != nil {
				call("ack", body)
			}
		}
	})
	return func() {
		cancel()
		consumer.Wait()
	}
}

func (g *gateway) servePushed(to *sink) (stop func()) {
	g.serve(to)
	return func() {}
}

// BenchmarkPull compares one consumer that pulls with pushing at the default concurrency.
func BenchmarkPull(b *testing.B) {
	onEachStore(b, func(b *testing.B, r rig) {
		type way func(*gateway, *sink) (stop func())
		fromBacklog := func(serve way) func() sample {
			return func() sample {
				const events = 20_000
				g, to := r.gateway().serve(nil), newSink(b)
				defer g.discard()
				g.run(load{connections: 64, events: events})
				g.kill()
				defer serve(g, to)()
				last := to.await(events)
				return sample{rate: events / last.Sub(to.times()[0]).Seconds(), peak: g.memory("VmHWM")}
			}
		}
		underLoad := func(serve way) func() sample {
			return func() sample {
				g, to := r.gateway(), newSink(b)
				defer g.discard()
				defer serve(g, to)()
				return g.measure(saturating, to)
			}
		}
		pushed, pulled := (*gateway).servePushed, (*gateway).servePulled
		compare(b, work{"A backlog, pushed", fromBacklog(pushed)}, work{"A backlog, pulled", fromBacklog(pulled)})
		compare(b, work{"Acknowledged and pushed", underLoad(pushed)}, work{"Acknowledged and pulled", underLoad(pulled)})

		g, to := r.gateway(), newSink(b)
		defer g.discard()
		defer g.servePulled(to)()
		var delays []time.Duration
		for i := range 200 {
			time.Sleep(100 * time.Millisecond)
			o := g.run(load{connections: 1, events: 1, orders: true})
			delays = append(delays, to.await(i+1).Sub(o.started)-o.took)
		}
		b.Logf("an idle consumer has an event, from the answer to the provider: %s, slowest %s", spread(delays), quantile(delays, 1))
	})
}
