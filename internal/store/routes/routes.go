// Package routes records the sources and destinations of a configuration. The store must know them, so that a node with
// an older or smaller configuration cannot skip a delivery.
package routes

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/store/audit"
	"github.com/postern/postern/internal/store/db"
	"github.com/postern/postern/internal/store/keystore"
)

// Options are what differs between the databases.
type Options struct {
	// BeforeUse runs at the start of each registration, and may refuse it.
	BeforeUse func(*db.Tx)
	// Encryption runs next, with the registration's Gateway and Encryption. It may refuse the registration too.
	Encryption func(t *db.Tx, gateway string, settings *model.Encryption)
	// Salts holds the salts that KeepSalts was last given, by the name of the source. They are kept outside the
	// database, so that events keep their ids if the database is lost. Both may be nil.
	Salts     map[string][]byte
	KeepSalts func(map[string][]byte)
}

// A Store records configurations.
type Store struct {
	db       *db.DB
	options  Options
	renewals atomic.Int64

	// lock is held during a registration, and guards sources.
	lock chan struct{}
	// sources holds those of each gateway. A program may run several gateways on one store.
	sources map[string][]model.RegisteredSource

	mu    sync.Mutex
	salts map[string][]byte
}

// New returns the store in a database.
func New(d *db.DB, options Options) *Store {
	s := &Store{
		db: d, options: options, lock: make(chan struct{}, 1),
		sources: map[string][]model.RegisteredSource{}, salts: map[string][]byte{},
	}
	d.OnLostRegistration(s.registerAgain)
	return s
}

// Configure records a configuration in one commit. A configuration that is refused changes nothing. If the store later
// loses that commit, the sources and destinations are recorded again before any other write; see [Store.Renewals].
//
// It removes nothing. A destination that the configuration lacks still gets deliveries queued, until an operator
// removes it.
func (s *Store) Configure(ctx context.Context, c model.Registration) (map[model.Route]model.DestinationID, error) {
	if err := s.acquire(ctx); err != nil {
		return nil, err
	}
	defer s.release()
	ids, err := s.register(ctx, c)
	if err == nil {
		s.sources[c.Gateway] = c.Sources
	}
	return ids, err
}

// Refresh registers the earlier configurations again.
func (s *Store) Refresh(ctx context.Context) error { return s.registerAgain(ctx, s.db.Generation()) }

// Renewals counts the times that the store has lost this process's registration. Destinations may have other ids after
// each loss, so call Configure again.
func (s *Store) Renewals() int64 { return s.renewals.Load() }

// Salt returns the salt of a source that this process has registered, or nil.
func (s *Store) Salt(source string) []byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.salts[source]
}

// registerAgain records the earlier configurations again, unless another goroutine has done so since that generation.
func (s *Store) registerAgain(ctx context.Context, generation int64) error {
	if err := s.acquire(ctx); err != nil {
		return err
	}
	defer s.release()
	if s.db.Generation() != generation {
		return nil
	}
	if _, err := s.register(ctx, model.Registration{}); err != nil {
		// The cause is not wrapped, because even a refusal is a failure of the store to this caller.
		return fmt.Errorf("%w, and recording it again failed: %s", db.ErrRegistrationLost, err.Error())
	}
	return nil
}

func (s *Store) acquire(ctx context.Context) error {
	select {
	case s.lock <- struct{}{}:
		return nil
	case <-ctx.Done():
		return db.Wrap("wait for the configuration to be registered", ctx.Err())
	}
}

func (s *Store) release() { <-s.lock }

// register needs the lock.
func (s *Store) register(ctx context.Context, c model.Registration) (map[model.Route]model.DestinationID, error) {
	// The transaction may outlive this call, so it gets copies.
	earlier := slices.Collect(maps.Values(s.sources))
	knownSalts := map[string][]byte{}
	maps.Copy(knownSalts, s.options.Salts)
	maps.Copy(knownSalts, s.salts)

	var r *registration
	var ids map[model.Route]model.DestinationID
	if err := s.db.Register(ctx, func(t *db.Tx) {
		r = &registration{Tx: t, knownSalts: knownSalts, salts: map[string][]byte{}}
		s.options.BeforeUse(t)
		s.options.Encryption(t, c.Gateway, c.Encryption)
		if t.RegistrationLost() {
			for _, sources := range earlier {
				r.addSources(sources)
			}
		}
		if t.CommitsLost() {
			audit.NoteLoss(t, audit.LostByFailover)
		}
		ids = r.addSources(c.Sources)
		if c.Keys != nil && !t.Failed() {
			keystore.Check(t, c.Keys, r.owners())
		}
	}); err != nil {
		return nil, err
	}

	s.mu.Lock()
	maps.Copy(s.salts, r.salts)
	s.mu.Unlock()
	if s.options.KeepSalts != nil {
		maps.Copy(knownSalts, r.salts)
		s.options.KeepSalts(knownSalts)
	}
	if r.CommitsLost() {
		s.renewals.Add(1)
	}
	return ids, nil
}
