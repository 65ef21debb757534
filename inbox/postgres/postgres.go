// Package postgres keeps the inbox in PostgreSQL, where any number of processes
// can share it. Its tables are in the schema "postern".
//
// It works through a pooler in transaction mode. A commit is as durable as the
// server makes it.
package postgres

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/postern/postern/inbox"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/pgurl"
	"github.com/postern/postern/internal/sqlstore"
)

const (
	// A second writer works while the first waits for the server.
	maxWriters  = 2
	maxReaders  = 3
	maxWorkers  = 4
	maxHandlers = 8

	// connectTimeout is for each host, and leaves a request time to try another.
	connectTimeout = 3 * time.Second
	// startWait lets the database and its users be started together.
	startWait = 15 * time.Second
)

// Open connects to the database at a URL such as postgres://user:password@host/name,
// and creates the inbox there or brings its format up to date. It refuses one
// that a newer Postern wrote. It waits 15 seconds for a server that is away.
//
// The URL takes libpq's parameters, such as sslmode, and may list several hosts,
// of which the primary is used. The error names any parameter that Open cannot
// honour, such as sslcrl.
func Open(ctx context.Context, url string) (inbox.Store, error) {
	config, err := parse(url)
	if err != nil {
		return nil, err
	}
	db := sqlstore.Database{Reader: pool(config, maxReaders), Handlers: pool(config, maxHandlers), Isolation: sql.LevelReadCommitted}
	db.IsDamage = isDamage
	own := config.Copy()
	if err = await(ctx, db.Reader); err == nil {
		err = migrate(ctx, db.Reader)
	}
	if err == nil {
		own.DefaultQueryExecMode, err = fastestMode(ctx, db.Reader)
	}
	if err == nil {
		err = checkSearchPath(ctx, &db)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("open the PostgreSQL store: %w", err), db.Close())
	}
	db.Writer, db.Workers = pool(own, maxWriters), pool(own, maxWorkers)
	return sqlstore.OpenShared(db, &server{config: config, db: db.Reader, node: rand.Text()}), nil
}

func pool(config *pgx.ConnConfig, size int) *sql.DB {
	db := stdlib.OpenDB(*config)
	db.SetMaxOpenConns(size)
	db.SetMaxIdleConns(size)
	db.SetConnMaxIdleTime(5 * time.Minute)
	return db
}

// fastestMode has statements prepared, unless a pooler would lose them.
func fastestMode(ctx context.Context, db *sql.DB) (pgx.QueryExecMode, error) {
	conn, err := db.Conn(ctx)
	if err != nil {
		return 0, err
	}
	defer func() { _ = conn.Close() }()
	var pooled bool
	err = withDriver(conn, func(conn *pgx.Conn) (err error) {
		pooled, err = isPooled(ctx, conn)
		return err
	})
	if pooled {
		return pgx.QueryExecModeCacheDescribe, err
	}
	return pgx.QueryExecModeCacheStatement, err
}

// checkSearchPath keeps an app's "events" from meaning ours. PostgreSQL puts the
// schema on the path of any user whose name is postern.
func checkSearchPath(ctx context.Context, db *sqlstore.Database) error {
	var onPath bool
	err := db.Reader.QueryRowContext(ctx, `SELECT 'postern' = ANY (current_schemas(false))`).Scan(&onPath)
	if onPath {
		db.NoAppWork = model.Refusal("the schema postern is on this user's search_path, so your statements could reach the inbox's tables; " +
			"connect as that user, run ALTER ROLE CURRENT_USER SET search_path = public, and start again")
	}
	return err
}

func parse(url string) (*pgx.ConnConfig, error) {
	config, err := pgurl.Parse(url)
	if err != nil {
		return nil, model.Refusal("read the PostgreSQL URL: " + err.Error())
	}
	// Named statements would be lost behind a pooler.
	config.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
	// A pooler may hand us a connection on which somebody listens.
	config.OnNotification = func(*pgconn.PgConn, *pgconn.Notification) {}
	config.OnNotice = noteUnconfirmed
	// A standby would answer reads with what may be old.
	config.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsReadWrite
	if config.ConnectTimeout == 0 {
		config.ConnectTimeout = connectTimeout
	}
	if config.RuntimeParams["application_name"] == "" {
		config.RuntimeParams["application_name"] = "postern"
	}
	config.RuntimeParams["client_encoding"] = "UTF8"
	return config, nil
}

func await(ctx context.Context, db *sql.DB) error {
	for deadline := time.Now().Add(startWait); ; time.Sleep(200 * time.Millisecond) {
		if err := db.PingContext(ctx); err == nil || !mayPass(err) || ctx.Err() != nil || time.Now().After(deadline) {
			return err
		}
	}
}

func isDamage(err error) bool {
	const dataCorrupted = "XX001"
	failure, ok := errors.AsType[*pgconn.PgError](err)
	return ok && failure.Code == dataCorrupted
}

// mayPass tells a server that is away or starting from one that has refused us.
func mayPass(err error) bool {
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		const operatorIntervention = "57"
		return strings.HasPrefix(refusal.Code, operatorIntervention)
	}
	_, network := errors.AsType[net.Error](err)
	return network
}
