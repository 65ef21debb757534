package postgres

import (
	"context"
	"database/sql"
	"embed"
	"fmt"
	"io/fs"
	"time"

	"github.com/pressly/goose/v3"

	"github.com/postern/postern/internal/store/db"
)

//go:embed migrations/*.sql
var migrations embed.FS

// migrationLock spells "posternm".
const migrationLock int64 = 0x706f737465726e6d

func migrate(ctx context.Context, pool *sql.DB) error {
	files, err := fs.Sub(migrations, "migrations")
	if err != nil {
		return err
	}
	provider, err := goose.NewProvider(goose.DialectPostgres, pool, files,
		goose.WithTableName("postern.migrations"), goose.WithDisableGlobalRegistry(true))
	if err != nil {
		return err
	}
	for {
		if current, err := isCurrent(ctx, pool, provider); current || err != nil {
			return err
		}
		if err := tryMigrate(ctx, pool, provider); err != nil {
			return err
		}
	}
}

func isCurrent(ctx context.Context, pool *sql.DB, provider *goose.Provider) (bool, error) {
	var encoding string
	var begun bool
	err := pool.QueryRowContext(ctx, `SELECT current_setting('server_encoding'), to_regclass('postern.migrations') IS NOT NULL`).
		Scan(&encoding, &begun)
	if err != nil {
		return false, err
	}
	// In another encoding, one event's text could fail the commit that it shares.
	if encoding != "UTF8" && encoding != "SQL_ASCII" {
		return false, fmt.Errorf("the database's encoding is %s; create one with ENCODING 'UTF8'", encoding)
	}
	if !begun {
		return false, nil
	}
	stored, known, err := provider.GetVersions(ctx)
	if err == nil {
		err = db.CheckFormat(stored, known)
	}
	return stored == known, err
}

// tryMigrate migrates unless another node is doing so. The lock belongs to a transaction, because no other lock lasts
// behind a pooler. It does not wait for the lock, so that waiting nodes leave the pooler's connections free.
func tryMigrate(ctx context.Context, pool *sql.DB, provider *goose.Provider) error {
	lock, err := pool.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = lock.Rollback() }()
	var locked, hasSchema bool
	if err := lock.QueryRowContext(ctx, `SELECT pg_try_advisory_xact_lock($1)`, migrationLock).Scan(&locked); err != nil {
		return err
	}
	if !locked {
		err := lock.Rollback()
		time.Sleep(100 * time.Millisecond)
		return err
	}
	// IF NOT EXISTS would need the right to create one even where it exists.
	if err := pool.QueryRowContext(ctx, `SELECT to_regnamespace('postern') IS NOT NULL`).Scan(&hasSchema); err != nil {
		return err
	}
	if !hasSchema {
		if _, err := pool.ExecContext(ctx, `CREATE SCHEMA postern`); err != nil {
			return fmt.Errorf("%w; have its owner run: CREATE SCHEMA postern AUTHORIZATION this_user", err)
		}
	}
	_, err = provider.Up(ctx)
	return err
}
