package dedupe

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"slices"
	"strings"

	"github.com/postern/postern/internal/store/db"
)

const (
	// maxUnflushed keys take about 20 MiB of memory. Beyond that, a commit flushes as many keys as it adds.
	maxUnflushed = 512 << 10
	// restingUnflushed is how many keys Maintain leaves in memory.
	restingUnflushed = 32 << 10
	// flushStep keys hold up a commit for a few milliseconds.
	flushStep = 1000
	// An entry of the journal is a key, its kind and its Ref.
	journalEntryBytes = len(Key{}) + 1 + 8
)

// SQLite is the index on SQLite.
//
// Keys are random, so writing each into the table at once would rewrite one page for every key, and an event has three.
// Instead, a commit appends its keys to a journal, in the same transaction as its events, and keeps them in memory.
// They are flushed to the table later, one shard after another, so that many keys share a page. This is sound only
// because there is one writer. For the same reason, a filter in memory can spare most new keys the search in the table.
type SQLite struct {
	db        *db.DB
	unflushed *memory

	// Only the writer uses the rest. lastRow is the last row of the journal that is in memory. inStep is false while
	// the journal may be ahead of that: at the start, and after a commit whose result is not known.
	lastRow int64
	inStep  bool
	// added holds the keys that the running transaction has added, and toFlush is how many older ones it must flush.
	added   map[Key]Entry
	toFlush int
}

// NewSQLite returns the index, which then takes part in every transaction.
func NewSQLite(d *db.DB) *SQLite {
	s := &SQLite{db: d, unflushed: newMemory()}
	d.OnBegin(func(t *db.Tx) {
		s.readJournal(t)
		s.added, s.toFlush = map[Key]Entry{}, 0
		t.BeforeCommit(func() { s.writeJournal(t) })
	})
	return s
}

// Begin returns a view that includes what earlier jobs of the transaction have added.
func (s *SQLite) Begin(t *db.Tx) *Keys { return &Keys{tx: t, index: s, added: s.added} }

// Find asks memory first, because a key leaves memory only once it is in the table.
func (s *SQLite) Find(q *db.Conn, key Key) Entry {
	if e, ok := s.unflushed.get(key); ok {
		return e
	}
	return findInTable(q, key)
}

// FindAll returns the committed Refs of many keys, in a few queries.
func (s *SQLite) FindAll(t *db.Tx, keys []Key) map[Key]int64 {
	refs := make(map[Key]int64, len(keys))
	for _, key := range keys {
		refs[key] = Unknown
	}
	var args []any
	for _, key := range s.unflushed.mayBeKnown(keys) {
		if e, inMemory := s.unflushed.get(key); inMemory {
			refs[key] = e.Ref
		} else {
			args = append(args, key[:])
		}
	}
	// Few sizes, so that few statements are prepared. CROSS fixes the order of the join.
	for _, size := range []int{32, 8, 2, 1} {
		for ; len(args) >= size; args = args[size:] {
			query := `SELECT m.digest, m.ref FROM (VALUES (?)` + strings.Repeat(`, (?)`, size-1) + `) k
				CROSS JOIN postern_marks m WHERE m.digest = k.column1`
			var key []byte
			var ref int64
			for range t.Query(query, args[:size]...).Each(&key, &ref) {
				refs[Key(key)] = ref
			}
		}
	}
	return refs
}

// Epoch changes when the file's content is found to have been replaced.
func (s *SQLite) Epoch() (string, bool) { return s.unflushed.currentEpoch(), true }

// readJournal brings memory up to date with the journal.
func (s *SQLite) readJournal(t *db.Tx) {
	end := t.Query(`SELECT coalesce(max(seq), 0) FROM postern_journal`).Int()
	if t.Failed() {
		return
	}
	if end < s.lastRow || s.inStep && end > s.lastRow {
		// Another program has restored a backup into the open file.
		s.unflushed.reset()
		s.lastRow, s.inStep = 0, false
	}
	if s.inStep {
		return
	}
	var row, seenAt, flushed int64
	var entries []byte
	query := t.Query(`SELECT seq, seen_at, filed, marks FROM postern_journal WHERE seq > $1 ORDER BY seq`, s.lastRow)
	for range query.Each(&row, &seenAt, &flushed, &entries) {
		if _, before := s.unflushed.counts(); len(entries)%journalEntryBytes != 0 || flushed < before {
			t.Fail(errors.New("the journal of dedupe keys is damaged"))
			return
		}
		s.unflushed.apply(flushed, seenAt, entries)
		s.lastRow = row
	}
	s.inStep = !t.Failed()
}

// writeJournal adds the transaction's keys to the journal, and flushes older keys if that is needed. Memory changes
// only after the commit.
func (s *SQLite) writeJournal(t *db.Tx) {
	if len(s.added) == 0 && s.toFlush == 0 {
		return
	}
	inMemory, before := s.unflushed.counts()
	flushed := before
	for left := max(s.toFlush, inMemory-maxUnflushed); left > 0 && flushed < before+shards; flushed++ {
		left -= s.flushShard(t, flushed%shards)
	}
	entries := make([]byte, 0, len(s.added)*journalEntryBytes)
	for key, e := range s.added {
		entries = append(entries, key[:]...)
		entries = append(entries, byte(e.Kind))
		entries = binary.BigEndian.AppendUint64(entries, uint64(e.Ref))
	}
	// A row is written even without keys, so that seq and filed never go back.
	t.Insert("journal").Int("seq", s.lastRow+1).Int("seen_at", t.Now).Int("filed", flushed).Blob("marks", entries)
	if flushed > before {
		// A row is no longer needed once every shard has been flushed after it.
		t.Exec(`DELETE FROM postern_journal
			WHERE seq < (SELECT seq FROM postern_journal WHERE filed > $1 ORDER BY seq LIMIT 1)`, flushed-shards)
	}
	s.inStep = false
	t.AfterCommit(func() {
		s.unflushed.apply(flushed, t.Now, entries)
		s.lastRow, s.inStep = s.lastRow+1, true
	})
}

// flushShard writes a shard's keys to the table, and returns how many there were.
func (s *SQLite) flushShard(t *db.Tx, shard int64) int {
	keys := s.unflushed.copyOf(shard)
	slices.SortFunc(keys, func(a, b packedEntry) int { return bytes.Compare(a.key[:], b.key[:]) })
	for _, packed := range keys {
		// A journal of format 2 does not say which of its keys are already in the table.
		addRow(t.Upsert("marks", `ON CONFLICT DO NOTHING`), packed.key, packed.unpack())
	}
	return len(keys)
}

// Maintain flushes some of the keys that a burst of events has left in memory.
func (s *SQLite) Maintain(ctx context.Context) error {
	for range 4 {
		if inMemory, _ := s.unflushed.counts(); inMemory <= restingUnflushed {
			break
		}
		if err := s.flushSome(ctx); err != nil {
			return err
		}
	}
	return nil
}

// Flush flushes every shard once, and so also drops the keys from the journal.
func (s *SQLite) Flush(ctx context.Context) (err error) {
	_, start := s.unflushed.counts()
	for flushed := start; flushed < start+shards && err == nil; _, flushed = s.unflushed.counts() {
		err = s.flushSome(ctx)
	}
	return err
}

func (s *SQLite) flushSome(ctx context.Context) error {
	return db.Wrap("flush dedupe keys", s.db.Do(ctx, db.ExclusiveLock, func(*db.Tx) { s.toFlush = flushStep }))
}
