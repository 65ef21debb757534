package postgres

import (
	"context"
	"database/sql"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/store/cluster"
)

// A server is a [cluster.Server].
type server struct {
	logins *logins
	db     *sql.DB
	// node is the first word of each of our notifications. The ids of destinations follow it.
	node string
}

func (s *server) Inspect(ctx context.Context) (h cluster.Health, err error) {
	var noSync, noFsync bool
	// A failover or recovery starts another server, and a restore makes new files.
	err = s.db.QueryRowContext(ctx, `
		SELECT concat_ws(' ', date_part('epoch', pg_postmaster_start_time()),
				(SELECT oid FROM pg_database WHERE datname = current_database()), pg_relation_filenode('postern.marks')),
			last_value + is_called::int, current_setting('synchronous_commit') = 'off', current_setting('fsync') = 'off'
		FROM postern.event_ids`).Scan(&h.Epoch, &h.LastEvent, &noSync, &noFsync)
	if noSync {
		h.Warnings = append(h.Warnings, "PostgreSQL has synchronous_commit off, "+
			"so a crash can lose events that were acknowledged; turn it on for this user")
	}
	if noFsync {
		h.Warnings = append(h.Warnings, "PostgreSQL has fsync off, so a power cut can lose or damage the inbox; turn it on")
	}
	return h, err
}

// unconfirmed is a key in a connection's custom data.
const unconfirmed = "unconfirmed"

// noteUnconfirmed catches the one sign that a wait for the standby was cancelled:
// the commit itself reports success.
func noteUnconfirmed(conn *pgconn.PgConn, n *pgconn.Notice) {
	if n.Routine == "SyncRepWaitForLSN" {
		conn.CustomData()[unconfirmed] = true
	}
}

// confirmed runs a commit. It returns an error if the commit succeeded without the standby that the server is set to
// wait for.
func confirmed(conn *sql.Conn, commit func() error) error {
	if err := withDriver(conn, func(conn *pgx.Conn) error {
		delete(conn.PgConn().CustomData(), unconfirmed)
		return nil
	}); err != nil {
		return err
	}
	if err := commit(); err != nil {
		return err
	}
	return withDriver(conn, func(conn *pgx.Conn) error {
		if conn.PgConn().CustomData()[unconfirmed] != nil {
			return errors.New("the wait for a synchronous standby was cancelled")
		}
		return nil
	})
}

func withDriver(conn *sql.Conn, use func(*pgx.Conn) error) error {
	return conn.Raw(func(raw any) error { return use(raw.(*stdlib.Conn).Conn()) })
}

func (s *server) Notify(ctx context.Context, ids []model.DestinationID) error {
	// A payload holds 8,000 bytes.
	for part := range slices.Chunk(ids, 300) {
		words := []string{s.node}
		for _, id := range part {
			words = append(words, strconv.FormatInt(int64(id), 10))
		}
		// Nothing here needs to reach the disk.
		const notify = `SELECT set_config('synchronous_commit', 'off', true), pg_notify('postern', $1)`
		if _, err := s.db.ExecContext(ctx, notify, strings.Join(words, " ")); err != nil {
			return err
		}
	}
	return nil
}

// A connection that is silent for quietTime is tested.
const quietTime = 10 * time.Second

func (s *server) Listen(ctx context.Context, started func(), queued func(model.DestinationID)) error {
	config := s.logins.forConnection(ctx).Copy()
	config.OnNotification = func(_ *pgconn.PgConn, n *pgconn.Notification) {
		sender, ids, _ := strings.Cut(n.Payload, " ")
		for text := range strings.FieldsSeq(ids) {
			if id, err := strconv.ParseInt(text, 10, 64); err == nil && sender != s.node {
				queued(model.DestinationID(id))
			}
		}
	}
	conn, err := pgx.ConnectConfig(ctx, config)
	if err != nil {
		return err
	}
	defer func() { _ = bounded(context.WithoutCancel(ctx), time.Second, conn.Close) }()
	if err := bounded(ctx, quietTime, func(ctx context.Context) error { return subscribe(ctx, conn) }); err != nil {
		return err
	}
	started()
	for {
		err := bounded(ctx, quietTime, conn.PgConn().WaitForNotification)
		if pgconn.Timeout(err) && ctx.Err() == nil {
			err = bounded(ctx, quietTime, conn.Ping)
		}
		if err != nil {
			return err
		}
	}
}

// isPooled compares the process id from the connection's start with the real one. A pooler makes up its own.
func isPooled(ctx context.Context, conn *pgx.Conn) (bool, error) {
	var pid int64
	err := conn.QueryRow(ctx, `SELECT pg_backend_pid()`).Scan(&pid)
	return pid != int64(conn.PgConn().PID()), err
}

func subscribe(ctx context.Context, conn *pgx.Conn) error {
	pooled, err := isPooled(ctx, conn)
	switch {
	case err != nil:
	case pooled:
		err = cluster.ErrPooled
	default:
		_, err = conn.Exec(ctx, `LISTEN postern`)
	}
	return err
}

func bounded(ctx context.Context, limit time.Duration, run func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	return run(ctx)
}
