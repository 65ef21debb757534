package engine

import (
	"net/netip"
	"time"

	"github.com/postern/postern/internal/delivery"
	"github.com/postern/postern/internal/ingress"
	"github.com/postern/postern/internal/keys"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/rejections"
	"github.com/postern/postern/internal/scheme"
	"github.com/postern/postern/internal/watch"
)

// The defaults of the binary and the library alike.
const (
	DefaultRetention       = 30 * 24 * time.Hour
	DefaultShutdownTimeout = 10 * time.Second
)

// A Plan is what a core is to do.
type Plan struct {
	Sources        []Source
	APIs           []API
	TrustedProxies []netip.Prefix
	Retention      time.Duration
	// IdentityRetention is 0 to keep identities for ever.
	IdentityRetention time.Duration
	PruneNonces       bool
	// Senders returns one for each destination of each source, in order. It is
	// called once nothing else can fail. If it is nil, other nodes deliver.
	Senders func() []delivery.Sender

	MasterKeys []keys.Master
	// Verifies is set if this node is meant to get signed requests, and
	// StrictKeys if it must then be able to use every stored key.
	Verifies, StrictKeys bool
	Node                 string
	Thresholds           watch.Thresholds
	Channels             []watch.Channel
}

// A Source is one with its destinations.
type Source struct {
	ingress.Source
	Care
	Destinations []delivery.Policy
}

// Care is how a source is looked after.
type Care struct {
	// RetryHorizon is how long its provider may go on sending one event.
	RetryHorizon time.Duration
	Rejections   rejections.Limits
	Watch        watch.Source
}

// DefaultCare is that of a source which asks for nothing.
func DefaultCare(s *scheme.Scheme) Care {
	return Care{RetryHorizon: s.RetryHorizon, Rejections: rejections.DefaultLimits(), Watch: watch.DefaultSource(s)}
}

func (p Plan) registration() []model.RegisteredSource {
	sources := make([]model.RegisteredSource, len(p.Sources))
	for i, s := range p.Sources {
		sources[i] = model.RegisteredSource{Name: s.Name, RenamedFrom: s.RenamedFrom}
		for _, d := range s.Destinations {
			sources[i].Destinations = append(sources[i].Destinations, model.RegisteredDestination{Name: d.Name, RenamedFrom: d.RenamedFrom, Types: d.Types})
		}
	}
	return sources
}

// condition returns "active", "paused", or "" for a route that is not in the plan.
func (p Plan) condition(route model.Route) string {
	for _, source := range p.Sources {
		for _, d := range source.Destinations {
			switch {
			case source.Name != route.Source || d.Name != route.Destination:
			case d.Paused:
				return "paused"
			default:
				return "active"
			}
		}
	}
	return ""
}

func (p Plan) watching() watch.Plan {
	plan := watch.Plan{Node: p.Node, Verifies: p.Verifies, Thresholds: p.Thresholds, Channels: p.Channels, Condition: p.condition}
	for _, s := range p.Sources {
		s.Watch.Name, s.Watch.Verifier = s.Name, s.Verifier
		plan.Sources = append(plan.Sources, s.Watch)
	}
	for _, api := range p.APIs {
		plan.APIs = append(plan.APIs, api.Name)
	}
	return plan
}

func (p Plan) rejectionLimits() map[string]rejections.Limits {
	limits := map[string]rejections.Limits{}
	for _, s := range p.Sources {
		limits[s.Name] = s.Rejections
	}
	return limits
}
