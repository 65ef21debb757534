package postgres

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/postern/postern/internal/job"
	"github.com/postern/postern/internal/store/db"
)

// VACUUM frees the space of a deleted row, but leaves its bytes until that space is used again. Only rewriting a table
// removes them. All commits wait meanwhile, so only a small table is rewritten.
const (
	largestRewrite = 16 << 20
	// longestRead is how long a wipe waits for the transactions that can still see the deleted rows.
	longestRead = 2 * time.Second
)

// tablesWithText can hold a payload, a text that quotes one, or the key to one.
var tablesWithText = []string{
	"payloads", "variants", "rejections", "attempts", "filtered", "alerts", "findings", "entries", "provider_apis",
	"submissions", "data_keys",
}

func (e *engine) Wipe(ctx context.Context, _ db.Pause) (left string, err error) {
	if err := e.awaitOlderReads(ctx); err != nil {
		return "", err
	}
	var large []string
	for _, name := range tablesWithText {
		table := "postern." + name
		var size int64
		var isOwner bool
		if err := e.readers.QueryRowContext(ctx, `
			SELECT pg_total_relation_size(oid), pg_has_role(relowner, 'USAGE') FROM pg_class WHERE oid = to_regclass($1)`,
			table).Scan(&size, &isOwner); err != nil {
			return "", err
		}
		if size <= largestRewrite && isOwner {
			err = e.rewrite(ctx, name)
		} else {
			large = append(large, table)
			// Shortening the file would need the lock that commits need.
			_, err = e.handlers.ExecContext(ctx, `VACUUM (TRUNCATE false, SKIP_LOCKED) `+table)
		}
		if err != nil {
			return "", fmt.Errorf("table %s: %w", table, err)
		}
	}
	if len(large) == 0 {
		return "", nil
	}
	return "PostgreSQL keeps the bytes in the free space of some tables, until it uses that space again. " +
		"The owner of the tables can remove them sooner, but callbacks get 503 meanwhile: VACUUM FULL " +
		strings.Join(large, ", "), nil
}

// awaitOlderReads returns once nothing needs the rows that are deleted now. A rewrite would copy them otherwise.
func (e *engine) awaitOlderReads(ctx context.Context) error {
	var next int64
	if err := e.readers.QueryRowContext(ctx, `SELECT txid_snapshot_xmax(txid_current_snapshot())`).Scan(&next); err != nil {
		return err
	}
	for start := time.Now(); time.Since(start) < longestRead; job.Sleep(ctx, 50*time.Millisecond) {
		var needed bool
		if err := e.readers.QueryRowContext(ctx, `
			SELECT EXISTS (SELECT 1 FROM (
				SELECT backend_xmin FROM pg_stat_activity
				WHERE (datname = current_database() OR datname IS NULL) AND backend_type IS DISTINCT FROM 'autovacuum worker'
				UNION ALL SELECT xmin FROM pg_replication_slots) AS readers (oldest)
			WHERE age(oldest) > age(($1::bigint % 4294967296)::text::xid))`, next).Scan(&needed); err != nil || !needed {
			return err
		}
	}
	return errors.New("a long transaction, such as a pg_dump or one on a standby, can still read the rows")
}

// rewrite uses CLUSTER, because VACUUM FULL cannot run in a transaction, which the lock and the time limits need.
func (e *engine) rewrite(ctx context.Context, table string) error {
	t, err := e.Begin(ctx, db.BeginOptions{Lock: db.ExclusiveLock})
	if err != nil {
		return err
	}
	_, err = t.ExecContext(ctx, `SET LOCAL lock_timeout = '250ms'; CLUSTER postern.`+table+` USING `+table+`_pkey`)
	if err == nil {
		err = t.Commit(ctx, nil, false)
	}
	if err != nil {
		t.Rollback(ctx, true)
	}
	return err
}
