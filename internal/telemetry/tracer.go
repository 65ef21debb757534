package telemetry

import (
	"github.com/postern/postern/inbox"
	"github.com/postern/postern/internal/model"
)

// A Tracer makes one trace of an event's receipt and its attempts, on whichever
// nodes they happen, from nothing but the trace id. It must not block.
type Tracer interface {
	// Received records a request that has just been answered.
	Received(provider, source string, r Request)
	// Attempt starts a span, which end ends.
	Attempt(d *inbox.Delivery) (traceparent string, end func(result string, a model.Attempt))
}
