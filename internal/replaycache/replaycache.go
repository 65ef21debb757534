// Package replaycache answers replays of recently stored requests from Redis. The cache can say "seen", but never
// "new", so losing it affects only speed.
package replaycache

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"sync/atomic"
	"time"

	"github.com/valkey-io/valkey-go"

	"github.com/postern/postern/internal/job"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/redisurl"
	"github.com/postern/postern/internal/telemetry"
)

const (
	// maxLifetime is the longest that an entry is kept.
	maxLifetime = 10 * time.Minute
	// lookupWait is the most that a slow cache adds to an answer.
	lookupWait = 50 * time.Millisecond
	// maxLookups is below the size of the client's own queue, because a wait for that queue has no limit.
	maxLookups = 256
	maxUnsaved = 4096
	serverWait = time.Second
)

// A Store is the store behind the cache.
type Store interface {
	Accept(ctx context.Context, a model.Arrival) (model.Receipt, error)
	CacheKey(a *model.Arrival) (key [sha256.Size]byte, ok bool)
}

// A Cache is in front of a store. It is bypassed until Run has connected it.
type Cache struct {
	store    Store
	reporter *telemetry.Cache

	options atomic.Pointer[valkey.ClientOption]
	// moved tells Run that the options have changed.
	moved    chan struct{}
	link     atomic.Pointer[link]
	lifetime atomic.Int64
	lookups  chan struct{}
	unsaved  chan entry
}

// A link is a client that has not failed yet.
type link struct {
	valkey.Client
	fail context.CancelCauseFunc
}

type entry struct{ key, id string }

// New returns a cache that Run has yet to connect.
func New(url string, store Store, reporter *telemetry.Cache) (*Cache, error) {
	options, err := redisurl.Parse(url, serverWait)
	c := &Cache{
		store: store, reporter: reporter, moved: make(chan struct{}, 1),
		lookups: make(chan struct{}, maxLookups), unsaved: make(chan entry, maxUnsaved),
	}
	c.options.Store(&options)
	c.Retain(0)
	return c, err
}

// Move makes the cache connect again, at another URL or with another password.
func (c *Cache) Move(url string) error {
	options, err := redisurl.Parse(url, serverWait)
	if err != nil {
		return err
	}
	c.options.Store(&options)
	select {
	case c.moved <- struct{}{}:
	default:
	}
	return nil
}

// Retain shortens the life of entries to suit a store that prunes dedupe keys after that time. 0 means never.
func (c *Cache) Retain(identityRetention time.Duration) {
	lifetime := cmp.Or(identityRetention/10, maxLifetime)
	c.lifetime.Store(int64(min(max(lifetime, time.Millisecond), maxLifetime)))
}

// Accept calls the store's Accept, unless the cache knows the request as a replay.
func (c *Cache) Accept(ctx context.Context, a model.Arrival) (model.Receipt, error) {
	// The key is computed before the commit. After it, the epoch might belong to a restored store without this event.
	sum, usable := c.store.CacheKey(&a)
	l := c.link.Load()
	if !usable || l == nil {
		c.reporter.Bypassed.Inc()
		return c.store.Accept(ctx, a)
	}
	key := "postern:seen:" + base64.RawURLEncoding.EncodeToString(sum[:18])
	if id, seen := c.lookUp(ctx, l, key); seen {
		return model.Receipt{Result: model.Replay, ID: id}, nil
	}
	receipt, err := c.store.Accept(ctx, a)
	if err == nil {
		select {
		case c.unsaved <- entry{key, receipt.ID}:
		default:
		}
	}
	return receipt, err
}

func (c *Cache) lookUp(ctx context.Context, l *link, key string) (id string, seen bool) {
	select {
	case c.lookups <- struct{}{}:
		defer func() { <-c.lookups }()
	default:
		c.reporter.Bypassed.Inc()
		return "", false
	}
	ctx, cancel := context.WithTimeout(ctx, lookupWait)
	defer cancel()
	id, err := l.Do(ctx, l.B().Get().Key(key).Build()).ToString()
	switch {
	case err == nil:
		c.reporter.Hits.Inc()
	case valkey.IsValkeyNil(err):
		c.reporter.Misses.Inc()
	default:
		c.reporter.Bypassed.Inc()
		c.link.CompareAndSwap(l, nil)
		l.fail(err)
	}
	return id, err == nil
}

// Run keeps a connection and saves entries, until ctx ends.
func (c *Cache) Run(ctx context.Context) {
	for ctx.Err() == nil {
		if err := c.serve(ctx); err != nil && ctx.Err() == nil {
			c.reporter.Failed(err)
			job.Sleep(ctx, time.Second)
		}
	}
}

// serve returns nil after Move.
func (c *Cache) serve(ctx context.Context) error {
	client, err := redisurl.Connect(*c.options.Load())
	if err != nil {
		return err
	}
	defer client.Close()
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	c.link.Store(&link{client, fail})
	defer c.link.Store(nil)
	for {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-c.moved:
			return nil
		case first := <-c.unsaved:
			if err := c.save(ctx, client, first); err != nil {
				return err
			}
			c.reporter.Worked()
		}
	}
}

func (c *Cache) save(ctx context.Context, client valkey.Client, e entry) error {
	var commands valkey.Commands
	lifetime := time.Duration(c.lifetime.Load())
	for {
		commands = append(commands, client.B().Set().Key(e.key).Value(e.id).Px(lifetime).Build())
		if len(c.unsaved) == 0 || len(commands) == maxLookups {
			break
		}
		e = <-c.unsaved
	}
	ctx, cancel := context.WithTimeout(ctx, serverWait)
	defer cancel()
	for _, result := range client.DoMulti(ctx, commands...) {
		if err := result.Error(); err != nil {
			return err
		}
	}
	return nil
}
