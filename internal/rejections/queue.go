package rejections

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"
	"sync"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/scheme"
)

const (
	// headerRoom is the most bytes that a request counts in addition to its body.
	headerRoom = 64 << 10

	// The sources divide ownedBytes equally, up to mostOwned each. No other source can use a source's part.
	ownedBytes = 16 << 20
	mostOwned  = 8 << 20

	// Beyond its own room, a source may borrow enough for borrowedRequests of its largest requests, up to mostBorrowed.
	// Two sources can borrow that much, so the largest body still has room while another source is flooded.
	borrowedRequests = 4
	mostBorrowed     = scheme.MaxBodyLimit + headerRoom
	// A source must leave others as much as it has borrowed, or sparedBytes if that is less. So floods of large bodies
	// leave room for ordinary ones.
	sparedBytes   = 8 << 20
	lendableBytes = 2*mostBorrowed + sparedBytes
)

// An allowance is how many bytes of one source's requests may wait.
type allowance struct{ owned, borrowed int }

// allowanceOf returns the allowance of a source, given its max_body and the number of sources.
func allowanceOf(maxBody, sources int) allowance {
	return allowance{
		owned:    min(ownedBytes/max(sources, 1), mostOwned),
		borrowed: min(borrowedRequests*(maxBody+headerRoom), mostBorrowed),
	}
}

// A queue holds refused requests until they are written. It is safe for concurrent use.
type queue struct {
	mu sync.Mutex
	// sources has only those that hold some room.
	sources map[string]*sourceQueue
	// lent is the sum of what they have borrowed.
	lent int
}

// A sourceQueue is one source's part of a queue.
type sourceQueue struct {
	waiting []model.Rejection
	// These count what is waiting, and what is reserved and about to be added.
	bytes, borrowed int
	byAddress       map[netip.Addr]int
	byNetwork       map[netip.Prefix]int
}

// reserve takes room for a request, if there is any. Call add next.
//
// Within a source, no sender may hold more than is still free. So a new sender always finds room, even in a flood.
func (q *queue) reserve(source string, allowed allowance, sender netip.Addr, cost int) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	s := q.sources[source]
	if s == nil {
		s = &sourceQueue{byAddress: map[netip.Addr]int{}, byNetwork: map[netip.Prefix]int{}}
	}
	ownFree := max(allowed.owned-(s.bytes-s.borrowed), 0)
	unlent := lendableBytes - q.lent
	lendable := max((unlent-s.borrowed)/2, unlent-sparedBytes)
	free := ownFree + max(min(allowed.borrowed-s.borrowed, lendable), 0)
	network := networkOf(sender)
	// A network may hold more than one address, so that a neighbour has room too.
	if cost > free || s.byAddress[sender] > free || s.byNetwork[network] > 2*free {
		return false
	}
	loan := max(cost-ownFree, 0)
	q.lent += loan
	s.borrowed += loan
	s.bytes += cost
	s.byAddress[sender] += cost
	s.byNetwork[network] += cost
	if q.sources == nil {
		q.sources = map[string]*sourceQueue{}
	}
	q.sources[source] = s
	return true
}

// add puts a request in the room that reserve took for it.
func (q *queue) add(source string, r model.Rejection) {
	q.mu.Lock()
	defer q.mu.Unlock()
	s := q.sources[source]
	s.waiting = append(s.waiting, r)
}

// take returns a source's requests, oldest first. They hold their room until each has been given to release or to
// putBack.
func (q *queue) take(source string) []model.Rejection {
	q.mu.Lock()
	defer q.mu.Unlock()
	s := q.sources[source]
	if s == nil {
		return nil
	}
	taken := s.waiting
	s.waiting = nil
	return taken
}

// putBack returns taken requests to the front of the queue.
func (q *queue) putBack(source string, taken []model.Rejection) {
	if len(taken) == 0 {
		return
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	s := q.sources[source]
	s.waiting = slices.Concat(taken, s.waiting)
}

// release frees the room of requests that were taken.
func (q *queue) release(source string, taken []model.Rejection) {
	if len(taken) == 0 {
		return
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	s := q.sources[source]
	for _, r := range taken {
		sender, _ := netip.ParseAddr(r.Sender) // An unknown sender is the zero address, as it was for reserve.
		subtract(s.byAddress, sender, r.Bytes)
		subtract(s.byNetwork, networkOf(sender), r.Bytes)
		repaid := min(s.borrowed, r.Bytes)
		q.lent -= repaid
		s.borrowed -= repaid
		s.bytes -= r.Bytes
	}
	if s.bytes == 0 {
		delete(q.sources, source)
	}
}

func subtract[Party comparable](held map[Party]int, party Party, bytes int) {
	held[party] -= bytes
	if held[party] == 0 {
		delete(held, party)
	}
}

// sourcesWaiting returns the sources that hold up to mostBytes. The smallest is first, so that a flood is written last.
func (q *queue) sourcesWaiting(mostBytes int) []string {
	q.mu.Lock()
	defer q.mu.Unlock()
	bySize := func(a, b string) int { return cmp.Compare(q.sources[a].bytes, q.sources[b].bytes) }
	names := slices.SortedFunc(maps.Keys(q.sources), bySize)
	return slices.DeleteFunc(names, func(name string) bool { return q.sources[name].bytes > mostBytes })
}
