// Package body reads the bodies of unverified requests. Each body has a size limit, and all share one memory budget.
package body

import (
	"container/list"
	"errors"
	"net/http"
	"sync"
	"time"
)

const (
	// The first freeBytes of each body are outside the budget, so an ordinary callback never waits. The limit on
	// connections limits their sum.
	freeBytes = 8 << 10
	roomWait  = 2 * time.Second

	// Each time that its buffer grows, a body gets stepTime to fill it, plus a second for each stepRate bytes.
	stepTime = 10 * time.Second
	stepRate = 512 << 10
)

// ErrBusy means that the budget had no room. The sender should try again.
var ErrBusy = errors.New("too many bytes are being received at once")

// A Budget limits the memory of all bodies. When it is full, the body that has gone longest without progress is cut
// off. If the new request had to wait instead, stalled senders could delay a genuine callback.
type Budget struct {
	capacity int

	mu sync.Mutex
	// used includes leaving, which is the bytes of the holds that are cut off and not yet released.
	used, leaving int
	reading       list.List     // of *Hold, longest without progress first
	changed       chan struct{} // closed at the next release or cut; nil if nobody waits
}

// NewBudget returns a budget of that many bytes.
func NewBudget(capacity int) *Budget { return &Budget{capacity: capacity} }

// A Hold is one request's share of a budget.
type Hold struct {
	budget *Budget
	writer http.ResponseWriter

	// The budget's lock guards these.
	bytes int
	place *list.Element
	cut   bool

	// charged is set once the hold uses the budget. Only its owner reads it, so small bodies need no lock.
	charged bool
}

// Hold returns an empty share. Release it when the body is no longer needed.
func (b *Budget) Hold(w http.ResponseWriter) *Hold { return &Hold{budget: b, writer: w} }

func (h *Hold) grow(bytes int) error {
	b := h.budget
	h.charged = true
	giveUp := time.NewTimer(roomWait)
	defer giveUp.Stop()

	b.mu.Lock()
	defer b.mu.Unlock()
	if h.place != nil {
		b.reading.MoveToBack(h.place)
	}
	for !h.cut && b.used+bytes > b.capacity {
		b.makeRoom(bytes, h)
		if b.changed == nil {
			b.changed = make(chan struct{})
		}
		changed := b.changed
		b.mu.Unlock()
		select {
		case <-changed:
			b.mu.Lock()
		case <-giveUp.C:
			b.mu.Lock()
			return ErrBusy
		}
	}
	if h.cut {
		return ErrBusy
	}
	b.used, h.bytes = b.used+bytes, h.bytes+bytes
	if h.place == nil {
		h.place = b.reading.PushBack(h)
	}
	h.setDeadline(time.Now().Add(stepTime + time.Duration(bytes/stepRate)*time.Second))
	return nil
}

func (b *Budget) makeRoom(bytes int, spare *Hold) {
	for place := b.reading.Front(); place != nil && b.used-b.leaving+bytes > b.capacity; {
		victim, _ := place.Value.(*Hold)
		place = place.Next()
		if victim == spare {
			return // All the rest have made progress more recently.
		}
		victim.stopReading()
		victim.cut = true
		b.leaving += victim.bytes
		victim.setDeadline(time.Now())
		b.signal()
	}
}

// setDeadline does nothing behind a server that has no deadlines. A cut then takes effect when the body next grows.
func (h *Hold) setDeadline(t time.Time) { _ = http.NewResponseController(h.writer).SetReadDeadline(t) }

func (h *Hold) stopReading() {
	if h.place != nil {
		h.budget.reading.Remove(h.place)
		h.place = nil
	}
}

func (b *Budget) signal() {
	if b.changed != nil {
		close(b.changed)
		b.changed = nil
	}
}

// finish marks the body as read, so that it can no longer be cut off. It reports whether it was cut off.
func (h *Hold) finish() (cut bool) {
	if !h.charged {
		return false
	}
	h.budget.mu.Lock()
	defer h.budget.mu.Unlock()
	h.stopReading()
	return h.cut
}

// Release returns the hold's bytes to the budget.
func (h *Hold) Release() {
	if !h.charged {
		return
	}
	b := h.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	h.stopReading()
	b.used -= h.bytes
	if h.cut {
		b.leaving -= h.bytes
	}
	h.bytes = 0
	b.signal()
}
