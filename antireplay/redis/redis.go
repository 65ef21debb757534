// Package redis keeps nonces in Redis or Valkey, so that several processes can
// guard one API. It takes a single server or a sentinel's master, not a cluster.
//
// Redis can lose keys. Each claim notices a flush, a restart, a failover or an
// eviction. The store then refuses timestamps up to that moment plus the drift,
// as it does on a server that it has never used. It cannot notice single keys
// being deleted, or two masters that serve at once.
package redis

import (
	"errors"
	"fmt"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/valkey-io/valkey-go"
	"golang.org/x/sync/singleflight"

	"github.com/postern/postern/internal/redisurl"
)

// timeout bounds a round of claims or a check, whatever their contexts allow.
const timeout = 2 * time.Second

// A Config says where the server is.
type Config struct {
	// URL is redis://[user:password@]host:port[/db], or rediss:// for TLS. For
	// sentinels, name one as the host and add ?master_set=NAME&addr=ANOTHER.
	// The user and password are the master's, and that user needs the ROLE command.
	// Add sentinel_password, and perhaps sentinel_username, if the sentinels ask for them.
	URL string
	// CacheSize is how many recent requests to remember here, at 8 bytes each,
	// to turn their replays away without a round trip.
	CacheSize int
	// InsecureAllowEviction uses a server that may drop live nonces to make room.
	InsecureAllowEviction bool
}

// A Store is an [antireplay.Store].
type Store struct {
	options       valkey.ClientOption
	allowEviction bool
	cache         *cache

	checks singleflight.Group
	// known is nil until a check has passed, and after one has failed.
	known atomic.Pointer[epoch]
	// lastContact outlives a failed check.
	lastContact atomic.Pointer[contact]

	queue sync.Mutex
	// waiting is not nil while a round is under way.
	waiting []*claim

	mu     sync.Mutex
	client valkey.Client
	closed bool
}

// New returns a store that connects when it is first used.
func New(c Config) (*Store, error) {
	options, err := redisurl.Parse(c.URL, timeout)
	if err != nil {
		return nil, fmt.Errorf("redis: the address %w", err)
	}
	if c.CacheSize < 0 {
		return nil, errors.New("redis: the cache size must not be negative")
	}
	// One pipelined connection, so that the server which takes a round's nonces also answers its INFO.
	options.ForceSingleClient = true
	options.BlockingPipeline = math.MaxInt
	options.ClientName = ""
	return &Store{options: options, allowEviction: c.InsecureAllowEviction, cache: newCache(c.CacheSize)}, nil
}

func (s *Store) connect() (valkey.Client, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil, valkey.ErrClosing
	}
	if s.client == nil {
		client, err := redisurl.Connect(s.options)
		if err != nil {
			return nil, err
		}
		s.client = client
	}
	return s.client, nil
}

// Close ends the connection.
func (s *Store) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed = true; s.client != nil {
		s.client.Close()
	}
	return nil
}
