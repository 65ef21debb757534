// Package guardprobe lets "postern verify" put a saved request through the real API guard, without a public API for that.
package guardprobe

import (
	"context"
	"time"
)

// A Probe travels in a request's context. The methods of a nil Probe do what a live request needs.
type Probe struct {
	// At is the time that the guard takes for now.
	At time.Time
	// Signed is set by the guard, to the text that it expected a signature of.
	Signed string
}

type key struct{}

// With returns a context that carries p.
func With(ctx context.Context, p *Probe) context.Context { return context.WithValue(ctx, key{}, p) }

// From returns the context's Probe, or nil.
func From(ctx context.Context) *Probe {
	p, _ := ctx.Value(key{}).(*Probe)
	return p
}

// Now returns the time by which to judge the request.
func (p *Probe) Now() time.Time {
	if p == nil {
		return time.Now()
	}
	return p.At
}
