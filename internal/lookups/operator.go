package lookups

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/postern/postern/internal/job"
	"github.com/postern/postern/internal/ledger"
	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/providerapi"
	"github.com/postern/postern/internal/scheme/lookup"
	"github.com/postern/postern/internal/spec"
)

// This file has the lookups that an operator asks for.

func (a *Asker) sourceWithLookup(name string) (*spec.Source, model.LedgerSources, error) {
	g := a.parts.Spec()
	s := g.Source(name)
	switch {
	case s == nil:
		return nil, nil, model.Refusal(fmt.Sprintf("this node has no source named %q", name))
	case s.Lookup == nil && s.Scheme.API == nil:
		return nil, nil, model.Refusal(fmt.Sprintf("the provider of %s has no lookup; describe its API in the source's lookup", name))
	case s.Lookup == nil:
		return nil, nil, model.Refusal(fmt.Sprintf("the source %s has no lookup; add lookup with an api_key", name))
	}
	return s, ledger.Settings(g), nil
}

// answerWait is how long an operator waits for a lookup.
const answerWait = 12 * time.Second

// AskNow looks a payment up before all others, and waits for the result. The note is nil if none has come in time; the
// lookup then stays due. A source without a lookup is a [model.Refusal].
func (a *Asker) AskNow(ctx context.Context, key model.PaymentKey) (*model.LookupNote, error) {
	_, settings, err := a.sourceWithLookup(key.Source)
	if err != nil {
		return nil, err
	}
	since, err := a.parts.Store.AskNow(ctx, settings, key)
	if err != nil {
		return nil, err
	}
	a.Wake(key.Source)
	for end := time.Now().Add(answerWait); time.Now().Before(end); {
		job.Sleep(ctx, busyPoll)
		if note, err := a.parts.Store.LookupSince(ctx, key, since); note != nil || err != nil {
			return note, err
		}
	}
	return nil, nil
}

// A SyncRequest asks for one page of a provider's list.
type SyncRequest struct {
	Source string
	Since  time.Time
	// Page is empty for the first page, and otherwise the Next of the page before.
	Page                      string
	DryRun, Announce, Restate bool
}

// A SyncReply describes one page.
type SyncReply struct {
	model.SyncResult
	// Next is empty after the last page.
	Next string
}

// A TryLater is the error for a page that the API has not given, and may give after a wait.
type TryLater struct {
	Reason string
	Wait   time.Duration
}

func (t *TryLater) Error() string { return t.Reason }

// Sync fetches one page of a provider's payments, and gives it to the ledger. Repeating a page is harmless. The error
// is a [*TryLater] while the API is down or busy, and a [model.Refusal] if it refuses the request.
func (a *Asker) Sync(ctx context.Context, r SyncRequest) (reply SyncReply, err error) {
	s, settings, err := a.sourceWithLookup(r.Source)
	if err != nil {
		return reply, err
	}
	if s.Scheme.API.List == nil {
		return reply, model.Refusal("the API of " + s.Provider() + " cannot list payments by time, so there is nothing to sync from")
	}
	position, err := lookup.ParsePosition(r.Page)
	if err != nil {
		return reply, model.Invalid("page " + err.Error())
	}
	listedAt, err := a.parts.Now(ctx)
	if err != nil {
		return reply, err
	}
	page, err := a.clientOf(s).List(ctx, a.pace(s), r.Since, position)
	if err != nil {
		return reply, a.syncError(ctx, s, err)
	}
	if err := a.parts.Store.NoteListing(ctx, s.Name, nil); err != nil {
		return reply, err
	}
	reply.SyncResult, err = a.parts.Store.Sync(ctx, settings, model.SyncPage{
		Source: s.Name, Since: r.Since, ListedAt: listedAt, Findings: page.Findings,
		DryRun: r.DryRun, Announce: r.Announce, Restate: r.Restate,
	})
	if errors.Is(err, model.StillReading) {
		return reply, &TryLater{Reason: err.Error(), Wait: 5 * time.Second}
	}
	if page.Next != nil {
		reply.Next = page.Next.String()
	}
	a.parts.Telemetry.PaymentsChanged(ctx, reply.Changes)
	a.Wake(s.Name)
	return reply, err
}

func (a *Asker) syncError(ctx context.Context, s *spec.Source, err error) error {
	if paused, ok := errors.AsType[Paused](err); ok {
		return &TryLater{Reason: paused.Error(), Wait: time.Duration(paused)}
	}
	f, ok := errors.AsType[*providerapi.Failure](err)
	if !ok {
		return err
	}
	// The operator may have hung up, or have asked for a list that the API does not give. The API is not failing then.
	if ctx.Err() != nil || f.Verdict == lookup.Unusable {
		return model.Refusal(f.Error())
	}
	failure := a.failureOf(s, f, false)
	if err := a.parts.Store.NoteListing(ctx, s.Name, failure); err != nil {
		return err
	}
	if failure.Denied {
		return model.Refusal(f.Error())
	}
	return &TryLater{Reason: f.Error(), Wait: max(failure.Pause, time.Second)}
}
