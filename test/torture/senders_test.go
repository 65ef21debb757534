//go:build linux

package torture

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"math/big"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/postern/postern/internal/testenv"
)

const (
	senders  = 48
	accounts = 16
	// patience is longer than a gateway waits for its store.
	patience = 6 * time.Second
)

// A tally counts what was answered, to show that a run tried what it claims to.
type tally struct {
	repeats, forgeries, apiReplays, unavailable, unanswered atomic.Int64
	// These are about losses and damage.
	resent, madeGood, repaired atomic.Int64
}

// A request is as an eavesdropper would keep it.
type request struct {
	path, body string
	header     http.Header
	// key signed it, if it is for a gateway. api is its index, if it is for one.
	key int64
	api int
	at  time.Time
	// event is nil unless the body is that of a genuine event.
	event *event
}

// A sender is a provider, an API's client and an attacker of both.
type sender struct {
	*world
	random *rand.Rand
	// It remembers some requests, old and new.
	callbacks, calls []request
}

func (w *world) newSender(seed, number uint64) *sender {
	return &sender{world: w, random: rand.New(rand.NewPCG(seed, number))}
}

func (s *sender) chance(percent int) bool { return s.random.IntN(100) < percent }

// act does one of the things that a sender does.
func (s *sender) act(ctx context.Context) {
	switch n := s.random.IntN(100); {
	case n < 5:
		s.provider.sell(ctx, s.random.Uint64())
	case n < 60:
		s.pay(ctx, 1+s.random.IntN(6))
	case n < 70:
		if s.depositing.TryRLock() {
			defer s.depositing.RUnlock()
			s.deposit(ctx)
		}
	case n < 80 && len(s.callbacks) > 0:
		s.repeat(ctx, s.callbacks[s.random.IntN(len(s.callbacks))])
	case n < 90 || len(s.calls) == 0:
		s.call(ctx, s.random.IntN(len(apiNames)))
	default:
		s.offerCall(ctx, s.calls[s.random.IntN(len(s.calls))])
	}
}

func (s *sender) remember(among *[]request, r request) {
	if len(*among) < 64 {
		*among = append(*among, r)
	} else {
		// The low places are seldom taken, and so hold old requests.
		(*among)[max(s.random.IntN(64), s.random.IntN(64))] = r
	}
}

// choose avoids a node that is sitting on many requests, as a load balancer would.
func (s *sender) choose(nodes []*node) *node {
	first := s.random.IntN(len(nodes))
	for i := range nodes {
		if n := nodes[(first+i)%len(nodes)]; n.load.Load() < senders/2 {
			return n
		}
	}
	return nodes[first]
}

// post returns the zero answer if there was none, or 503.
func (w *world) post(ctx context.Context, n *node, r request) testenv.Answer {
	n.load.Add(1)
	defer n.load.Add(-1)
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	address := n.link.address
	if strings.HasPrefix(r.path, "/api") {
		address = n.apis[r.api]
	}
	answer, err := testenv.Do(ctx, w.transport, http.MethodPost, "http://"+address+r.path, r.header.Clone(), strings.NewReader(r.body))
	switch {
	case err != nil:
		w.tally.unanswered.Add(1)
	case answer.Status == http.StatusServiceUnavailable:
		w.tally.unavailable.Add(1)
	default:
		return answer
	}
	return testenv.Answer{}
}

// offer posts a request, and now and then a copy at the same moment.
func (s *sender) offer(ctx context.Context, nodes []*node, r request) []testenv.Answer {
	if s.traffic.pass(); !s.chance(10) {
		return []testenv.Answer{s.post(ctx, s.choose(nodes), r)}
	}
	answers := make([]testenv.Answer, 2)
	var both sync.WaitGroup
	for i := range answers {
		n := s.choose(nodes)
		both.Go(func() { answers[i] = s.post(ctx, n, r) })
	}
	both.Wait()
	return answers
}

func (w *world) wrongAnswer(what string, r request, a testenv.Answer) {
	w.record.note(func() {
		w.record.breaches.breach(rightAnswer, fmt.Sprintf("%s got %d %q: %s %.60s", what, a.Status, a.Body, r.path, r.body))
	})
}

// renewed notes that an event was called new once more. Only the checker can tell whether the store had lost it.
func (w *world) renewed(e event) {
	w.record.note(func() { w.record.renewals = append(w.record.renewals, renewal{e, time.Now()}) })
}

// mayRefuse reports whether a genuine callback has outlived its key or its window, or may have met a wrong clock.
func (w *world) mayRefuse(r request, a testenv.Answer) bool {
	return a.Status == http.StatusUnauthorized && (r.key != 0 && r.key <= w.withdrawnKey.Load() ||
		time.Since(r.at) > 5*time.Minute-time.Second || w.record.since(&w.record.clockSteps, r.at))
}

// insist signs and sends until a request is acknowledged, and returns that one.
func (s *sender) insist(ctx context.Context, nodes []*node, sign func() request) (r request, acknowledged bool) {
	for ; ctx.Err() == nil; time.Sleep(50 * time.Millisecond) {
		r = sign()
		fresh := r.event != nil && s.isAcknowledged(*r.event)
		for _, a := range s.offer(ctx, nodes, r) {
			switch {
			case a.Status == 0 || s.mayRefuse(r, a):
			case a.Status != http.StatusOK:
				s.wrongAnswer("a genuine event", r, a)
			case a.Body == "ok" && fresh && r.event != nil:
				acknowledged = true
				s.renewed(*r.event)
			case a.Body == "ok" && fresh && !s.record.since(&s.record.losses, r.at):
				s.wrongAnswer("each of two copies", r, a)
			default:
				acknowledged, fresh = true, fresh || a.Body == "ok"
			}
		}
		if acknowledged {
			break
		}
	}
	return r, acknowledged
}

func (w *world) isAcknowledged(e event) (is bool) {
	w.record.note(func() { is = !w.record.sent[e].acknowledged.IsZero() })
	return is
}

func hexMAC(secret, text string) string {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(text))
	return fmt.Sprintf("%x", mac.Sum(nil))
}

func callback(key int64, at time.Time, body string) request {
	return request{path: "/hooks/stripe", body: body, key: key, at: at, header: stripeHeader(secretOf(key), at, body)}
}

func stripeHeader(secret string, at time.Time, body string) http.Header {
	return testenv.Header("Stripe-Signature", fmt.Sprintf("t=%d,v1=%s", at.Unix(), hexMAC(secret, fmt.Sprint(at.Unix(), ".", body))))
}

func bodyOf(e event, memo string) string {
	return fmt.Sprintf(`{"id":"evt_%d_%d","type":"charge.updated","data":{"object":{"id":"ch_%[1]d","memo":%[3]q}}}`,
		e.payment, e.step, memo)
}

func (w *world) sign(e event, memo string) (body string) {
	body = bodyOf(e, memo)
	sum := sha256.Sum256([]byte(body))
	w.record.note(func() { w.record.signed[sum] = e })
	return body
}

// pay sends the events of a new payment.
func (s *sender) pay(ctx context.Context, steps int) {
	for e := (event{payment: int(s.payments.Add(1))}); e.step < steps; e.step++ {
		if s.chance(5) {
			s.forge(ctx, e)
		}
		s.send(ctx, e)
	}
}

func (s *sender) send(ctx context.Context, e event) {
	life := &sending{size: s.random.IntN(1500), began: time.Now()}
	if s.random.IntN(500) == 0 {
		life.size *= 100
	}
	s.record.note(func() { s.record.sent[e] = life })
	if r, ok := s.insist(ctx, s.gateways, s.signer(e)); ok {
		s.record.note(func() { life.acknowledged = time.Now() })
		s.acknowledged.Add(1)
		s.remember(&s.callbacks, r)
	}
}

// signer returns a function that signs an event that has been sent, with the key of the moment.
func (w *world) signer(e event) func() request {
	var size int
	w.record.note(func() { size = w.record.sent[e].size })
	body := w.sign(e, strings.Repeat("x", size))
	return func() request {
		r := callback(w.newestKey.Load(), time.Now(), body)
		r.event = &e
		return r
	}
}

// repeat replays an acknowledged request, or retries its event.
func (s *sender) repeat(ctx context.Context, r request) {
	if s.chance(50) {
		r = s.signer(*r.event)()
	}
	for _, a := range s.offer(ctx, s.gateways, r) {
		switch {
		case a.Status == http.StatusOK && a.Body == "duplicate":
			s.tally.repeats.Add(1)
		case a.Status == http.StatusOK:
			s.renewed(*r.event)
		case a.Status != 0 && !s.mayRefuse(r, a):
			s.wrongAnswer("a repeat", r, a)
		}
	}
}

// forgersKey is one that no gateway is given.
const forgersKey = 0

// forge tries to take the place of an event that is yet to be sent.
func (s *sender) forge(ctx context.Context, e event) {
	body, key, now := bodyOf(e, "forged"), s.newestKey.Load(), time.Now()
	altered := callback(key, now, bodyOf(e, "genuine"))
	altered.body = body
	forgeries := []request{
		callback(forgersKey, now, body), callback(s.deadKey.Load(), now, body), callback(key, now.Add(-2*longestStep), body), altered,
	}
	s.offerForgery(ctx, s.gateways, forgeries[s.random.IntN(len(forgeries))])
}

func (s *sender) offerForgery(ctx context.Context, nodes []*node, r request) {
	for _, a := range s.offer(ctx, nodes, r) {
		if a.Status == http.StatusUnauthorized {
			s.tally.forgeries.Add(1)
		} else if a.Status != 0 {
			s.wrongAnswer("a forgery", r, a)
		}
	}
}

// A deposit is paid, and perhaps reversed.
type deposit struct {
	id, account int
	wei         *big.Int
}

// Each request has a name of its own, which the ledger must see through. Exact
// repeats would put it in quarantine for a quarter of an hour.
func (s *sender) signDeposit(secret, kind string, d deposit) request {
	now := time.Now()
	body := fmt.Sprintf(`{"event_id":"%x","status":"%s","payment_id":"%d","order_id":"%d","currency":"ETH","amount":%s}`,
		s.random.Uint64(), kind, d.id, d.account, new(big.Rat).SetFrac(d.wei, big.NewInt(1e18)).FloatString(18))
	return request{path: "/hooks/deposits", body: body, at: now,
		header: testenv.Header("X-Timestamp", fmt.Sprint(now.Unix()), "X-Signature", hexMAC(secret, fmt.Sprint(now.Unix(), ".", body)))}
}

func (s *sender) book(ctx context.Context, kind string, d deposit) {
	s.insist(ctx, s.ledgers, func() request { return s.signDeposit(ledgerSecret, kind, d) })
}

func (s *sender) deposit(ctx context.Context) {
	d := deposit{id: int(s.payments.Add(1)), account: s.random.IntN(accounts), wei: big.NewInt(1 + s.random.Int64N(9e18))}
	if s.chance(10) {
		s.offerForgery(ctx, s.ledgers, s.signDeposit("a guess", "paid", deposit{d.id, d.account, big.NewInt(1)}))
	}
	kinds := []string{"paid"}
	if s.chance(30) {
		kinds = append(kinds, "reversed")
	}
	for _, kind := range kinds {
		s.book(ctx, kind, d)
	}
	if s.chance(20) {
		s.book(ctx, "paid", d)
	}
	s.record.note(func() {
		owed := &s.record.owed
		owed.deposits++
		if owed.entries += len(kinds); !slices.Contains(kinds, "reversed") {
			owed.balances[d.account].Add(&owed.balances[d.account], d.wei)
		}
	})
}

// call makes a signed API request. Its query tells the app its nonce.
func (s *sender) call(ctx context.Context, api int) request {
	now, nonce := time.Now(), fmt.Sprintf("%d%016x%016x", api, s.random.Uint64(), s.random.Uint64())
	r := request{path: "/api?" + nonce, api: api, at: now}
	signed := fmt.Sprintf("postern-v1\n%s\nk\n%d\n%s\nPOST\n%s\n\n\n%x", apiNames[api], now.Unix(), nonce, r.path, sha256.Sum256(nil))
	r.header = testenv.Header("X-Key-Id", "k", "X-Timestamp", fmt.Sprint(now.Unix()), "X-Nonce", nonce, "X-Signature",
		hexMAC(clientSecret, signed))
	s.offerCall(ctx, r)
	s.remember(&s.calls, r)
	return r
}

func (s *sender) offerCall(ctx context.Context, r request) {
	for _, a := range s.offer(ctx, s.gateways, r) {
		switch {
		case a.Status == http.StatusConflict:
			s.tally.apiReplays.Add(1)
		case a.Status/100 == 4 && !s.mayRefuse(r, a):
			s.wrongAnswer("a genuine call", r, a)
		}
	}
}
