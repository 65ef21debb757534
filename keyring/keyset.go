package keyring

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"
)

const (
	// Anyone can send an unknown key id, so this bounds the fetches that a
	// stranger can cause.
	fetchInterval = 10 * time.Second
	fetchTimeout  = 3 * time.Second
	keySetMaxAge  = time.Hour
)

// A KeySet is a provider's JWKS, fetched when first needed and cached. It is
// fetched again after an hour, or for a key id that it lacks, but at most once
// in ten seconds. A failed fetch leaves the cached keys in use.
type KeySet struct {
	fetch func(context.Context) ([]byte, error)

	mu        sync.Mutex
	keys      []PublicKey
	fetchedAt time.Time
	triedAt   time.Time
	lastErr   error
	running   chan struct{} // closed when the fetch under way ends
}

// NewKeySet returns a set that calls fetch for the JWKS text. The function
// must return once its context ends.
func NewKeySet(fetch func(context.Context) ([]byte, error)) *KeySet {
	return &KeySet{fetch: fetch}
}

// Keys returns the set's keys, after a fresh fetch if none has the given id.
// An empty id is satisfied by any key. An error means that we cannot tell now
// whether the provider has such a key, so the request should be retried, not
// refused.
func (s *KeySet) Keys(ctx context.Context, id string) ([]PublicKey, error) {
	s.mu.Lock()
	keys, lastErr := s.keys, s.lastErr
	known := hasKey(keys, id)
	started := (!known || time.Since(s.fetchedAt) > keySetMaxAge) && s.running == nil && time.Since(s.triedAt) >= fetchInterval
	if started {
		s.triedAt, s.running = time.Now(), make(chan struct{})
		go s.refresh(context.WithoutCancel(ctx))
	}
	running := s.running
	s.mu.Unlock()

	if known {
		return keys, nil
	}
	if running == nil {
		return nil, errors.Join(errors.New("the key set lacks this key and was fetched moments ago"), lastErr)
	}
	select {
	case <-running:
	case <-ctx.Done():
		return nil, fmt.Errorf("wait for the key set: %w", ctx.Err())
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.lastErr == nil && !started && !hasKey(s.keys, id) {
		// That fetch began before this request arrived, so it proves nothing.
		return nil, errors.New("the key set lacks this key and was being fetched")
	}
	return s.keys, s.lastErr
}

func hasKey(keys []PublicKey, id string) bool {
	return slices.ContainsFunc(keys, func(k PublicKey) bool { return id == "" || k.ID == "" || k.ID == id })
}

func (s *KeySet) refresh(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	var keys []PublicKey
	text, err := s.fetch(ctx)
	if err == nil {
		keys, err = parseJWKS(text)
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	if err != nil {
		s.lastErr = fmt.Errorf("fetch the key set: %w", err)
	} else {
		s.keys, s.fetchedAt, s.lastErr = keys, time.Now(), nil
	}
	close(s.running)
	s.running = nil
}
