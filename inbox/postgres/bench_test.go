package postgres_test

import (
	"database/sql"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/postern/postern/internal/sqlstore"
	"github.com/postern/postern/internal/testenv"
)

// BenchmarkOldSnapshot passes 100,000 events through one inbox while a snapshot
// keeps vacuum from it, and through another that is left alone, by turns. It
// reports the first's pace over the last fifth, as a share of the second's.
func BenchmarkOldSnapshot(b *testing.B) {
	const rounds, each = 20, 5000
	for b.Loop() {
		var stores [2]*sqlstore.Store
		var took [2]time.Duration
		for i := range stores {
			url := testenv.NewPostgres(b).Database(b)
			if stores[i] = open(b, url); i == 0 {
				tx := testenv.Must(testenv.Connect(b, url).BeginTx(b.Context(), &sql.TxOptions{Isolation: sql.LevelRepeatableRead}))(b)
				testenv.Must(tx.ExecContext(b.Context(), `SELECT count(*) FROM postern.queue`))(b)
			}
		}
		for round := range rounds {
			for i, store := range stores {
				start := time.Now()
				if pass(b, store, round*each, each); round >= rounds*4/5 {
					took[i] += time.Since(start)
				}
			}
		}
		b.ReportMetric(took[1].Seconds()/took[0].Seconds(), "share")
		b.ReportMetric(rounds*each/5/took[0].Seconds(), "events/s")
	}
}

// pass stores and delivers events at once.
func pass(b *testing.B, store *sqlstore.Store, first, count int) {
	demand := sqlstore.Demand{Destination: register(b, store), Count: 32, Bytes: 1 << 20, Duration: time.Minute}
	var next atomic.Int64
	var senders sync.WaitGroup
	defer senders.Wait()
	for range 64 {
		senders.Go(func() {
			for n := int(next.Add(1)); n <= count; n = int(next.Add(1)) {
				if _, err := store.Accept(b.Context(), event(first+n)); err != nil {
					b.Error(err)
				}
			}
		})
	}
	var outcomes []sqlstore.Outcome
	for delivered := 0; delivered < count && !b.Failed(); {
		grant := testenv.Must(store.Exchange(b.Context(), outcomes, demand))(b)
		delivered, outcomes = delivered+len(outcomes), nil
		for _, lease := range grant.Leases {
			outcomes = append(outcomes, sqlstore.Outcome{Lease: lease, State: sqlstore.Delivered})
		}
	}
}
