package sqlstore

import (
	"context"
	"fmt"
	"time"
)

const (
	// stallAfter is how long a commit may take before the store counts as down.
	stallAfter = 5 * time.Second
	// probeBytes exceeds an ordinary commit, so that a nearly full disk does
	// not pass for a working one.
	probeBytes = 256 << 10
)

// Ready returns nil unless commits are failing or stalled. After a failure it
// tries one itself: a node that is not ready gets no traffic to prove itself on.
func (s *Store) Ready(ctx context.Context) error {
	if err := s.checkFiles(); err != nil {
		return err
	}
	w := s.writer
	w.mu.Lock()
	failure, busySince := w.failure, w.busySince
	w.mu.Unlock()
	if !busySince.IsZero() && time.Since(busySince) > stallAfter {
		return fmt.Errorf("a commit has been running for %s", time.Since(busySince).Round(time.Second))
	}
	if failure == nil && s.cluster.inTouch() == nil {
		return nil
	}
	if err := s.do(ctx, together, &job{run: (*tx).proveRoom}); err != nil {
		return fmt.Errorf("commits are failing: %w", err)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.failure = nil
	return nil
}

func (t *tx) proveRoom() error {
	if err := t.takeRoom(probeBytes); err != nil {
		return err
	}
	return t.probe(probeBytes)
}

// Recheck compares what this process remembers with the store, and registers the
// configuration again if the store has lost it. Commits do the same, so this is
// for a node that is idle. Call it about once a second.
func (s *Store) Recheck(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, sharedTimeout)
	defer cancel()
	if s.db.Disk != nil {
		if err := s.db.Disk.Check(); err != nil {
			return err
		}
		s.db.Disk.KeepReserve()
	}
	if s.Shared() {
		if err := s.checkSample(ctx); err != nil {
			return err
		}
	}
	damaged, err := hasDamage(ctx, s.reader)
	if err != nil {
		return err
	}
	s.damaged.Store(damaged)
	generation := s.registry.generation.Load()
	var stored int64
	if _, err := one(ctx, s.reader, []any{&stored}, `SELECT generation FROM registrations WHERE process = ?`, s.registry.process); err != nil {
		return err
	}
	if stored == generation {
		return nil
	}
	return s.do(ctx, together, &job{run: func(*tx) error { return nil }})
}
