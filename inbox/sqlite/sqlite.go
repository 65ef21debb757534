// Package sqlite keeps the inbox in one SQLite file.
//
// One process at a time may use a file, and the file must be on a local disk.
// Every commit is synced before it is reported.
//
// An app may keep its own tables in the file, under names that do not start with
// "postern_". To read them without holding up receiving, open the file again
// with sql.Open("sqlite3", path): this package registers that driver.
package sqlite

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"
	"github.com/ncruces/go-sqlite3"
	"github.com/ncruces/go-sqlite3/driver"
	"github.com/pressly/goose/v3"

	"github.com/postern/postern/inbox"
	"github.com/postern/postern/internal/name"
	"github.com/postern/postern/internal/store"
	"github.com/postern/postern/internal/store/db"
	"github.com/postern/postern/internal/store/restores"
)

//go:embed migrations/*.sql
var migrations embed.FS

const (
	maxReaders = 4
	// handlerTime is short, because receiving waits for a handler's transaction.
	handlerTime = time.Second
)

// Open opens the inbox at path, creating it or bringing its format up to date.
// It refuses a file that another process holds or that a newer Postern wrote.
func Open(ctx context.Context, path string) (inbox.Store, error) {
	if name.IsConnectionString(path) {
		return nil, errors.New("open store: SQLite takes the path of a file, such as app.db, and no URL or connection string")
	}
	opened, err := open(ctx, path)
	if err != nil {
		return nil, fmt.Errorf("open store %s: %w", path, err)
	}
	return opened, nil
}

func open(ctx context.Context, path string) (_ *store.Store, err error) {
	created := sizeOf(path) < 0
	if path, err = create(path); err != nil {
		return nil, err
	}
	lockSize, lock := sizeOf(path+".lock"), flock.New(path+".lock")
	if locked, err := lock.TryLock(); err != nil {
		return nil, err
	} else if !locked {
		return nil, errors.New("it is in use by another process; stop that one, or give this one its own store")
	}
	e := &engine{files: &disk{path: path, reserve: &reserve{path: path}}, lock: lock}
	defer func() {
		if err == nil {
			return
		}
		if created && sizeOf(path) == 0 {
			// The next start would take it for a store that has been emptied.
			err = errors.Join(err, os.Remove(path))
		}
		err = errors.Join(withAdvice(err), e.Close())
	}()

	loss, err := checkPresent(path, created, lockSize)
	if err != nil {
		return nil, err
	}
	e.files.adjust()
	if loss == "" {
		if loss, err = recoverWAL(path); err != nil {
			return nil, err
		}
	}
	if err := e.openPools(ctx); err != nil {
		return nil, err
	}
	kept := readLockFile(path)
	kept.keepSalts(kept.Salts)
	return store.NewSQLite(ctx, store.SQLite{
		DB:    db.New(e, db.Config{Reader: e.reader, Writers: 1, HandlerTime: handlerTime}),
		Files: storeFiles{newCopier(path), e.files},
		Loss:  loss, Salts: kept.Salts, KeepSalts: kept.keepSalts,
		Restores: &restores.SQLite{Earlier: kept.Progress, Keep: kept.keepProgress},
	})
}

// storeFiles is a [store.Files].
type storeFiles struct {
	*copier
	*disk
}

// withAdvice says how to go on after an error of SQLite's.
func withAdvice(err error) error {
	switch {
	case errors.Is(err, sqlite3.NOTADB):
		return errors.New("it is not a SQLite database; point store at another file")
	case isDamage(err):
		return fmt.Errorf("%w; put a backup in its place, or save what is left with the command .recover of sqlite3", err)
	case errors.Is(err, sqlite3.FULL):
		return fmt.Errorf("%w; free about 100 MiB on its disk, and do not delete its -wal file, which holds events", err)
	}
	return err
}

// openPools migrates the database, and opens its connections.
func (e *engine) openPools(ctx context.Context) (err error) {
	files := e.files
	// SQLite would make this one readable by all.
	if _, err := create(files.path + "-shm"); err != nil {
		return err
	}
	var watching atomic.Bool
	// A new connection must not open a file that has taken the store's place.
	check := func(*sqlite3.Conn) error {
		if !watching.Load() {
			return nil
		}
		return files.Check()
	}
	if e.writer, err = driver.Open(uri(files.path, "synchronous(full)", "fullfsync(on)",
		"cache_size(-8192)", "temp_store(memory)", fmt.Sprintf("journal_size_limit(%d)", walSizeLimit)),
		func(conn *sqlite3.Conn) error {
			boundWAL(conn, files)
			conn.CommitHook(func() bool { return !e.appHasConn.Load() })
			return check(conn)
		}); err != nil {
		return err
	}
	e.writer.SetMaxOpenConns(1)
	if _, err := e.writer.ExecContext(ctx, `PRAGMA journal_mode = wal`); err != nil {
		return err
	}
	if err := migrate(ctx, e.writer); err != nil {
		return err
	}
	if err := files.watch(); err != nil {
		return err
	}
	watching.Store(true)
	if e.reader, err = driver.Open(uri(files.path, "query_only(on)"), check); err != nil {
		return err
	}
	e.reader.SetMaxOpenConns(maxReaders)
	e.reader.SetMaxIdleConns(maxReaders)
	return nil
}

// create makes the file, for its owner alone, and returns its real path.
// Two names for one file must lead to the same lock.
func create(path string) (string, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return "", err
	}
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return "", err
	}
	if err := file.Close(); err != nil {
		return "", err
	}
	if path, err = filepath.Abs(path); err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(path)
}

func uri(path string, pragmas ...string) string {
	query := url.Values{"_pragma": append([]string{fmt.Sprintf("busy_timeout(%d)", busyTimeout.Milliseconds())}, pragmas...)}
	// modeof gives the WAL the database's permissions.
	query.Set("modeof", path)
	// No connection may make a new file where the store has been deleted.
	query.Set("mode", "rw")
	// SQLite does not read "+" as a space.
	encoded := strings.ReplaceAll(query.Encode(), "+", "%20")
	name := &url.URL{Scheme: "file", OmitHost: true, Path: filepath.ToSlash(path), RawQuery: encoded}
	return name.String()
}

func migrate(ctx context.Context, writer *sql.DB) error {
	files, err := fs.Sub(migrations, "migrations")
	if err != nil {
		return err
	}
	provider, err := goose.NewProvider(goose.DialectSQLite3, writer, files,
		goose.WithTableName("postern_migrations"), goose.WithDisableGlobalRegistry(true))
	if err != nil {
		return err
	}
	stored, known, err := provider.GetVersions(ctx)
	if err != nil {
		return err
	}
	if err := db.CheckFormat(stored, known); err != nil {
		return err
	}
	if err := restores.MarkBackup(ctx, writer); err != nil {
		return err
	}
	_, err = provider.Up(ctx)
	return err
}
