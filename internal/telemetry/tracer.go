package telemetry

import (
	"github.com/postern/postern/inbox"
	"github.com/postern/postern/internal/model"
)

// A Tracer joins an event's request and its attempts into one trace, using only the trace id. It must not block.
type Tracer interface {
	// Received records a request that has just been answered.
	Received(provider, source string, r Request)
	// Attempt starts an attempt's span, and returns the function that ends it.
	Attempt(d *inbox.Delivery) (traceparent string, end func(result string, a model.Attempt))
}
