// Package brokertest runs brokers on loopback, inside the test's process: the
// real NATS server, and franz-go's kfake for Kafka.
package brokertest

// Topic is the subject or topic that a new broker stores.
const Topic = "payments"

// A Broker is what tests of every kind need.
type Broker interface {
	// URL is that of Topic.
	URL() string
	// Messages returns all that is stored, in order for each key.
	Messages() []Message
	// Start follows Stop, on the same address and with the same data.
	Stop()
	Start()
	// Create makes Topic anew after Delete. It takes messages of up to maxBytes.
	Delete()
	Create(maxBytes int32)
	// Acknowledge(false) has the broker store messages without confirming them.
	Acknowledge(on bool)
}

// A Message is one that a broker has stored.
type Message struct {
	// Key is nil if there is none, as always on NATS.
	Key       []byte
	Partition int32
	// Header has its names as they were sent.
	Header map[string]string
	Body   string
}

// ID returns the message's webhook-id.
func (m Message) ID() string { return m.Header["webhook-id"] }

const defaultMaxBytes = 1 << 20
