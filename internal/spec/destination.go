package spec

import (
	"bytes"
	"crypto/tls"
	"slices"
	"strings"
	"time"

	"github.com/postern/postern/inbox"
	"github.com/postern/postern/internal/signing"
	"github.com/postern/postern/keyring"
)

// A Destination is where a source's events go: an HTTP app, a broker, consumers that pull, or a Go function.
type Destination struct {
	Name, RenamedFrom string

	// URL is empty for a Go function and for pulling. A broker's URL holds no credentials.
	URL string
	// Auth is only for an HTTP app.
	Auth Auth
	// Broker is nil for an HTTP app.
	Broker *Broker
	// Pull is nil unless consumers fetch the events. Timeout is then the length of a lease.
	Pull *Pull
	// A Go function is one of these two.
	Handle   inbox.Handler
	HandleTx inbox.TxHandler
	// SigningKeys is empty if deliveries are not signed.
	SigningKeys signing.Keys
	CloudEvents bool
	// Payments is set if the destination gets payment messages instead of the provider's events.
	Payments bool

	// Types holds patterns of event types. It is nil to take every event.
	Types []string
	// Where maps fields to patterns, of which each field must hold one. It is nil to take every event.
	Where map[string][]string

	SkipStale bool
	Paused    bool

	// Retry holds the waits between attempts.
	Retry       []time.Duration
	Timeout     time.Duration
	Concurrency int
	// Rate is in attempts a second. 0 means no limit.
	Rate float64
	// The breaker opens for BreakerCooldown once the first attempts of BreakerFailures events in a row have failed.
	BreakerFailures int
	BreakerCooldown time.Duration
}

// Endpoint returns the address and the credentials of an HTTP app.
func (d *Destination) Endpoint() Endpoint {
	return Endpoint{URL: d.URL, Keys: d.SigningKeys, Auth: d.Auth}
}

// MaxConcurrency is the highest Concurrency that a destination may have.
const MaxConcurrency = 1024

// DefaultDestination has retries that span three days, so that an outage over a weekend loses nothing.
func DefaultDestination() Destination {
	const s, m, h = time.Second, time.Minute, time.Hour
	retry := []time.Duration{
		2 * s, 10 * s, m, 5 * m, 15 * m, 40 * m, h, 2 * h, 4 * h, 8 * h, 8 * h, 12 * h, 12 * h, 24 * h,
	}
	return Destination{
		Name: "app", Retry: retry, Timeout: 15 * s, Concurrency: 32, BreakerFailures: 10, BreakerCooldown: 5 * s,
	}
}

// A BrokerKind is the scheme of a broker's URL.
type BrokerKind string

// The kinds of broker.
const (
	NATS  BrokerKind = "nats"
	Kafka BrokerKind = "kafka"
)

// A Broker says where a destination publishes, and how it logs in.
type Broker struct {
	Kind BrokerKind
	// Servers holds at least one host and port.
	Servers []string
	// Topic is Kafka's topic or NATS's subject.
	Topic string
	// TLS is nil for a plain connection.
	TLS   *tls.Config
	Login BrokerLogin
}

// URL returns the broker's URL, without credentials.
func (b *Broker) URL() string {
	return string(b.Kind) + "://" + strings.Join(b.Servers, ",") + "/" + b.Topic
}

// Equal reports whether a connection that was made for one broker would serve the other.
func (b *Broker) Equal(other *Broker) bool {
	return b.URL() == other.URL() && b.Login.reveal() == other.Login.reveal() && equalTLS(b.TLS, other.TLS)
}

// equalTLS compares the fields that a configuration can set. Equal certificates have equal keys.
func equalTLS(a, b *tls.Config) bool {
	if a == nil || b == nil {
		return a == b
	}
	sameChain := func(x, y tls.Certificate) bool { return slices.EqualFunc(x.Certificate, y.Certificate, bytes.Equal) }
	return a.RootCAs.Equal(b.RootCAs) && slices.EqualFunc(a.Certificates, b.Certificates, sameChain)
}

// A SASL is a mechanism by which Kafka checks a password.
type SASL string

// The SASL mechanisms.
const (
	Plain       SASL = "plain"
	ScramSHA256 SASL = "scram-sha-256"
	ScramSHA512 SASL = "scram-sha-512"
)

// A BrokerLogin holds at most one of a password, a token and a seed.
type BrokerLogin struct {
	Username string
	Password keyring.Secret
	// SASL is set whenever Kafka is given a password.
	SASL  SASL
	Token keyring.Secret
	// Seed is a NATS user's NKey seed. A JWT may come with it.
	Seed, JWT keyring.Secret
}

func (l BrokerLogin) reveal() [6]string {
	return [6]string{l.Username, string(l.SASL), l.Password.Reveal(), l.Token.Reveal(), l.Seed.Reveal(), l.JWT.Reveal()}
}
