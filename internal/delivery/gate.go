package delivery

import (
	"errors"
	"sync/atomic"
	"time"

	"github.com/sony/gobreaker/v2"

	"github.com/postern/postern/internal/model"
)

// A gate is a destination's rate limit and circuit breaker. It is asked before a lease is taken, so waiting for it uses
// up no attempts.
type gate struct {
	target  *Target
	pace    pace
	breaker *gobreaker.TwoStepCircuitBreaker[struct{}]
	trials  int
	// isOpen is set until the breaker closes again. Other goroutines read it.
	isOpen atomic.Bool
}

// errNoEvidence marks an attempt that says nothing of the destination's health.
var errNoEvidence = errors.New("no evidence")

// configure replaces the limiter and the breaker only if their settings have changed.
func (g *gate) configure(target *Target) {
	old := g.target
	g.target = target
	// A burst lets several attempts share one commit at a high rate.
	g.pace.set(target.Rate, 50*time.Millisecond)
	if old != nil && old.URL == target.URL &&
		old.BreakerFailures == target.BreakerFailures && old.BreakerCooldown == target.BreakerCooldown {
		return
	}
	if old != nil && g.breaker.State() != gobreaker.StateClosed {
		g.isOpen.Store(false)
		old.Reporter.BreakerClosed()
	}
	var breaker *gobreaker.TwoStepCircuitBreaker[struct{}]
	breaker = gobreaker.NewTwoStepCircuitBreaker[struct{}](gobreaker.Settings{
		Timeout:     target.BreakerCooldown,
		ReadyToTrip: func(c gobreaker.Counts) bool { return int(c.ConsecutiveFailures) >= target.BreakerFailures },
		IsExcluded:  func(err error) bool { return errors.Is(err, errNoEvidence) },
		OnStateChange: func(_ string, from, to gobreaker.State) {
			switch {
			case breaker != g.breaker: // It has been replaced.
			case from == gobreaker.StateClosed:
				g.isOpen.Store(true)
				g.target.Reporter.BreakerOpened()
			case to == gobreaker.StateClosed:
				g.isOpen.Store(false)
				g.target.Reporter.BreakerClosed()
			}
		},
	})
	g.breaker = breaker
}

// admit returns how many of the free slots may be used now. If none may, it returns how long to wait.
func (g *gate) admit(free, inFlight int) (room int, wait time.Duration) {
	switch state := g.breaker.State(); {
	case state == gobreaker.StateClosed:
	case state == gobreaker.StateHalfOpen && inFlight == 0:
		free = 1
	default:
		return 0, max(min(g.target.BreakerCooldown/10, time.Second), time.Millisecond)
	}
	return g.pace.admit(free)
}

// wantsLatest makes every second trial use the newest delivery, because the app may be refusing only the oldest ones.
func (g *gate) wantsLatest() bool {
	return g.trials%2 == 0 && g.breaker.State() != gobreaker.StateClosed
}

// enter counts an attempt, and returns the function that gives its result to the breaker.
func (g *gate) enter(lease *model.Lease) (trial bool, record func(model.Outcome, Result)) {
	g.pace.count()
	trial = g.breaker.State() != gobreaker.StateClosed
	if trial {
		g.trials++
	} else {
		g.trials = 0
	}
	done, err := g.breaker.Allow()
	return trial, func(o model.Outcome, result Result) {
		switch {
		case err != nil:
		case o.State == model.Delivered || result.Refused:
			done(nil)
		case result.Err != nil && trial, o.Failed && lease.Failures == 0:
			done(result.Err)
		default:
			// An event that keeps failing must not open the breaker for the other events.
			done(errNoEvidence)
		}
	}
}
