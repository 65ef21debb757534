// Package redis keeps nonces in Redis or Valkey, so that several processes can
// guard one API. It takes a single server or a sentinel's master, not a cluster.
//
// Redis can lose keys. The store notices a flush, a restart or a failover, and
// then refuses timestamps up to that moment plus the drift; so it does, too, on a
// server that it has never used. It cannot notice single keys being deleted, or
// two masters that serve at once.
package redis

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/valkey-io/valkey-go"
	"golang.org/x/sync/singleflight"

	"github.com/postern/postern/antireplay"
)

// timeout bounds a claim or a check, whatever its context allows.
const timeout = 2 * time.Second

// A Config says where the server is.
type Config struct {
	// URL is redis://[user:password@]host:port[/db], or rediss:// for TLS. For
	// sentinels, name one as the host and add ?master_set=NAME&addr=ANOTHER.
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

	mu     sync.Mutex
	client valkey.Client
	closed bool
}

// New returns a store that connects when it is first used.
func New(c Config) (*Store, error) {
	options, err := valkey.ParseURL(c.URL)
	if err != nil || c.CacheSize < 0 {
		// The library's error would quote the password.
		return nil, errors.New("redis: want a URL such as redis://127.0.0.1:6379, and a cache size that is not negative")
	}
	// One pipelined connection, since it is a connection that a check vouches for.
	options.ForceSingleClient, options.PipelineMultiplex, options.AlwaysPipelining = true, -1, true
	options.DisableCache, options.DisableRetry, options.ClientName = true, true, ""
	options.Dialer.Timeout, options.Sentinel.Dialer.Timeout, options.Sentinel.TLSConfig = timeout, timeout, options.TLSConfig
	return &Store{options: options, allowEviction: c.InsecureAllowEviction, cache: newCache(c.CacheSize)}, nil
}

func (s *Store) connect() (valkey.Client, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil, valkey.ErrClosing
	}
	if s.client == nil {
		client, err := valkey.NewClient(s.options)
		if err != nil {
			if client != nil {
				client.Close()
			}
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

// Claim implements [antireplay.Store].
func (s *Store) Claim(ctx context.Context, n antireplay.Nonce) error {
	if s.cache.has(n) {
		return antireplay.ErrReplay
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	// The token tells our own write from another's if its reply is lost.
	token := rand.Text()[:13]
	var err error
	for try := range 3 {
		var settled bool
		if settled, err = s.claim(ctx, n, token, try > 0); settled || ctx.Err() != nil {
			break
		}
	}
	if err == nil && time.Now().After(n.Expires) {
		err = errors.New("the nonce has expired, so an earlier claim may have too")
	}
	if err == nil || errors.Is(err, antireplay.ErrReplay) {
		s.cache.add(n)
		return err
	}
	return fmt.Errorf("redis: %w", err)
}

// claim makes one try. Unless that settles it, the next begins with a check.
func (s *Store) claim(ctx context.Context, n antireplay.Nonce, token string, again bool) (settled bool, err error) {
	e, lifetime := s.known.Load(), n.Expires.Sub(n.SignedAt)
	if e == nil || again || lifetime > e.lifetime || time.Since(e.checkedAt) > checkEvery {
		if e, err = s.check(ctx, lifetime); err != nil {
			return false, err
		}
	}
	if err := e.covers(n); err != nil {
		return true, err
	}
	c, key := e.client, "postern:nonce:"+n.Audience+" "+n.Client+" "+n.Value
	// A duration, so that the server's clock does not matter.
	ttl := max(time.Until(n.SignedAt.Add(e.lifetime)).Milliseconds(), 0) + 1
	// The two reads follow the write on one connection. They show which server
	// took it, and that this had lost nothing since the epoch began.
	replies := c.DoMulti(ctx, c.B().Set().Key(key).Value(token).Nx().PxMilliseconds(ttl).Build(),
		c.B().Get().Key(epochKey).Build(), c.B().ClientGetname().Build())
	taken := valkey.IsValkeyNil(replies[0].Error())
	if err := replies[0].Error(); err != nil && !taken {
		return false, err
	}
	record, _ := replies[1].ToString()
	name, _ := replies[2].ToString()
	switch {
	case record != e.record || name != e.connection || lifetime > e.lifetime:
		return false, errors.New("the server changed during the claim")
	case !taken:
		return true, nil
	case !again:
		return true, antireplay.ErrReplay
	}
	// If the earlier write was ours, it may have been given a shorter life.
	holder, err := c.Do(ctx, c.B().Getex().Key(key).PxMilliseconds(ttl).Build()).ToString()
	if err == nil && holder != token {
		return true, antireplay.ErrReplay
	}
	return err == nil, err
}
