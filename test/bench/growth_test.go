//go:build linux

package bench

import (
	"database/sql"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	_ "github.com/ncruces/go-sqlite3/driver" // The driver "sqlite3".

	"github.com/postern/postern/internal/testenv"
)

var (
	identities = flag.Int("identities", 10_000_000, "pruned events in a grown store")
	backlog    = flag.Int("backlog", 1_000_000, "pending deliveries in a grown store")
)

func (g *gateway) open() *sql.DB {
	b := g.rig.b
	if g.postgres != nil {
		return testenv.Connect(b, g.store)
	}
	db := testenv.Must(sql.Open("sqlite3", filepath.Join(g.dir, g.store)))(b)
	db.SetMaxIdleConns(0)
	b.Cleanup(func() { testenv.Check(b, db.Close()) })
	return db
}

// age gives a stopped gateway's store what pruned events leave: a payment, its
// mark and an identity each, since Stripe's fingerprints expire. The marks go in
// over several passes, so that pages split as they do in use.
func (g *gateway) age(events int) {
	const passes = 5
	b, db, part := g.rig.b, g.open(), events/passes
	script := `
		PRAGMA cache_size = -50000;
		INSERT INTO postern_marks SELECT randomblob(16) AS digest, value %% 2 * 2 + 1, value / 2, %[3]d FROM (%[4]s) ORDER BY digest;
		INSERT INTO postern_objects (id, source, kind, name, sequence, status, rank, final, last_event, updated_at, created_at)
			SELECT value / 2, 1, '', 'ch_' || hex(randomblob(12)), 1, 'succeeded', 0, 1, 0, %[3]d, %[3]d
			FROM (%[4]s) WHERE value %% 2 = 0;
		PRAGMA wal_checkpoint(TRUNCATE)`
	if g.postgres != nil {
		script = `
			SET work_mem = '1GB';
			INSERT INTO postern.marks SELECT n / 2, %[3]d, n %% 2 * 2 + 1, decode(md5(n::text), 'hex') AS digest
				FROM generate_series(%[1]d, %[2]d) n ORDER BY digest;
			INSERT INTO postern.objects (id, source, sequence, rank, final, last_event, updated_at, kind, name, status, created_at)
				SELECT nextval('postern.object_ids'), 1, 1, 0, 1, 0, %[3]d,
				'', 'ch_' || left(md5(n::text), 24), 'succeeded', %[3]d
				FROM generate_series(%[1]d, %[2]d, 2) n;
			-- %[4]s`
	}
	for pass := range passes {
		first, last := 2*(pass*part+1), 2*((pass+1)*part+1)-1
		series := fmt.Sprintf(`WITH RECURSIVE s (value) AS (SELECT %d UNION ALL SELECT value + 1 FROM s WHERE value < `+
			`%d) SELECT value FROM s`, first, last)
		testenv.Must(db.ExecContext(b.Context(), fmt.Sprintf(script, first, last, time.Now().UnixMilli(), series)))(b)
	}
}

// rest does the work that a store of that age would have done long ago.
func (g *gateway) rest() {
	if g.postgres != nil {
		testenv.Exec(g.rig.b, g.store, `VACUUM ANALYZE`)
		testenv.Exec(g.rig.b, g.store, `CHECKPOINT`)
	}
	syscall.Sync()
}

func BenchmarkGrowth(b *testing.B) {
	onEachStore(b, func(b *testing.B, r rig) {
		g := r.gateway().serve(nil)
		g.kill()
		g.age(*identities)
		g.rest()
		filled := g.serve(nil).measure(load{connections: 64, events: int64(*backlog)}, nil)
		b.Logf("the backlog was stored at %.0f a second, peak %d MiB", filled.rate, filled.peak)
		g.kill()
		g.rest()

		var starts []time.Duration
		var atRest []int
		after := func(wait time.Duration) func() sample {
			return func() sample {
				defer syscall.Sync()
				defer g.serve(nil).kill()
				starts, atRest = append(starts, g.startUp), append(atRest, g.memory("VmRSS"))
				time.Sleep(wait)
				return g.measure(saturating, nil)
			}
		}
		// SQLite's filter of dedupe keys is loaded in the first seconds.
		compare(b, work{"Empty", r.onEmptyStore(saturating, false)}, work{"Grown", after(10 * time.Second)},
			work{"Grown, just started", after(0)})
		b.Logf("after SIGKILL it starts in %s, with %d MiB", median(starts).Round(time.Millisecond), median(atRest))

		to := newSink(b)
		g.serve(to)
		var rates []int
		for tenth := *backlog / 10; len(rates) < 10; {
			from := len(rates)*tenth + 1
			rates = append(rates, int(float64(tenth)/to.await(from+tenth).Sub(to.await(from)).Seconds()))
		}
		b.Logf("deliveries a second, by tenths of the backlog: %v, peak %d MiB", rates, g.memory("VmHWM"))
	})
}

// The app refuses the first of one payment's many events, so all of them wait.
func BenchmarkLongLine(b *testing.B) {
	onEachStore(b, func(b *testing.B, r rig) {
		others := load{connections: 64, lasts: 3 * time.Second}
		compare(b, work{"Alone", r.onEmptyStore(others, true)}, work{"Beside a payment with 10,000 queued", func() sample {
			to := newSink(b)
			g := r.gateway().serve(to)
			defer g.discard()
			g.run(load{connections: 64, events: 10_000, payment: "refused"})
			return g.measure(others, to)
		}})
	})
}

// Events come as fast as they can be delivered, and are kept for ten seconds.
func BenchmarkPruning(b *testing.B) {
	onEachStore(b, func(b *testing.B, r rig) {
		const step = 10_000
		g, to := r.gateway(), newSink(b)
		g.settings = "retention: 10s"
		db, text := g.serve(to).open(), "events sent, events kept, MiB of the database, MiB of the WAL"
		for sent, start, reports := step, time.Now(), 1; reports <= 8; sent += step {
			g.run(load{connections: 64, events: step})
			if to.await(max(1, sent-step)); time.Since(start) > time.Duration(reports)*20*time.Second {
				kept, all, wal := g.sizes(db)
				text, reports = text+fmt.Sprintf("\n%9d %8d %5d %5d", sent, kept, all>>20, wal>>20), reports+1
			}
		}
		b.Log(text)
	})
}

func (g *gateway) sizes(db *sql.DB) (events, all, wal int64) {
	b := g.rig.b
	if g.postgres != nil {
		testenv.Check(b, db.QueryRowContext(b.Context(), `
			SELECT count(*), pg_database_size(current_database()), (SELECT sum(size)::bigint FROM pg_ls_waldir())
			FROM postern.events`).Scan(&events, &all, &wal))
		return events, all, wal
	}
	testenv.Check(b, db.QueryRowContext(b.Context(), `
		SELECT (SELECT count(*) FROM postern_events), page_count * page_size FROM pragma_page_count, pragma_page_size`).Scan(&events, &all))
	return events, all, testenv.Must(os.Stat(filepath.Join(g.dir, g.store+"-wal")))(b).Size()
}
