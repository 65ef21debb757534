package lookups

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/postern/postern/internal/job"
	"github.com/postern/postern/internal/ledger"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/providerapi"
	"github.com/postern/postern/internal/scheme/lookup"
	"github.com/postern/postern/internal/spec"
)

// answer asks one question, and records the reply. If that fails, the question is asked again when its lease ends.
func (a *Asker) answer(ctx context.Context, s *spec.Source, q model.Question, lease time.Duration) {
	askCtx, cancel := context.WithTimeout(ctx, lease)
	defer cancel()
	reply, err := a.ask(askCtx, s, q)
	if _, paused := errors.AsType[Paused](err); err != nil && !paused && ctx.Err() == nil {
		a.parts.Telemetry.Log.Error("a lookup could not be made, and will be tried again", "source", s.Name, "error", err)
		job.Sleep(ctx, time.Second)
	}
	if err != nil || reply.Failure != nil && ctx.Err() != nil {
		reply = model.Reply{Postponed: true}
	}

	writeCtx, cancel := job.FinalWrite(ctx)
	defer cancel()
	g := a.parts.Spec()
	settings := ledger.Settings(g)
	if settings[s.Name] == nil {
		return
	}
	changes, err := a.parts.Store.EndQuestion(writeCtx, settings, q, reply)
	if err != nil {
		a.parts.Telemetry.Log.Error("a lookup could not be recorded, and will be repeated", "source", s.Name, "error", err)
		return
	}
	a.parts.Telemetry.LookedUp(ctx, q, reply)
	a.parts.Telemetry.PaymentsChanged(ctx, changes)
}

// ask returns an error only if the fault is ours, or if the API has asked for a pause.
func (a *Asker) ask(ctx context.Context, s *spec.Source, q model.Question) (model.Reply, error) {
	request := s.Scheme.API.For(q.Kind, q.ID)
	if q.Request != "" {
		request = s.Scheme.API.Named(q.Request)
	}
	if request == nil || !request.Takes(q.ID) {
		return model.Reply{}, nil
	}
	reply := model.Reply{Request: request.String()}
	result, err := a.clientOf(s).Ask(ctx, a.pace(s), request, q.ID, q.Account)
	if failure, ok := errors.AsType[*providerapi.Failure](err); ok {
		reply.Failure = a.failureOf(s, failure, q.Unknown || q.Account != "")
		return reply, nil
	} else if err != nil {
		return reply, err
	}
	reply.Finding, reply.Found = result.Finding, result.Found
	if s.Scheme.OnlyHints() && len(result.Reports) > 0 {
		reply.Stored = true
		reply.Changed, err = a.storeAnswer(ctx, s, q, result)
	}
	return reply, err
}

// usualPause follows a 429 that has no Retry-After.
const usualPause = 2 * time.Second

// failureOf says what a failure means for the other lookups. Foreign is set if a sender may have named an object of
// another account. The API then forbids this request, and not every request.
func (a *Asker) failureOf(s *spec.Source, f *providerapi.Failure, foreign bool) *model.LookupFailure {
	failure := &model.LookupFailure{Error: f.Error(), Outage: f.Verdict != lookup.Unusable, Denied: f.Verdict == lookup.Denied}
	if f.Status == http.StatusForbidden && foreign {
		failure.Outage, failure.Denied = false, false
	}
	if failure.Outage {
		failure.Pause = max(f.RetryAfter, 0)
	}
	if f.Verdict == lookup.Throttled && failure.Pause == 0 {
		failure.Pause = usualPause
	}
	// This stops the requests that already have their turn. The store holds back the others.
	a.queueOf(s.Name).pausedUntil.Store(time.Now().Add(min(failure.Pause, usualPause)).UnixMilli())
	return failure
}

// Paused is the error for a request that was not sent, because the API has asked for a pause of that length.
type Paused time.Duration

func (p Paused) Error() string {
	return fmt.Sprintf("the provider's API has asked for no requests during the next %s", time.Duration(p).Round(time.Second))
}

// pace returns the function that waits for a source's rate limit.
func (a *Asker) pace(s *spec.Source) providerapi.Pace {
	return func(ctx context.Context) error {
		slot, err := a.parts.Store.Reserve(ctx, s.Name, s.Lookup.Interval)
		if err != nil {
			return err
		}
		if slot.Paused {
			return Paused(slot.Wait)
		}
		job.Sleep(ctx, slot.Wait)
		// A longer pause was noted before the clock was set back.
		if left := time.Until(time.UnixMilli(a.queueOf(s.Name).pausedUntil.Load())); left > 0 && left <= usualPause {
			return Paused(left)
		}
		return ctx.Err()
	}
}
