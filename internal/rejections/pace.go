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
	// writeGap is the usual least time between two writes of one source.
	writeGap = 200 * time.Millisecond
	// Writing takes about a third of the time at most for the sources that have
	// room, and a twentieth for those that a flood has filled.
	roomyRest, crowdedRest = 2, 19
	longestRest            = 10 * time.Second
	// A source that has room does not rest while more than hurryBytes are waiting.
	// Each such write uses that much of its room, so a flood gets few of them.
	hurryBytes = 256 << 10
	// lookEvery is how often the queue is looked at while it is not empty.
	lookEvery = 10 * time.Millisecond
)

// A turn is a write that has ended.
type turn struct {
	source string
	took   time.Duration
	// crowded is set if a request was evicted or found no room, or the store failed.
	crowded bool
}

// A pace has each source rest after a write. Crowded sources are written one at a
// time, and so are the others, but neither kind waits for the other kind.
type pace struct {
	restUntil map[string]time.Time
	// crowded is by each source's last turn, and busy is by that kind.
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
	maps.DeleteFunc(p.restUntil, func(source string, until time.Time) bool { return source == t.source || time.Now().After(until) })
	alike := 1
	for other := range p.restUntil {
		if p.crowded[other] == t.crowded {
			alike++
		}
	}
	p.restUntil[t.source] = time.Now().Add(min(max(writeGap, t.took*time.Duration(factor*alike)), longestRest))
}

// Run writes what is kept until ctx ends. Call Flush after that.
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
		// Under a flood, there would be news all the time.
		news, later := k.added, (<-chan time.Time)(nil)
		if len(waiting) > 0 {
			news, later = nil, time.After(lookEvery)
		}
		select {
		case t := <-turns:
			p.end(t)
		case <-news:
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
