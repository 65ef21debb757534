package sqlstore

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"
)

// This file is how several nodes write to one database without deadlock.
//
// Every transaction first takes one advisory lock. An operator's changes take it
// exclusively, and so run as if there were one writer. The others share it, and
// take row locks in this order, each kind sorted: objects; then events or queue
// rows; then new marks; new nonces; sources. Tallies, alerts and rejections lock
// none of those, and only their own rows, sorted.

// An access is how a transaction takes the advisory lock.
type access string

const (
	together access = `pg_advisory_xact_lock_shared`
	alone    access = `pg_advisory_xact_lock`
)

// sharedTimeout frees a node from a connection that has gone silent.
const sharedTimeout = 10 * time.Second

// Settings are LOCAL, so that none outlives us on a pooler's connection. A node
// that freezes loses its locks after five seconds. The queue's statistics are
// always out of date, so the planner is left only the indexes made for each query.
const beginShared = `BEGIN ISOLATION LEVEL READ COMMITTED;
	SET LOCAL idle_in_transaction_session_timeout = '5s'; SET LOCAL statement_timeout = '10s';
	SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off; SET LOCAL enable_sort = off; SET LOCAL jit = off;
	SET LOCAL enable_hashjoin = off; SET LOCAL enable_mergejoin = off; SET LOCAL enable_material = off;
	SET LOCAL plan_cache_mode = force_generic_plan; ` + hearWarnings

// hearWarnings undoes a setting that would hide the server's warnings. A warning
// is the only sign that a commit gave up waiting for its standby.
const hearWarnings = `SET LOCAL client_min_messages = warning`

// lockKey spells "postern".
const lockKey = `x'706f737465726e'::bigint`

func (t *tx) beginShared(mode access) error {
	script := fmt.Sprintf(`%s; SELECT postern.now(), postern.generation(%d) FROM %s(%s)`, beginShared, t.process, mode, lockKey)
	err := t.server.Script(t.ctx, t.conn, script, &t.now, &t.storedGeneration)
	if err == nil && mode == alone {
		// All nodes now wait for this one, so it must not wait long for an app's transaction.
		_, err = t.send(`SET LOCAL lock_timeout = '2s'`)
	}
	return err
}

var errLostRace = errors.New("another node stored a digest first")

var (
	claimMarks  = newInserter(`INSERT INTO marks`, markColumns, `ON CONFLICT DO NOTHING`)
	claimNonces = newInserter(`INSERT INTO nonces`, nonceColumns, `ON CONFLICT DO NOTHING`)
)

// claimDigests inserts what this transaction took to be new. The unique index
// has the last word: it makes us wait for any node that is inserting the same,
// and if that one commits, we start again and find its rows.
func (t *tx) claimDigests() error {
	if err := t.freeReserved(); err != nil {
		return err
	}
	err := claimSorted(t, claimMarks, t.marks, func(m mark) []any { return []any{int64(m.kind), m.ref, m.seenAt} })
	if err != nil {
		return err
	}
	return claimSorted(t, claimNonces, t.foreseen.claimed, func(row []any) []any { return row })
}

func claimSorted[T any](t *tx, in *inserter, rows map[digest]T, rest func(T) []any) error {
	if len(rows) == 0 {
		return nil
	}
	values := make([]any, 0, len(rows)*len(in.kinds))
	for _, key := range sortedKeys(rows) {
		values = append(append(values, key[:]), rest(rows[key])...)
	}
	added, err := t.sendWithPending(in.byArrays, in.arrays(values))
	if err == nil && added < int64(len(rows)) {
		return errLostRace
	}
	return err
}

func sortedKeys[T any](rows map[digest]T) []digest {
	return slices.SortedFunc(maps.Keys(rows), func(a, b digest) int { return bytes.Compare(a[:], b[:]) })
}
