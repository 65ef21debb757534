package rejections

import (
	"fmt"
	"net/netip"
	"testing"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/scheme"
)

// offer adds a request if the queue has room for it.
func offer(q *queue, source string, allowed allowance, sender string, cost int) bool {
	if !q.reserve(source, allowed, netip.MustParseAddr(sender), cost) {
		return false
	}
	q.add(source, model.Rejection{Sender: sender, Bytes: cost})
	return true
}

// fill floods a source from so many networks that its room is used up. It returns the bytes that it took.
func fill(q *queue, source string, allowed allowance) (bytes int) {
	const cost = 16 << 10
	for n := 0; offer(q, source, allowed, fmt.Sprintf("2001:db8:%x::1", n), cost); n++ {
		bytes += cost
	}
	return bytes
}

func TestQueueHasRoomBesideAFlood(t *testing.T) {
	allowed := allowanceOf(1<<20, 1)
	for name, flood := range floods {
		var q queue
		for n := range 20_000 {
			if sender, _ := flood(n); sender != provider {
				offer(&q, "shop", allowed, sender, 2000)
			}
		}
		for n := range 100 {
			if !offer(&q, "shop", allowed, provider, 2000) {
				t.Fatalf("%s: there is no room for request %d", name, n)
			}
		}
	}
}

func TestLargestBodyHasRoomBesideAFloodedSource(t *testing.T) {
	var q queue
	allowed := allowanceOf(scheme.MaxBodyLimit, 1000)
	fill(&q, "flooded", allowed)
	if !offer(&q, "shop", allowed, provider, scheme.MaxBodyLimit+headerRoom) {
		t.Error("there is no room")
	}
}

func TestOrdinaryBodyHasRoomBesideSeveralFloods(t *testing.T) {
	const sources = 100
	var q queue
	for n := range 4 {
		fill(&q, fmt.Sprint(n), allowanceOf(scheme.MaxBodyLimit, sources))
	}
	if !offer(&q, "shop", allowanceOf(1<<20, sources), provider, 1<<20) {
		t.Error("there is no room")
	}
}

func TestFloodsAtAllOtherSourcesAreBounded(t *testing.T) {
	const sources = 50
	var q queue
	allowed := allowanceOf(scheme.MaxBodyLimit, sources)
	// The second round shows that all room comes back.
	var rounds [2]int
	for round := range rounds {
		for n := range sources - 1 {
			rounds[round] += fill(&q, fmt.Sprint(n), allowed)
		}
		if !offer(&q, "shop", allowed, provider, allowed.owned) {
			t.Error("a source's own room was taken")
		}
		for _, source := range q.sourcesWaiting(ownedBytes + lendableBytes) {
			q.release(source, q.take(source))
		}
	}
	if rounds[0] > 89<<20 || rounds[0] != rounds[1] {
		t.Errorf("the floods took %d bytes, and then %d", rounds[0], rounds[1])
	}
}
