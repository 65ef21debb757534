package postgres_test

import (
	"context"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/postern/postern/antireplay"
	"github.com/postern/postern/inbox"
	"github.com/postern/postern/inbox/postgres"
	"github.com/postern/postern/internal/noncetest"
	"github.com/postern/postern/internal/sqlstore"
	"github.com/postern/postern/internal/sqlstore/storetest"
	"github.com/postern/postern/internal/testenv"
)

// bothWays runs a test straight to a server. Under "make test" it runs the test through
// PgBouncer too, which more than doubles the time.
func bothWays(t *testing.T, test func(t *testing.T, database func(*testing.T) string)) {
	t.Parallel()
	server := testenv.NewPostgres(t)
	t.Cleanup(func() {
		if strings.Contains(server.Log(), "deadlock") {
			t.Error(server.Log())
		}
	})
	t.Run("direct", func(t *testing.T) { test(t, func(t *testing.T) string { return server.Database(t) }) })
	if os.Getenv("POSTERN_TEST_STRICT") == "" {
		t.Run("pooled", func(t *testing.T) { t.Skip(`"make test" runs this through PgBouncer`) })
		return
	}
	pooled := server.PgBouncer()
	t.Run("pooled", func(t *testing.T) { test(t, func(t *testing.T) string { return pooled(server.Database(t)) }) })
}

func open(t testing.TB, url string) *sqlstore.Store {
	t.Helper()
	opened := testenv.Must(postgres.Open(t.Context(), url))(t)
	t.Cleanup(func() { testenv.Check(t, opened.Close()) })
	return testenv.Must(sqlstore.Of(opened))(t)
}

// stopClock replaces the clock of a migrated database with one that moves only
// when it is told to. That is far from the nodes' own, which must not matter.
func stopClock(t *testing.T, url string) storetest.Clock {
	testenv.Exec(t, url, `
		CREATE TABLE clock AS SELECT 1000000000000::bigint AS now;
		CREATE OR REPLACE FUNCTION postern.now() RETURNS bigint LANGUAGE sql AS 'SELECT now FROM public.clock'`)
	var now atomic.Int64
	now.Store(1_000_000_000_000)
	db := testenv.Connect(t, url)
	return storetest.Clock{
		Now: func() time.Time { return time.UnixMilli(now.Load()) },
		Sleep: func(d time.Duration) {
			testenv.Must(db.ExecContext(t.Context(), `UPDATE clock SET now = $1`, now.Add(d.Milliseconds())))(t)
		},
	}
}

func TestConformance(t *testing.T) {
	bothWays(t, func(t *testing.T, database func(*testing.T) string) {
		storetest.Run(t, func(t *testing.T, test func(*testing.T, storetest.Database)) {
			url := database(t)
			testenv.Check(t, open(t, url).Close())
			test(t, storetest.Database{
				Open: func() (inbox.Store, error) { return postgres.Open(t.Context(), url) }, Shared: true, Clock: stopClock(t, url),
			})
		})
	})
}

// byTurns sends claims to two nodes in turn.
type byTurns struct {
	nodes [2]*sqlstore.Store
	calls atomic.Int32
}

func (b *byTurns) Claim(ctx context.Context, n antireplay.Nonce) error {
	return b.nodes[b.calls.Add(1)%2].Claim(ctx, n)
}

func TestNonceConformance(t *testing.T) {
	bothWays(t, func(t *testing.T, database func(*testing.T) string) {
		noncetest.Run(t, func(t *testing.T) noncetest.Subject {
			url := database(t)
			both := &byTurns{nodes: [2]*sqlstore.Store{open(t, url), open(t, url)}}
			return noncetest.Subject{
				Store:   both,
				Sweep:   func() { testenv.Check(t, both.nodes[0].PruneNonces(t.Context())) },
				Restart: func() antireplay.Store { return open(t, url) },
			}
		})
	})
}
