package sqlite_test

import (
	"database/sql"
	"path/filepath"
	"testing"

	"github.com/pressly/goose/v3"

	"github.com/postern/postern/inbox"
	"github.com/postern/postern/inbox/sqlite"
	"github.com/postern/postern/internal/sqlstore/storetest"
	"github.com/postern/postern/internal/testenv"
)

func TestFormatTwoRejections(t *testing.T) {
	path := filepath.Join(t.TempDir(), "inbox.db")
	storetest.CountsFormatTwoRejections(t, testenv.Must(sql.Open("sqlite3", path))(t), goose.DialectSQLite3, "postern_",
		func() (inbox.Store, error) { return sqlite.Open(t.Context(), path) })
}
