package brokertest

import (
	"errors"
	"net/netip"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/postern/postern/internal/testenv"
)

const stream = "PAYMENTS"

// A NATS is a server with one stream, which takes Topic and the subjects below it.
type NATS struct {
	t       testing.TB
	address string
	options *server.Options
	login   []nats.Option

	server *server.Server
	conn   *nats.Conn
	js     jetstream.JetStream
}

// NewNATS starts a server. Login is what the test's own client needs under
// those options.
func NewNATS(t testing.TB, options *server.Options, login ...nats.Option) *NATS {
	t.Helper()
	n := &NATS{t: t, address: testenv.FreeAddress(t), options: options, login: login}
	options.Host, options.Port = "127.0.0.1", int(netip.MustParseAddrPort(n.address).Port())
	options.JetStream, options.StoreDir, options.NoLog, options.NoSigs = true, t.TempDir(), true, true
	// A busy machine must not look like a silent client.
	options.AuthTimeout, options.TLSTimeout = 60, 60
	n.Start()
	t.Cleanup(n.Stop)
	n.Create(defaultMaxBytes)
	return n
}

// Address returns the host and port.
func (n *NATS) Address() string { return n.address }

// URL implements [Broker].
func (n *NATS) URL() string { return "nats://" + n.address + "/" + Topic }

// Start implements [Broker].
func (n *NATS) Start() {
	n.t.Helper()
	n.server = testenv.Must(server.NewServer(n.options.Clone()))(n.t)
	n.server.Start()
	if !n.server.ReadyForConnections(time.Minute) {
		n.t.Fatal("the NATS server did not start")
	}
	own := []nats.Option{nats.InProcessServer(n.server), nats.NoReconnect(), nats.Timeout(time.Minute)}
	n.conn = testenv.Must(nats.Connect(n.address, append(own, n.login...)...))(n.t)
	n.js = testenv.Must(jetstream.New(n.conn, jetstream.WithDefaultTimeout(time.Minute)))(n.t)
}

// Stop implements [Broker].
func (n *NATS) Stop() {
	n.conn.Close()
	n.server.Shutdown()
	n.server.WaitForShutdown()
}

// Create implements [Broker].
func (n *NATS) Create(maxBytes int32) {
	n.t.Helper()
	testenv.Must(n.js.CreateStream(n.t.Context(), jetstream.StreamConfig{
		Name: stream, Subjects: []string{Topic, Topic + ".>"}, MaxMsgSize: maxBytes, Duplicates: time.Hour, AllowRollup: true,
	}))(n.t)
}

// Delete implements [Broker].
func (n *NATS) Delete() {
	n.t.Helper()
	testenv.Check(n.t, n.js.DeleteStream(n.t.Context(), stream))
}

// Acknowledge implements [Broker].
func (n *NATS) Acknowledge(on bool) {
	n.t.Helper()
	config := n.Stream().CachedInfo().Config
	config.NoAck = !on
	testenv.Must(n.js.UpdateStream(n.t.Context(), config))(n.t)
}

// Stream returns the stream as it is now.
func (n *NATS) Stream() jetstream.Stream {
	n.t.Helper()
	return testenv.Must(n.js.Stream(n.t.Context(), stream))(n.t)
}

// Messages implements [Broker].
func (n *NATS) Messages() []Message {
	n.t.Helper()
	var messages []Message
	s := n.Stream()
	for before := range s.CachedInfo().State.LastSeq {
		stored, err := s.GetMsg(n.t.Context(), before+1)
		if errors.Is(err, jetstream.ErrMsgNotFound) {
			continue
		}
		testenv.Check(n.t, err)
		m := Message{Header: map[string]string{}, Body: string(stored.Data)}
		for name := range stored.Header {
			m.Header[name] = stored.Header.Get(name)
		}
		messages = append(messages, m)
	}
	return messages
}

// Connections returns the ids of Postern's open connections.
func (n *NATS) Connections() []uint64 {
	n.t.Helper()
	var ids []uint64
	for _, c := range testenv.Must(n.server.Connz(nil))(n.t).Conns {
		if c.Name == "postern" {
			ids = append(ids, c.Cid)
		}
	}
	return ids
}
