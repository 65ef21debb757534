// Package natsdest publishes events to NATS JetStream, with the event's id as the message id.
package natsdest

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/postern/postern/inbox"
	"github.com/postern/postern/internal/delivery"
	"github.com/postern/postern/internal/delivery/envelope"
	"github.com/postern/postern/internal/spec"
)

// JetStream's error codes that the library has no names for.
const (
	codeUnavailable     jetstream.ErrorCode = 10008
	codeMessageTooLarge jetstream.ErrorCode = 10054
	codeHeaderTooLarge  jetstream.ErrorCode = 10097
)

var errTimedOut = errors.New("the connection was dropped, as an attempt on it got no answer in time")

// A Publisher publishes to one subject. It connects when it needs to.
type Publisher struct {
	broker  *spec.Broker
	clashes clashes

	mu   sync.Mutex
	conn *connection
}

// New returns a publisher that has no connection yet.
func New(b *spec.Broker) *Publisher { return &Publisher{broker: b} }

// Publish succeeds only on the stream's acknowledgement.
func (p *Publisher) Publish(ctx context.Context, d *inbox.Delivery, m envelope.Message) delivery.Result {
	c := p.connection()
	// The library ignores ctx while it writes, so only closing the socket ends a blocked attempt. That also keeps a
	// message from being sent after its attempt has timed out.
	defer context.AfterFunc(ctx, func() { c.end(errTimedOut) })()
	if err := c.await(); err != nil {
		return delivery.Result{Err: err}
	}
	msg := p.message(d, m)
	ack, err := c.js.PublishMsg(c.life, msg)
	switch {
	case err != nil:
		return p.failure(c.explain(err))
	case ack.Duplicate:
		return p.onDuplicate(c, d, msg, ack)
	}
	p.clashes.forget(d)
	return delivery.Result{Response: position(ack)}
}

// Disconnect closes the connection. A later Publish makes another.
func (p *Publisher) Disconnect() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.conn != nil {
		p.conn.end(nats.ErrConnectionClosed)
		<-p.conn.closed
	}
}

func (p *Publisher) connection() *connection {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.conn == nil || p.conn.life.Err() != nil {
		p.conn = connect(p.broker)
	}
	return p.conn
}

func (p *Publisher) message(d *inbox.Delivery, m envelope.Message) *nats.Msg {
	header := make(nats.Header, len(m.Headers)+1)
	for _, h := range m.Headers {
		// The server acts on these headers. For example, Nats-Rollup empties the stream.
		if !strings.HasPrefix(strings.ToLower(h.Name), "nats-") {
			header.Set(h.Name, h.Value)
		}
	}
	header.Set(jetstream.MsgIDHeader, d.ID)
	return &nats.Msg{Subject: p.broker.Topic, Header: header, Data: m.Body}
}

func (p *Publisher) failure(err error) delivery.Result {
	apiErr, fromStream := errors.AsType[*jetstream.APIError](err)
	refused := func(text string) delivery.Result { return delivery.Result{Refused: true, Err: errors.New(text)} }
	switch {
	case errors.Is(err, jetstream.ErrNoStreamResponse), errors.Is(err, jetstream.ErrInvalidJSAck):
		err = fmt.Errorf("no JetStream stream answers for the subject %s; create one that takes it, or correct url",
			p.broker.Topic)
	case errors.Is(err, nats.ErrMaxPayload):
		return refused("the message is too large for the server; raise its max_payload")
	case fromStream && apiErr.ErrorCode == codeMessageTooLarge:
		return refused("the message is too large for the stream; raise its max_msg_size")
	case fromStream && apiErr.ErrorCode == codeHeaderTooLarge:
		return refused("the message's headers are too large for JetStream")
	}
	return delivery.Result{Err: err}
}

func position(ack *jetstream.PubAck) string {
	return fmt.Sprintf("stream %s, sequence %d", ack.Stream, ack.Sequence)
}
