package testenv

import (
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

// OnPostgres runs a test on a PostgreSQL server, and gives it a function that makes an empty database and returns its
// URL. Under "make test" it also runs the test through PgBouncer, which more than doubles the time.
func OnPostgres(t *testing.T, test func(t *testing.T, newDatabase func(*testing.T) string)) {
	server := NewPostgres(t)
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

// A Clock is the clock that a store reads.
type Clock struct {
	Now   func() time.Time
	Sleep func(time.Duration)
}

// StopPostgresClock gives a migrated database a clock that moves only when it is told to. That clock is far from the
// nodes' own, which must not matter.
func StopPostgresClock(t *testing.T, url string) Clock {
	Exec(t, url, `
		CREATE TABLE clock AS SELECT 1000000000000::bigint AS now;
		CREATE OR REPLACE FUNCTION postern.now() RETURNS bigint LANGUAGE sql AS 'SELECT now FROM public.clock'`)
	var now atomic.Int64
	now.Store(1_000_000_000_000)
	conn := Connect(t, url)
	return Clock{
		Now: func() time.Time { return time.UnixMilli(now.Load()) },
		Sleep: func(step time.Duration) {
			Must(conn.ExecContext(t.Context(), `UPDATE clock SET now = $1`, now.Add(step.Milliseconds())))(t)
		},
	}
}
