package telemetry

import (
	"sync"
	"time"
)

// linesPerSecond limits how many lines of one kind a flood of requests can put in the log.
const linesPerSecond = 100

// A sampler leaves out log lines of one kind once they exceed linesPerSecond.
type sampler struct {
	// report is told, at the end of a second, how many lines it left out.
	report func(leftOut int)

	mu      sync.Mutex
	until   time.Time
	taken   int
	leftOut int
}

func (s *sampler) allow() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	if now.After(s.until) {
		s.until, s.taken = now.Add(time.Second), 0
	}
	if s.taken < linesPerSecond {
		s.taken++
		return true
	}
	s.leftOut++
	if s.leftOut == 1 {
		time.AfterFunc(s.until.Sub(now), s.flush)
	}
	return false
}

func (s *sampler) flush() {
	s.mu.Lock()
	leftOut := s.leftOut
	s.leftOut = 0
	s.mu.Unlock()
	if leftOut > 0 {
		s.report(leftOut)
	}
}
