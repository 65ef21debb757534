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

// A MemoryConfig configures [NewMemory]. The zero value is ready to use.
type MemoryConfig struct {
	// Capacity is how many unexpired nonces each client may have. The default is a million, which take up to 64 MiB.
	// One client cannot use the capacity of another.
	Capacity int
	// WaitOutDrift makes the store also reject timestamps up to MaxDrift after its start. Without it, a request can be
	// replayed once after a restart, if a client with a fast clock sent it just before the restart.
	WaitOutDrift bool
}

// NewMemory returns a Store for a single process. It never drops an unexpired nonce: when a client reaches Capacity,
// Claim returns an error. The nonces are lost when the process ends, so the store rejects timestamps from before its
// own start.
func NewMemory(c MemoryConfig) (Store, error) {
	if c.Capacity < 0 {
		return nil, errors.New("antireplay: the capacity must be positive")
	}
	m := &memory{waitOutDrift: c.WaitOutDrift, seed: maphash.MakeSeed(), start: time.Now()}
	m.capacity = int64(cmp.Or(c.Capacity, 1_000_000))
	// Timestamps have millisecond precision. Wait, so that a request signed next is later than the start.
	time.Sleep(time.Millisecond)
	return m, nil
}

var (
	errFull        = errors.New("the nonce store has no more room for this client until some of its nonces expire")
	errBeforeStart = errors.New("the nonce store started after this timestamp, so it cannot detect a replay")
	errForgotten   = errors.New("the nonce store has dropped nonces as old as this one, so it cannot detect a replay")
)

type memory struct {
	capacity     int64
	waitOutDrift bool
	start        time.Time
	seed         maphash.Seed
	// partitions maps an owner to its *partition. Owners come from the configuration, so the map stays small.
	partitions sync.Map
}

type owner struct{ audience, client string }

// A partition holds the nonces of one client.
type partition struct {
	live   atomic.Int64
	shards [16]shard
}

// A shard holds no pointer per nonce, so the garbage collector has little to scan. A nonce is stored as a 64-bit keyed
// hash. A collision rejects a new request, and never accepts a replay.
type shard struct {
	mu      sync.Mutex
	nonces  map[uint64]struct{}
	buckets []bucket // sorted by expiry
	// forgotten is the latest timestamp of any dropped nonce, in milliseconds. Without it, a dropped nonce could be
	// used again after the window is widened or the clock is set back.
	forgotten int64
}

// A bucket holds the nonces that expire in the same second.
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
	found, ok := m.partitions.Load(owner{n.Audience, n.Client})
	if !ok {
		found, _ = m.partitions.LoadOrStore(owner{n.Audience, n.Client}, new(partition))
	}
	p, _ := found.(*partition)
	now, hash := time.Now().Unix(), maphash.String(m.seed, n.Value)
	if p.live.Load() >= m.capacity {
		// Idle shards may still hold expired nonces.
		for i := range p.shards {
			p.shards[i].mu.Lock()
			p.expire(&p.shards[i], now)
			p.shards[i].mu.Unlock()
		}
	}

	s := &p.shards[hash%uint64(len(p.shards))]
	s.mu.Lock()
	defer s.mu.Unlock()
	p.expire(s, now)
	if _, seen := s.nonces[hash]; seen {
		return ErrReplay
	}
	if n.SignedAt.UnixMilli() <= s.forgotten {
		return errForgotten
	}
	if p.live.Add(1) > m.capacity {
		p.live.Add(-1)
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
	bySecond := func(b bucket, second int64) int { return cmp.Compare(b.second, second) }
	i, found := slices.BinarySearchFunc(s.buckets, second, bySecond)
	if !found {
		s.buckets = slices.Insert(s.buckets, i, bucket{second: second})
	}
	b := &s.buckets[i]
	b.nonces = append(b.nonces, hash)
	b.latestSigned = max(b.latestSigned, n.SignedAt.UnixMilli())
}

// expire drops a shard's expired nonces. The caller must hold the shard's lock.
func (p *partition) expire(s *shard, now int64) {
	for len(s.buckets) > 0 && s.buckets[0].second < now {
		b := s.buckets[0]
		for _, hash := range b.nonces {
			delete(s.nonces, hash)
		}
		p.live.Add(-int64(len(b.nonces)))
		s.forgotten = max(s.forgotten, b.latestSigned)
		s.buckets[0] = bucket{} // This frees the bucket's nonces.
		s.buckets = s.buckets[1:]
		if len(s.buckets) == 0 {
			s.nonces = nil // A map never shrinks.
		}
	}
}
