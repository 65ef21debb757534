//go:build linux

package bench

import (
	"bufio"
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"hash"
	"io"
	"net"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

const (
	secret    = "whsec_bench"
	bodyBytes = 1024
	// never is a limit that no load reaches.
	never = 1 << 60
)

// A load is distinct events, signed as Stripe. Each connection sends its next one
// when the last has been answered.
type load struct {
	connections int
	// It ends with whichever comes first.
	lasts  time.Duration
	events int64
	// payment, unless it is empty, is the one that all events are about.
	payment string
	forged  bool
	// orders makes each event pay an order of its own.
	orders bool
	// hints sends made-up ids to the source "hints" instead.
	hints bool
}

// An outcome holds the time of each answer, by status. Status 0 is no answer.
type outcome struct {
	started time.Time
	took    time.Duration
	answers map[int][]time.Duration
}

func (o outcome) rate(status int) float64 { return float64(len(o.answers[status])) / o.took.Seconds() }

func quantile[T cmp.Ordered](values []T, q float64) (value T) {
	if len(values) == 0 {
		return value
	}
	return slices.Sorted(slices.Values(values))[int(q*float64(len(values)-1))]
}

func median[T cmp.Ordered](values []T) T { return quantile(values, 0.5) }

func (l load) run(ctx context.Context, address string) outcome {
	o := outcome{started: time.Now(), answers: map[int][]time.Duration{}}
	var left atomic.Int64
	left.Store(cmp.Or(l.events, never))
	lasts := cmp.Or(l.lasts, never)
	var mu sync.Mutex
	var all sync.WaitGroup
	for range l.connections {
		all.Go(func() {
			c := l.newClient(address)
			defer c.hangUp()
			for time.Since(o.started) < lasts && left.Add(-1) >= 0 {
				c.next()
				start := time.Now()
				status := c.post(ctx)
				took := time.Since(start)
				mu.Lock()
				o.answers[status] = append(o.answers[status], took)
				mu.Unlock()
			}
		})
	}
	all.Wait()
	o.took = time.Since(o.started)
	return o
}

// A client rewrites one request in place, to leave the cores to the server.
type client struct {
	address string
	conn    net.Conn
	replies *bufio.Reader

	mac     hash.Hash
	request []byte
	// These are parts of the request. Names are what differs between events.
	timestamp, signature, body []byte
	names                      [][]byte
}

func (l load) newClient(address string) *client {
	const name, timestamp = "NNNNNNNNNNNNNNNNNNNNNNNN", "TTTTTTTTTT"
	signature := strings.Repeat("S", 2*sha256.Size)
	body := fmt.Sprintf(`{"id":"evt_%s","type":"charge.succeeded","data":{"object":{"id":"ch_%s","status":"succeeded"}},"note":"`,
		name, cmp.Or(l.payment, name))
	if l.orders {
		body = fmt.Sprintf(`{"id":"evt_%[1]s","type":"payment_intent.succeeded","livemode":true,"data":{"object":{"id":"pi_%[1]s",`+
			`"status":"succeeded","amount":2000,"amount_received":2000,"currency":"usd","metadata":{"order_id":"%[1]s"}}},"note":"`, name)
	}
	note := make([]byte, bodyBytes)
	_, _ = rand.Read(note) // It never fails.
	body += hex.EncodeToString(note)[:bodyBytes-len(body)-2] + `"}`
	source := "stripe"
	if l.hints {
		source, body = "hints", "id=tr_"+name
	}
	text := fmt.Sprintf("POST /hooks/"+source+" HTTP/1.1\r\nHost: %s\r\nContent-Type: application/json\r\nContent-Length: %d\r\n"+
		"Stripe-Signature: t=%s,v1=%s\r\n\r\n%s", address, len(body), timestamp, signature, body)

	key := secret
	if l.forged {
		key = "a guess"
	}
	c := &client{address: address, mac: hmac.New(sha256.New, []byte(key)), request: []byte(text)}
	part := func(at int, of string) []byte { return c.request[at : at+len(of)] }
	c.timestamp, c.signature = part(strings.Index(text, timestamp), timestamp), part(strings.Index(text, signature), signature)
	c.body = part(len(text)-len(body), body)
	for _, at := range regexp.MustCompile(name).FindAllStringIndex(text, -1) {
		c.names = append(c.names, part(at[0], name))
	}
	return c
}

func (c *client) next() {
	var buffer [sha256.Size]byte
	for _, name := range c.names {
		_, _ = rand.Read(buffer[:len(name)/2]) // It never fails.
		hex.Encode(name, buffer[:len(name)/2])
	}
	copy(c.timestamp, fmt.Sprint(time.Now().Unix()))
	c.mac.Reset()
	c.mac.Write(c.timestamp)
	c.mac.Write([]byte{'.'})
	c.mac.Write(c.body)
	hex.Encode(c.signature, c.mac.Sum(buffer[:0]))
}

func (c *client) post(ctx context.Context) (status int) {
	if c.conn == nil {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", c.address)
		if err != nil {
			return 0
		}
		c.conn, c.replies = conn, bufio.NewReader(conn)
	}
	_, _ = c.conn.Write(c.request) // The answer may have come already.
	reply, err := http.ReadResponse(c.replies, nil)
	if err == nil {
		if status = reply.StatusCode; status == http.StatusAccepted {
			status = http.StatusOK // A peer may answer so.
		}
		_, err = io.Copy(io.Discard, reply.Body)
		_ = reply.Body.Close()
	}
	if err != nil || reply.Close {
		c.hangUp()
	}
	return status
}

func (c *client) hangUp() {
	if c.conn != nil {
		_ = c.conn.Close()
		c.conn = nil
	}
}
