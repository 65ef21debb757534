package testenv

import (
	"context"
	"math/rand/v2"
	"net/http"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// A Storm sends a stream of events to three processes, each event to two of them
// at once, while it kills them in turn and crashes their database.
type Storm struct {
	Postgres *Postgres
	// Command returns a node that serves Path on an address.
	Command func(node int, listen string) *exec.Cmd
	Path    string
	// Events returns one object's bodies. Each is sent once the one before it has
	// been acknowledged.
	Events func(object int) []string
	Sign   func(body string) http.Header
}

const (
	stormNodes   = 3
	stormSenders = 8
	// Every fourth fault is the database's.
	stormFaults = 12
)

// Run returns each object's bodies, all acknowledged, once the queue in the
// database at url is empty.
func (s Storm) Run(t *testing.T, url string) [][]string {
	var addresses [stormNodes]string
	var nodes [stormNodes]*exec.Cmd
	start := func(i int) {
		command, log := s.Command(i, addresses[i]), new(Log)
		command.Stderr, nodes[i] = log, command
		Check(t, command.Start())
		t.Cleanup(func() {
			_ = command.Wait() // The test's context has ended it.
			if text := log.String(); t.Failed() {
				t.Logf("node %d:\n%s", i, text[max(0, len(text)-3000):])
			}
		})
	}
	for i := range nodes {
		addresses[i] = FreeAddress(t)
		start(i)
	}

	stream := &stream{Storm: s, t: t, addresses: addresses[:], transport: &http.Transport{MaxIdleConnsPerHost: stormSenders}}
	defer stream.transport.CloseIdleConnections()
	ctx, abandon := context.WithCancel(t.Context())
	var sending sync.WaitGroup
	defer sending.Wait()
	defer abandon()
	for range stormSenders {
		sending.Go(func() { stream.send(ctx) })
	}
	random := rand.New(rand.NewPCG(1, 2))
	for fault := range stormFaults + 1 {
		// Every node must be back, unaided, and the stream flowing.
		for i := range nodes {
			goal := stream.answered[i].Load() + 20 + random.Int64N(40)
			Eventually(t, "answers from "+addresses[i], func() bool { return stream.answered[i].Load() > goal })
		}
		switch i := fault % 4; {
		case fault == stormFaults:
		case i == stormNodes:
			s.crash(t)
		default:
			Check(t, nodes[i].Process.Kill())
			_ = nodes[i].Wait()
			start(i)
		}
	}
	stream.ending.Store(true)
	sending.Wait()
	s.awaitDrained(t, url)
	return stream.sent
}

func (s Storm) crash(t *testing.T) {
	if log := s.Postgres.Log(); strings.Contains(log, "deadlock") {
		t.Error(log)
	}
	s.Postgres.Crash()
	s.Postgres.Start()
}

// awaitDrained also waits out the leases of the nodes that were killed.
func (s Storm) awaitDrained(t *testing.T, url string) {
	db := Connect(t, url)
	var pending, events, retried int
	Eventually(t, "an empty queue", func() bool {
		Check(t, db.QueryRowContext(t.Context(), `SELECT count(*) FROM postern.queue`).Scan(&pending))
		return pending == 0
	})
	Check(t, db.QueryRowContext(t.Context(), `SELECT count(*), count(*) FILTER (WHERE attempts > 1) FROM postern.outcomes`).Scan(&events, &retried))
	t.Logf("%d faults, %d events, %d of them attempted more than once", stormFaults, events, retried)
}

type stream struct {
	Storm
	t         *testing.T
	addresses []string
	transport *http.Transport
	answered  [stormNodes]atomic.Int64
	ending    atomic.Bool

	mu   sync.Mutex
	sent [][]string
}

func (s *stream) send(ctx context.Context) {
	for turn := 0; !s.ending.Load() && ctx.Err() == nil; {
		s.mu.Lock()
		bodies := s.Events(len(s.sent))
		s.sent = append(s.sent, bodies)
		s.mu.Unlock()
		for _, body := range bodies {
			for ; ctx.Err() == nil && !s.offer(ctx, body, turn); turn++ {
				time.Sleep(20 * time.Millisecond)
			}
			turn++
			// An unpaced stream would only make the test longer.
			time.Sleep(20 * time.Millisecond)
		}
	}
}

// offer reports whether either of two nodes acknowledged the body.
func (s *stream) offer(ctx context.Context, body string, turn int) bool {
	var both sync.WaitGroup
	var acknowledged, fresh atomic.Int32
	for _, i := range []int{turn % stormNodes, (turn + 1) % stormNodes} {
		both.Go(func() {
			answer, err := Do(ctx, s.transport, http.MethodPost, "http://"+s.addresses[i]+s.Path, s.Sign(body), strings.NewReader(body))
			switch {
			case err != nil || answer.Status == http.StatusServiceUnavailable:
			case answer.Status != http.StatusOK:
				s.t.Errorf("%s got %d", body, answer.Status)
			default:
				s.answered[i].Add(1)
				if acknowledged.Add(1); answer.Body == "ok" && fresh.Add(1) > 1 {
					s.t.Errorf("%s was new to two nodes", body)
				}
			}
		})
	}
	both.Wait()
	return acknowledged.Load() > 0
}
