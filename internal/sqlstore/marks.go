package sqlstore

import (
	"context"
	"database/sql"
	"encoding/binary"
	"errors"
	"slices"
	"sync"
)

// A mark records that a digest has been met. Marks are what makes an event
// known, and they outlive it.
type mark struct {
	kind markKind
	// ref is an identity's event, an object's id, or the time at which a
	// fingerprint may be forgotten, which is 0 if it must last.
	ref    int64
	seenAt int64
}

// The values are stored.
type markKind byte

const (
	identityMark    markKind = 1
	fingerprintMark markKind = 2
	objectMark      markKind = 3
)

const (
	shards = 1024
	// maxHeld marks take about 6 MiB.
	maxHeld = 64 << 10

	journalEntry = len(digest{}) + 1 + 8
)

// recentMarks holds the marks that are not yet filed in their table.
//
// Digests are random, so filing each as it comes would rewrite a page of the
// table for every mark, three to an event. Instead a commit appends its marks
// to a journal, in the same transaction as its events, and they are filed later
// a range at a time. This is sound only where there is one writer, so in a
// shared database it stays empty.
type recentMarks struct {
	// mu orders the writer's changes with other goroutines' reads.
	mu     sync.RWMutex
	shards [shards]map[digest]mark

	// The rest is the writer's alone.
	held int
	// last is the journal's last row. checked is unset while the journal may
	// be ahead of it: at the start, and after a commit with an unknown result.
	last    int64
	checked bool
	// next is the shard to file next, and filed the journal's last row at the
	// time that each was.
	next  int
	filed [shards]int64
}

func shardOf(key digest) int { return int(binary.BigEndian.Uint16(key[:])) * shards >> 16 }

func (r *recentMarks) get(key digest) (mark, bool) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	m, ok := r.shards[shardOf(key)][key]
	return m, ok
}

// hold needs the lock.
func (r *recentMarks) hold(key digest, m mark) {
	shard := &r.shards[shardOf(key)]
	if *shard == nil {
		*shard = map[digest]mark{}
	}
	before := len(*shard)
	(*shard)[key] = m
	r.held += len(*shard) - before
}

// catchUp reads the journal's rows that memory lacks.
func (r *recentMarks) catchUp(t *tx) error {
	if r.checked {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	_, err := rowsOf(t, func(rows *sql.Rows) (bool, error) {
		var seq, seenAt int64
		var entries sql.RawBytes
		if err := rows.Scan(&seq, &seenAt, &entries); err != nil {
			return false, err
		}
		if len(entries)%journalEntry != 0 {
			return false, errors.New("the journal of marks is damaged")
		}
		for entry := range slices.Chunk(entries, journalEntry) {
			r.hold(digest(entry), mark{markKind(entry[16]), int64(binary.BigEndian.Uint64(entry[17:])), seenAt})
		}
		r.last = seq
		return true, nil
	}, `SELECT seq, seen_at, marks FROM journal WHERE seq > ? ORDER BY seq`, r.last)
	r.checked = err == nil
	return err
}

// prepare adds a transaction's marks to it, and files older ones. Memory must
// not change unless that commits; the function returned then changes it.
func (r *recentMarks) prepare(t *tx) (committed func(), err error) {
	if len(t.marks) == 0 && t.fileShards == 0 {
		return func() {}, nil
	}
	count := 0
	for held := r.held; count < shards && (count < t.fileShards || held > maxHeld); count++ {
		shard := r.shards[(r.next+count)%shards]
		t.file(shard)
		held -= len(shard)
	}
	// A row is written even without marks, so that seq never goes back.
	entries := make([]byte, 0, len(t.marks)*journalEntry)
	for key, m := range t.marks {
		entries = binary.BigEndian.AppendUint64(append(append(entries, key[:]...), byte(m.kind)), uint64(m.ref))
	}
	if _, err := t.exec(`INSERT INTO journal (seq, seen_at, marks) VALUES (?, ?, ?)`, r.last+1, t.now, entries); err != nil {
		return nil, err
	}
	if count > 0 {
		// Shards are filed in turn, so the next is the one longest unfiled.
		spent := r.filed[(r.next+count)%shards]
		if count == shards {
			spent = r.last
		}
		if _, err := t.exec(`DELETE FROM journal WHERE seq <= ?`, spent); err != nil {
			return nil, err
		}
	}
	r.checked = false
	return func() { r.advance(count, t.marks) }, nil
}

func (r *recentMarks) advance(filedShards int, fresh map[digest]mark) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for range filedShards {
		r.held -= len(r.shards[r.next])
		clear(r.shards[r.next])
		r.filed[r.next], r.next = r.last, (r.next+1)%shards
	}
	for key, m := range fresh {
		r.hold(key, m)
	}
	r.last, r.checked = r.last+1, true
}

// OR IGNORE, since after a restart the journal holds some that were filed.
var insertMark = newInserter(`INSERT OR IGNORE INTO marks`, markColumns, ``)

const markColumns = `digest bytea, kind, ref, seen_at`

func (t *tx) file(shard map[digest]mark) {
	for _, key := range sortedKeys(shard) {
		m := shard[key]
		t.insert(insertMark, key[:], int64(m.kind), m.ref, m.seenAt)
	}
}

// fileAll files every mark that is held now, and drops it from the journal.
func (s *Store) fileAll(ctx context.Context) error {
	if s.dialect.shared {
		return nil
	}
	const step = 8
	// One step more than a full turn, to trim the journal behind it.
	for range shards/step + 1 {
		err := s.do(ctx, alone, &job{run: func(t *tx) error {
			t.fileShards = step
			return nil
		}})
		if err != nil {
			return err
		}
	}
	return nil
}

// unknown is the ref of a digest that has no mark.
const unknown = -1

// refs looks up three digests at once, which is what an arrival needs.
func (t *tx) refs(keys *[3]digest) (refs [3]int64, err error) {
	const ref = `coalesce((SELECT ref FROM marks WHERE digest = ?), -1)`
	if f := t.foreseen; f != nil {
		refs = [3]int64{f.refs[keys[0]], f.refs[keys[1]], f.refs[keys[2]]}
	} else {
		rows, err := t.ask(`SELECT `+ref+`, `+ref+`, `+ref, keys[0][:], keys[1][:], keys[2][:])
		if err == nil {
			_, err = scanAll(rows, func(rows *sql.Rows) (struct{}, error) { return struct{}{}, rows.Scan(&refs[0], &refs[1], &refs[2]) })
		}
		if err != nil {
			return refs, err
		}
	}
	for i, key := range keys {
		if m, ok := t.marks[key]; ok {
			refs[i] = m.ref
		} else if m, ok := t.recent.get(key); ok {
			refs[i] = m.ref
		}
	}
	return refs, nil
}

func (t *tx) mark(key digest, kind markKind, ref int64) { t.marks[key] = mark{kind, ref, t.now} }

// identity finds an event's mark by our id, outside the writer. Memory is asked
// first, as a mark leaves it only once it is filed.
func (s *Store) identity(ctx context.Context, id string) (m mark, found bool, err error) {
	key, ok := parseID(id)
	if !ok {
		return m, false, nil
	}
	if m, found = s.recent.get(key); !found {
		_, err = one(ctx, s.reader, []any{&m.kind, &m.ref, &m.seenAt}, `SELECT kind, ref, seen_at FROM marks WHERE digest = ?`, key[:])
	}
	return m, m.kind == identityMark, err
}
