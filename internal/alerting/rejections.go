package alerting

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/postern/postern/internal/keys"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/scheme"
	"github.com/postern/postern/internal/spec"
	"github.com/postern/postern/internal/traffic"
)

const (
	// A quiet source alerts after signature_failures/streakShare wrong signatures in a row, if the last one came within
	// streakWindows windows. With the defaults, that is 3 in a row, the last within an hour.
	streakShare, streakWindows = 3, 12
	// rejectionSamples limits the rejections that one check reads.
	rejectionSamples = 500
)

// checkRejections reports the requests that were refused for their key or content, unless they have been recovered.
func (r *round) checkRejections(ctx context.Context) (err error) {
	for _, s := range r.gateway.Sources {
		t := traffic.Of(r.recent, s.Name)
		err = errors.Join(err, r.checkSignatures(ctx, s.Name, t), r.checkUnexpectedValues(ctx, s.Name, t),
			r.checkExpiredKeyUse(ctx, s.Name, t))
	}
	for _, api := range r.gateway.ServedAPIs() {
		err = errors.Join(err, r.checkAPIKeys(ctx, api.Name))
	}
	return err
}

// badSignatures leaves out the invalid requests whose signature was correct. Those have alerts of their own.
func badSignatures(t traffic.Traffic) int64 { return t.Invalid - t.ExpiredKey - t.Unexpected }

func (r *round) checkSignatures(ctx context.Context, name string, t traffic.Traffic) error {
	limits, streak := r.gateway.Alerts, r.recent.Streaks[name]
	few, streakLife := max(limits.SignatureFailures/streakShare, 1), streakWindows*limits.Window
	inStreak := streak.Failures >= int64(few) && r.recent.Now.Sub(streak.FailedAt) < streakLife
	many := badSignatures(t) >= int64(limits.SignatureFailures)
	if !many && !inStreak {
		return r.checkReplacedSecret(ctx, name, t)
	}
	f := sourceFinding(name, spec.SignatureFailures,
		fmt.Sprintf("%s refused %d requests for their signature in the last %s, and accepted %d.",
			name, badSignatures(t), span(limits.Window), t.New+t.Duplicates), "")
	period := limits.Window
	if !many {
		f.summary = fmt.Sprintf("%s has refused %d signatures in a row, and accepted none since %s.",
			name, streak.Failures, utc(streak.WorkedAt))
		period = streakLife
	}
	if inStreak {
		f.clears = fmt.Sprintf("%s%s after the last wrong signature. Once a request is accepted, it takes at most %s.",
			byItself, span(streakLife), span(limits.Window))
	}
	f.nextStep = r.findCause(name) + " If the key is wrong, correct it." + r.recovery(name)
	return r.reportUnlessRecovered(ctx, f, period, few)
}

// checkUnexpectedValues reports genuine requests that were refused for their content. A few may be test events. Many,
// with none accepted, suggest that the expect setting is wrong.
func (r *round) checkUnexpectedValues(ctx context.Context, name string, t traffic.Traffic) error {
	if t.Unexpected == 0 {
		return nil
	}
	accepted := t.New + t.Duplicates
	f := sourceFinding(name, spec.UnexpectedValues,
		fmt.Sprintf("%s refused %d genuine requests in the last %s, and accepted %d. "+
			"They do not match the expect setting (test events often do not), or they ask for a decision, "+
			"or they repeat a stored request with other values.",
			name, t.Unexpected, span(r.gateway.Alerts.Window), accepted), "")
	if accepted == 0 && t.Unexpected >= int64(r.gateway.Alerts.SignatureFailures) {
		f.severity = critical
	}
	f.nextStep = r.findCause(name) + " If they are meant for another URL, change that at the provider. " +
		"If expect is wrong, correct it. If the provider cannot stop sending them, as with Stripe Connect's test events, " +
		"use where on the destination instead of expect." + r.recovery(name)
	return r.reportUnlessRecovered(ctx, f, r.gateway.Alerts.Window, 1)
}

func (r *round) checkExpiredKeyUse(ctx context.Context, name string, t traffic.Traffic) error {
	if t.ExpiredKey == 0 {
		return nil
	}
	f := sourceFinding(name, spec.ExpiredKeyInUse,
		fmt.Sprintf("%s refused %d genuine requests in the last %s, because their key is outside its dates or retired.",
			name, t.ExpiredKey, span(r.gateway.Alerts.Window)), "")
	refused, err := r.refusedKeys(ctx, func(h keys.Holder) bool { return h.Source == name })
	r.adviseOnKeys(&f, refused, "--source "+name)
	return errors.Join(err, r.reportUnlessRecovered(ctx, f, r.gateway.Alerts.Window, 1))
}

// reportUnlessRecovered drops a finding if a recovery has left fewer than few of the rejections that it counts in a
// period. A recovery deletes the genuine ones. If one that is left came after the recovery, the cause may not be fixed,
// so a firing alert goes on.
func (r *round) reportUnlessRecovered(ctx context.Context, f finding, period time.Duration, few int) error {
	if !r.keepsRejections(f.source) {
		r.report(f)
		return nil
	}
	since, recoveredAt := r.recent.Now.Add(-period), traffic.LastRecovery(r.recent, f.source)
	if recoveredAt.After(since) {
		left, err := r.Rejections(ctx, model.RejectionFilter{Source: f.source, Since: since}, 0, rejectionSamples)
		if err != nil {
			return err
		}
		complete := len(left) < rejectionSamples
		left = slices.DeleteFunc(left, func(kept model.Rejection) bool {
			return spec.AlertFor(scheme.Reason(kept.Reason)) != f.name
		})
		f.unsure = complete && len(left) < few
		isLater := func(kept model.Rejection) bool { return kept.ReceivedAt.After(recoveredAt) }
		if f.unsure && !slices.ContainsFunc(left, isLater) {
			return nil
		}
	}
	f.clears = cmp.Or(f.clears, clearing(f.name, r.gateway.Alerts))
	if strings.Contains(f.nextStep, r.recovery(f.source)) {
		f.clears += " A recovery of the rejected requests clears it within seconds."
	}
	r.report(f)
	return nil
}

func (r *round) keepsRejections(source string) bool {
	s := r.gateway.Source(source)
	return s != nil && s.Rejections.Bytes > 0
}

// findCause says where to see why a source's requests were rejected.
func (r *round) findCause(source string) string {
	if !r.keepsRejections(source) {
		return "Find the cause under reject_reason in the log."
	}
	return "Find the cause with: postern rejections causes --source " + source + "."
}

// recovery says how to get the rejected callbacks, once their cause is fixed.
func (r *round) recovery(source string) string {
	if !r.keepsRejections(source) {
		return " This source keeps no rejected requests, so then ask the provider to send them again."
	}
	return " Then run: postern rejections recover --source " + source
}
