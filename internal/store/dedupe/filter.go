package dedupe

import (
	"encoding/binary"
	"math/bits"
)

const (
	// With bitsPerKey, about one unknown key in a hundred must still be looked up.
	bitsPerKey = 10
	// A filter for largestFilter keys takes 24 MiB. With more keys than that, it only saves fewer lookups.
	smallestFilter, largestFilter = 1 << 20, 20_000_000
)

// A filter is a Bloom filter: it may wrongly say that it has a key, but never that it lacks one. Keys are salted digests,
// so their bytes serve as the hashes. All bits of a key lie in one cache line.
type filter struct {
	blocks []filterBlock
	// The filter knows all keys of the shards below loaded. It says nothing about the others.
	loaded int64
	// room is how many more keys may be added, before a new filter would be better.
	room int
}

type filterBlock [8]uint64

// newFilter returns an empty filter for that many keys, and as many again.
func newFilter(keys int) *filter {
	keys = max(keys, smallestFilter/2)
	return &filter{blocks: make([]filterBlock, min(2*keys, largestFilter)*bitsPerKey/512), room: 2 * keys}
}

// place returns a key's block, and six bits for each word of it. Keys in order have blocks in order, which makes loading
// fast.
func (f *filter) place(key Key) (block *filterBlock, choices uint64) {
	index, _ := bits.Mul64(binary.BigEndian.Uint64(key[:8]), uint64(len(f.blocks)))
	return &f.blocks[index], binary.BigEndian.Uint64(key[8:])
}

func (f *filter) add(key Key) {
	block, choices := f.place(key)
	for word := range block {
		block[word] |= 1 << (choices >> (6 * word) & 63)
	}
	f.room--
}

// lacks reports whether a key is surely unknown. A nil filter knows nothing.
func (f *filter) lacks(key Key) bool {
	if f == nil || shardOf(key) >= f.loaded {
		return false
	}
	block, choices := f.place(key)
	for word := range block {
		if block[word]&(1<<(choices>>(6*word)&63)) == 0 {
			return true
		}
	}
	return false
}
