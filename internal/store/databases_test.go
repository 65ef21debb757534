package store_test

import (
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/postern/postern/inbox/postgres"
	"github.com/postern/postern/inbox/sqlite"
	"github.com/postern/postern/internal/store"
	"github.com/postern/postern/internal/testenv"
)

// A database is an empty SQLite file or PostgreSQL database.
type database struct {
	// name is a path or a URL.
	name string
	// shared is set for PostgreSQL. Otherwise a store must be closed before the next one is opened.
	shared bool
}

// onEachDatabase runs a test on SQLite and on PostgreSQL.
func onEachDatabase(t *testing.T, test func(t *testing.T, newDatabase func(*testing.T) database)) {
	t.Run("sqlite", func(t *testing.T) {
		test(t, func(t *testing.T) database { return database{name: filepath.Join(t.TempDir(), "inbox.db")} })
	})
	t.Run("postgres", func(t *testing.T) {
		testenv.OnPostgres(t, func(t *testing.T, newURL func(*testing.T) string) {
			test(t, func(t *testing.T) database { return database{name: newURL(t), shared: true} })
		})
	})
}

func (d database) open(t *testing.T) *store.Store {
	t.Helper()
	open := sqlite.Open
	if d.shared {
		open = postgres.Open
	}
	return testenv.Must(store.Of(testenv.Must(open(t.Context(), d.name))(t)))(t)
}

// withStoppedClock runs a test with a clock that moves only when it is told to.
func (d database) withStoppedClock(t *testing.T, test func(*testing.T, database, testenv.Clock)) {
	if !d.shared {
		synctest.Test(t, func(t *testing.T) { test(t, d, testenv.Clock{Now: time.Now, Sleep: time.Sleep}) })
		return
	}
	testenv.Check(t, d.open(t).Close())
	test(t, d, testenv.StopPostgresClock(t, d.name))
}
