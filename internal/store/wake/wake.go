// Package wake tells idle delivery workers that something has been queued.
package wake

import (
	"sync"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/store/db"
)

// Signals holds a channel for each destination. The zero value is ready to use.
type Signals struct {
	// Forward, unless it is nil, tells the other nodes. It must not block.
	Forward func(model.DestinationID)

	mu       sync.Mutex
	channels map[model.DestinationID]chan struct{}
}

// Channel returns the channel that gets a value when a destination is woken. It is meant for one receiver.
func (s *Signals) Channel(id model.DestinationID) <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.channels == nil {
		s.channels = map[model.DestinationID]chan struct{}{}
	}
	if s.channels[id] == nil {
		s.channels[id] = make(chan struct{}, 1)
	}
	return s.channels[id]
}

// AfterCommit wakes a destination on every node, once the transaction has committed.
func (s *Signals) AfterCommit(t *db.Tx, id model.DestinationID) {
	t.AfterCommit(func() {
		s.Wake(id)
		if s.Forward != nil {
			s.Forward(id)
		}
	})
}

// Wake wakes a destination on this node.
func (s *Signals) Wake(id model.DestinationID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	Send(s.channels[id])
}

// WakeAll wakes every destination on this node.
func (s *Signals) WakeAll() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, channel := range s.channels {
		Send(channel)
	}
}

// Send puts a value in a channel, unless the channel is full or nil.
func Send(channel chan struct{}) {
	select {
	case channel <- struct{}{}:
	default:
	}
}
