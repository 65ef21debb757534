package kafkadest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"syscall"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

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
