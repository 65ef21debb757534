package pull

import (
	"sync"

	"github.com/postern/postern/internal/model"
)

// Lease requests on one side, and acks and nacks on the other, each have these limits. Together they hold less than half of
// the listener's connections, so the rest are always there for providers.
const (
	maxRequests               = 384
	maxRequestsPerDestination = 128
)

// A requestLimit counts the requests in progress. The zero value is ready to use.
type requestLimit struct {
	mu      sync.Mutex
	all     int
	byRoute map[model.Route]int
}

func (s *requestLimit) take(route model.Route) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	// A destination always gets its first request through, so that the consumers of the others cannot starve it.
	if taken := s.byRoute[route]; taken == maxRequestsPerDestination || taken > 0 && s.all >= maxRequests {
		return false
	}
	if s.byRoute == nil {
		s.byRoute = map[model.Route]int{}
	}
	s.all++
	s.byRoute[route]++
	return true
}

func (s *requestLimit) free(route model.Route) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.all--
	s.byRoute[route]--
}
