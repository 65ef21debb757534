package sqlite_test

import (
	"context"
	"database/sql"
	"path/filepath"
	"testing"

	"github.com/postern/postern/internal/testenv"
)

// The transaction is too large for the cache, so it has spilled into the WAL when
// the disk fills. The app ignores the failures, and commits once there is room.
func TestDiskBrieflyFullInsideATransaction(t *testing.T) {
	testenv.OnSmallDisk(t, 64<<20, func(dir string) {
		path := filepath.Join(dir, "inbox.db")
		store, _ := open(t, path)
		defer func() { testenv.Check(t, store.Close()) }()
		app := testenv.Must(sql.Open("sqlite3", path))(t)
		defer func() { testenv.Check(t, app.Close()) }()
		testenv.Must(app.ExecContext(t.Context(), `CREATE TABLE blobs (id INTEGER PRIMARY KEY, b BLOB NOT NULL)`))(t)

		const insert = `WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ?) INSERT INTO blobs ` +
			`(b) SELECT zeroblob(3000) FROM n`
		const rows = 2500
		err := store.Transact(t.Context(), func(ctx context.Context, tx *sql.Tx) error {
			testenv.Must(tx.ExecContext(ctx, insert, rows))(t)
			free := testenv.FillDisk(t, dir)
			defer free()
			// Reading the spilled pages back makes SQLite spill the others.
			if _, err := tx.ExecContext(ctx, `UPDATE blobs SET b = zeroblob(3001)`); err == nil {
				t.Error("the disk was not full")
			}
			return nil
		})
		want := rows
		if err != nil {
			want = 0
		}
		var check string
		var got int
		testenv.Check(t, app.QueryRowContext(t.Context(),
			`SELECT (SELECT * FROM pragma_integrity_check), count(*) FROM blobs WHERE length(b) = 3000`).Scan(&check, &got))
		if check != "ok" || got != want {
			t.Errorf("the commit returned %v; the check says %q, and there are %d rows, want %d", err, check, got, want)
		}
		testenv.Must(store.Events.Accept(t.Context(), event(1, 10)))(t)
	})
}
