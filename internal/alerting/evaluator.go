// Package alerting fires and resolves alerts, and sends them to their channels. Start at [Evaluator.Round].
//
// The evidence and the alerts are in the store, so all nodes agree and a restart forgets nothing. Any node may fire an
// alert. That node owns the alert and resolves it, so nodes with different configurations do not undo each other's
// work. When the owner stops, another node takes over.
package alerting

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/postern/postern/internal/keys"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/safetext"
	"github.com/postern/postern/internal/spec"
	"github.com/postern/postern/internal/telemetry"
	"github.com/postern/postern/internal/yamlread"
)

// Alerts stores alerts. If several nodes make the same change, only one of them gets the changed alert back.
type Alerts interface {
	Alerts(ctx context.Context, resolvedToo bool, cursor int64, limit int) ([]model.Alert, error)
	Fire(ctx context.Context, a model.Alert) ([]model.Alert, error)
	UpdateAlert(ctx context.Context, a model.Alert) error
	ChangeSeverity(ctx context.Context, a model.Alert) ([]model.Alert, error)
	Resolve(ctx context.Context, a model.Alert) ([]model.Alert, error)
}

// Query reads the state of events and deliveries.
type Query interface {
	Backlogs(ctx context.Context) ([]model.Backlog, error)
	OpenSuspects(ctx context.Context) ([]model.Suspects, error)
	FilteredRun(ctx context.Context, source string) (model.FilteredRun, error)
	Damages(ctx context.Context) ([]model.Damage, error)
	LastFailure(ctx context.Context, route model.Route, state model.DeliveryState) (model.FailedDelivery, error)
}

// Parts are what an Evaluator uses. Each function reads one kind of evidence.
type Parts struct {
	Alerts    Alerts
	Query     Query
	Telemetry *telemetry.Telemetry
	Spec      func() *spec.Gateway
	// Nodes returns the running nodes, this one first.
	Nodes           func(context.Context) ([]model.Node, error)
	Keys            func(context.Context) ([]keys.Key, error)
	Now             func(context.Context) (time.Time, error)
	Holds           func(context.Context) ([]model.Hold, error)
	RecentCounts    func(ctx context.Context, window time.Duration) (model.RecentCounts, error)
	RejectionBytes  func(ctx context.Context, source string) (int, error)
	Rejections      func(ctx context.Context, f model.RejectionFilter, cursor int64, limit int) ([]model.Rejection, error)
	StuckPayments   func(ctx context.Context, source string, limit int) (count int, oldest []model.Payment, err error)
	Attention       func(ctx context.Context, source string, limit int) (model.LedgerAttention, error)
	LookupHealth    func(ctx context.Context, source string) (model.LookupHealth, error)
	LastReplacement func(source string) (last keys.Replacement, found bool)
	OpenRestore     func(context.Context) (r model.Restore, found bool, err error)
	LastLoss        func(ctx context.Context, after time.Time) (loss model.Loss, found bool, err error)

	ReturnedPayloads func(context.Context) (events []model.EventSummary, complete bool, err error)
}

// An alert is critical if payments may be getting refused, or kept from the app, right now.
const warning, critical = "warning", "critical"

// severitiesOf lists the severities that an alert can have, the usual one first.
func severitiesOf(name string) []string {
	switch name {
	case spec.SignatureFailures, spec.ExpiredKeyInUse, spec.KeyUnusable, spec.SourceQuarantined,
		spec.DestinationFailing, spec.DeadLetters, spec.DestinationDisabled, spec.SuspectDuplicates, spec.EventDamaged,
		spec.LookupsFailing, spec.StoreRestored:
		return []string{critical}
	case spec.StoreLostCommits:
		return []string{critical, warning}
	case spec.KeyExpiring, spec.UnexpectedValues:
		return []string{warning, critical}
	}
	return []string{warning}
}

// A finding says that the condition of an alert holds now.
type finding struct {
	name, subject, source string
	summary, nextStep     string
	about                 model.AlertTarget
	// clears is empty for the alert's usual sentence. clearsAt is zero unless the time is known.
	clears   string
	clearsAt time.Time
	// severity is empty for the alert's usual severity.
	severity string
	// delay is how long the condition must hold before the alert fires.
	delay time.Duration
	// unsure neither fires nor resolves the alert, because there is too little evidence.
	unsure bool
}

type alertKey struct{ name, subject string }

// A check finds the conditions of the alerts that it names.
type check struct {
	run   func(*round, context.Context) error
	names []string

	dueAt time.Time
	// since has the time at which each condition began to hold.
	since map[alertKey]time.Time
}

// A round holds the evidence that all checks of one evaluation share.
type round struct {
	*Parts
	gateway *spec.Gateway
	nodes   []model.Node
	recent  model.RecentCounts
	holds   []model.Hold
	firing  map[alertKey]model.Alert
	// findings is the result of the check that is running.
	findings []finding
}

func (r *round) report(f finding) { r.findings = append(r.findings, f) }

// An Evaluator turns findings into alerts. It is not safe for concurrent use.
type Evaluator struct {
	parts  Parts
	checks []*check
	// updatedAt has the time at which each firing alert's text was last written.
	updatedAt map[alertKey]time.Time
}

// NewEvaluator returns an evaluator that runs every check.
func NewEvaluator(parts Parts) *Evaluator {
	e := &Evaluator{parts: parts, updatedAt: map[alertKey]time.Time{}}
	add := func(run func(*round, context.Context) error, names ...string) {
		e.checks = append(e.checks, &check{run: run, names: names})
	}
	add((*round).checkTraffic, spec.ReplayBurst, spec.SlowAcknowledgements, spec.SourceSilent)
	add((*round).checkRejections, spec.SignatureFailures, spec.ExpiredKeyInUse, spec.UnexpectedValues)
	add((*round).checkHolds, spec.SourceQuarantined, spec.DestinationDisabled)
	add((*round).checkClocks, spec.ClockSkew)
	add((*round).checkKeys, spec.OldKeyInUse, spec.KeyExpiring, spec.KeyUnusable)
	add((*round).checkDeliveries, spec.DestinationFailing, spec.BacklogGrowing, spec.DeadLetters,
		spec.DeliveriesOrphaned)
	add((*round).checkSuspects, spec.SuspectDuplicates)
	add((*round).checkFilters, spec.EventsFiltered)
	add((*round).checkDamage, spec.EventDamaged)
	add((*round).checkLosses, spec.StoreLostCommits)
	add((*round).checkRestores, spec.StoreRestored)
	add((*round).checkErasures, spec.ErasedPayloadReturned)
	add((*round).checkPayments, spec.PaymentStuck)
	add((*round).checkLedger, spec.PaymentReview, spec.PaymentConflict, spec.PaymentsBehind)
	add((*round).checkLookups, spec.LookupsFailing, spec.LookupsBehind)
	return e
}

const (
	// A check pauses for costFactor times as long as it took, up to longestPause, so slow checks run less often.
	costFactor   = 100
	longestPause = 30 * time.Second
	// updateEvery is how often the figures in a firing alert are updated.
	updateEvery = 15 * time.Second
	// maxFiring limits the alerts that one round reads.
	maxFiring = 10_000
)

// Round runs the checks that are due, fires and resolves their alerts, and updates the metrics.
func (e *Evaluator) Round(ctx context.Context) error {
	r := &round{Parts: &e.parts, gateway: e.parts.Spec(), firing: map[alertKey]model.Alert{}}
	// The alerts are read before the evidence. Otherwise an alert that another node has just resolved could be fired
	// again on older evidence.
	firing, err := r.Alerts.Alerts(ctx, false, 0, maxFiring)
	if err == nil {
		r.nodes, err = r.Nodes(ctx)
	}
	if err == nil {
		r.recent, err = r.RecentCounts(ctx, r.gateway.Alerts.Window)
	}
	if err == nil {
		r.holds, err = r.Holds(ctx)
	}
	if err != nil {
		return err
	}
	for _, a := range firing {
		r.firing[alertKey{a.Name, a.Subject}] = a
	}
	for _, c := range e.checks {
		start := time.Now()
		if start.Before(c.dueAt) {
			continue
		}
		r.findings = nil
		failure := c.run(r, ctx)
		c.dueAt = start.Add(min(costFactor*time.Since(start), longestPause))
		if failure == nil {
			failure = errors.Join(e.fire(ctx, r, c), r.resolve(ctx, c))
		}
		err = errors.Join(err, failure)
	}
	maps.DeleteFunc(e.updatedAt, func(key alertKey, _ time.Time) bool { return r.firing[key].ID == "" })
	r.updateGauges()
	return err
}

// owns reports whether this node may change an alert: no other running node owns it.
func (r *round) owns(a model.Alert) bool {
	return !slices.ContainsFunc(r.nodes[1:], func(n model.Node) bool { return n.ID == a.OwnerNode })
}

// fire fires or updates an alert for each finding of a check.
func (e *Evaluator) fire(ctx context.Context, r *round, c *check) (err error) {
	since := map[alertKey]time.Time{}
	for _, f := range r.findings {
		if slices.Contains(r.gateway.Alerts.Disabled, f.name) {
			continue
		}
		key := alertKey{f.name, safetext.Line(f.subject)}
		since[key] = cmp.Or(c.since[key], time.Now())
		next := model.Alert{
			Name: f.name, Subject: key.subject, Source: f.source, Severity: cmp.Or(f.severity, severitiesOf(f.name)[0]),
			Summary: safetext.Line(f.summary), NextStep: safetext.Line(f.nextStep), OwnerNode: r.nodes[0].ID,
			About: f.about, Clears: cmp.Or(f.clears, clearing(f.name, r.gateway.Alerts)), ClearsAt: f.clearsAt,
		}
		old, firing := r.firing[key]
		// The figures of a firing alert are updated only now and then. Its advice is updated at once, because wrong
		// advice does harm.
		outdated := old.NextStep+old.Clears != next.NextStep+next.Clears ||
			old.Summary != next.Summary && time.Since(e.updatedAt[key]) > updateEvery
		var fired []model.Alert
		var failure error
		switch {
		case f.unsure:
		case !firing && time.Since(since[key]) >= f.delay:
			fired, failure = r.Alerts.Fire(ctx, next)
		case !firing || !r.owns(old):
		case old.Severity != next.Severity:
			fired, failure = r.Alerts.ChangeSeverity(ctx, next)
		case old.OwnerNode != next.OwnerNode || outdated:
			e.updatedAt[key] = time.Now()
			failure = r.Alerts.UpdateAlert(ctx, next)
		}
		for _, a := range fired {
			r.firing[key], e.updatedAt[key] = a, time.Now()
			r.Telemetry.Alerted(ctx, a)
		}
		err = errors.Join(err, failure)
	}
	c.since = since
	return err
}

// resolve resolves those of a check's alerts whose condition no longer holds.
func (r *round) resolve(ctx context.Context, c *check) (err error) {
	for key, a := range r.firing {
		if _, holds := c.since[key]; holds || !slices.Contains(c.names, a.Name) || !r.owns(a) {
			continue
		}
		resolved, failure := r.Alerts.Resolve(ctx, a)
		for _, a := range resolved {
			delete(r.firing, key)
			r.Telemetry.Alerted(ctx, a)
		}
		err = errors.Join(err, failure)
	}
	return err
}

func (r *round) updateGauges() {
	counts := map[[3]string]float64{}
	var alerts, held []telemetry.Sample
	for _, source := range r.gateway.Sources {
		for _, name := range spec.AlertNames() {
			for _, severity := range severitiesOf(name) {
				counts[[3]string{name, severity, source.Name}] = 0
			}
		}
		for _, kind := range []model.HoldKind{model.Paused, model.Quarantined, model.Disabled} {
			sample := telemetry.Sample{Labels: []string{source.Name, string(kind)}}
			matches := func(h model.Hold) bool { return h.Source == source.Name && h.Kind == kind }
			if slices.ContainsFunc(r.holds, matches) {
				sample.Value = 1
			}
			held = append(held, sample)
		}
	}
	for _, a := range r.firing {
		counts[[3]string{a.Name, a.Severity, a.Source}]++
	}
	for labels, n := range counts {
		alerts = append(alerts, telemetry.Sample{Value: n, Labels: labels[:]})
	}
	r.Telemetry.Gauges.Alerts.Replace(alerts)
	r.Telemetry.Gauges.Held.Replace(held)
}

func span(d time.Duration) string { return yamlread.FormatDuration(d) }

func utc(t time.Time) string { return t.UTC().Format(time.RFC3339) }
