package kafkadest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"
	"golang.org/x/sync/semaphore"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/postern/postern/internal/spec"
)

const (
	// maxBytes fits the largest body in base64, so the topic's own limit decides what is too large. It also limits the
	// records of timed-out attempts that wait behind an unacknowledged record.
	maxBytes = 64 << 20
	// dialTimeout leaves an attempt the time to try another broker.
	dialTimeout = 4 * time.Second
	// metadataWait is the minimum time between two searches for a new leader.
	metadataWait = time.Second

	// An attempt takes one slot. To send its record in a batch of its own, it takes all slots.
	allSlots = math.MaxInt32
)

// A client is one idempotent producer. It is kept after a failure, so a timed-out record stays ahead of later ones.
type client struct {
	kafka *kgo.Client
	slots *semaphore.Weighted
	// healthy is set from a successful check until the next failure.
	healthy atomic.Bool
	topicID atomic.Pointer[[16]byte]
}

func newClient(b *spec.Broker) (*client, error) {
	options := []kgo.Opt{
		kgo.SeedBrokers(b.Servers...), kgo.ClientID("postern"), kgo.DisableClientMetrics(),
		kgo.DialTimeout(dialTimeout), kgo.MetadataMinAge(metadataWait),
		kgo.RequiredAcks(kgo.AllISRAcks()), kgo.ProducerLinger(0),
		kgo.ProducerBatchMaxBytes(maxBytes), kgo.MaxBufferedBytes(maxBytes),
		// Some consumers need an extra library for the default, Snappy.
		kgo.ProducerBatchCompression(kgo.NoCompression()),
	}
	if b.TLS != nil {
		options = append(options, kgo.DialTLSConfig(b.TLS))
	}
	switch user, password := b.Login.Username, b.Login.Password.Reveal(); b.Login.SASL {
	case spec.Plain:
		options = append(options, kgo.SASL(plain.Auth{User: user, Pass: password}.AsMechanism()))
	case spec.ScramSHA256:
		options = append(options, kgo.SASL(scram.Auth{User: user, Pass: password}.AsSha256Mechanism()))
	case spec.ScramSHA512:
		options = append(options, kgo.SASL(scram.Auth{User: user, Pass: password}.AsSha512Mechanism()))
	}
	kafka, err := kgo.NewClient(options...)
	if err != nil {
		return nil, err
	}
	return &client{kafka: kafka, slots: semaphore.NewWeighted(allSlots)}, nil
}

// produce returns the record as stored. A broker refuses a whole batch because of one record, or of their total size.
// So after a refusal, the record is sent again in a batch of its own.
func (c *client) produce(ctx context.Context, record kgo.Record) (*kgo.Record, error) {
	stored, err := c.produceWithSlots(ctx, record, 1)
	if refusal(err) {
		return c.produceWithSlots(ctx, record, allSlots)
	}
	return stored, err
}

func (c *client) produceWithSlots(ctx context.Context, record kgo.Record, slots int64) (*kgo.Record, error) {
	if err := c.slots.Acquire(ctx, slots); err != nil {
		return nil, err
	}
	defer c.slots.Release(slots)
	for {
		// Once ctx ends, the library drops a record that it has not sent. It retries a record that it has sent until a
		// broker answers, and ProduceSync would wait for that.
		sent, done := record, make(chan error, 1)
		c.kafka.Produce(ctx, &sent, func(_ *kgo.Record, err error) { done <- err })
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case err := <-done:
			// When another attempt's record is dropped, all records behind it fail too. Then this one is sent again.
			dropped := errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled)
			if !dropped || ctx.Err() != nil {
				return &sent, err
			}
		}
	}
}

// After errRecreated, a new client is needed. The Kafka library never writes to a new topic with an old one's name.
var errRecreated = errors.New("the topic was deleted and made again")

// check finds out why a record could not be produced, unless the client is healthy. The producer itself would retry
// silently until the attempt times out.
func (c *client) check(ctx context.Context, topic string) error {
	if c.healthy.Load() {
		return nil
	}
	// A request can wait behind another's handshake, whatever its context.
	done := make(chan error, 1)
	go func() { done <- c.findTopic(ctx, topic) }()
	select {
	case <-ctx.Done():
		return ctx.Err()
	case err := <-done:
		c.healthy.Store(err == nil)
		return err
	}
}

func (c *client) findTopic(ctx context.Context, topic string) error {
	// Unlike other requests, Ping tries each broker only once.
	switch err := c.kafka.Ping(ctx); {
	case errors.Is(err, io.EOF), errors.Is(err, syscall.ECONNRESET):
		return errors.New("connect to Kafka: the broker hung up; check tls, sasl, username and password")
	case err != nil:
		return fmt.Errorf("connect to Kafka: %w", err)
	}
	request := kmsg.NewPtrMetadataRequest()
	request.Topics, request.AllowAutoTopicCreation = []kmsg.MetadataRequestTopic{{Topic: &topic}}, false
	response, err := request.RequestWith(ctx, c.kafka)
	if err != nil {
		return fmt.Errorf("look up the topic: %w", err)
	}
	for _, found := range response.Topics {
		if err := kerr.ErrorForCode(found.ErrorCode); err != nil {
			return err
		}
		c.topicID.CompareAndSwap(nil, &found.TopicID)
		if *c.topicID.Load() != found.TopicID {
			return errRecreated
		}
	}
	return nil
}
