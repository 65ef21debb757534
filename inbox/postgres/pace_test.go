package postgres_test

import (
	"database/sql"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/store"
	"github.com/postern/postern/internal/testenv"
)

// BenchmarkOldSnapshot passes 100,000 events through one inbox while a snapshot
// keeps vacuum from it, and through another that is left alone, by turns. It
// reports the first's pace over the last fifth, as a share of the second's.
func BenchmarkOldSnapshot(b *testing.B) {
	const rounds, each = 20, 5000
	for b.Loop() {
		var stores [2]*store.Store
		var took [2]time.Duration
		for i := range stores {
			url := testenv.NewPostgres(b).Database(b)
			if stores[i] = open(b, url); i == 0 {
				holdSnapshot(b, url)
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

// Statistics that call the tables empty must not lead to plans that read them whole.
func TestReadsDoNotGrowWithTheInbox(t *testing.T) {
	t.Parallel()
	const events = 3000
	url := testenv.NewPostgres(t, "autovacuum=off").Database(t)
	store := open(t, url)
	testenv.Exec(t, url, `VACUUM ANALYZE`)
	holdSnapshot(t, url)
	pass(t, store, 0, events)
	testenv.Check(t, store.Close())

	db := testenv.Connect(t, url)
	testenv.Eventually(t, "the server to publish its counts", func() bool {
		var outcomes int
		testenv.Check(t, db.QueryRowContext(t.Context(),
			`SELECT n_tup_ins FROM pg_stat_user_tables WHERE relname = 'outcomes'`).Scan(&outcomes))
		return outcomes == events
	})
	var name string
	var read int
	// How much of the two left out is read depends on the machine's speed.
	testenv.Check(t, db.QueryRowContext(t.Context(), `
		SELECT indexrelname, idx_tup_read FROM pg_stat_user_indexes WHERE indexrelname NOT IN ('queue_due', 'queue_leased')
		UNION ALL SELECT relname, seq_tup_read FROM pg_stat_user_tables ORDER BY 2 DESC LIMIT 1`).Scan(&name, &read))
	if read > 30*events {
		t.Errorf("%d rows of %s were read for each event", read/events, name)
	}
}

func holdSnapshot(t testing.TB, url string) {
	tx := testenv.Must(testenv.Connect(t, url).BeginTx(t.Context(), &sql.TxOptions{Isolation: sql.LevelRepeatableRead}))(t)
	testenv.Must(tx.ExecContext(t.Context(), `SELECT count(*) FROM postern.queue`))(t)
}

// pass stores and delivers events at once.
func pass(t testing.TB, store *store.Store, first, count int) {
	demand := model.LeaseRequest{Destination: register(t, store), Route: toApp, Count: 32, Bytes: 1 << 20, Duration: time.Minute}
	var next atomic.Int64
	var senders sync.WaitGroup
	defer senders.Wait()
	for range 64 {
		senders.Go(func() {
			for n := int(next.Add(1)); n <= count; n = int(next.Add(1)) {
				if _, err := store.Events.Accept(t.Context(), event(first+n)); err != nil {
					t.Error(err)
				}
			}
		})
	}
	var outcomes []model.Outcome
	for delivered := 0; delivered < count && !t.Failed(); {
		grant := testenv.Must(store.Queue.Exchange(t.Context(), outcomes, demand))(t)
		delivered, outcomes = delivered+len(outcomes), nil
		for _, lease := range grant.Leases {
			outcomes = append(outcomes, model.Outcome{Lease: lease, State: model.Delivered})
		}
	}
}
