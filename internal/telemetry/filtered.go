package telemetry

import (
	"context"
	"log/slog"

	"github.com/postern/postern/internal/model"
)

// FilteredMessage is the message of the log line for an event that a destination has left out.
const FilteredMessage = "filtered"

// A Reason is the value of that line's field "reason". It is logged without what it quotes of the payload. A handler
// that shows it to a developer can ask for the whole.
type Reason struct{ model.FilterReason }

// LogValue implements [slog.LogValuer].
func (r Reason) LogValue() slog.Value { return slog.StringValue(r.Wanted) }

// WatchFilter starts the series of a destination that has types or where at zero.
func (t *Telemetry) WatchFilter(route model.Route) {
	for _, cause := range []model.FilterCause{model.ByTypes, model.ByWhere, model.ByUnreadable} {
		t.filtered.WithLabelValues(route.Source, route.Destination, string(cause))
	}
}

// Filtered reports the destinations that have left out an event or a payment message. The subject says which.
func (t *Telemetry) Filtered(ctx context.Context, source string, filtered []model.Filtering, subject ...slog.Attr) {
	for _, f := range filtered {
		t.filtered.WithLabelValues(source, f.Destination, string(f.Cause)).Inc()
		if f.Reason == (model.FilterReason{}) {
			continue
		}
		level := slog.LevelInfo
		if f.Cause == model.ByUnreadable {
			level = slog.LevelWarn
		}
		attrs := []slog.Attr{
			slog.String("source", source), slog.String("destination", f.Destination),
			slog.String("cause", string(f.Cause)), slog.Any("reason", Reason{f.Reason}),
		}
		t.Log.LogAttrs(ctx, level, FilteredMessage, append(attrs, subject...)...)
	}
}
