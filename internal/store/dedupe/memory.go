package dedupe

import (
	"crypto/rand"
	"encoding/binary"
	"slices"
	"sync"
)

// A shard is a range of keys that is short enough to search from end to end. The journal counts flushed shards, so
// their number is part of the stored format.
const shards = 1 << 14

// A memory holds the keys that are in SQLite's journal, but not yet in their table. It is safe for concurrent use.
type memory struct {
	mu     sync.RWMutex
	shards [shards][]packedEntry
	keys   int
	// flushed counts the shards that have ever been flushed.
	flushed int64
	epoch   string
	// filter, unless it is nil, knows the keys of the table too.
	filter *filter
}

// A packedEntry holds the kind in the lowest byte of the time, so that it fits in 32 bytes.
type packedEntry struct {
	key              Key
	ref, seenAndKind int64
}

func (p packedEntry) unpack() Entry { return Entry{Kind(p.seenAndKind), p.ref, p.seenAndKind >> 8} }

func shardOf(key Key) int64 { return int64(binary.BigEndian.Uint16(key[:])) * shards >> 16 }

func newMemory() *memory { return &memory{epoch: rand.Text()} }

func (m *memory) get(key Key) (Entry, bool) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	shard := m.shards[shardOf(key)]
	for i := range shard {
		if shard[i].key == key {
			return shard[i].unpack(), true
		}
	}
	return Entry{}, false
}

// mayBeKnown returns those of the keys that the filter cannot rule out.
func (m *memory) mayBeKnown(keys []Key) []Key {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return slices.DeleteFunc(slices.Clone(keys), m.filter.lacks)
}

// usableFilter returns the filter and how many shards it knows, or nil and 0 if a new one is needed.
func (m *memory) usableFilter() (f *filter, loaded int64) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	if m.filter == nil || m.filter.room < 0 {
		return nil, 0
	}
	return m.filter, m.filter.loaded
}

func (m *memory) useFilter(f *filter) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.filter = f
}

// addToFilter takes the keys that a filter lacks to know all shards below loaded. The filter may no longer be in use.
func (m *memory) addToFilter(f *filter, keys []Key, loaded int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, key := range keys {
		f.add(key)
	}
	f.loaded = loaded
}

func (m *memory) copyOf(shard int64) []packedEntry {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return slices.Clone(m.shards[shard])
}

func (m *memory) counts() (keys int, flushed int64) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.keys, m.flushed
}

func (m *memory) currentEpoch() string {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.epoch
}

// apply takes in one row of the journal: it drops the shards that have been flushed, and then adds the row's entries.
func (m *memory) apply(flushed, seenAt int64, entries []byte) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for n := max(m.flushed, flushed-shards); n < flushed; n++ {
		m.keys -= len(m.shards[n%shards])
		m.shards[n%shards] = nil
	}
	m.flushed = flushed
	for entry := range slices.Chunk(entries, journalEntryBytes) {
		key, kind, ref := Key(entry), entry[16], binary.BigEndian.Uint64(entry[17:])
		shard := &m.shards[shardOf(key)]
		if n := len(*shard); n == cap(*shard) {
			// append would double the size, and so leave a third of the memory unused.
			*shard = append(make([]packedEntry, 0, n+min(n+2, 12)), *shard...)
		}
		*shard = append(*shard, packedEntry{key, int64(ref), seenAt<<8 | int64(kind)})
		m.keys++
		if m.filter != nil {
			m.filter.add(key)
		}
	}
}

// reset forgets all keys, and starts a new epoch.
func (m *memory) reset() {
	m.mu.Lock()
	defer m.mu.Unlock()
	clear(m.shards[:])
	m.keys, m.flushed, m.epoch, m.filter = 0, 0, rand.Text(), nil
}
