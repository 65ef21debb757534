package admin

import (
	"context"
	"os"
	"time"

	"github.com/postern/postern/internal/model"
)

// This file declares what the handlers need of the store and of the ledger.

// Store holds the parts of the store that the handlers use.
type Store struct {
	Query      queries
	Events     variants
	Holds      holds
	Redelivery redelivery
	Rejections rejectionLists
	Erase      func(context.Context, model.ErasureRequest) (model.Erasure, error)
	Wipe       func(context.Context) (left string, err error)
	Restores   restores
	Alerts     alerts
	Audit      func(ctx context.Context, f model.AuditFilter, cursor int64, limit int) ([]model.AuditRecord, error)
	Backup     func(ctx context.Context) (*os.File, error)
	Conversion func(ctx context.Context) (model.Conversion, error)
	// Shared is set for PostgreSQL.
	Shared bool
}

type queries interface {
	Events(ctx context.Context, f model.EventFilter, cursor int64, limit int) ([]model.EventSummary, error)
	SearchEvents(context.Context, model.EventFilter, model.SearchLimits) (model.SearchResult[model.EventSummary], error)
	SearchGaps(context.Context, model.EventFilter) (model.SearchGaps, error)
	StoredNames(context.Context) (model.StoredNames, error)
	FormerNames(ctx context.Context, source string) ([]string, error)
	Event(ctx context.Context, id string) (model.EventDetail, error)
	Detail(context.Context, model.EventSummary) (model.EventDetail, error)
	SuspectNumbers(context.Context, model.EventSummary) ([]int64, error)
	Payments(context.Context, model.PaymentFilter, model.SearchLimits) (model.SearchResult[model.Payment], error)
	Timeline(context.Context, model.Payment) ([]model.TimelineEntry, error)
	PartOf(context.Context, model.Payment) (*model.Payment, error)
	Order(context.Context, model.OrderKey) (model.Order, error)
	OrderScopes(ctx context.Context, id string) ([]string, error)
	Find(ctx context.Context, text string) (model.Matches, error)
	Report(context.Context, model.ReportFilter) (model.Report, error)
	Backlogs(context.Context) ([]model.Backlog, error)
	RecentBacklogs(context.Context) ([]model.Backlog, error)
}

type ledger interface {
	CatchUp(context.Context) error
	RegisterOrder(context.Context, model.OrderRegistration) (created bool, err error)
	Accept(context.Context, model.PaymentKey, model.Acceptance) error
	Settle(context.Context, model.Payment, model.Settlement) error
}

type variants interface {
	Promote(ctx context.Context, id string, number int, reread model.Rereader) (model.Promotion, error)
	Dismiss(ctx context.Context, e model.EventSummary, numbers []int64, reason string) (dismissed int, err error)
}

type holds interface {
	Holds(context.Context) ([]model.Hold, error)
	Hold(ctx context.Context, route model.Route, kind model.HoldKind, d time.Duration, reason string) (model.HoldChange, error)
	Lift(ctx context.Context, route model.Route, kind model.HoldKind, digest string) (bool, error)
}

type redelivery interface {
	Redeliver(context.Context, model.EventFilter, model.RedeliverOptions) (model.RedeliverCount, error)
	Discard(context.Context, model.EventSummary, model.DiscardOptions) error
	RemoveDestination(ctx context.Context, route model.Route, force bool) (dropped int64, err error)
}

type rejectionLists interface {
	Rejections(ctx context.Context, f model.RejectionFilter, cursor int64, limit int) ([]model.Rejection, error)
	RejectionGroups(context.Context, model.RejectionFilter) ([]model.RejectionGroup, error)
}
