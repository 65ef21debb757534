package telemetry

import (
	"context"
	"log/slog"

	"github.com/postern/postern/internal/model"
)

// LookupMessage is the message of the log line about a lookup.
const LookupMessage = "lookup"

// The results of a lookup.
const (
	lookupFound    = "found"
	lookupNotFound = "not_found"
	lookupFailed   = "failed"
)

// InitLookups starts the series of a source's lookups at zero.
func (t *Telemetry) InitLookups(source string) {
	for _, result := range []string{lookupFound, lookupNotFound, lookupFailed} {
		t.lookups.WithLabelValues(source, result)
	}
}

// LookedUp reports a question to a provider's API that has been recorded.
func (t *Telemetry) LookedUp(ctx context.Context, q model.Question, reply model.Reply) {
	if reply.Postponed || reply.Request == "" {
		return
	}
	level, result := slog.LevelInfo, lookupNotFound
	attrs := []slog.Attr{slog.String("source", q.Source), slog.String("payment_id", shorten(q.ID)), slog.String("request", reply.Request)}
	switch {
	case reply.Failure != nil:
		level, result, attrs = slog.LevelWarn, lookupFailed, append(attrs, slog.String("error", shorten(reply.Failure.Error)))
	case len(reply.Reports) > 0:
		result, attrs = lookupFound, append(attrs, slog.String("status", shorten(reply.Reports[0].Status)))
	case reply.Found:
		result = lookupFound
	}
	t.lookups.WithLabelValues(q.Source, result).Inc()
	t.Log.LogAttrs(ctx, level, LookupMessage, append(attrs, slog.String("result", result))...)
}
