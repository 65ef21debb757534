// Package kafkadest publishes events to Kafka, with the object's id as the key.
package kafkadest

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/postern/postern/inbox"
	"github.com/postern/postern/internal/delivery"
	"github.com/postern/postern/internal/delivery/envelope"
	"github.com/postern/postern/internal/spec"
)

// A Publisher publishes to one topic. It connects when it needs to.
type Publisher struct {
	broker *spec.Broker

	mu      sync.Mutex
	current *client
}

// New returns a publisher that has no connection yet.
func New(b *spec.Broker) *Publisher { return &Publisher{broker: b} }

// Publish succeeds only once all in-sync replicas have the record.
func (p *Publisher) Publish(ctx context.Context, d *inbox.Delivery, m envelope.Message) delivery.Result {
	c, err := p.ready(ctx)
	if err != nil {
		return p.failure(err)
	}
	record := kgo.Record{Topic: p.broker.Topic, Value: m.Body, Headers: make([]kgo.RecordHeader, len(m.Headers))}
	if record.Value == nil {
		record.Value = []byte{} // Nil would be a tombstone.
	}
	if d.Object != "" {
		record.Key = []byte(d.Object)
	}
	for i, h := range m.Headers {
		record.Headers[i] = kgo.RecordHeader{Key: h.Name, Value: []byte(h.Value)}
	}
	stored, err := c.produce(ctx, record)
	if err != nil {
		if !refusal(err) {
			c.healthy.Store(false)
		}
		return p.failure(err)
	}
	return delivery.Result{Response: fmt.Sprintf("partition %d, offset %d", stored.Partition, stored.Offset)}
}

// Disconnect closes the connections, and drops the records of timed-out attempts. A later Publish connects again.
func (p *Publisher) Disconnect() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.current != nil {
		p.current.kafka.Close()
		p.current = nil
	}
}

// ready returns a client that is not known to be failing.
func (p *Publisher) ready(ctx context.Context) (*client, error) {
	c, err := p.client(nil)
	if err != nil {
		return nil, err
	}
	if err := c.check(ctx, p.broker.Topic); !errors.Is(err, errRecreated) {
		return c, err
	}
	c, err = p.client(c)
	if err != nil {
		return nil, err
	}
	return c, c.check(ctx, p.broker.Topic)
}

// client returns the current client, or a new one if the current client is the obsolete one.
func (p *Publisher) client(obsolete *client) (c *client, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.current == obsolete && obsolete != nil {
		obsolete.kafka.Close()
		p.current = nil
	}
	if p.current == nil {
		p.current, err = newClient(p.broker)
	}
	return p.current, err
}

func (p *Publisher) failure(err error) delivery.Result {
	result := delivery.Result{Err: err, Refused: refusal(err)}
	switch {
	case tooLarge(err):
		result.Err = errors.New("the message is too large for the topic; raise its max.message.bytes")
	case errors.Is(err, kerr.InvalidRecord):
		result.Err = errors.New("the broker found the record invalid; a compacted topic needs an object_id")
	case errors.Is(err, kerr.UnknownTopicOrPartition), errors.Is(err, kerr.UnknownTopicID):
		result.Err = fmt.Errorf("the topic %s does not exist; create it, or correct url", p.broker.Topic)
	case errors.Is(err, kerr.TopicAuthorizationFailed):
		result.Err = fmt.Errorf("not allowed to write to the topic %s; grant this user Write on it", p.broker.Topic)
	}
	return result
}

// refusal reports whether the broker refused the contents of a batch.
func refusal(err error) bool { return tooLarge(err) || errors.Is(err, kerr.InvalidRecord) }

func tooLarge(err error) bool {
	return errors.Is(err, kerr.MessageTooLarge) || errors.Is(err, kerr.RecordListTooLarge)
}
