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

	"github.com/postern/postern/inbox"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/pgurl"
	"github.com/postern/postern/internal/store"
	"github.com/postern/postern/internal/store/db"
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
	// transactionTime frees a node from a connection that has gone silent.
	transactionTime = 10 * time.Second
	handlerTime     = 5 * time.Second
)

// Open connects to the database at a URL such as postgres://user:password@host/name,
// and creates the inbox there or brings its format up to date. It refuses one
// that a newer Postern wrote. It waits 15 seconds for a server that is down.
//
// The URL takes libpq's parameters, such as sslmode, and may list several hosts,
// of which the primary is used. The error names any parameter that Open cannot
// honour, such as sslcrl.
func Open(ctx context.Context, url string) (inbox.Store, error) {
	config, err := parse(url)
	if err != nil {
		return nil, err
	}
	login, mode := new(logins), config.DefaultQueryExecMode
	login.current.Store(config)
	e := &engine{readers: login.newPool(mode, maxReaders), handlers: login.newPool(mode, maxHandlers)}
	settings := db.Config{Reader: e.readers, Writers: maxWriters, Timeout: transactionTime, HandlerTime: handlerTime}
	if err = await(ctx, e.readers); err == nil {
		err = migrate(ctx, e.readers)
	}
	if err == nil {
		mode, err = fastestMode(ctx, e.readers)
	}
	if err == nil {
		err = checkSearchPath(ctx, &settings)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("open the PostgreSQL store: %w", err), e.Close())
	}
	e.writers, e.workers = login.newPool(mode, maxWriters), login.newPool(mode, maxWorkers)
	opened := store.NewPostgres(db.New(e, settings), &server{logins: login, db: e.readers, node: rand.Text()})
	opened.ChangeLogin = login.change
	return opened, nil
}

// fastestMode chooses prepared statements, unless a pooler would lose them.
func fastestMode(ctx context.Context, pool *sql.DB) (pgx.QueryExecMode, error) {
	conn, err := pool.Conn(ctx)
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

// checkSearchPath refuses an app's transactions if a table name in them, such as events, could mean our table.
// PostgreSQL puts our schema on the search path of any user whose name is postern.
func checkSearchPath(ctx context.Context, settings *db.Config) error {
	var onPath bool
	err := settings.Reader.QueryRowContext(ctx, `SELECT 'postern' = ANY (current_schemas(false))`).Scan(&onPath)
	if onPath {
		settings.AppRefusal = model.Refusal("the schema postern is on this user's search_path, " +
			"so your statements could reach the inbox's tables; " +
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

func await(ctx context.Context, pool *sql.DB) error {
	for deadline := time.Now().Add(startWait); ; time.Sleep(200 * time.Millisecond) {
		if err := pool.PingContext(ctx); err == nil || !isTemporary(err) || ctx.Err() != nil || time.Now().After(deadline) {
			return err
		}
	}
}

// isTemporary reports whether the server is down or starting, and has not refused us.
func isTemporary(err error) bool {
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		const operatorIntervention = "57"
		return strings.HasPrefix(refusal.Code, operatorIntervention)
	}
	_, network := errors.AsType[net.Error](err)
	return network
}
