// Package redis keeps nonces in Redis or Valkey, so that several processes can guard one API. It supports a single
// server or a master behind sentinels, but not a cluster.
//
// Redis can lose keys. Each claim detects a flush, a restart, a failover or an eviction. The store then rejects
// timestamps up to that moment plus MaxDrift. It does the same on a server that it has never used. It cannot detect
// that single keys were deleted, or that two masters serve at once.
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

// timeout limits a batch of claims or a check, even if the caller's context allows more.
const timeout = 2 * time.Second

// A Config says where the server is.
type Config struct {
	// URL is redis://[user:password@]host:port[/db], or rediss:// for TLS. For sentinels, name one as the host and add
	// ?master_set=NAME&addr=ANOTHER. The user and password are the master's, and that user needs the ROLE command. Add
	// sentinel_password, and perhaps sentinel_username, if the sentinels ask for them.
	URL string
	// CacheSize is how many recent requests to remember in this process, at 8 bytes each. A replay of one of them is
	// rejected without a round trip.
	CacheSize int
	// InsecureAllowEviction allows a server that may evict unexpired nonces. Their requests could then be replayed.
	InsecureAllowEviction bool
}

// A Store is an [antireplay.Store].
type Store struct {
	// place is the URL without its login.
	place         string
	allowEviction bool
	cache         *cache

	checks singleflight.Group
	// current is nil until a check succeeds, and again after a check fails.
	current atomic.Pointer[epoch]
	// lastContact is kept even after a check fails.
	lastContact atomic.Pointer[contact]

	queue sync.Mutex
	// waiting is not nil while drain is running.
	waiting []*claim

	mu      sync.Mutex
	options valkey.ClientOption
	// next is nil unless a new login has yet to be accepted.
	next   *valkey.ClientOption
	client valkey.Client
	closed bool
}

// New returns a store that connects when it is first used.
func New(c Config) (*Store, error) {
	options, err := parse(c.URL)
	if err != nil {
		return nil, err
	}
	if c.CacheSize < 0 {
		return nil, errors.New("redis: the cache size must not be negative")
	}
	return &Store{
		place: redisurl.WithoutLogin(c.URL), options: options,
		allowEviction: c.InsecureAllowEviction, cache: newCache(c.CacheSize),
	}, nil
}

func parse(url string) (valkey.ClientOption, error) {
	options, err := redisurl.Parse(url, timeout)
	if err != nil {
		return options, fmt.Errorf("redis: the address %w", err)
	}
	// Use one pipelined connection, so that a batch's writes and its INFO go to the same server.
	options.ForceSingleClient = true
	options.BlockingPipeline = math.MaxInt
	options.ClientName = ""
	return options, nil
}

func (s *Store) connect() (valkey.Client, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil, valkey.ErrClosing
	}
	if s.next != nil {
		_ = s.adoptNext() // ChangeLogin has reported the first refusal.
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
	s.closed = true
	if s.client != nil {
		s.client.Close()
	}
	return nil
}
