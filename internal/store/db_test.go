package store_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing/synctest"

	"github.com/postern/postern/internal/store/db"
	"github.com/postern/postern/internal/testenv"
)

// These tests check the promises of package db on each real engine. They use the table pruned, which has two integers.

func addRow(t *db.Tx, n int64) { t.Insert("pruned").Int("event", n).Int("body_check", -n) }

func (f *fixture) wantRows(want ...int64) {
	f.Helper()
	equal(f, "the rows", testenv.Must(db.Read(f.Context(), f.store.DB(), func(q *db.Conn) []int64 {
		return q.Query(`SELECT event FROM {pruned} ORDER BY event`).Ints()
	}))(f), want)
}

func testStatementsSeeInsertedRows(f *fixture) {
	var want []int64
	got := testenv.Must(db.Write(f.Context(), f.store.DB(), db.SharedLock, func(t *db.Tx) int64 {
		want = nil
		// SQLite inserts these in three sizes of statement.
		for n := range int64(23) {
			addRow(t, n)
			want = append(want, n)
		}
		return t.Query(`SELECT count(*) FROM {pruned} WHERE event = -body_check`).Int()
	}))(f)
	equal(f, "the rows seen before the commit", got, 23)
	f.wantRows(want...)
}

func testParametersInAnyOrder(f *fixture) {
	testenv.Check(f, f.store.DB().Do(f.Context(), db.SharedLock, func(t *db.Tx) {
		for n := range int64(6) {
			addRow(t, n)
		}
		t.Exec(`DELETE FROM {pruned} WHERE event`+t.In("$3")+` OR event > $1 AND event <> $2 AND $1 > 0`, 3, 5, []int64{0, 2})
	}))
	f.wantRows(1, 3, 5)
}

func testFailuresUndoTheTransaction(f *fixture) {
	for want, fail := range map[string]func(*db.Tx){
		"no_such_column":            func(t *db.Tx) { t.Exec(`UPDATE {pruned} SET no_such_column = 1`) },
		"Scan error":                func(t *db.Tx) { t.Query(`SELECT 'text'`).Int() },
		"differ in column":          func(t *db.Tx) { t.Insert("pruned").Int("body_check", 7).Int("event", 7) },
		"differ in column event":    func(t *db.Tx) { t.Insert("pruned").Text("event", "7").Int("body_check", 7) },
		"panic in a transaction: x": func(*db.Tx) { panic("x") },
	} {
		err := f.store.DB().Do(f.Context(), db.SharedLock, func(t *db.Tx) {
			addRow(t, 1)
			fail(t)
			addRow(t, 2)
			if !t.Query(`SELECT 1`).Exists() {
				t.Refuse("a later error must not hide the first")
			}
		})
		testenv.Contains(f, fmt.Sprint(err), want)
		f.wantRows()
	}
	testenv.Check(f, f.store.Ready(f.Context()))
}

func testReadsReturnTheirError(f *fixture) {
	got, err := db.Read(f.Context(), f.store.DB(), func(q *db.Conn) int64 {
		return q.Query(`SELECT 1`).Int() + q.Query(`SELECT no_such_column FROM {pruned}`).Int()
	})
	testenv.Contains(f, fmt.Sprint(err), "no_such_column")
	equal(f, "the result beside an error", got, 0)
}

// The first commit is held up until all the other items wait, so that they share the next one.
func testGroupsBlameOneItem(f *fixture) {
	const items = 10
	errBad, release := errors.New("a bad item"), make(chan struct{})
	var mu sync.Mutex
	var sizes []int
	group := db.NewGroup(f.store.DB(), func(t *db.Tx, batch []int64) int {
		mu.Lock()
		sizes = append(sizes, len(batch))
		mu.Unlock()
		<-release
		for i, n := range batch {
			addRow(t, n)
			switch n {
			case 3:
				t.Fail(errBad)
				return i
			case 7:
				panic("a bug")
			}
		}
		return db.NoCulprit
	})
	errs := make([]error, items)
	var callers sync.WaitGroup
	for n := range int64(items) {
		callers.Go(func() { errs[n] = group.Do(f.Context(), n) })
	}
	testenv.Eventually(f, "all items to wait", func() bool {
		mu.Lock()
		defer mu.Unlock()
		return len(sizes) == 1 && sizes[0]+f.store.DB().Waiting() == items
	})
	close(release)
	callers.Wait()

	if !errors.Is(errs[3], errBad) || slices.Max(sizes) < items/2 {
		f.Errorf("the bad item got %v, and the commits had %v items", errs[3], sizes)
	}
	testenv.Contains(f, fmt.Sprint(errs[7]), "a bug")
	testenv.Check(f, errors.Join(slices.Concat(errs[:3], errs[4:7], errs[8:])...))
	f.wantRows(0, 1, 2, 4, 5, 6, 8, 9)
}

// A row that cannot be inserted must fail only its own job, although inserts are put off.
func testDeferredInsertsBlameTheirJob(f *fixture) {
	d, release := f.store.DB(), make(chan struct{})
	group := db.NewGroup(d, func(t *db.Tx, batch []int64) int {
		<-release
		for _, n := range batch {
			addRow(t, n)
		}
		return db.NoCulprit
	})
	var errs [4]error
	var callers sync.WaitGroup
	for i, call := range []func() error{
		func() error { return group.Do(f.Context(), 1) },
		func() error { return group.Do(f.Context(), 2) },
		func() error { return d.Do(f.Context(), db.SharedLock, func(t *db.Tx) { addRow(t, 3) }) },
		func() error {
			return d.Do(f.Context(), db.SharedLock, func(t *db.Tx) { t.Insert("no_table").Int("n", 1) })
		},
	} {
		callers.Go(func() { errs[i] = call() })
		if !f.db.shared {
			// On SQLite, the first call holds up the writer, and the others then share a commit.
			synctest.Wait()
		}
	}
	close(release)
	callers.Wait()
	testenv.Check(f, errors.Join(errs[:3]...))
	testenv.Contains(f, fmt.Sprint(errs[3]), "no_table")
	f.wantRows(1, 2, 3)
}

// Postern's own transactions have settings that an app's statements must not get, through a pooler or otherwise.
func testSettingsStayOurs(f *fixture) {
	f.add(arrival("a", ""), arrival("b", ""), arrival("c", ""))
	if !f.db.shared {
		// SQLite can use this index only if it plans the query with its argument.
		var plan string
		testenv.Check(f, f.store.Transact(f.Context(), func(ctx context.Context, tx *sql.Tx) error {
			testenv.Must(tx.ExecContext(ctx, `CREATE TABLE app (n); CREATE INDEX app_ones ON app (n) WHERE n = 1`))(f)
			return tx.QueryRowContext(ctx, `EXPLAIN QUERY PLAN SELECT n FROM app WHERE n = ?`, 1).Scan(new(int), new(int), new(int), &plan)
		}))
		testenv.Contains(f, plan, "app_ones")
		return
	}
	const query = `SELECT current_setting('statement_timeout')`
	for range 6 {
		var ours, theirs string
		testenv.Check(f, f.store.DB().Do(f.Context(), db.SharedLock, func(t *db.Tx) { t.Query(query).One(&ours) }))
		testenv.Check(f, f.store.Transact(f.Context(), func(ctx context.Context, tx *sql.Tx) error {
			return tx.QueryRowContext(ctx, `SELECT current_setting('enable_seqscan')`).Scan(&theirs)
		}))
		equal(f, "our time limit, and the app's enable_seqscan", []string{ours, theirs}, []string{"10s", "on"})
	}
}
