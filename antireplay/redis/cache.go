package redis

import (
	"hash/maphash"
	"sync/atomic"

	"github.com/postern/postern/antireplay"
)

// A cache may say "seen", and never "new", so an entry can be overwritten at any
// time. It holds requests, not nonces: one with the same timestamp is a replay
// for ever, and needs no expiry.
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
