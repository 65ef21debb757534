package ledger

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/postern/postern/internal/job"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/spec"
)

const (
	// pollEvery finds what no wake-up has announced, such as the events of other nodes.
	pollEvery = time.Second
	// gatherTime follows a round that has read everything. It lets the next events share a commit.
	gatherTime = 25 * time.Millisecond
	// While the store has busyLoad, a round is followed by a rest. In a burst, acknowledging comes first, because an event
	// that is stored can be read later. Once reading has been behind for longestBurst, it no longer rests.
	busyLoad     = 8
	restTime     = time.Second
	longestBurst = time.Minute
	// catchUpTime bounds how long a question waits for unread events.
	catchUpTime = time.Second
)

// progress is what a node remembers about one source. The store is asked again at each poll.
type progress struct {
	model.LedgerWork
	cursor cursor
	// fromStart is set by a poll. The next search for new events then ignores the cursor.
	fromStart bool
	// After a change of the configuration, the payments in review are checked again. That has come to checkedUntil.
	checkedUntil int64
	checking     bool
	// The same goes for the lookups of the open payments.
	scheduledUntil int64
	scheduling     bool
}

// Wake says that a source has stored an event. It does not block.
func (l *Ledger) Wake(source string) {
	l.mu.Lock()
	l.woken[source] = true
	l.mu.Unlock()
	select {
	case l.wakeups <- struct{}{}:
	default:
	}
}

// Run reads events into payments until ctx ends.
func (l *Ledger) Run(ctx context.Context) {
	polledAt, caughtUpAt := time.Time{}, time.Now()
	failing := false
	for ctx.Err() == nil {
		poll := time.Since(polledAt) >= pollEvery
		if poll {
			polledAt = time.Now()
		}
		more, err := l.round(ctx, poll)
		if err != nil && !failing && ctx.Err() == nil {
			l.telemetry.Log.Error("reading events into payments failed, and will be tried again", "error", err)
		}
		failing = err != nil || failing && !poll

		if more {
			if time.Since(caughtUpAt) < longestBurst {
				l.rest(ctx)
			}
			continue
		}
		job.Sleep(ctx, gatherTime)
		select {
		case <-ctx.Done():
		case <-l.wakeups:
		case <-time.After(pollEvery - time.Since(polledAt)):
		}
		caughtUpAt = time.Now()
		l.rest(ctx)
	}
}

// rest returns when the store is no longer busy, or after restTime.
func (l *Ledger) rest(ctx context.Context) {
	for end := time.Now().Add(restTime); l.isBusy() && time.Now().Before(end) && ctx.Err() == nil; {
		job.Sleep(ctx, gatherTime)
	}
}

// isBusy lets a backlog of deliveries go first too, unless an app waits for payment messages.
func (l *Ledger) isBusy() bool {
	return l.store.Load() >= busyLoad || l.store.IsDraining() && !sendsMessages(l.spec())
}

func sendsMessages(g *spec.Gateway) bool {
	return slices.ContainsFunc(g.Sources, func(s spec.Source) bool {
		return slices.ContainsFunc(s.Destinations, func(d spec.Destination) bool { return d.Payments })
	})
}

// CatchUp reads the events that wait to be read, for a short time at most, so that a question is answered with them. It
// leaves a backlog to [Ledger.Run].
func (l *Ledger) CatchUp(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, catchUpTime)
	defer cancel()
	more, err := l.round(ctx, true)
	if more && err == nil && !l.isBusy() {
		_, err = l.round(ctx, false)
	}
	if ctx.Err() != nil {
		return nil
	}
	return err
}

// round does one batch of each kind of work for each source. It reports whether more work is known to wait.
func (l *Ledger) round(ctx context.Context, poll bool) (more bool, err error) {
	select {
	case l.turn <- struct{}{}:
		defer func() { <-l.turn }()
	case <-ctx.Done():
		return false, ctx.Err()
	}
	g := l.spec()
	settings := Settings(g)
	if poll || g != l.polledWith {
		if err := l.poll(ctx, g, settings); err != nil {
			return false, err
		}
	}
	l.mu.Lock()
	woken := l.woken
	l.woken = map[string]bool{}
	l.mu.Unlock()

	for name, p := range l.progress {
		if p.ByBinary && woken[name] {
			// This library receives the source's events itself, so it has the source's settings.
			err = errors.Join(err, l.store.TakeOver(ctx, name))
			l.polledWith, more = nil, true
		}
		if settings[name] == nil || p.Foreign {
			continue
		}
		p.New = p.New || woken[name]
		// One source's failure must not stop the others.
		if failure := l.advance(ctx, settings, name, p); failure != nil {
			err = errors.Join(err, fmt.Errorf("source %q: %w", name, failure))
			continue
		}
		more = more || p.New || p.History || p.Variants || p.Waits || p.checking || p.scheduling
	}
	return more, err
}

func (l *Ledger) poll(ctx context.Context, g *spec.Gateway, settings model.LedgerSources) error {
	work, err := l.store.Work(ctx, settings)
	if err != nil {
		return err
	}
	next := map[string]*progress{}
	for name, w := range work {
		p := l.progress[name]
		if p == nil || l.polledWith != g {
			p = &progress{checking: settings[name].Reports != nil, scheduling: settings[name].Policy.AskAfter > 0}
		}
		p.LedgerWork, p.fromStart = w, w.New
		next[name] = p
	}
	l.progress, l.polledWith = next, g
	return nil
}

// advance does one batch of each kind of work for one source.
func (l *Ledger) advance(ctx context.Context, settings model.LedgerSources, name string, p *progress) (err error) {
	do := func(pending *bool, batch func() (model.ReadResult, error)) (result model.ReadResult) {
		if *pending && err == nil {
			result, err = batch()
			*pending = result.More || err != nil
			p.History = p.History || result.HistoryFirst
			l.telemetry.PaymentsChanged(ctx, result.Changes)
		}
		return result
	}
	read := func(kind model.ReadKind, after int64) func() (model.ReadResult, error) {
		return func() (model.ReadResult, error) {
			return l.store.Read(ctx, settings, model.ReadRequest{Source: name, Kind: kind, After: after})
		}
	}
	// History comes first, because it says which payments were paid before, and must not be announced.
	do(&p.History, read(model.ReadHistory, 0))
	if p.History {
		return err
	}
	after, began := p.cursor.after, time.Now()
	if p.fromStart {
		after, p.fromStart = 0, false
	}
	result := do(&p.New, read(model.ReadNew, after))
	if err == nil && result.Last > after {
		p.cursor.note(began, result)
	}
	do(&p.Variants, read(model.ReadVariants, 0))
	// An event that is still unread may bring the order id that a payment waits for.
	if !p.New {
		do(&p.Waits, func() (model.ReadResult, error) { return l.store.EndWaits(ctx, settings, name) })
	}
	result = do(&p.checking, func() (model.ReadResult, error) {
		return l.store.ApplyPolicy(ctx, settings, model.ReadRequest{Source: name, After: p.checkedUntil})
	})
	if err == nil {
		p.checkedUntil = max(p.checkedUntil, result.Last)
	}
	result = do(&p.scheduling, func() (model.ReadResult, error) {
		return l.store.ScheduleLookups(ctx, settings, model.ReadRequest{Source: name, After: p.scheduledUntil})
	})
	if err == nil {
		p.scheduledUntil = max(p.scheduledUntil, result.Last)
	}
	return err
}
