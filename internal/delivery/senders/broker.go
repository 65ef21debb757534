package senders

import (
	"context"
	"sync"

	"github.com/postern/postern/inbox"
	"github.com/postern/postern/internal/delivery"
	"github.com/postern/postern/internal/delivery/envelope"
	"github.com/postern/postern/internal/delivery/kafkadest"
	"github.com/postern/postern/internal/delivery/natsdest"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/spec"
)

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
