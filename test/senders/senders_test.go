package senders_test

import (
	"context"
	"net"
	"slices"
	"testing"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/postern/postern/inbox"
	"github.com/postern/postern/internal/delivery"
	"github.com/postern/postern/internal/delivery/senders"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/spec"
	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/test/internal/brokertest"
)

func destination(kind spec.BrokerKind, address, topic string) []*spec.Destination {
	return []*spec.Destination{{Broker: &spec.Broker{Kind: kind, Servers: []string{address}, Topic: topic}}}
}

func send(ctx context.Context, s delivery.Sender, id string) error {
	return s.Send(ctx, &model.Lease{Delivery: inbox.Delivery{Event: inbox.Event{ID: id, Body: []byte("{}")}, Attempt: 1}}).Err
}

func TestConnectionsFollowTheConfiguration(t *testing.T) {
	t.Parallel()
	b, pool := brokertest.NewNATS(t, new(server.Options)), senders.New()
	configure := func(topic string) delivery.Sender {
		return pool.Configure(destination(spec.NATS, b.Address(), topic))[0]
	}
	closed := func() bool { return len(b.Connections()) == 0 }

	testenv.Check(t, send(t.Context(), configure("payments"), "1"))
	first := b.Connections()
	old := configure("payments")
	testenv.Check(t, send(t.Context(), old, "2"))
	if now := b.Connections(); len(first) != 1 || !slices.Equal(first, now) {
		t.Fatalf("the connections were %v and are %v, want the same one", first, now)
	}

	current := configure("payments.new")
	testenv.Eventually(t, "the unused connection to close", closed)
	testenv.Check(t, send(t.Context(), old, "3"))
	testenv.Eventually(t, "a late attempt's connection to close", closed)

	testenv.Check(t, send(t.Context(), current, "4"))
	pool.Close()
	testenv.Eventually(t, "the last connection to close", closed)
}

func TestAttemptOutlivesItsConfiguration(t *testing.T) {
	t.Parallel()
	b, pool := brokertest.NewKafka(t), senders.New()
	defer pool.Close()
	b.Acknowledge(false)
	sender, done := pool.Configure(destination(spec.Kafka, b.Address(), brokertest.Topic))[0], make(chan error, 1)
	go func() { done <- send(t.Context(), sender, "1") }()
	testenv.Eventually(t, "the record to arrive", func() bool { return b.Count() == 1 })
	pool.Configure(nil)
	b.Acknowledge(true)
	testenv.Check(t, <-done)
}

func TestAttemptAtASilentServerEndsWithItsContext(t *testing.T) {
	t.Parallel()
	for _, kind := range []spec.BrokerKind{spec.NATS, spec.Kafka} {
		listener, pool := testenv.Must(new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0"))(t), senders.New()
		ctx, cancel := context.WithCancel(t.Context())
		sender, done := pool.Configure(destination(kind, listener.Addr().String(), brokertest.Topic))[0], make(chan error, 1)
		go func() { done <- send(ctx, sender, "1") }()
		conn := testenv.Must(listener.Accept())(t)
		cancel()
		want := map[spec.BrokerKind]string{spec.NATS: "no answer in time", spec.Kafka: "context canceled"}[kind]
		if err := <-done; err == nil {
			t.Errorf("%s: the attempt succeeded", kind)
		} else {
			testenv.Contains(t, err.Error(), want)
		}
		pool.Close()
		testenv.Check(t, conn.Close())
		testenv.Check(t, listener.Close())
	}
}
