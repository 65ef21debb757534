package server

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/postern/postern/antireplay"
	"github.com/postern/postern/antireplay/redis"
	"github.com/postern/postern/internal/job"
	"github.com/postern/postern/internal/redisurl"
	"github.com/postern/postern/internal/spec"
	"github.com/postern/postern/keyring"
)

type storeKey struct {
	spec.Nonces
	// audience is set for nonces in memory. Each audience needs its own store, with its own start time.
	audience string
}

func storeKeyOf(a *spec.API) storeKey {
	if a.Nonces.Memory {
		return storeKey{a.Nonces, a.Guard.Audience}
	}
	return storeKey{Nonces: a.Nonces}
}

type nonceStore struct {
	antireplay.Store
	// place is equal for stores that hold the same nonces.
	place string
}

func (n storeKey) withoutLogin() storeKey {
	n.RedisURL = redisurl.WithoutLogin(n.RedisURL)
	return n
}

// takeOverStores keeps each Redis store whose URL has only got another login. A new store would fail until the server
// has the new password too.
func (s *apiSet) takeOverStores(old *apiSet, apis []spec.API) {
	unused := maps.Clone(old.stores)
	for _, a := range apis {
		delete(unused, storeKeyOf(&a))
	}
	for _, a := range apis {
		key := storeKeyOf(&a)
		for oldKey, store := range unused {
			server, isRedis := store.Store.(*redis.Store)
			isNew := s.stores[key].Store == nil && old.stores[key].Store == nil
			if isRedis && isNew && oldKey.withoutLogin() == key.withoutLogin() {
				s.stores[key], s.newLogins[server] = store, key.RedisURL
				delete(unused, oldKey)
			}
		}
	}
}

func (g *Server) nonceStore(ctx context.Context, n storeKey, old, next *apiSet) (store nonceStore, err error) {
	store = cmp.Or(next.stores[n], old.stores[n])
	switch {
	case store.Store != nil:
	case n.Memory:
		store.place = rand.Text()
		store.Store, err = antireplay.NewMemory(n.InMemory)
		// Wait for the next whole second. Until then, a timestamp in seconds would seem to be from before the start.
		time.Sleep(time.Until(time.Now().Truncate(time.Second).Add(time.Second)))
	case n.RedisURL != "":
		server, err := redis.New(redis.Config{
			URL: n.RedisURL, CacheSize: n.CacheSize, InsecureAllowEviction: n.InsecureAllowEviction,
		})
		if err != nil {
			return store, err
		}
		// An unreachable server must not keep callbacks from being received.
		if err := server.Check(ctx); errors.Is(err, redis.ErrMayEvict) {
			return store, errors.Join(fmt.Errorf("%w, or set insecure_allow_eviction: true", err), server.Close())
		}
		store = nonceStore{server, redisurl.WithoutLogin(n.RedisURL)}
	default:
		store.Store = g.store.Nonces
	}
	next.stores[n] = store
	return store, err
}

// A signedName is how a request names its API and key. The configuration may have other names for them.
type signedName struct{ audience, keyID string }

// A scope is where the nonces of one signedName are kept. After a reload changes the scope, requests that were already
// admitted would look new. So requests signed before the change are refused.
type scope struct {
	audience, client, place string
	// moved is set until the reload takes effect, which sets movedAt.
	moved   bool
	movedAt time.Time
}

// fenced records the scopes of an API's keys, and returns a store that refuses requests from before a change of scope.
func (s *apiSet) fenced(a *spec.API, store nonceStore) antireplay.Store {
	f := fencedStore{store.Store, map[string][]*scope{}}
	for client, keys := range a.Guard.Clients {
		// This id, which no key has, stands for the client's stored keys.
		for _, k := range append(slices.Clip(keys), keyring.Key{ID: " " + client}) {
			for _, audience := range a.Audiences() {
				name := signedName{audience, k.ID}
				old := s.scopes[name]
				if old == nil || old.audience != a.Guard.Audience || old.client != client || old.place != store.place {
					s.scopes[name] = &scope{
						audience: a.Guard.Audience, client: client, place: store.place, moved: old != nil,
					}
				}
				f.scopes[client] = append(f.scopes[client], s.scopes[name])
			}
		}
	}
	return f
}

// activate makes the listeners serve the set's APIs.
func (s *apiSet) activate() {
	for _, scope := range s.scopes {
		if scope.moved {
			scope.moved, scope.movedAt = false, time.Now()
		}
	}
	for _, a := range s.apis {
		a.listener.api.Store(a)
	}
}

type fencedStore struct {
	antireplay.Store
	scopes map[string][]*scope
}

func (f fencedStore) Claim(ctx context.Context, n antireplay.Nonce) error {
	for _, s := range f.scopes[n.Client] {
		if floor := s.movedAt.Add(n.MaxDrift); !n.SignedAt.After(floor) {
			return fmt.Errorf("a reload changed the store of this client's nonces, so timestamps up to %s are refused",
				floor.UTC().Format(time.RFC3339))
		}
	}
	return f.Store.Claim(ctx, n)
}

// watchRedis checks each Redis server every second, so that a loss of data is noticed before the next request. It logs
// when a server starts or stops failing.
func (g *Server) watchRedis(ctx context.Context) {
	failing := map[string]bool{}
	job.EverySecond(ctx, func() {
		set := g.running.Load().apis
		for name, a := range set.apis {
			server, ok := set.stores[storeKeyOf(a.API)].Store.(*redis.Store)
			if !ok {
				continue
			}
			err := server.Check(ctx)
			if err != nil && !failing[name] && ctx.Err() == nil {
				g.telemetry.Log.Error("the nonce store cannot be used, so requests get 503", "api", name, "error", err)
			} else if err == nil && failing[name] {
				g.telemetry.Log.Info("the nonce store answers again", "api", name)
			}
			failing[name] = err != nil
		}
	})
}
