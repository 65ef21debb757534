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
	// Anyone can send an unknown key id, so fetchInterval limits the fetches that an attacker can cause.
	fetchInterval = 10 * time.Second
	fetchTimeout  = 3 * time.Second
	keySetMaxAge  = time.Hour
)

// A KeySet is a provider's JWKS. It is fetched on first use and cached. It is fetched again after an hour, or when a
// request has an unknown key id, but at most once in ten seconds. After a failed fetch, the cached keys stay in use.
type KeySet struct {
	fetch func(context.Context) ([]byte, error)

	mu        sync.Mutex
	keys      []PublicKey
	fetchedAt time.Time
	triedAt   time.Time
	lastErr   error
	running   chan struct{} // closed when the fetch under way ends
}

// NewKeySet returns a set that calls fetch for the JWKS text. The function must return once its context ends.
func NewKeySet(fetch func(context.Context) ([]byte, error)) *KeySet {
	return &KeySet{fetch: fetch}
}

// Keys returns the set's keys. If no key has the given id, it fetches the set first. An empty id matches any key. An
// error means that it is not known whether the provider has such a key. Ask the sender to retry; do not reject.
func (s *KeySet) Keys(ctx context.Context, id string) ([]PublicKey, error) {
	s.mu.Lock()
	keys, lastErr := s.keys, s.lastErr
	known := hasKey(keys, id)
	needed := !known || time.Since(s.fetchedAt) > keySetMaxAge
	started := needed && s.running == nil && time.Since(s.triedAt) >= fetchInterval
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
		// That fetch began before this request arrived, so the provider may have added the key since.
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
