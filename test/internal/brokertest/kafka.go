package brokertest

import (
	"context"
	"net/netip"
	"strconv"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/postern/postern/internal/testenv"
)

// A Kafka is one broker, whose Topic has three partitions. It makes a missing
// topic for any client that asks it to.
type Kafka struct {
	// Cluster is nil while the broker is stopped.
	Cluster *kfake.Cluster

	t       testing.TB
	address string
	options []kfake.Opt
	silence *kfake.FaultHandle
}

// NewKafka starts a broker. Messages works only if the options ask for no TLS
// and no login.
func NewKafka(t testing.TB, options ...kfake.Opt) *Kafka {
	t.Helper()
	k := &Kafka{t: t, address: testenv.FreeAddress(t)}
	k.options = append([]kfake.Opt{
		kfake.Ports(int(netip.MustParseAddrPort(k.address).Port())), kfake.DataDir(t.TempDir()), kfake.AllowAutoTopicCreation(),
	}, options...)
	k.Start()
	t.Cleanup(k.Stop)
	k.Create(defaultMaxBytes)
	return k
}

// Address returns the host and port.
func (k *Kafka) Address() string { return k.address }

// URL implements [Broker].
func (k *Kafka) URL() string { return "kafka://" + k.address + "/" + Topic }

// Start implements [Broker].
func (k *Kafka) Start() {
	k.t.Helper()
	k.Cluster = testenv.Must(kfake.NewCluster(k.options...))(k.t)
}

// Stop implements [Broker].
func (k *Kafka) Stop() {
	if k.Cluster != nil {
		k.Cluster.Close()
		k.Cluster = nil
	}
}

// Create implements [Broker].
func (k *Kafka) Create(maxBytes int32) {
	k.t.Helper()
	testenv.Check(k.t, k.Cluster.CreateTopic(Topic, 3, map[string]string{"max.message.bytes": strconv.Itoa(int(maxBytes))}))
}

// Delete implements [Broker].
func (k *Kafka) Delete() {
	k.t.Helper()
	testenv.Check(k.t, k.Cluster.DeleteTopic(Topic))
}

// Acknowledge implements [Broker].
func (k *Kafka) Acknowledge(on bool) {
	if on {
		k.silence.Remove()
		return
	}
	k.silence = k.Cluster.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Produce}, Err: kerr.NotEnoughReplicasAfterAppend, Count: -1})
}

// Count returns how many records are stored.
func (k *Kafka) Count() int {
	var n int64
	for _, partition := range k.Cluster.PartitionInfos(Topic) {
		n += partition.HighWatermark
	}
	return int(n)
}

// Messages implements [Broker].
func (k *Kafka) Messages() []Message {
	k.t.Helper()
	consumer := testenv.Must(kgo.NewClient(kgo.SeedBrokers(k.address), kgo.ConsumeTopics(Topic),
		kgo.DisableClientMetrics(), kgo.DisableFetchSessions()))(k.t)
	defer consumer.Close()
	ctx, cancel := context.WithTimeout(k.t.Context(), time.Minute)
	defer cancel()
	var messages []Message
	for count := k.Count(); len(messages) < count; {
		fetches := consumer.PollFetches(ctx)
		testenv.Check(k.t, fetches.Err())
		for _, record := range fetches.Records() {
			m := Message{Key: record.Key, Partition: record.Partition, Header: map[string]string{}, Body: string(record.Value)}
			for _, h := range record.Headers {
				m.Header[h.Key] = string(h.Value)
			}
			messages = append(messages, m)
		}
	}
	return messages
}
