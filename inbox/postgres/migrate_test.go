package postgres_test

import (
	"errors"
	"os"
	"testing"

	"github.com/pressly/goose/v3"

	"github.com/postern/postern/inbox/postgres"
	"github.com/postern/postern/internal/testenv"
)

// A running node's read locks one table, and then another. Neither it nor the upgrade may end in a deadlock.
func TestUpgradeBesideARead(t *testing.T) {
	t.Parallel()
	server := testenv.NewPostgres(t)
	// One migration each changes the second table, and later the first.
	for first, second := range map[string]string{"keys": "queue", "sources": "destinations", "alerts": "holds", "findings": "attempts"} {
		t.Run(first, func(t *testing.T) {
			const released = 2
			ctx, url := t.Context(), server.Database(t)
			conn := testenv.Connect(t, url)
			testenv.Exec(t, url, `CREATE SCHEMA postern`)
			migrations := testenv.Must(goose.NewProvider(goose.DialectPostgres, conn, os.DirFS("migrations"),
				goose.WithTableName("postern.migrations")))(t)
			testenv.Must(migrations.UpTo(ctx, released))(t)

			read := testenv.Must(testenv.Connect(t, url).BeginTx(ctx, nil))(t)
			lock := func(table string) error {
				_, err := read.ExecContext(ctx, `SELECT 1 FROM postern.`+table) //nolint:gosec // The names are this test's own.
				return err
			}
			testenv.Check(t, lock(first))
			upgraded := make(chan error)
			go func() {
				opened, err := postgres.Open(ctx, url)
				if err == nil {
					err = opened.Close()
				}
				upgraded <- err
			}()
			testenv.Eventually(t, "the upgrade to wait for the read", func() (waits bool) {
				testenv.Check(t, conn.QueryRowContext(ctx, `SELECT EXISTS (SELECT 1 FROM pg_stat_activity
					WHERE datname = current_database() AND wait_event IN ('relation', 'PgSleep'))`).Scan(&waits))
				return waits
			})
			testenv.Check(t, errors.Join(lock(second), read.Rollback(), <-upgraded))
		})
	}
}
