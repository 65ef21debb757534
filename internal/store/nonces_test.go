package store_test

import (
	"context"
	"sync/atomic"
	"testing"

	"github.com/postern/postern/antireplay"
	"github.com/postern/postern/internal/store"
	"github.com/postern/postern/internal/testenv"
	"github.com/postern/postern/internal/testenv/noncetest"
)

// roundRobin sends claims to one node after another.
type roundRobin struct {
	nodes []*store.Store
	calls atomic.Int32
}

func (r *roundRobin) Claim(ctx context.Context, n antireplay.Nonce) error {
	return r.nodes[int(r.calls.Add(1))%len(r.nodes)].Nonces.Claim(ctx, n)
}

func TestNonceConformance(t *testing.T) {
	t.Parallel()
	onEachDatabase(t, func(t *testing.T, newDatabase func(*testing.T) database) {
		noncetest.Run(t, func(t *testing.T) noncetest.Subject {
			f := &fixture{T: t, db: newDatabase(t)}
			f.store = f.open()
			t.Cleanup(func() { testenv.Check(t, f.store.Close()) })
			return noncetest.Subject{
				Store: &roundRobin{nodes: f.nodes()},
				Sweep: func() { testenv.Check(t, f.store.Nonces.PruneNonces(t.Context())) },
				Restart: func() antireplay.Store {
					f.restart()
					return f.store.Nonces
				},
			}
		})
	})
}
