package postgres_test

import (
	"database/sql"
	"testing"

	"github.com/pressly/goose/v3"

	"github.com/postern/postern/inbox"
	"github.com/postern/postern/inbox/postgres"
	"github.com/postern/postern/internal/sqlstore/storetest"
	"github.com/postern/postern/internal/testenv"
)

func TestFormatTwoRejections(t *testing.T) {
	t.Parallel()
	url := testenv.NewPostgres(t).Database(t)
	testenv.Exec(t, url, `CREATE SCHEMA postern`)
	storetest.CountsFormatTwoRejections(t, testenv.Must(sql.Open("pgx", url))(t), goose.DialectPostgres, "postern.",
		func() (inbox.Store, error) { return postgres.Open(t.Context(), url) })
}
