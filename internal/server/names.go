package server

import (
	"context"
	"database/sql"
	"errors"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/ncruces/go-sqlite3/driver"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/pgurl"
	"github.com/postern/postern/internal/store/query"
)

// StoredNames reads the names of a store's sources and destinations. Unlike [OpenStore], it neither creates nor migrates
// the store, and it works beside a running gateway. A store that does not exist yet has no names.
func StoredNames(ctx context.Context, store string) (model.StoredNames, error) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	read := namesInSQLite
	if pgurl.Is(store) {
		read = namesInPostgres
	}
	names, err := read(ctx, store)
	const undefinedTable = "42P01"
	if failure, ok := errors.AsType[*pgconn.PgError](err); ok && failure.Code == undefinedTable {
		return names, nil
	}
	return names, err
}

func namesInPostgres(ctx context.Context, store string) (model.StoredNames, error) {
	config, err := pgurl.Parse(store)
	if err != nil {
		return model.StoredNames{}, err
	}
	return readNames(ctx, stdlib.OpenDB(*config), "postern.")
}

func namesInSQLite(ctx context.Context, store string) (names model.StoredNames, err error) {
	path, err := filepath.EvalSymlinks(store)
	if errors.Is(err, fs.ErrNotExist) {
		return names, nil
	} else if err != nil {
		return names, err
	}
	// With no gateway running, a reader of the WAL would rebuild its index, by which the next start notices lost commits.
	options := "immutable=1"
	if wal, err := os.Stat(path + "-wal"); err == nil && wal.Size() > 0 {
		if !isInUse(path) {
			return names, errors.New("its gateway did not stop cleanly")
		}
		options = "_pragma=busy_timeout(2000)"
	}
	uri := url.URL{Scheme: "file", OmitHost: true, Path: filepath.ToSlash(path), RawQuery: "mode=ro&" + options}
	pool, err := driver.Open(uri.String())
	if err != nil {
		return names, err
	}
	return readNames(ctx, pool, "postern_")
}

func isInUse(path string) bool {
	lock := flock.New(path+".lock", flock.SetFlag(os.O_RDONLY))
	defer func() { _ = lock.Close() }() // The process is about to end.
	isFree, err := lock.TryRLock()
	return err == nil && !isFree
}

// readNames closes the pool.
func readNames(ctx context.Context, pool *sql.DB, tablePrefix string) (names model.StoredNames, err error) {
	defer func() { err = errors.Join(err, pool.Close()) }()
	rows, err := pool.QueryContext(ctx, strings.NewReplacer("{", tablePrefix, "}", "").Replace(query.NamesSQL))
	if err != nil {
		return names, err
	}
	defer rows.Close()
	for rows.Next() {
		var route model.Route
		var isFormer bool
		if err := rows.Scan(&route.Source, &route.Destination, &isFormer); err != nil {
			return names, err
		}
		names.Add(route, isFormer)
	}
	return names, rows.Err()
}
