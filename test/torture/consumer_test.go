//go:build linux

package torture

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/postern/postern/internal/testenv"
)

// consumers pull the payment messages from any gateway. They fail when the app does.
type consumers struct {
	*world
	stop func()
	// dying is the number of batches with which a consumer will yet die.
	dying atomic.Int64
	// given holds, by webhook-id, the last lease that was not acknowledged.
	given sync.Map

	nacked, abandoned, void atomic.Int64
}

const leaseTime = 2 * time.Second

type pulledMessage struct {
	Receipt string            `json:"receipt"`
	Body    []byte            `json:"body_b64"`
	Headers map[string]string `json:"headers"`
	source  string
	askedAt time.Time
}

func (m pulledMessage) id() string { return m.Headers["webhook-id"] }

func (m pulledMessage) attempt() int {
	n, _ := strconv.Atoi(m.Headers["Postern-Attempt"]) // Without it, no void receipt is tried, and the run fails for that.
	return n
}

func (c *consumers) start() {
	ctx, cancel := context.WithCancel(c.t.Context())
	var all sync.WaitGroup
	for i := range 4 {
		all.Go(func() {
			for ctx.Err() == nil {
				c.work(ctx, shops[i%len(shops)])
			}
		})
	}
	c.stop = func() {
		cancel()
		all.Wait()
	}
	c.t.Cleanup(c.stop)
}

func (c *consumers) kill() (heal func()) {
	c.dying.Store(4)
	return func() {}
}

func (c *consumers) work(ctx context.Context, source string) {
	anyNode := func() *node { return c.gateways[rand.IntN(len(c.gateways))] }
	batch := c.lease(ctx, anyNode(), source, leaseTime.String())
	if len(batch) == 0 {
		time.Sleep(50 * time.Millisecond)
		return
	}
	dies := c.dying.Add(-1) >= 0
	var done, failed []pulledMessage
	for _, m := range batch {
		// The message has a new lease, so the receipt of an earlier attempt must not end it.
		earlier, found := c.given.LoadAndDelete(m.id())
		if found && earlier.(pulledMessage).attempt() < m.attempt() {
			c.tryVoid(ctx, anyNode(), earlier.(pulledMessage))
		}
		// If that receipt has ended the lease all the same, a message that fails now is never booked.
		if found && m.attempt() == 2 || c.app.fails() || rand.IntN(100) < 2 || dies && rand.IntN(2) == 0 {
			c.given.Store(m.id(), m)
			failed = append(failed, m)
			continue
		}
		c.record.book(pulled, m.id(), m.Body)
		done = append(done, m)
	}
	if dies {
		c.abandoned.Add(int64(len(batch)))
		return
	}
	c.nacked.Add(int64(len(failed)))
	c.answer(ctx, anyNode(), "ack", done...)
	expired, _ := c.answer(ctx, anyNode(), "nack", failed...)
	for _, m := range failed {
		// Nothing but its own receipt, a loss or a wrong clock ends a lease early.
		before := m.askedAt.Add(-patience)
		isEarly := slices.Contains(expired, m.Receipt) && time.Since(m.askedAt) < leaseTime-100*time.Millisecond
		if isEarly && !c.record.since(&c.record.losses, before) && !c.record.since(&c.record.clockSteps, before) {
			c.record.note(func() { c.record.breaches.breach(voidReceipts, "something else has ended the lease on "+m.id()) })
		}
	}
}

// call reports whether the gateway has answered with 200.
func (c *consumers) call(ctx context.Context, n *node, source, operation, body string, answer any) bool {
	c.traffic.pass()
	r := request{path: "/pull/" + source + "/pulled/" + operation, body: body}
	r.header = testenv.Header("Authorization", "Bearer "+pullToken+source)
	a := c.post(ctx, n, r)
	if a.Status != 0 && (a.Status != http.StatusOK || json.Unmarshal([]byte(a.Body), answer) != nil) {
		c.wrongAnswer("a consumer", r, a)
	}
	return a.Status == http.StatusOK
}

func (c *consumers) lease(ctx context.Context, n *node, source, lasts string) []pulledMessage {
	var answer struct{ Messages []pulledMessage }
	askedAt := time.Now()
	c.call(ctx, n, source, "lease?max=50&wait=1s&for="+lasts, "", &answer)
	for i := range answer.Messages {
		answer.Messages[i].source, answer.Messages[i].askedAt = source, askedAt
	}
	return answer.Messages
}

// answer sends an ack or a nack once. If that is lost, the leases run out.
func (c *consumers) answer(ctx context.Context, n *node, operation string, messages ...pulledMessage) (expired []string, ok bool) {
	if len(messages) == 0 {
		return nil, false
	}
	var body struct {
		Receipts []string `json:"receipts"`
	}
	for _, m := range messages {
		body.Receipts = append(body.Receipts, m.Receipt)
	}
	text, _ := json.Marshal(body) //nolint:errchkjson // Strings cannot fail.
	var answer struct{ Expired []string }
	ok = c.call(ctx, n, messages[0].source, operation, string(text), &answer)
	return answer.Expired, ok
}

// tryVoid acknowledges a lease that has ended. Only a store that has forgotten that end may take the receipt.
func (c *consumers) tryVoid(ctx context.Context, n *node, m pulledMessage) {
	if c.record.since(&c.record.losses, m.askedAt) {
		return
	}
	switch expired, ok := c.answer(ctx, n, "ack", m); {
	case !ok:
	case slices.Contains(expired, m.Receipt):
		c.void.Add(1)
	default:
		c.record.note(func() {
			c.record.breaches.breach(voidReceipts, fmt.Sprintf("the receipt of attempt %d at %s was taken", m.attempt(), m.id()))
		})
	}
}
