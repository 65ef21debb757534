package dedupe

import (
	"context"
	"encoding/binary"
	"slices"
	"time"

	"github.com/postern/postern/internal/job"
	"github.com/postern/postern/internal/store/db"
)

const (
	// One query of Warm reads about keysPerRead keys.
	keysPerRead = 20_000
	// The keys are counted in one part of sampleParts.
	sampleParts = 1024
	// With more than mostFiltered keys, a filter would save too little.
	mostFiltered = 5 * largestFilter
	// While the store has busyLoad, restFactor leaves Warm a tenth of the time.
	busyLoad, restFactor = 4, 9
)

// Warm loads all keys into a new filter, unless the current one is whole and has room.
//
// The filter is kept only in memory. Once it is in place, it gets every key that a commit adds. A key that was added
// before is found here: memory is read first, and a key leaves memory only once it is in the table.
func (s *SQLite) Warm(ctx context.Context) error {
	f, loaded := s.unflushed.usableFilter()
	if loaded == shards {
		return nil
	}
	inTable, err := db.Read(ctx, s.db, func(q *db.Conn) int {
		return sampleParts * int(q.Query(`SELECT count(*) FROM postern_marks WHERE digest < $1`, startOf(shards/sampleParts)).Int())
	})
	if err != nil || inTable > mostFiltered {
		return db.Wrap("count dedupe keys", err)
	}
	if f == nil {
		inMemory, _ := s.unflushed.counts()
		f = newFilter(inTable + inMemory)
		s.unflushed.useFilter(f)
	}
	for step := max(1, int64(shards*keysPerRead/(inTable+1))); loaded < shards; loaded += step {
		start := time.Now()
		if err := s.load(ctx, f, loaded, min(loaded+step, shards)); err != nil {
			return db.Wrap("read dedupe keys", err)
		}
		if s.db.Load() >= busyLoad {
			job.Sleep(ctx, restFactor*time.Since(start))
		}
	}
	return nil
}

// load adds the keys of the shards from one number up to another.
func (s *SQLite) load(ctx context.Context, f *filter, from, to int64) error {
	var keys []Key
	for shard := from; shard < to; shard++ {
		for _, e := range s.unflushed.copyOf(shard) {
			keys = append(keys, e.key)
		}
	}
	joined, err := db.Read(ctx, s.db, func(q *db.Conn) (joined []byte) {
		// A damaged key of another length would shift all keys after it.
		q.Query(`SELECT CAST(group_concat(digest, '') AS BLOB) FROM postern_marks
			WHERE digest >= $1 AND digest < $2 AND length(digest) = 16`, startOf(from), startOf(to)).One(&joined)
		return joined
	})
	if err != nil {
		return err
	}
	for key := range slices.Chunk(joined, len(Key{})) {
		keys = append(keys, Key(key))
	}
	s.unflushed.addToFilter(f, keys, to)
	return nil
}

// startOf returns bytes that sort before the keys of a shard, and after those of all earlier shards.
func startOf(shard int64) []byte {
	if shard == shards {
		return slices.Repeat([]byte{0xff}, len(Key{})+1)
	}
	return binary.BigEndian.AppendUint16(nil, uint16(shard<<16/shards))
}
