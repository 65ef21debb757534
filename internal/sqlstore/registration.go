package sqlstore

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync/atomic"

	"github.com/postern/postern/internal/model"
)

// A registry is what this process has told the store of its configuration.
//
// A failover or a restore can undo that. So each registration has a number, its
// generation, which every transaction checks before it does anything else.
type registry struct {
	// process names this process in the table of registrations.
	process int64
	// generation is that of the last registration, or 0 before the first.
	generation atomic.Int64
	// renewals counts the times that the registration was lost and made again.
	renewals atomic.Int64

	// lock is held while registering, and guards sources.
	lock chan struct{}
	// sources has each gateway's. A program may run several gateways on one store.
	sources map[string][]model.RegisteredSource
}

func newRegistry() *registry {
	return &registry{process: rand.Int64(), lock: make(chan struct{}, 1), sources: map[string][]model.RegisteredSource{}}
}

func (r *registry) acquire(ctx context.Context) (release func(), err error) {
	select {
	case r.lock <- struct{}{}:
		return func() { <-r.lock }, nil
	case <-ctx.Done():
		return nil, fmt.Errorf("wait for the configuration to be registered: %w", ctx.Err())
	}
}

var errRegistrationLost = errors.New("the store no longer has this node's configuration")

// Register is Configure for sources alone.
func (s *Store) Register(ctx context.Context, sources []model.RegisteredSource) (map[model.Route]model.DestinationID, error) {
	return s.Configure(ctx, model.Registration{Sources: sources})
}

// Configure records a configuration in one commit. One that is refused changes
// nothing. If the store later loses that commit, the sources and destinations are
// recorded again before any other write; see [Store.Renewals].
//
// It forgets nothing: a destination that the configuration lacks is still
// queued for until [Store.RemoveDestination], so that running an old or partial
// configuration cannot skip a delivery.
func (s *Store) Configure(ctx context.Context, c model.Registration) (map[model.Route]model.DestinationID, error) {
	release, err := s.registry.acquire(ctx)
	if err != nil {
		return nil, err
	}
	defer release()
	ids, err := s.register(ctx, c)
	if err == nil {
		s.registry.sources[c.Gateway] = c.Sources
	}
	return ids, err
}

// Renewals counts the times that the store lost this process's registration.
// After each, destinations may have other ids, so call Configure again.
func (s *Store) Renewals() int64 { return s.registry.renewals.Load() }

// renew registers again what was registered at that generation, unless another
// goroutine has done so.
func (s *Store) renew(ctx context.Context, generation int64) error {
	release, err := s.registry.acquire(ctx)
	if err != nil {
		return err
	}
	defer release()
	if s.registry.generation.Load() != generation {
		return nil
	}
	if _, err := s.register(ctx, model.Registration{}); err != nil {
		// Not wrapped: to the caller, even a refusal here is the store's failure.
		return fmt.Errorf("%w, and recording it again failed: %s", errRegistrationLost, err.Error())
	}
	return nil
}

// A registered configuration is one that a transaction has recorded.
type registered struct {
	ids        map[model.Route]model.DestinationID
	salts      map[string][]byte
	generation int64
	// lost is set if the store had lost the registration before it.
	lost bool
}

// register needs the registry's lock.
func (s *Store) register(ctx context.Context, c model.Registration) (map[model.Route]model.DestinationID, error) {
	// The job may outlive this call, so it gets copies.
	earlier := slices.Collect(maps.Values(s.registry.sources))
	knownSalts := map[string][]byte{}
	maps.Copy(knownSalts, s.db.Salts)
	s.mu.Lock()
	maps.Copy(knownSalts, s.salts)
	s.mu.Unlock()

	var done registered
	err := s.submit(ctx, alone, &job{registers: true, run: func(t *tx) (err error) {
		done, err = t.register(c, earlier, knownSalts)
		return err
	}})
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	maps.Copy(s.salts, done.salts)
	s.mu.Unlock()
	if s.db.KeepSalts != nil {
		maps.Copy(knownSalts, done.salts)
		s.db.KeepSalts(knownSalts)
	}
	s.registry.generation.Store(done.generation)
	if done.lost {
		s.registry.renewals.Add(1)
	}
	return done.ids, nil
}

func (t *tx) register(c model.Registration, earlier [][]model.RegisteredSource, knownSalts map[string][]byte) (done registered, err error) {
	done = registered{
		salts:      map[string][]byte{},
		generation: max(t.generation, t.storedGeneration) + 1,
		lost:       t.storedGeneration < t.generation,
	}
	if err := t.checkCopy(); err != nil {
		return done, err
	}
	if t.registrationLost() {
		if err := t.restoreSources(earlier, knownSalts, done.salts); err != nil {
			return done, err
		}
	}
	if done.ids, err = t.registerSources(c.Sources, knownSalts, done.salts); err != nil {
		return done, err
	}
	if c.Keys != nil {
		if err := t.checkKeys(c.Keys, done.salts); err != nil {
			return done, err
		}
	}
	if !t.shared {
		// The others were this file's earlier users.
		if _, err := t.exec(`DELETE FROM registrations`); err != nil {
			return done, err
		}
	}
	_, err = t.exec(`INSERT INTO registrations (process, generation) VALUES (?1, ?2) ON CONFLICT (process) DO UPDATE SET generation = ?2`,
		t.process, done.generation)
	return done, err
}

// registrationLost also holds if the stored generation is higher than ours. Then
// a registration that we took for failed was committed, and must be undone.
func (t *tx) registrationLost() bool { return t.generation != 0 && t.storedGeneration != t.generation }

func (t *tx) restoreSources(earlier [][]model.RegisteredSource, knownSalts, salts map[string][]byte) error {
	for _, sources := range earlier {
		if _, err := t.registerSources(sources, knownSalts, salts); err != nil {
			return err
		}
	}
	if t.storedGeneration > t.generation {
		return nil
	}
	return t.noteLoss(lostByFailover)
}

func (t *tx) checkKeys(keys model.KeyCheck, salts map[string][]byte) error {
	owners := map[string]model.KeyOwner{}
	for name, salt := range salts {
		owners[name] = model.SourceOwner(salt)
	}
	if err := t.meetKeys(keys.Refs(owners)); err != nil {
		return fmt.Errorf("record keys: %w", err)
	}
	book, err := readKeyBook(t.ctx, t)
	if err != nil {
		return fmt.Errorf("read keys: %w", err)
	}
	if err := keys.Check(book); err != nil {
		return model.Refusal(err.Error())
	}
	return nil
}
