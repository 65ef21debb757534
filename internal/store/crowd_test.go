package store_test

import (
	"context"
	"math/rand/v2"
	"strconv"
	"sync"
	"time"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/testenv"
)

// Every event is sent several times, to every node, while all nodes deliver and
// prune. Nothing fails, which a deadlock would make it do.
func testCrowd(f *fixture) {
	const events, objects, senders = 240, 12, 12
	nodes, demand := f.nodes(), f.demand("app")
	demand.Count = 4
	ctx, done := context.WithCancel(f.Context())
	defer done()
	check := func(err error) {
		if err != nil && ctx.Err() == nil {
			f.Error(err)
			done()
		}
	}
	var mu sync.Mutex
	fresh, delivered, last := 0, 0, map[string]int64{}

	var sending, working sync.WaitGroup
	for i := range senders {
		sending.Go(func() {
			for _, n := range rand.New(rand.NewPCG(1, uint64(i/2))).Perm(events) {
				a := about(strconv.Itoa(n%objects), strconv.Itoa(n), 0)
				a.Fingerprint = arrival(a.EventID, strconv.Itoa(i%3)).Fingerprint
				receipt, err := nodes[i%len(nodes)].Events.Accept(ctx, withBody(a, strconv.Itoa(i%3)))
				check(err)
				mu.Lock()
				if err == nil && receipt.Result == model.New {
					fresh++
				}
				mu.Unlock()
			}
		})
	}
	for _, node := range nodes {
		working.Go(func() {
			for outcomes := []model.Outcome{}; ctx.Err() == nil; {
				grant, err := node.Queue.Exchange(ctx, outcomes, demand)
				check(err)
				mu.Lock()
				delivered, outcomes = delivered+len(outcomes), nil
				for _, lease := range grant.Leases {
					if last[lease.Object]++; lease.Sequence != last[lease.Object] {
						f.Errorf("object %s: got sequence %d, want %d", lease.Object, lease.Sequence, last[lease.Object])
					}
					outcomes = append(outcomes, model.Outcome{Lease: lease, State: model.Delivered})
				}
				finished := delivered >= events
				mu.Unlock()
				if finished {
					return
				}
				_, err = node.Retention.PruneEvents(ctx, f.clock.Now().Add(time.Hour))
				check(err)
			}
		})
	}
	sending.Wait()
	working.Wait()
	equal(f, "new events", fresh, events)
	equal(f, "deliveries", delivered, events)
	equal(f, "backlog", testenv.Must(f.store.Query.Backlogs(f.Context()))(f)[0].Pending, 0)
}
