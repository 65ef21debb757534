package sqlstore

import (
	"bytes"
	"database/sql"
	"errors"
	"maps"
	"slices"
	"time"
)

// This file is how several nodes write to one database without deadlock.
//
// Every transaction first takes one advisory lock. An operator's changes take it
// exclusively, and so run as if there were one writer. The others share it, and
// take row locks in this order, each kind sorted: objects; then events or queue
// rows; then new marks; new nonces; sources.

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
	SET LOCAL plan_cache_mode = force_generic_plan`

// lockKey spells "postern".
const lockKey int64 = 0x706f737465726e

func (t *tx) beginShared(mode access) (err error) {
	if _, err := t.send(beginShared); err != nil {
		return err
	}
	if t.now, err = t.number(`SELECT postern.now() FROM `+string(mode)+`(?)`, lockKey); err == nil && mode == alone {
		// All nodes now wait for this one, so it must not wait long for an app's transaction.
		_, err = t.send(`SET LOCAL lock_timeout = '2s'`)
	}
	return err
}

// A foresight is what a batch will need, read in a few round trips.
type foresight struct {
	arrivals [][3]digest
	refs     map[digest]int64
	// nonces says of each whether it is taken, and claimed holds our new ones.
	nonces  map[digest]bool
	claimed map[digest][]any
	ids     []rowIDs
}

func (t *tx) foresee(jobs []*job) (culprit int, err error) {
	if !t.shared || jobs[0].needs == nil {
		return -1, nil
	}
	t.foreseen = &foresight{refs: map[digest]int64{}, nonces: map[digest]bool{}, claimed: map[digest][]any{}}
	for i, j := range jobs {
		if err := j.needs(t); err != nil {
			return i, err
		}
	}
	if err := t.foreseeArrivals(); err != nil {
		return -1, err
	}
	return -1, lookUp(t, t.foreseen.nonces, `SELECT digest, true FROM nonces WHERE digest = ANY (?)`)
}

// lookUp replaces the values of those digests that a query finds.
func lookUp[T any](t *tx, values map[digest]T, query string) error {
	if len(values) == 0 {
		return nil
	}
	keys := make([][]byte, 0, len(values))
	for key := range values {
		keys = append(keys, key[:])
	}
	_, err := rowsOf(t, func(rows *sql.Rows) (value T, err error) {
		var key sql.RawBytes
		if err = rows.Scan(&key, &value); err == nil {
			values[digest(key)] = value
		}
		return value, err
	}, query, keys)
	return err
}

func (t *tx) foreseeArrivals() (err error) {
	f := t.foreseen
	if err := lookUp(t, f.refs, `SELECT digest, ref FROM marks WHERE digest = ANY (?)`); err != nil {
		return err
	}
	var objects, duplicated set
	fresh := 0
	for _, keys := range f.arrivals {
		switch {
		case f.refs[keys[byFingerprint]] != unknown:
		case f.refs[keys[byIdentity]] != unknown:
			duplicated = append(duplicated, f.refs[keys[byIdentity]])
		default:
			if fresh++; f.refs[keys[byObject]] != unknown {
				objects = append(objects, f.refs[keys[byObject]])
			}
		}
	}
	if err := t.loadObjects(objects); err != nil {
		return err
	}
	if len(duplicated) > 0 {
		if _, err := t.exec(`SELECT 1 FROM events WHERE seq`+inSet+` ORDER BY seq FOR UPDATE`, duplicated); err != nil {
			return err
		}
	}
	// Drawn under the objects' locks, so that seq rises with each one's sequence.
	f.ids, err = t.drawIDs(fresh)
	return err
}

func (t *tx) drawIDs(n int) ([]rowIDs, error) {
	if n == 0 {
		return nil, nil
	}
	return rowsOf(t, func(rows *sql.Rows) (ids rowIDs, err error) {
		err = rows.Scan(&ids.event, &ids.object)
		return ids, err
	}, `SELECT nextval('postern.event_ids'), nextval('postern.object_ids') FROM generate_series(1, ?::bigint)`, n)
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
	err := claimSorted(t, claimMarks, t.marks, func(m mark) []any { return []any{int64(m.kind), m.ref, m.seenAt} })
	if err != nil || t.foreseen == nil {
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
	added, err := t.send(in.byArrays, in.arrays(values)...)
	if err == nil && added < int64(len(rows)) {
		return errLostRace
	}
	return err
}

func sortedKeys[T any](rows map[digest]T) []digest {
	return slices.SortedFunc(maps.Keys(rows), func(a, b digest) int { return bytes.Compare(a[:], b[:]) })
}
