package watch

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/safetext"
	"github.com/postern/postern/internal/telemetry"
)

// A finding is a condition that holds now.
type finding struct {
	name, subject, source string
	summary, nextStep     string
	// severity is empty for the alert's usual one.
	severity string
	// patience is how long it must hold before it fires.
	patience time.Duration
	// unsure leaves the alert as it is, for want of evidence.
	unsure bool
}

type alertKey struct{ name, subject string }

// A check finds all of some alerts' conditions.
type check struct {
	names []string
	run   func(context.Context, *situation) ([]finding, error)

	dueAt time.Time
	since map[alertKey]time.Time
}

// A situation is what every check of a round starts from.
type situation struct {
	*Plan
	nodes  []model.Node
	recent model.RecentCounts
	holds  []model.Hold
}

// A judge turns findings into alerts. Any node fires one. The node that did is
// its keeper and resolves it, so that nodes whose files differ do not undo each
// other's; when that node is gone, another takes over.
type judge struct {
	*Watch
	checks   []*check
	restated map[alertKey]time.Time
}

func newJudge(w *Watch) *judge {
	return &judge{Watch: w, restated: map[alertKey]time.Time{}, checks: []*check{
		{names: []string{signatureFailures, replayBurst, expiredKeyInUse, slowAcknowledgements, sourceSilent, sourceQuarantined}, run: checkTraffic},
		{names: []string{unexpectedValues}, run: checkExpectations},
		{names: []string{clockSkew}, run: checkClocks},
		{names: []string{oldKeyInUse, keyExpiring, keyUnusable}, run: w.checkKeys},
		{names: []string{destinationFailing, backlogGrowing, deadLetters, deliveriesOrphaned}, run: w.checkDeliveries},
		{names: []string{destinationDisabled}, run: checkDisabled},
		{names: []string{suspectDuplicates}, run: w.checkSuspects},
		{names: []string{eventDamaged}, run: w.checkDamage},
		{names: []string{storeLostCommits}, run: w.checkLosses},
		{names: []string{paymentStuck}, run: w.checkPayments},
	}}
}

const (
	// A check rests for costFactor times as long as it took, so that a huge
	// backlog is counted less often, but never for longer than longestRest.
	costFactor  = 100
	longestRest = 30 * time.Second
	// restateEvery is how often a firing alert's figures are brought up to date.
	restateEvery = 15 * time.Second
	// maxFiring bounds the alerts that one round reads.
	maxFiring = 10_000
)

func (j *judge) round(ctx context.Context) error {
	// Alerts are read before conditions, or one that another node has just
	// resolved could be fired again on older evidence.
	firing, err := j.store.Alerts(ctx, false, 0, maxFiring)
	s := &situation{Plan: j.plan.Load()}
	if err == nil {
		s.nodes, err = j.Nodes(ctx)
	}
	if err == nil {
		s.recent, err = j.store.RecentCounts(ctx, s.Thresholds.Window)
	}
	if err == nil {
		s.holds, err = j.store.Holds(ctx)
	}
	if err != nil {
		return err
	}
	open := map[alertKey]model.Alert{}
	for _, a := range firing {
		open[alertKey{a.Name, a.Subject}] = a
	}
	for _, c := range j.checks {
		if start := time.Now(); start.After(c.dueAt) {
			findings, failure := c.run(ctx, s)
			if c.dueAt = start.Add(min(costFactor*time.Since(start), longestRest)); failure == nil {
				failure = j.settle(ctx, c, s, findings, open)
			}
			err = errors.Join(err, failure)
		}
	}
	maps.DeleteFunc(j.restated, func(key alertKey, _ time.Time) bool { return open[key].ID == "" })
	j.publish(s, open)
	return err
}

// settle brings a check's alerts, in the store and in open, in line with its findings.
func (j *judge) settle(ctx context.Context, c *check, s *situation, findings []finding, open map[alertKey]model.Alert) (err error) {
	ours := func(a model.Alert) bool {
		return !slices.ContainsFunc(s.nodes[1:], func(n model.Node) bool { return n.ID == a.OwnerNode })
	}
	since := map[alertKey]time.Time{}
	for _, f := range findings {
		key := alertKey{f.name, safetext.Line(f.subject)}
		if slices.Contains(s.Thresholds.Off, f.name) {
			continue
		}
		if since[key] = c.since[key]; since[key].IsZero() {
			since[key] = time.Now()
		}
		next := model.Alert{
			Name: f.name, Subject: key.subject, Source: f.source, Severity: cmp.Or(f.severity, severitiesOf(f.name)[0]),
			Summary: safetext.Line(f.summary), NextStep: safetext.Line(f.nextStep), OwnerNode: j.id,
		}
		switch a, firing := open[key]; {
		case f.unsure:
		case !firing && time.Since(since[key]) >= f.patience:
			fired, failure := j.store.Fire(ctx, next)
			j.noteFired(ctx, fired, open)
			err = errors.Join(err, failure)
		case firing && ours(a) && a.Severity != next.Severity:
			fired, failure := j.store.ChangeSeverity(ctx, next)
			j.noteFired(ctx, fired, open)
			err = errors.Join(err, failure)
		case firing && ours(a) && (a.OwnerNode != j.id || a.Summary+a.NextStep != next.Summary+next.NextStep && time.Since(j.restated[key]) > restateEvery):
			j.restated[key], err = time.Now(), errors.Join(err, j.store.UpdateAlert(ctx, next))
		}
	}
	c.since = since
	for key, a := range open {
		if _, holds := since[key]; holds || !slices.Contains(c.names, a.Name) || !ours(a) {
			continue
		}
		resolved, failure := j.store.Resolve(ctx, a)
		for _, a := range resolved {
			delete(open, key)
			j.telemetry.Alerted(ctx, a)
		}
		err = errors.Join(err, failure)
	}
	return err
}

// noteFired logs the alerts that this node has just fired, and adds them to open.
func (j *judge) noteFired(ctx context.Context, fired []model.Alert, open map[alertKey]model.Alert) {
	for _, a := range fired {
		key := alertKey{a.Name, a.Subject}
		open[key], j.restated[key] = a, time.Now()
		j.telemetry.Alerted(ctx, a)
	}
}

func (j *judge) publish(s *situation, open map[alertKey]model.Alert) {
	counts := map[[3]string]float64{}
	var alerts, held []telemetry.Sample
	for _, source := range s.Sources {
		for _, name := range AlertNames() {
			for _, severity := range severitiesOf(name) {
				counts[[3]string{name, severity, source.Name}] = 0
			}
		}
		for _, kind := range []model.HoldKind{model.Paused, model.Quarantined, model.Disabled} {
			sample := telemetry.Sample{Labels: []string{source.Name, string(kind)}}
			if slices.ContainsFunc(s.holds, func(h model.Hold) bool { return h.Source == source.Name && h.Kind == kind }) {
				sample.Value = 1
			}
			held = append(held, sample)
		}
	}
	for _, a := range open {
		counts[[3]string{a.Name, a.Severity, a.Source}]++
	}
	for labels, n := range counts {
		alerts = append(alerts, telemetry.Sample{Value: n, Labels: labels[:]})
	}
	j.telemetry.Gauges.Alerts.Replace(alerts)
	j.telemetry.Gauges.Held.Replace(held)
}
