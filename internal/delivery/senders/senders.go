// Package senders chooses the sender for each HTTP or broker destination, and keeps connections open across reloads.
package senders

import (
	"context"
	"slices"
	"sync"

	"github.com/postern/postern/inbox"
	"github.com/postern/postern/internal/delivery"
	"github.com/postern/postern/internal/delivery/envelope"
	"github.com/postern/postern/internal/delivery/httpdest"
	"github.com/postern/postern/internal/delivery/kafkadest"
	"github.com/postern/postern/internal/delivery/natsdest"
	"github.com/postern/postern/internal/httpx/httpclient"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/spec"
)

// A Pool holds the senders of the current configuration. It is not safe for concurrent use.
type Pool struct {
	clients httpclient.Pool
	links   []*link
}

// New returns an empty pool.
func New() *Pool { return new(Pool) }

// Configure returns a sender for each destination, in order. It connects to nothing. Senders that it returned before
// still finish their attempts.
func (p *Pool) Configure(destinations []*spec.Destination) []delivery.Sender {
	all := make([]delivery.Sender, len(destinations))
	var used []*link
	var apps []spec.Endpoint
	for i, d := range destinations {
		if d.Broker == nil {
			all[i] = httpdest.Sender{Client: p.clients.Get(d.Endpoint()), Destination: d}
			apps = append(apps, d.Endpoint())
			continue
		}
		l := p.link(d.Broker)
		all[i] = brokerSender{l, d}
		used = append(used, l)
	}
	p.keepOnly(used)
	p.clients.KeepOnly(apps)
	return all
}

// Close releases every connection. No attempt may be in progress.
func (p *Pool) Close() {
	p.keepOnly(nil)
	p.clients.KeepOnly(nil)
}

func (p *Pool) link(b *spec.Broker) *link {
	for _, l := range p.links {
		if l.broker.Equal(b) {
			return l
		}
	}
	l := newLink(b)
	p.links = append(p.links, l)
	return l
}

func (p *Pool) keepOnly(used []*link) {
	var kept []*link
	for _, l := range p.links {
		if slices.Contains(used, l) {
			kept = append(kept, l)
		} else {
			l.retire()
		}
	}
	p.links = kept
}

// A publisher connects to its broker when it needs to, also after Disconnect.
type publisher interface {
	// Publish keeps the contract of [delivery.Sender].
	Publish(ctx context.Context, d *inbox.Delivery, m envelope.Message) delivery.Result
	// Disconnect is never called during a Publish.
	Disconnect()
}

// A link is a publisher, shared by the destinations whose brokers are equal.
type link struct {
	broker    *spec.Broker
	publisher publisher

	mu       sync.Mutex
	attempts int
	retired  bool
}

func newLink(b *spec.Broker) *link {
	if b.Kind == spec.NATS {
		return &link{broker: b, publisher: natsdest.New(b)}
	}
	return &link{broker: b, publisher: kafkadest.New(b)}
}

// retire makes the link disconnect whenever it is idle. It stays usable, because a worker may start an attempt before
// it learns of a reload.
func (l *link) retire() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.retired = true
	if l.attempts == 0 {
		l.publisher.Disconnect()
	}
}

func (l *link) enter() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.attempts++
}

func (l *link) leave() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.attempts--
	if l.attempts == 0 && l.retired {
		l.publisher.Disconnect()
	}
}

type brokerSender struct {
	link        *link
	destination *spec.Destination
}

func (s brokerSender) Send(ctx context.Context, l *model.Lease) delivery.Result {
	message, err := envelope.Wrap(s.destination, l)
	if err != nil {
		return delivery.Result{Err: err}
	}
	s.link.enter()
	defer s.link.leave()
	return s.link.publisher.Publish(ctx, &l.Delivery, message)
}
