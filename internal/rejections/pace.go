package rejections

import (
	"context"
	"maps"
	"math"
	"slices"
	"time"
)

// This file decides when each source's waiting requests are written.

const (
	// writeGap is the usual minimum time between two writes of one source.
	writeGap = 200 * time.Millisecond
	// After a write, a source rests for this multiple of the time that it took. So writing takes at most a third of the
	// time for sources with free space, and a twentieth for sources that a flood has filled.
	roomyRest, crowdedRest = 2, 19
	longestRest            = 10 * time.Second
	// A source with free space does not rest while more than hurryBytes are waiting.
	// Each such write uses up that much space, so a flood gets few of them.
	hurryBytes = 256 << 10
	// lookEvery is how often the queue is looked at while it is not empty.
	lookEvery = 10 * time.Millisecond
)

// A turn is the result of one write.
type turn struct {
	source string
	took   time.Duration
	// crowded is set if a request was evicted or found no room, or the store failed.
	crowded bool
}

// A pace makes each source rest after a write. One crowded source and one other source may be written at the same time.
type pace struct {
	restUntil map[string]time.Time
	// crowded says whether each source's last turn was crowded. busy says whether a source of that kind is writing.
	crowded map[string]bool
	busy    map[bool]bool
}

// begin reports whether a source may be written now. If so, call end afterwards.
func (p *pace) begin(source string, hurried bool) bool {
	crowded := p.crowded[source]
	if p.busy[crowded] || time.Now().Before(p.restUntil[source]) && (crowded || !hurried) {
		return false
	}
	p.busy[crowded] = true
	return true
}

func (p *pace) end(t turn) {
	delete(p.busy, p.crowded[t.source])
	p.crowded[t.source] = t.crowded
	factor := roomyRest
	if t.crowded {
		factor = crowdedRest
	}
	// The sources of one kind divide that kind's share of the time.
	delete(p.restUntil, t.source)
	maps.DeleteFunc(p.restUntil, func(_ string, until time.Time) bool { return time.Now().After(until) })
	alike := 1
	for other := range p.restUntil {
		if p.crowded[other] == t.crowded {
			alike++
		}
	}
	p.restUntil[t.source] = time.Now().Add(min(max(writeGap, t.took*time.Duration(factor*alike)), longestRest))
}

// Run writes the queued requests until ctx ends. Call Flush after that.
func (k *Keeper) Run(ctx context.Context) {
	p := &pace{restUntil: map[string]time.Time{}, crowded: map[string]bool{}, busy: map[bool]bool{}}
	turns := make(chan turn)
	for ctx.Err() == nil {
		waiting, light := k.queue.sourcesWaiting(math.MaxInt), k.queue.sourcesWaiting(hurryBytes)
		for _, source := range waiting {
			if p.begin(source, !slices.Contains(light, source)) {
				go func() { turns <- k.takeTurn(ctx, source) }()
			}
		}
		// While requests are waiting, it polls. In a flood, each new request would otherwise wake it.
		added, later := k.added, (<-chan time.Time)(nil)
		if len(waiting) > 0 {
			added, later = nil, time.After(lookEvery)
		}
		select {
		case t := <-turns:
			p.end(t)
		case <-added:
		case <-later:
		case <-ctx.Done():
		}
	}
	for len(p.busy) > 0 {
		p.end(<-turns)
	}
}

// takeTurn finishes its write even if a shutdown begins.
func (k *Keeper) takeTurn(ctx context.Context, source string) turn {
	start := time.Now()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), writeTimeout)
	defer cancel()
	crowded, err := k.write(ctx, source) // It logs a failure, and the requests wait for the next try.
	return turn{source: source, took: time.Since(start), crowded: crowded || err != nil}
}
