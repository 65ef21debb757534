package gateway_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/postern/postern/inbox"
	"github.com/postern/postern/internal/admin/api"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/test/internal/apptest"
)

func TestPulling(t *testing.T) {
	t.Parallel()
	onEachStore(t, map[string]func(*testing.T, backend){
		"order":        testPullOrder,
		"retries":      testPullRetries,
		"receipts":     testReceipts,
		"pauses":       testPullPauses,
		"restart":      testLeaseOutlivesARestart,
		"payments":     testPulledPayments,
		"damage":       testPullWithholdsDamage,
		"erasure":      testNackIsErased,
		"failed batch": testFailedBatchCountsOnce,
		"large bodies": testPullLargeBodies,
	})
}

func startPulled(t *testing.T, b backend, more string) *rig {
	t.Helper()
	return start(t, b.setting()+source("provider: generic", keys, "object_id: invoice", "max_body: 20MiB", pulledWith(more)))
}

func testPullOrder(t *testing.T, b backend) {
	r := startPulled(t, b, "")
	r.leases("", 0)
	for _, body := range []string{payment("A", "finished"), payment("A", "confirming"), payment("B", "waiting"), payment("C", "waiting")} {
		r.accepts(body)
	}
	first := r.leases("max=2&for=1h", 2)
	if string(first[0].Body) != payment("A", "finished") || string(first[1].Body) != payment("B", "waiting") {
		t.Fatalf("the first batch has %s and %s", first[0].Body, first[1].Body)
	}
	r.settles("ack", r.leases("max=100", 1)...)

	// A's second event waits for the ack of its first.
	answer := r.waits(t.Context())
	r.settles("ack", first...)
	second := messagesOf(t, <-answer)
	if h := second[0].Headers; h["Postern-Sequence"] != "2" || h["Postern-Stale"] != "true" || h["traceparent"] == "" {
		t.Errorf("A's second event has %v", h)
	}
	r.settles("ack", second...)
	r.settled(model.Delivered, 4)
	testenv.Contains(t, r.metrics(), `postern_delivery_attempts_total{destination="batch",result="delivered",source="shop"} 4`)
}

func testPullRetries(t *testing.T, b backend) {
	r := startPulled(t, b, "retry: [10ms, 10ms]")
	r.accepts(payment("A", "waiting"))
	r.accepts(payment("A", "finished"))
	first := r.leases("for=1h", 1)
	page := r.visit(r.signIn(r.Token().Reveal()), http.MethodGet, "/events/"+first[0].Headers["webhook-id"])
	testenv.Contains(t, page.Body, "A consumer has it")
	r.pull("nack", `{"receipts":`+receiptsOf(first)+`,"error":"the\u0000 ledger is locked"}`).Want(t, http.StatusOK, `{"expired":[]}`+"\n")
	second := r.leases("wait=1m&for=100ms", 1)
	third := r.leases("wait=1m&for=100ms", 1)
	if id := first[0].Headers["webhook-id"]; third[0].Headers["webhook-id"] != id || third[0].Headers["Postern-Attempt"] != "3" {
		t.Errorf("the third attempt of %s has %v", id, third[0].Headers)
	}

	// No consumer asks, and the lease still ends.
	dead := r.settled(model.Dead, 1)[0]
	r.isTooLate(first[0], second[0], third[0])
	attempts := string(testenv.Must(json.Marshal(r.event(dead.ID)))(t))
	if !strings.Contains(attempts, "ledger is locked") || strings.Count(attempts, "the lease ran out") < 2 {
		t.Errorf("the attempts are %s", attempts)
	}
	r.settles("ack", r.leases("", 1)...)
	testenv.Contains(t, r.metrics(), `postern_delivery_attempts_total{destination="batch",result="failed",source="shop"} 2`,
		`postern_delivery_attempts_total{destination="batch",result="dead",source="shop"} 1`)

	ask[struct{}](r, "POST events/"+dead.ID+"/redeliver")
	r.settles("ack", r.leases("", 1)...)
	r.settled(model.Delivered, 2)
}

func testReceipts(t *testing.T, b backend) {
	const otherToken = "another-token-0123456789"
	r := start(t, b.setting()+source("provider: generic", keys,
		strings.Replace(pulledWith(""), "}]", "}, {name: other, pull: {token: "+otherToken+"}}]", 1)))
	r.accepts("1")
	r.accepts("2")
	mine := r.leases("for=1h", 2)
	testenv.Contains(t, r.do(http.MethodPost, "/pull/shop/other/lease?for=1h", bearer(otherToken), "").Body, "receipt")

	receipts := receiptsOf(mine)
	r.do(http.MethodPost, "/pull/shop/other/ack", bearer(otherToken), `{"receipts":`+receipts+`}`).
		Want(t, http.StatusOK, `{"expired":`+receipts+"}\n")
	for i := range mine[0].Receipt {
		changed := []byte(mine[0].Receipt)
		changed[i] = map[bool]byte{true: 'B', false: 'A'}[changed[i] == 'A']
		r.isTooLate(pulled{Receipt: string(changed)})
	}
	const half = 22
	r.isTooLate(pulled{Receipt: mine[0].Receipt[:half] + mine[1].Receipt[half:]}, pulled{}, pulled{Receipt: "?"})

	r.settles("ack", mine[0], mine[1], mine[0])
	r.isTooLate(mine...)
}

func testPullPauses(t *testing.T, b backend) {
	const held = `{"messages":[],"held":true}` + "\n"
	r := startPulled(t, b, "")
	r.accepts("1")
	before := r.leases("for=1h", 1)
	ask[struct{}](r, "POST sources/shop/pause")
	r.accepts("2")
	r.pull("lease", "").Want(t, http.StatusOK, held)
	r.settles("ack", before...)
	answer := r.waits(t.Context())
	ask[struct{}](r, "POST sources/shop/resume")
	r.settles("ack", messagesOf(t, <-answer)...)
	r.settled(model.Delivered, 2)

	testenv.Check(t, r.reload(b.setting()+source("provider: generic", keys, pulledWith("paused: true"))))
	r.accepts("3")
	r.pull("lease", "").Want(t, http.StatusOK, held)
}

func testLeaseOutlivesARestart(t *testing.T, b backend) {
	r := startPulled(t, b, "retry: []")
	r.accepts("1")
	messages := r.leases("for=1h", 1)
	answer := r.waits(t.Context())
	r.stop()
	if got := messagesOf(t, <-answer); len(got) != 0 {
		t.Errorf("the waiting consumer got %d messages", len(got))
	}
	r.run()
	r.leases("", 0)
	r.settles("ack", messages...)
	r.settled(model.Delivered, 1)
}

func testPulledPayments(t *testing.T, b backend) {
	r := start(t, b.setting()+source("provider: generic", keys, pulledWith("format: payment, retry: []")))
	next := func(want string) []pulled {
		t.Helper()
		messages := r.leases("wait=1m&for=1h", 1)
		var m inbox.PaymentMessage
		testenv.Check(t, json.Unmarshal(messages[0].Body, &m))
		if brief(m) != want {
			t.Fatalf("got %s, want %s", brief(m), want)
		}
		return messages
	}
	r.accepts(callback("p", "1042", "finished"))
	paid := next("p payment.paid 20.00")
	r.accepts(callback("p", "1042", "refunded"))
	r.settles("nack", paid...)
	r.settles("ack", next("p payment.refunded 0.00")...)

	// The dead letter comes after the refund, so it must not bring its old credit back.
	ask[struct{}](r, "POST events/"+paid[0].Headers["webhook-id"]+"/redeliver")
	next("p payment.paid 0.00")
}

func testPullWithholdsDamage(t *testing.T, b backend) {
	r := startPulled(t, b, "on_stale: skip")
	r.accepts(payment("A", "waiting"))
	b.exec(`UPDATE @payloads SET body = $1`, []byte("changed"))
	for _, status := range []string{"finished", "confirming", "refunded"} {
		r.accepts(payment("A", status))
	}
	for _, status := range []string{"finished", "refunded"} {
		messages := r.leases("", 1)
		if string(messages[0].Body) != payment("A", status) {
			t.Fatalf("got %s, want %s", messages[0].Body, status)
		}
		r.settles("ack", messages...)
	}
	r.settled(model.Dead, 1)
	r.settled(model.Skipped, 1)
}

func testNackIsErased(t *testing.T, b backend) {
	r := startPulled(t, b, "retry: [1ms, 1ms]")
	r.accepts(`{"event_id":"e","email":"ann@home.example"}`)
	for _, why := range []string{`"error":"no account for ann@home.example"`, `"error":"answered 500","http_status":500`} {
		r.pull("nack", `{"receipts":`+receiptsOf(r.leases("wait=1m&for=1h", 1))+`,`+why+`}`)
	}
	r.settles("ack", r.leases("wait=1m&for=1h", 1)...)
	ask[struct{}](r, "POST events/e/erase")
	var errors []string
	for _, attempt := range r.event("e").Deliveries[0].History {
		errors = append(errors, attempt.Error)
	}
	if got := strings.Join(errors, "|"); got != "the error was erased with the payload|answered 500|" {
		t.Errorf("after the erasure, the attempts' errors are %s", got)
	}
}

func testFailedBatchCountsOnce(t *testing.T, b backend) {
	r := start(t, b.setting()+"alerts: {delivery_failures: 3}\n"+source("provider: generic", keys, pulledWith("retry: [1ms, 1ms, 1h]")))
	const size = 4
	for i := range size {
		r.accepts(fmt.Sprintf(`{"event_id":"e%d"}`, i))
	}
	leaseAll := func(length string) []pulled {
		testenv.Eventually(t, "that all are due", func() bool {
			return !slices.ContainsFunc(r.events(""), func(e api.EventSummary) bool {
				return !e.Deliveries[0].LeasedUntil.IsZero() || time.Since(e.Deliveries[0].NextAttemptAt) < 20*time.Millisecond
			})
		})
		return r.leases("for="+length, size)
	}
	nack := func() {
		r.pull("nack", `{"receipts":`+receiptsOf(leaseAll("1h"))+`,"error":"no account for ann@home.example"}`)
	}
	nack()
	leaseAll("100ms")
	testenv.Eventually(t, "the end of the leases", func() bool { return strings.Count(r.log.String(), "the lease ran out") >= size })
	nack()

	testenv.Contains(t, r.fires("destination_failing").Summary, "The last 3 attempts")
	testenv.Contains(t, r.event("e0").Deliveries[0].History[0].Error, "ann@home.example")
	testenv.Eventually(t, "the alert's log line", func() bool { return strings.Contains(r.log.String(), "destination_failing") })
	if strings.Contains(r.log.String(), "ann@home.example") {
		t.Errorf("the log has a nack's text: %s", r.log)
	}
}

func testPullLargeBodies(t *testing.T, b backend) {
	r := startPulled(t, b, "")
	sizes := []int{3 << 20, 3 << 20, 17 << 20, 1}
	for i, size := range sizes {
		r.acceptsSoon("shop", strings.Repeat(string(rune('a'+i)), size))
	}
	for _, size := range sizes {
		if got := len(r.leases("max=100&wait=1m&for=1h", 1)[0].Body); got != size {
			t.Fatalf("got a body of %d bytes, want %d", got, size)
		}
	}
}

func TestPullingAcrossNodes(t *testing.T) {
	t.Parallel()
	const payments, steps = 30, 3
	yaml := "store: " + testenv.NewPostgres(t).Database(t) + "\n" +
		source("provider: generic", keys, "object_id: invoice", pulledWith("retry: [10ms]"))
	nodes := []*rig{start(t, yaml+"role: receive"), start(t, yaml)}

	answer := nodes[0].waits(t.Context())
	nodes[1].accepts("first")
	nodes[1].settles("ack", messagesOf(t, <-answer)...)

	var mu sync.Mutex
	got := map[string]string{}
	var consumers sync.WaitGroup
	ctx, finish := context.WithCancel(t.Context())
	defer consumers.Wait()
	defer finish()
	for i := range 4 {
		consumers.Go(func() {
			for {
				answer, err := nodes[i%2].tryPull(ctx, "lease?max=5&wait=1m&for=1h", "")
				var leased struct {
					Messages []pulled `json:"messages"`
				}
				if err != nil || json.Unmarshal([]byte(answer.Body), &leased) != nil {
					return
				}
				mu.Lock()
				for _, m := range leased.Messages {
					got[m.Headers["Postern-Object"]] += m.Headers["Postern-Sequence"]
				}
				mu.Unlock()
				// The ack goes to the other node.
				_, _ = nodes[(i+1)%2].tryPull(ctx, "ack", `{"receipts":`+receiptsOf(leased.Messages)+`}`)
			}
		})
	}
	for n := range payments * steps {
		nodes[n%2].accepts(payment(fmt.Sprint("P", n/steps), fmt.Sprint("step", n)))
	}
	nodes[0].settled(model.Delivered, 1+payments*steps)
	finish()
	consumers.Wait()
	for n := range payments {
		if sequences := got[fmt.Sprint("P", n)]; sequences != "123" {
			t.Errorf("payment %d came as %s", n, sequences)
		}
	}

	// The node that gave a lease is gone when it runs out.
	nodes[0].awaitWaiting(0)
	nodes[1].awaitWaiting(0)
	nodes[0].accepts("last")
	nodes[0].leases("for=500ms", 1)
	nodes[0].stop()
	nodes[1].settles("ack", nodes[1].leases("wait=1m&for=1h", 1)...)
}

// After the failover, the new event has the row number and the attempt number that the lost one had.
func TestReceiptIsVoidAfterAFailover(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	r := start(t, p.setting()+source("provider: generic", keys, pulledWith("")))
	p.lag()
	r.accepts("old")
	old := r.leases("for=1h", 1)
	p.failOver()
	r.acceptsSoon("shop", "new")
	r.awaitLoss()
	var answer testenv.Answer
	testenv.Eventually(t, "a lease", func() bool {
		answer = r.pull("lease?wait=1m&for=1h", "")
		return answer.Status == http.StatusOK
	})
	r.isTooLate(old...)
	r.settles("ack", messagesOf(t, answer)...)
	r.settled(model.Delivered, 1)
}

func TestDestinationChangesBetweenURLAndPull(t *testing.T) {
	t.Parallel()
	app := apptest.New(t, nil)
	pushed := source("provider: generic", keys, strings.Replace(to(app, ""), "name: app", "name: batch", 1))
	r := start(t, pushed)
	r.accepts("1")
	r.settled(model.Delivered, 1)
	r.pull("lease", "").Want(t, http.StatusNotFound, "no such source")

	testenv.Check(t, r.reload(source("provider: generic", keys, pulledWith(""))))
	answer := r.waits(t.Context())
	r.accepts("2")
	r.settles("ack", messagesOf(t, <-answer)...)
	r.accepts("3")
	r.leases("for=200ms", 1)

	testenv.Check(t, r.reload(pushed))
	r.settled(model.Delivered, 3)
	if got := app.Received(); len(got) != 2 || got[1].Body != "3" {
		t.Errorf("the app got %v", got)
	}
}

func TestPullRateLimit(t *testing.T) {
	t.Parallel()
	r := start(t, source("provider: generic", keys, pulledWith("rate_limit: 1/h")))
	r.accepts("1")
	r.accepts("2")
	r.leases("for=1h", 1)
	r.leases("wait=10ms", 0)
}
