package sqlite_test

import (
	"database/sql"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ncruces/go-sqlite3"
	"github.com/pressly/goose/v3"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/store"
	"github.com/postern/postern/internal/testenv"
)

// acceptAll sends the events after one number, up to another. Each has three marks.
func acceptAll(t *testing.T, store *store.Store, after, last int64, want model.DedupeResult) {
	t.Helper()
	var next atomic.Int64
	next.Store(after)
	var senders sync.WaitGroup
	for range 200 {
		senders.Go(func() {
			for n := next.Add(1); n <= last; n = next.Add(1) {
				a := event(n, 0)
				a.Object, a.ObjectKey = a.EventID, []byte(a.EventID)
				if got, err := store.Events.Accept(t.Context(), a); err != nil || got.Result != want || got.ID == "" {
					t.Errorf("event %d: got %+v, %v; want result %d and an id", n, got, err, want)
					return
				}
			}
		})
	}
	senders.Wait()
}

// countMarks returns how many are filed in their table, and how many in the journal.
func countMarks(t *testing.T, path string) (filed, journaled int) {
	db := testenv.Must(sql.Open("sqlite3", path))(t)
	defer func() { testenv.Check(t, db.Close()) }()
	testenv.Check(t, db.QueryRowContext(t.Context(),
		`SELECT (SELECT count(*) FROM postern_marks), sum(length(marks)) / 25 FROM postern_journal`).Scan(&filed, &journaled))
	return filed, journaled
}

// No mark is lost between the journal and its table, wherever a restart falls.
func TestFilingMarks(t *testing.T) {
	const first, all = 13_000, 15_000
	path := filepath.Join(t.TempDir(), "inbox.db")
	store, _ := open(t, path)
	defer func() { testenv.Check(t, store.Close()) }()
	restart := func() {
		testenv.Check(t, store.Close())
		store, _ = open(t, path)
	}
	acceptAll(t, store, 0, first, model.New)
	for range 3 {
		testenv.Check(t, store.Recheck(t.Context()))
	}
	filed, _ := countMarks(t, path)
	if filed == 0 || filed > first {
		t.Fatalf("%d marks are filed, want those beyond what memory keeps", filed)
	}
	restart()
	testenv.Check(t, store.Recheck(t.Context()))
	if again, _ := countMarks(t, path); again != filed {
		t.Errorf("%d marks are filed after a restart, want %d as before", again, filed)
	}

	// Some of these fall in shards that have had their turn.
	acceptAll(t, store, first, all, model.New)
	testenv.Check(t, store.Recheck(t.Context()))
	restart()
	acceptAll(t, store, 0, all, model.Replay)
	testenv.Check(t, store.Retention.PruneDedupeKeys(t.Context(), time.Time{}))
	if filed, journaled := countMarks(t, path); filed != 3*all || journaled != 0 {
		t.Errorf("after a sweep %d marks are filed and %d in the journal, want %d and 0", filed, journaled, 3*all)
	}
}

// The journal of format 2 does not say which of its marks are filed already.
func TestFormatTwo(t *testing.T) {
	const events = 300
	today, path := filepath.Join(t.TempDir(), "today.db"), filepath.Join(t.TempDir(), "inbox.db")
	store, _ := open(t, today)
	acceptAll(t, store, 0, events, model.New)
	testenv.Check(t, store.Close())
	db := testenv.Must(sql.Open("sqlite3", path))(t)
	provider := testenv.Must(goose.NewProvider(goose.DialectSQLite3, db, os.DirFS("migrations"),
		goose.WithTableName("postern_migrations")))(t)
	testenv.Must(provider.UpTo(t.Context(), 2))(t)
	testenv.Must(db.ExecContext(t.Context(), `ATTACH '`+today+`' AS today;
		INSERT INTO main.postern_sources (id, name, salt, used) SELECT id, name, salt, used FROM today.postern_sources;
		INSERT INTO main.postern_journal SELECT seq, seen_at, marks FROM today.postern_journal;
		INSERT INTO main.postern_marks SELECT digest, 1, seq, received_at FROM today.postern_events WHERE seq % 2 = 0`))(t)
	testenv.Check(t, db.Close())

	for range 2 {
		store, _ = open(t, path)
		acceptAll(t, store, 0, events, model.Replay)
		testenv.Check(t, store.Retention.PruneDedupeKeys(t.Context(), time.Time{}))
		testenv.Check(t, store.Close())
	}
	if filed, _ := countMarks(t, path); filed != 3*events {
		t.Errorf("%d marks are filed, want %d", filed, 3*events)
	}
}

// The filter must know every key: those in the table, those in the journal, and those that come while it is loaded.
func TestTheFilterHidesNoKey(t *testing.T) {
	const step = 1500
	path := filepath.Join(t.TempDir(), "inbox.db")
	store, _ := open(t, path)
	acceptAll(t, store, 0, step, model.New)
	testenv.Check(t, store.Retention.PruneDedupeKeys(t.Context(), time.Time{}))
	acceptAll(t, store, step, 2*step, model.New)
	testenv.Check(t, store.Close())
	db := testenv.Must(sql.Open("sqlite3", path))(t)
	// These are damaged keys, which are too short.
	testenv.Must(db.ExecContext(t.Context(), `
		WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 100)
		INSERT INTO postern_marks SELECT unhex('0000' || hex(randomblob(9))), 1, 0, 0 FROM n`))(t)
	testenv.Check(t, db.Close())

	store, _ = open(t, path)
	defer func() { testenv.Check(t, store.Close()) }()
	var all sync.WaitGroup
	all.Go(func() { acceptAll(t, store, 2*step, 3*step, model.New) })
	all.Go(func() { testenv.Check(t, store.Retention.PruneDedupeKeys(t.Context(), time.Time{})) })
	testenv.Check(t, store.WarmIndex(t.Context()))
	all.Wait()
	acceptAll(t, store, 3*step, 4*step, model.New)
	acceptAll(t, store, 0, 4*step, model.Replay)
}

// A file that is copied into the open store brings keys that the filter has never seen.
func TestTheFilterEndsWithARestoreIntoTheOpenFile(t *testing.T) {
	const events = 20
	path, later := filepath.Join(t.TempDir(), "inbox.db"), filepath.Join(t.TempDir(), "later.db")
	store, _ := open(t, path)
	defer func() { testenv.Check(t, store.Close()) }()
	testenv.Check(t, store.WarmIndex(t.Context()))
	conn := testenv.Must(sqlite3.Open(path))(t)
	defer func() { testenv.Check(t, conn.Close()) }()
	testenv.Check(t, conn.Backup("main", later))

	other, _ := open(t, later)
	acceptAll(t, other, 0, events, model.New)
	testenv.Check(t, other.Retention.PruneDedupeKeys(t.Context(), time.Time{}))
	testenv.Check(t, other.Close())
	testenv.Check(t, conn.Restore("main", later))
	acceptAll(t, store, 0, events, model.Replay)
}
