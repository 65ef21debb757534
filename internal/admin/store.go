package admin

import (
	"context"
	"os"
	"time"

	"github.com/postern/postern/internal/model"
)

// Store holds the parts of the store that the handlers use.
type Store struct {
	Query      queries
	Events     variants
	Holds      holds
	Redelivery redelivery
	Rejections rejectionLists
	Erase      func(ctx context.Context, e model.EventSummary, reason string) error
	Alerts     func(ctx context.Context, resolvedToo bool, cursor int64, limit int) ([]model.Alert, error)
	Audit      func(ctx context.Context, cursor int64, limit int) ([]model.AuditRecord, error)
	Backup     func(ctx context.Context) (*os.File, error)
	// Shared is set for PostgreSQL.
	Shared bool
}

type queries interface {
	Events(ctx context.Context, f model.EventFilter, cursor int64, limit int) ([]model.EventSummary, error)
	SearchEvents(context.Context, model.EventFilter, model.SearchLimits) (model.SearchResult[model.EventSummary], error)
	CheckFilter(context.Context, model.EventFilter) error
	Event(ctx context.Context, id string) (model.EventDetail, error)
	Detail(context.Context, model.EventSummary) (model.EventDetail, error)
	SuspectNumbers(context.Context, model.EventSummary) ([]int64, error)
	Payments(context.Context, model.PaymentFilter, model.SearchLimits) (model.SearchResult[model.Payment], error)
	Timeline(context.Context, model.Payment) ([]model.TimelineEntry, error)
	Backlogs(context.Context) ([]model.Backlog, error)
	RecentBacklogs(context.Context) ([]model.Backlog, error)
}

type variants interface {
	Promote(ctx context.Context, id string, number int, reread model.Rereader) (model.Promotion, error)
	Dismiss(ctx context.Context, e model.EventSummary, number int64, reason string) error
}

type holds interface {
	Holds(context.Context) ([]model.Hold, error)
	Hold(ctx context.Context, route model.Route, kind model.HoldKind, duration time.Duration, reason string) error
	Lift(context.Context, model.Route, model.HoldKind) (bool, error)
}

type redelivery interface {
	Redeliver(context.Context, model.EventFilter, model.RedeliverOptions) (model.RedeliverCount, error)
	Discard(ctx context.Context, e model.EventSummary, reason string) error
	RemoveDestination(ctx context.Context, route model.Route, force bool) (dropped int64, err error)
}

type rejectionLists interface {
	Rejections(ctx context.Context, f model.RejectionFilter, cursor int64, limit int) ([]model.Rejection, error)
	RejectionGroups(context.Context) ([]model.RejectionGroup, error)
}
