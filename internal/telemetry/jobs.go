package telemetry

import (
	"context"
	"log/slog"
	"strings"

	"github.com/postern/postern/internal/model"
)

// RejectionsDropped counts rejected requests that can no longer be recovered.
func (t *Telemetry) RejectionsDropped(source string, n int) {
	t.rejectionsDropped.WithLabelValues(source).Add(float64(n))
}

// InitChannel starts the series of an alert channel at zero.
func (t *Telemetry) InitChannel(channel string) {
	for _, result := range []string{"sent", "failed", "abandoned"} {
		t.notifications.WithLabelValues(channel, result)
	}
}

// AlertMessage is the message of the log line for each alert that fires or resolves.
const AlertMessage = "alert"

// Alerted logs an alert's change of state.
func (t *Telemetry) Alerted(ctx context.Context, a model.Alert) {
	level := slog.LevelInfo
	attrs := []slog.Attr{
		slog.String("alert", a.Name), slog.String("state", a.State), slog.String("severity", a.Severity),
		slog.String("subject", a.Subject), slog.String("source", a.Source),
		slog.String("id", a.ID), slog.String("summary", a.Summary),
	}
	if a.ResolvedAt.IsZero() {
		attrs = append(attrs, slog.String("next_step", a.NextStep))
		level = slog.LevelWarn
		if a.Severity == "critical" {
			level = slog.LevelError
		}
	}
	t.Log.LogAttrs(ctx, level, AlertMessage, attrs...)
}

// Notified reports an attempt to send an alert. Again says whether a failed attempt will be repeated.
func (t *Telemetry) Notified(n *model.Notification, err error, again bool) {
	result := "sent"
	switch {
	case err == nil:
	case again:
		result = "failed"
		t.Log.Warn("an alert could not be sent, and will be tried again",
			"channel", n.Channel, "id", n.ID, "attempt", n.Attempt, "error", shorten(err.Error()))
	default:
		result = "abandoned"
		t.Log.Error("an alert could not be sent, and will not be tried again",
			"channel", n.Channel, "id", n.ID, "attempt", n.Attempt, "error", shorten(err.Error()))
	}
	t.notifications.WithLabelValues(n.Channel, result).Inc()
}

// Reconciled reports an attempt to learn a stuck payment's status.
func (t *Telemetry) Reconciled(ctx context.Context, source string, l model.ReconcileLease, f model.ReconcileResult) {
	level, result := slog.LevelInfo, "open"
	if f.Final {
		result = "settled"
	} else if f.Error != "" {
		level, result = slog.LevelWarn, "failed"
	}
	t.reconciliations.WithLabelValues(source, result).Inc()
	t.Log.Log(ctx, level, "reconciliation", "source", source, "object_id", shorten(l.Name), "attempt", l.Attempt,
		"result", result, "status", shorten(f.Status), "error", shorten(f.Error))
}

// PaymentMessage is the message of the log line about a change of a payment.
const PaymentMessage = "payment"

// PaymentsChanged reports changes of payments that have been committed.
func (t *Telemetry) PaymentsChanged(ctx context.Context, changes []model.PaymentChange) {
	for _, c := range changes {
		t.paymentChanges.WithLabelValues(c.Source, c.Type).Inc()
		level := slog.LevelInfo
		attrs := []slog.Attr{
			slog.String("source", c.Source), slog.String("type", c.Type),
			slog.String("payment_id", shorten(c.ID)), slog.String("order_id", shorten(c.OrderID)),
		}
		if c.Review != "" {
			level, attrs = slog.LevelWarn, append(attrs, slog.String("review", string(c.Review)))
		}
		if len(c.Untold) > 0 {
			attrs = append(attrs, slog.String("not_announced_to", strings.Join(c.Untold, ",")))
		}
		t.Log.LogAttrs(ctx, level, PaymentMessage, attrs...)
		t.Filtered(ctx, c.Source, c.Filtered, slog.String("type", c.Type), slog.String("payment_id", shorten(c.ID)))
	}
}
