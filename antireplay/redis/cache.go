package redis

import (
	"hash/maphash"
	"sync/atomic"

	"github.com/postern/postern/antireplay"
)

// A cache remembers recent requests. A hit proves a replay and a miss proves nothing, so any entry can be overwritten.
// Entries never expire, because they include the timestamp: the same nonce with the same timestamp is always a replay.
type cache struct {
	seed  maphash.Seed
	slots []atomic.Uint64
}

func newCache(size int) *cache { return &cache{maphash.MakeSeed(), make([]atomic.Uint64, size)} }

func (c *cache) slot(n antireplay.Nonce) (*atomic.Uint64, uint64) {
	hash := maphash.Comparable(c.seed, struct {
		audience, client, value string
		signedAt                int64
	}{n.Audience, n.Client, n.Value, n.SignedAt.UnixMilli()})
	return &c.slots[hash%uint64(len(c.slots))], hash
}

func (c *cache) has(n antireplay.Nonce) bool {
	if len(c.slots) == 0 {
		return false
	}
	slot, hash := c.slot(n)
	return slot.Load() == hash
}

func (c *cache) add(n antireplay.Nonce) {
	if len(c.slots) > 0 {
		slot, hash := c.slot(n)
		slot.Store(hash)
	}
}
