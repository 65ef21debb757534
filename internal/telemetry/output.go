package telemetry

import (
	"io"
	"sync"
	"time"
)

const (
	maxBuffered = 4 << 20
	// gatherFor lets a busy log share one write among many lines.
	gatherFor = 5 * time.Millisecond
)

// An Output is a writer that never blocks. If its destination stalls, it buffers 4 MiB and then drops whole writes.
type Output struct {
	to io.Writer
	// notice returns the line that says how many writes were dropped.
	notice func(dropped int) []byte

	mu       sync.Mutex
	buffer   []byte
	dropped  int
	flushing chan struct{} // closed once the buffer is empty; nil if it is
}

// NewOutput returns an Output that writes to another writer in the background.
func NewOutput(to io.Writer, notice func(dropped int) []byte) *Output {
	return &Output{to: to, notice: notice}
}

func (o *Output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.buffer)+len(p) > maxBuffered {
		o.dropped++
	} else {
		o.buffer = append(o.buffer, p...)
	}
	if o.flushing == nil {
		o.flushing = make(chan struct{})
		go o.flush()
	}
	return len(p), nil
}

func (o *Output) flush() {
	var lines []byte
	for {
		lines = o.swap(lines[:0])
		if len(lines) == 0 {
			return
		}
		_, _ = o.to.Write(lines) // There is nowhere else to report a failure.
		time.Sleep(gatherFor)
	}
}

func (o *Output) swap(spare []byte) []byte {
	o.mu.Lock()
	defer o.mu.Unlock()
	lines := o.buffer
	if o.dropped > 0 {
		lines, o.dropped = append(lines, o.notice(o.dropped)...), 0
	}
	o.buffer = spare
	if len(lines) == 0 {
		close(o.flushing)
		o.flushing = nil
	}
	return lines
}

// Flush waits until all is written, or the time is up.
func (o *Output) Flush(limit time.Duration) {
	o.mu.Lock()
	flushing := o.flushing
	o.mu.Unlock()
	if flushing != nil {
		select {
		case <-flushing:
		case <-time.After(limit):
		}
	}
}
