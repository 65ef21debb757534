package sqlstore

import (
	"bytes"
	"context"
	"database/sql"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"sync"
)

const (
	// A shard is a range of digests, short enough to search from end to end.
	// The journal counts shards, so their number is part of the format.
	shards = 1 << 14
	// maxHeld marks take about 20 MiB. Beyond it, commits file as many as they add.
	maxHeld = 512 << 10
	// FileMarks leaves restHeld.
	restHeld = 32 << 10
	// fileStep marks hold up a commit for a few milliseconds.
	fileStep = 1000

	journalEntry = len(digest{}) + 1 + 8
)

// recentMarks holds the marks that are not yet filed in their table.
//
// Digests are random, so filing each as it comes would rewrite a page of the
// table for every mark, three to an event. Instead a commit appends its marks
// to a journal, in the same transaction as its events, and they are filed later
// a shard at a time, in turn. The more are held, the more share a page. This is
// sound only where there is one writer, so in a shared database it stays empty.
type recentMarks struct {
	// mu orders the writer's changes with other goroutines' reads.
	mu     sync.RWMutex
	shards [shards][]heldMark
	held   int
	// filed counts the shards that have ever been filed.
	filed int64

	// The rest is the writer's alone. Last is the journal's last row. Checked is
	// unset while the journal may be ahead of it: at the start, and after a
	// commit with an unknown result.
	last    int64
	checked bool
}

// A heldMark packs a mark's kind under its time, to fit 32 bytes.
type heldMark struct {
	key              digest
	ref, seenAndKind int64
}

func (h *heldMark) mark() mark { return mark{markKind(h.seenAndKind), h.ref, h.seenAndKind >> 8} }

func shardOf(key digest) int64 { return int64(binary.BigEndian.Uint16(key[:])) * shards >> 16 }

func (r *recentMarks) get(key digest) (mark, bool) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	shard := r.shards[shardOf(key)]
	for i := range shard {
		if shard[i].key == key {
			return shard[i].mark(), true
		}
	}
	return mark{}, false
}

func (r *recentMarks) counts() (held int, filed int64) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.held, r.filed
}

// hold needs the lock.
func (r *recentMarks) hold(key digest, m mark) {
	shard := &r.shards[shardOf(key)]
	if n := len(*shard); n == cap(*shard) {
		// Not append's doubling, which would leave a third of the memory unused.
		*shard = append(make([]heldMark, 0, n+min(n+2, 12)), *shard...)
	}
	*shard = append(*shard, heldMark{key, m.ref, m.seenAt<<8 | int64(m.kind)})
	r.held++
}

// release forgets the shards that have been filed. It needs the lock.
func (r *recentMarks) release(filed int64) {
	for turn := max(r.filed, filed-shards); turn < filed; turn++ {
		r.held -= len(r.shards[turn%shards])
		r.shards[turn%shards] = nil
	}
	r.filed = filed
}

// forget empties memory, so that catchUp reads the whole journal again.
func (r *recentMarks) forget() {
	r.mu.Lock()
	defer r.mu.Unlock()
	clear(r.shards[:])
	r.held, r.filed, r.last, r.checked = 0, 0, 0, false
}

// catchUp does to memory what the journal's rows after the last one did.
func (r *recentMarks) catchUp(t *tx) error {
	if r.checked {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	_, err := rowsOf(t, func(rows *sql.Rows) (struct{}, error) { return struct{}{}, r.replay(rows) },
		`SELECT seq, seen_at, filed, marks FROM journal WHERE seq > ? ORDER BY seq`, r.last)
	r.checked = err == nil
	return err
}

func (r *recentMarks) replay(row *sql.Rows) error {
	var seq, seenAt, filed int64
	var entries sql.RawBytes
	if err := row.Scan(&seq, &seenAt, &filed, &entries); err != nil {
		return err
	}
	if len(entries)%journalEntry != 0 || filed < r.filed {
		return errors.New("the journal of marks is damaged")
	}
	r.release(filed)
	for entry := range slices.Chunk(entries, journalEntry) {
		r.hold(digest(entry), mark{markKind(entry[16]), int64(binary.BigEndian.Uint64(entry[17:])), seenAt})
	}
	r.last = seq
	return nil
}

// prepare adds a transaction's marks to it, and files older ones. Memory must
// not change unless that commits; the function returned then changes it.
func (r *recentMarks) prepare(t *tx) (committed func(), err error) {
	if len(t.marks) == 0 && t.toFile == 0 {
		return func() {}, nil
	}
	filed := r.filed
	for left := max(t.toFile, r.held-maxHeld); left > 0 && filed < r.filed+shards; filed++ {
		t.file(r.shards[filed%shards])
		left -= len(r.shards[filed%shards])
	}
	// A row is written even without marks, so that seq and filed never go back.
	entries := make([]byte, 0, len(t.marks)*journalEntry)
	for key, m := range t.marks {
		entries = binary.BigEndian.AppendUint64(append(append(entries, key[:]...), byte(m.kind)), uint64(m.ref))
	}
	if _, err := t.exec(`INSERT INTO journal (seq, seen_at, filed, marks) VALUES (?, ?, ?, ?)`, r.last+1, t.now, filed, entries); err != nil {
		return nil, err
	}
	if filed > r.filed {
		// A row is spent once every shard has been filed since.
		if _, err := t.exec(`DELETE FROM journal WHERE seq < (SELECT seq FROM journal WHERE filed > ? ORDER BY seq LIMIT 1)`, filed-shards); err != nil {
			return nil, err
		}
	}
	r.checked = false
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.release(filed)
		for key, m := range t.marks {
			r.hold(key, m)
		}
		r.last, r.checked = r.last+1, true
	}, nil
}

// OR IGNORE, since a journal of format 2 does not say which of its marks were filed.
var insertMark = newInserter(`INSERT OR IGNORE INTO marks`, markColumns, ``)

func (t *tx) file(shard []heldMark) {
	// A copy, as others may be reading.
	sorted := slices.Clone(shard)
	slices.SortFunc(sorted, func(a, b heldMark) int { return bytes.Compare(a.key[:], b.key[:]) })
	for i := range sorted {
		m := sorted[i].mark()
		t.insert(insertMark, sorted[i].key[:], int64(m.kind), m.ref, m.seenAt)
	}
}

// FileMarks does a little of the work that a burst of events has put off, and so
// frees its memory. Call it about once a second.
func (s *Store) FileMarks(ctx context.Context) error {
	for range 4 {
		if held, _ := s.recent.counts(); held <= restHeld {
			break
		}
		if err := s.fileSome(ctx); err != nil {
			return fmt.Errorf("file marks: %w", err)
		}
	}
	return nil
}

// fileAll files every mark that is held now, and drops it from the journal.
func (s *Store) fileAll(ctx context.Context) (err error) {
	if s.dialect.shared {
		return nil
	}
	_, start := s.recent.counts()
	for filed := start; filed < start+shards && err == nil; _, filed = s.recent.counts() {
		err = s.fileSome(ctx)
	}
	return err
}

func (s *Store) fileSome(ctx context.Context) error {
	return s.do(ctx, alone, &job{run: func(t *tx) error {
		t.toFile = fileStep
		return nil
	}})
}
