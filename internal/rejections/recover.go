package rejections

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/postern/postern/internal/model"
	"github.com/postern/postern/internal/progress"
	"github.com/postern/postern/internal/scheme"
	"github.com/postern/postern/internal/spec"
	"github.com/postern/postern/internal/yamlread"
)

// A RecoveryRequest asks for one source's rejections to be verified again.
type RecoveryRequest struct {
	model.RejectionFilter
	// ClockError is how far our clock may have been off, either way.
	ClockError time.Duration
	DryRun     bool
	// IfMatch is empty, or the Digest of a dry run. Exactly the requests of that run are then recovered, or none.
	IfMatch string
}

// An Outcome counts the results of a recovery.
type Outcome struct {
	Source   string
	Examined int
	// Recovered counts new events. Duplicates counts genuine requests for events that were already stored.
	Recovered  int
	Duplicates int
	// Refused counts the requests that still fail, and are still kept. Reasons counts them by their current reason.
	Refused int
	Reasons map[scheme.Reason]int
	DryRun  bool
	// Digest is set by a dry run. Later counts the requests that were left out because they came after that run.
	Digest string
	Later  int
}

// Recover stores the genuine requests through the normal duplicate check, oldest first, and calls admitted for each new
// event. It commits in parts. After an error, the counted requests are stored, and it is safe to run again.
func (k *Keeper) Recover(ctx context.Context, request RecoveryRequest, admitted func(*model.Arrival)) (Outcome, error) {
	source, err := k.source(request.Source)
	if err != nil {
		return Outcome{}, err
	}
	if _, err := k.write(ctx, request.Source); err != nil {
		return Outcome{}, err
	}
	ids, err := k.store.RejectionIDs(ctx, request.RejectionFilter)
	if err != nil {
		return Outcome{}, err
	}
	r := k.newRun(ctx, source, request, admitted)
	if request.IfMatch != "" {
		if ids, err = r.confirmed(ctx, ids); err != nil {
			return Outcome{}, err
		}
	}
	if err := r.recover(ctx, ids); err != nil {
		return r.outcome, fmt.Errorf("stopped after recovering %d: %w", r.outcome.Recovered, err)
	}
	if request.DryRun && len(ids) > 0 {
		r.outcome.Digest = digestOf(slices.Max(ids), r.genuine)
	}
	return r.outcome, nil
}

func (k *Keeper) source(name string) (*spec.Source, error) {
	sources := k.sources()
	if sources[name] == nil {
		return nil, fmt.Errorf("source %q %w; the sources here are %v", name, model.ErrNotFound, slices.Sorted(maps.Keys(sources)))
	}
	return sources[name], nil
}

// digestOf names the genuine requests among those with an id up to last.
func digestOf(last int64, genuine []int64) string {
	digest := sha256.Sum256(fmt.Append(nil, genuine))
	return fmt.Sprintf("%d-%x", last, digest[:12])
}

// confirmed returns the ids that the request's dry run has found genuine. Requests that came later are left out, and not
// refused. Otherwise nothing could be confirmed while a provider keeps sending.
func (r *run) confirmed(ctx context.Context, ids []int64) ([]int64, error) {
	number, _, _ := strings.Cut(r.request.IfMatch, "-")
	last, err := strconv.ParseInt(number, 10, 64)
	if err != nil {
		return nil, model.Invalid("if_match must be the digest of a dry run")
	}
	counted := slices.DeleteFunc(slices.Clone(ids), func(id int64) bool { return id > last })
	trial := r.keeper.newRun(ctx, r.source, RecoveryRequest{ClockError: r.request.ClockError, DryRun: true}, nil)
	if err := trial.recover(ctx, counted); err != nil {
		return nil, err
	}
	if digestOf(last, trial.genuine) != r.request.IfMatch {
		return nil, model.Refusal("nothing was recovered, because the genuine requests are no longer those that were counted; " +
			"check the new count, and confirm that")
	}
	r.outcome.Refused, r.outcome.Reasons = trial.outcome.Refused, trial.outcome.Reasons
	r.outcome.Later = len(ids) - len(counted)
	return trial.genuine, nil
}

// A run is one recovery, or one dry run.
type run struct {
	keeper   *Keeper
	source   *spec.Source
	request  RecoveryRequest
	recovery model.Recovery
	admitted func(*model.Arrival)
	// stopAt is zero unless the run may leave requests unexamined.
	stopAt time.Time

	outcome          Outcome
	genuine, refused []int64
	unexamined       int
}

func (k *Keeper) newRun(ctx context.Context, source *spec.Source, request RecoveryRequest, admitted func(*model.Arrival)) *run {
	var terms string
	if request.ClockError > 0 {
		terms = ", allowing for a clock error of " + yamlread.FormatDuration(request.ClockError)
	}
	return &run{
		keeper: k, source: source, request: request, admitted: admitted,
		recovery: k.events.NewRecovery(ctx, source.Name, terms, request.DryRun),
		outcome:  Outcome{Source: source.Name, Reasons: map[scheme.Reason]int{}, DryRun: request.DryRun},
	}
}

// partBytes bounds the bodies that one commit of a recovery holds.
const partBytes = 1 << 20

func (r *run) recover(ctx context.Context, ids []int64) error {
	defer func() { r.outcome.Examined = r.outcome.Recovered + r.outcome.Duplicates + r.outcome.Refused }()
	var part []model.Recovered
	size := 0
	for n, id := range ids {
		if n > 0 && !r.stopAt.IsZero() && time.Now().After(r.stopAt) {
			r.unexamined = len(ids) - n
			break
		}
		progress.Report(ctx, int64(n), int64(len(ids)))
		event, err := r.examine(ctx, id)
		if err != nil {
			return err
		}
		if event != nil {
			part, size = append(part, *event), size+len(event.Body)
		}
		if len(part) == model.RecoveryPart || size >= partBytes {
			if err := r.admit(ctx, part); err != nil {
				return err
			}
			part, size = nil, 0
		}
	}
	return r.admit(ctx, part)
}

// examine verifies one rejection. It returns nil unless there is an event to store.
func (r *run) examine(ctx context.Context, id int64) (event *model.Recovered, err error) {
	rejection, err := r.keeper.store.Rejection(ctx, id)
	switch {
	case err != nil:
	case r.source.Scheme.OnlyHints():
		err = r.recoverHints(ctx, &rejection)
	default:
		event = new(model.Recovered)
		*event, err = reverify(ctx, r.source, &rejection, r.request.ClockError)
	}
	switch refusal, refused := errors.AsType[*scheme.Rejection](err); {
	case refused:
		r.refused = append(r.refused, id)
		r.outcome.Refused++
		r.outcome.Reasons[refusal.Reason]++
	case errors.Is(err, model.UndecryptableRejection):
		r.outcome.Refused++
		r.outcome.Reasons["undecryptable"]++
	case err == nil:
		r.genuine = append(r.genuine, id)
		return event, nil
	case !errors.Is(err, model.ErrNotFound):
		return nil, err
	}
	return nil, nil
}

func (r *run) admit(ctx context.Context, part []model.Recovered) error {
	if len(part) == 0 {
		return nil
	}
	results, err := r.recovery.Admit(ctx, part)
	for i, result := range results {
		if result == model.New && !r.request.DryRun {
			r.admitted(&part[i].Arrival)
		}
	}
	r.outcome.Recovered, r.outcome.Duplicates = r.recovery.Totals()
	return err
}
