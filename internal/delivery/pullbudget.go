package delivery

import (
	"golang.org/x/sync/semaphore"

	"github.com/postern/postern/internal/model"
)

// batchBytes limits the bodies in one batch, unless a single body is larger. So a consumer on a slow link leaves room for
// the others, and has its batch long before the leases run out.
const batchBytes = 4 << 20

// A budget limits the bodies that are on their way to the consumers of one destination, as a worker limits its attempts.
type budget struct {
	large *semaphore.Weighted
	// batches counts the batches that are on their way, and bytes their bodies.
	batches, bytes int
	// nextBytes is the size of a due body that did not fit, or 0. borrowed is what the current offer has of largeBytes.
	nextBytes, borrowed int
}

// memory is what one batch has of a budget.
type memory struct{ bytes, borrowed int }

// offer returns how many bytes the next batch may have. If it returns true, take or withdraw must follow.
func (b *budget) offer(share int) (bytes int, ok bool) {
	if b.nextBytes <= share-b.bytes {
		return min(max(batchBytes, b.nextBytes), share-b.bytes), true
	}
	borrowed := min(b.nextBytes, largeBytes)
	if b.batches > 0 || !b.large.TryAcquire(int64(borrowed)) {
		return 0, false
	}
	b.borrowed = borrowed
	return b.nextBytes, true
}

func (b *budget) withdraw() {
	b.large.Release(int64(b.borrowed))
	b.borrowed = 0
}

// take counts a batch, which may be empty.
func (b *budget) take(leases []*model.Lease, nextBytes int) (m memory) {
	b.nextBytes = nextBytes
	if len(leases) == 0 {
		b.withdraw()
		return m
	}
	for _, lease := range leases {
		m.bytes += len(lease.Body)
	}
	m.borrowed, b.borrowed = b.borrowed, 0
	b.batches, b.bytes = b.batches+1, b.bytes+m.bytes
	return m
}

// release ends a batch, and reports whether a body may have been waiting for room.
func (b *budget) release(m memory) (wasShort bool) {
	b.large.Release(int64(m.borrowed))
	b.batches, b.bytes = b.batches-1, b.bytes-m.bytes
	return b.nextBytes > 0 || m.borrowed > 0
}
