package sqlstore

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"

	"github.com/postern/postern/internal/model"
)

// Wakeups returns a channel that gets a value after a commit that queued
// something for the destination. It is meant for one receiver. Other nodes'
// commits are told only while [Store.Watch] runs, and some may be missed.
func (s *Store) Wakeups(id model.DestinationID) <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.wakeups[id] == nil {
		s.wakeups[id] = make(chan struct{}, 1)
	}
	return s.wakeups[id]
}

func (s *Store) wake(id model.DestinationID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	signal(s.wakeups[id])
}

func (s *Store) wakeAll() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, wakeup := range s.wakeups {
		signal(wakeup)
	}
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// announce follows a commit.
func (s *Store) announce(queued map[model.DestinationID]bool) {
	for id := range queued {
		s.wake(id)
	}
	if c := s.cluster; c.server != nil && len(queued) > 0 {
		c.mu.Lock()
		defer c.mu.Unlock()
		maps.Copy(c.untold, queued)
		signal(c.news)
	}
}

// notify is apart from the commits, because PostgreSQL commits transactions that
// notify one at a time.
func (c *cluster) notify(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-c.news:
		}
		c.mu.Lock()
		ids := slices.Collect(maps.Keys(c.untold))
		clear(c.untold)
		c.mu.Unlock()
		bounded, cancel := context.WithTimeout(ctx, sharedTimeout)
		_ = c.server.Notify(bounded, ids) // Workers also poll.
		cancel()
		sleep(ctx, notifyGap)
	}
}

func (s *Store) listen(ctx context.Context, log *slog.Logger) {
	c := s.cluster
	for ctx.Err() == nil {
		err := c.server.Listen(ctx, func() {
			c.listening.Store(true)
			s.wakeAll()
		}, s.wake)
		if c.listening.Store(false); errors.Is(err, ErrPooled) {
			log.Info("the database is behind a connection pooler, so other nodes' events are found by polling", "every", deafEvery.String())
			return
		}
		sleep(ctx, inspectEvery)
	}
}
