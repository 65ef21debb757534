package redis

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/valkey-io/valkey-go"

	"github.com/postern/postern/antireplay"
)

type claim struct {
	antireplay.Nonce
	// token identifies our own write, in case the server's reply is lost.
	token string
	// err is the result of the last try. It is final once done is closed.
	err     error
	settled bool
	done    chan struct{}
}

// Claim implements [antireplay.Store]. Claims that arrive during a round trip are sent together in the next one.
func (s *Store) Claim(ctx context.Context, n antireplay.Nonce) error {
	if s.cache.has(n) {
		return antireplay.ErrReplay
	}
	c := &claim{Nonce: n, done: make(chan struct{})}
	s.queue.Lock()
	if s.waiting == nil {
		go s.drain(context.WithoutCancel(ctx))
	}
	s.waiting = append(s.waiting, c)
	s.queue.Unlock()

	select {
	case <-c.done:
	case <-ctx.Done():
		return fmt.Errorf("redis: %w", ctx.Err())
	}
	switch {
	case c.err != nil && !errors.Is(c.err, antireplay.ErrReplay):
		return fmt.Errorf("redis: %w", c.err)
	case c.err == nil && time.Now().After(n.Expires):
		return errors.New("redis: the nonce has expired, so an earlier claim may have too")
	}
	s.cache.add(n)
	return c.err
}

func (s *Store) drain(ctx context.Context) {
	for {
		s.queue.Lock()
		batch := s.waiting
		s.waiting = make([]*claim, 0, len(batch))
		if len(batch) == 0 {
			s.waiting = nil
		}
		s.queue.Unlock()
		if len(batch) == 0 {
			return
		}
		s.settle(ctx, batch)
	}
}

func (s *Store) settle(ctx context.Context, batch []*claim) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	round := rand.Text()[:13]
	for i, c := range batch {
		c.token = round + strconv.Itoa(i)
	}
	open := slices.Clone(batch)
	for try := 0; try < 3 && len(open) > 0 && (try == 0 || ctx.Err() == nil); try++ {
		err := s.try(ctx, open, try > 0)
		open = slices.DeleteFunc(open, func(c *claim) bool { return c.settled })
		for _, c := range open {
			c.err = err
		}
	}
	for _, c := range batch {
		close(c.done)
	}
}

// try sends the claims once. It returns nil only if every claim has its final result.
func (s *Store) try(ctx context.Context, claims []*claim, again bool) (err error) {
	var lifetime time.Duration
	for _, c := range claims {
		lifetime = max(lifetime, c.Expires.Sub(c.SignedAt))
	}
	e := s.current.Load()
	if e == nil || again || lifetime > e.lifetime {
		e, err = s.check(ctx, lifetime)
		if err != nil {
			return err
		}
	}
	client, now := e.client, time.Now()
	sent, commands := make([]*claim, 0, len(claims)), make([]valkey.Completed, 0, len(claims)+2)
	for _, c := range claims {
		c.err = e.covers(c.Nonce)
		if c.err != nil {
			c.settled = true
			continue
		}
		set := client.B().Set().Key(c.key()).Value(c.token).Nx().PxMilliseconds(e.ttl(c, now))
		sent, commands = append(sent, c), append(commands, set.Build())
	}
	// These two reads follow the writes on the same connection. They show which server took the writes, and that the
	// server has lost nothing since the epoch began.
	commands = append(commands, client.B().Get().Key(epochKey).Build(), client.B().Info().Build())
	replies := client.DoMulti(ctx, commands...)
	if err := s.confirm(e, replies[len(sent)], replies[len(sent)+1]); err != nil {
		return err
	}
	for i, c := range sent {
		failure := replies[i].Error()
		if valkey.IsValkeyNil(failure) {
			failure = e.checkExisting(ctx, c, again)
		}
		c.err = failure
		c.settled = failure == nil || errors.Is(failure, antireplay.ErrReplay)
		if !c.settled {
			err = failure
		}
	}
	return err
}

// checkExisting handles a nonce that is already on the server. That is a replay, unless our own earlier try wrote it.
func (e *epoch) checkExisting(ctx context.Context, c *claim, again bool) error {
	if !again {
		return antireplay.ErrReplay
	}
	client := e.client
	holder, err := client.Do(ctx, client.B().Get().Key(c.key()).Build()).ToString()
	if err != nil {
		return err
	}
	if holder != c.token {
		return antireplay.ErrReplay
	}
	// Our earlier write may have had a shorter TTL.
	set := client.B().Set().Key(c.key()).Value(c.token).Xx().PxMilliseconds(e.ttl(c, time.Now()))
	return client.Do(ctx, set.Build()).Error()
}

// key is unambiguous, because audiences and clients have no space in their names.
func (c *claim) key() string { return "postern:nonce:" + c.Audience + " " + c.Client + " " + c.Value }

// ttl is a duration in milliseconds, so that the server's clock does not matter.
func (e *epoch) ttl(c *claim, now time.Time) int64 {
	return max(c.SignedAt.Add(e.lifetime).Sub(now).Milliseconds(), 0) + 1
}
