package kafkadest

import (
	"context"
	"errors"
	"math"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"
	"golang.org/x/sync/semaphore"

	"github.com/postern/postern/internal/spec"
)

const (
	// maxBytes has room for the largest body in base64, so that the topic's own
	// limit decides what is too large. It also bounds the records of timed-out
	// attempts that wait behind one whose fate is unknown.
	maxBytes = 64 << 20
	// dialTimeout leaves an attempt the time to try another broker.
	dialTimeout = 4 * time.Second
	// metadataWait is the least time between two searches for a new leader.
	metadataWait = time.Second

	// An attempt takes one turn, or all of them to send alone.
	allTurns = math.MaxInt32
)

// A client is one idempotent producer. It outlives failures, because it is what
// keeps a record that timed out ahead of those that follow it.
type client struct {
	kafka *kgo.Client
	turns *semaphore.Weighted
	// trusted is set from a passed check until the next failure.
	trusted atomic.Bool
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
	return &client{kafka: kafka, turns: semaphore.NewWeighted(allTurns)}, nil
}

// produce returns the record as stored. A broker refuses a whole batch for one
// record, or for their sum, so a refusal counts only if the record went alone.
func (c *client) produce(ctx context.Context, record kgo.Record) (*kgo.Record, error) {
	stored, err := c.produceInTurn(ctx, record, 1)
	if refusal(err) {
		return c.produceInTurn(ctx, record, allTurns)
	}
	return stored, err
}

func (c *client) produceInTurn(ctx context.Context, record kgo.Record, turns int64) (*kgo.Record, error) {
	if err := c.turns.Acquire(ctx, turns); err != nil {
		return nil, err
	}
	defer c.turns.Release(turns)
	for {
		// Once ctx ends, the library drops a record that it has not sent. One
		// that it has sent it repeats, in its place, until a broker answers;
		// ProduceSync would wait for that.
		sent, done := record, make(chan error, 1)
		c.kafka.Produce(ctx, &sent, func(_ *kgo.Record, err error) { done <- err })
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case err := <-done:
			// A dropped record takes with it all that wait in its partition.
			if bystander := ctx.Err() == nil && (errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled)); !bystander {
				return &sent, err
			}
		}
	}
}
