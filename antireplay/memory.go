package antireplay

import (
	"cmp"
	"context"
	"errors"
	"hash/maphash"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// A MemoryConfig shapes a store in memory. The zero value is ready to use.
type MemoryConfig struct {
	// Capacity is how many live nonces each client may have: a million by
	// default, which take up to 64 MiB. No client can use another's room.
	Capacity int
	// WaitOutDrift also refuses timestamps up to MaxDrift after the start.
	// Without it, a request that a client with a fast clock sent just before a
	// restart can be replayed once after it.
	WaitOutDrift bool
}

// NewMemory returns a store for one process. It never drops a live nonce: when a
// client's room is full, it refuses. It forgets everything when the process
// ends, and so refuses timestamps from before its own start.
func NewMemory(c MemoryConfig) (Store, error) {
	if c.Capacity < 0 {
		return nil, errors.New("antireplay: the capacity must be positive")
	}
	m := &memory{capacity: int64(cmp.Or(c.Capacity, 1_000_000)), waitOutDrift: c.WaitOutDrift, seed: maphash.MakeSeed(), start: time.Now()}
	// Timestamps are cut to milliseconds, so the next must be a later one.
	time.Sleep(time.Millisecond)
	return m, nil
}

var (
	errFull        = errors.New("the nonce store has no more room for this client until some of its nonces expire")
	errBeforeStart = errors.New("the nonce store started after this timestamp, so it cannot tell a replay")
	errForgotten   = errors.New("the nonce store has dropped nonces as old as this one, so it cannot tell a replay")
)

type memory struct {
	capacity     int64
	waitOutDrift bool
	start        time.Time
	seed         maphash.Seed
	// rooms maps an owner to its *room. Owners come from a configuration.
	rooms sync.Map
}

type owner struct{ audience, client string }

type room struct {
	live   atomic.Int64
	shards [16]shard
}

// A shard holds no pointer for each nonce, so the collector has little to scan.
// A nonce is a 64-bit keyed hash: a collision refuses, and never admits.
type shard struct {
	mu      sync.Mutex
	nonces  map[uint64]struct{}
	buckets []bucket // by expiry
	// forgotten is the latest timestamp, in milliseconds, of a nonce that was
	// dropped. It keeps a wider window, or a clock set back, from reviving one.
	forgotten int64
}

// A bucket is the nonces that expire within one second.
type bucket struct {
	second, latestSigned int64
	nonces               []uint64
}

func (m *memory) Claim(_ context.Context, n Nonce) error {
	start := m.start
	if m.waitOutDrift {
		start = start.Add(n.MaxDrift)
	}
	if !n.SignedAt.After(start) {
		return errBeforeStart
	}
	found, ok := m.rooms.Load(owner{n.Audience, n.Client})
	if !ok {
		found, _ = m.rooms.LoadOrStore(owner{n.Audience, n.Client}, new(room))
	}
	r, _ := found.(*room)
	now, hash := time.Now().Unix(), maphash.String(m.seed, n.Value)
	if r.live.Load() >= m.capacity {
		// Expired nonces may be taking up room in shards that have been idle.
		for i := range r.shards {
			r.shards[i].mu.Lock()
			r.expire(&r.shards[i], now)
			r.shards[i].mu.Unlock()
		}
	}

	s := &r.shards[hash%uint64(len(r.shards))]
	s.mu.Lock()
	defer s.mu.Unlock()
	r.expire(s, now)
	if _, seen := s.nonces[hash]; seen {
		return ErrReplay
	}
	if n.SignedAt.UnixMilli() <= s.forgotten {
		return errForgotten
	}
	if r.live.Add(1) > m.capacity {
		r.live.Add(-1)
		return errFull
	}
	s.add(hash, &n)
	return nil
}

func (s *shard) add(hash uint64, n *Nonce) {
	if s.nonces == nil {
		s.nonces = map[uint64]struct{}{}
	}
	s.nonces[hash] = struct{}{}
	second := n.Expires.Unix()
	i, found := slices.BinarySearchFunc(s.buckets, second, func(b bucket, second int64) int { return cmp.Compare(b.second, second) })
	if !found {
		s.buckets = slices.Insert(s.buckets, i, bucket{second: second})
	}
	b := &s.buckets[i]
	b.nonces, b.latestSigned = append(b.nonces, hash), max(b.latestSigned, n.SignedAt.UnixMilli())
}

// expire needs the shard's lock.
func (r *room) expire(s *shard, now int64) {
	for len(s.buckets) > 0 && s.buckets[0].second < now {
		b := s.buckets[0]
		for _, hash := range b.nonces {
			delete(s.nonces, hash)
		}
		r.live.Add(-int64(len(b.nonces)))
		s.forgotten, s.buckets[0], s.buckets = max(s.forgotten, b.latestSigned), bucket{}, s.buckets[1:]
		if len(s.buckets) == 0 {
			s.nonces = nil // A map never shrinks.
		}
	}
}
